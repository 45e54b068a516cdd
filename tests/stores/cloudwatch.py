"""The `cloudwatch_logs` outputs, against moto's stand-in for CloudWatch Logs and STS. boto3 reads the events back."""

import json
import signal
import sys
import time
from dataclasses import dataclass
from typing import Any

from peers import post, send

from ._aws import KEYS, NO_METADATA, REGION, agent_with, client, fluentd_config, wait_for_all
from .harness import Lab, Server, Store, accepts, free_port, numbered, require, wait_until

DAY = 86_400


@dataclass
class Moto:
    server: Server
    endpoint: str
    logs: Any

    def streams(self, group: str) -> dict[str, list[str]]:
        if not self.logs.describe_log_groups(logGroupNamePrefix=group)["logGroups"]:
            return {}
        names = [each["logStreamName"] for each in self.logs.describe_log_streams(logGroupName=group)["logStreams"]]
        return {name: self.messages(group, name) for name in names}

    def messages(self, group: str, stream: str) -> list[str]:
        found: list[str] = []
        token: dict[str, str] = {}
        while True:
            page = self.logs.get_log_events(logGroupName=group, logStreamName=stream, startFromHead=True, **token)
            if not page["events"]:
                return found
            found += [event["message"] for event in page["events"]]
            token = {"nextToken": page["nextForwardToken"]}

    def text(self, group: str) -> str:
        return "\n".join(message for messages in self.streams(group).values() for message in messages)

    def retention(self, group: str) -> Any:
        return self.logs.describe_log_groups(logGroupNamePrefix=group)["logGroups"][0].get("retentionInDays")

    def output(self, group: str, **options: object) -> dict[str, object]:
        place = {"endpoint": self.endpoint, "region": REGION, "log_group_name": group, "log_stream_prefix": "from-"}
        return {"name": "cloudwatch_logs", "match": "*", **place, "auto_create_group": "on", **options}


def start(lab: Lab) -> Moto:
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "--host=127.0.0.1", f"--port={port}"]
    server, endpoint = lab.serve("moto", command, lambda: accepts(port), KEYS | NO_METADATA), f"http://127.0.0.1:{port}"
    return Moto(server, endpoint, client("logs", endpoint))


def events_read_back(lab: Lab, moto: Moto) -> str:
    agent = agent_with(lab, KEYS)
    agent.append(numbered(0, 12_000, padding=1))
    agent.configure([agent.tail({"tag": "app:web"})], [moto.output("back", log_key="log", log_retention_days=7)])
    agent.start()
    wait_for_all(12_000, lambda: moto.text("back"))
    require(moto.streams("back") == {"from-app_web": numbered(0, 12_000, padding=1).splitlines()}, "the events differ")
    wait_until(lambda: moto.retention("back") == 7, "the retention was never set")
    return "12000 events in order, in a new group and stream"


def what_is_refused_becomes_a_dead_letter(lab: Lab, moto: Moto) -> str:
    agent, now = agent_with(lab, KEYS), int(time.time())
    ages = {"new": 0, "ahead": -DAY, "older": 3 * DAY, "ancient": 20 * DAY, "large": 0}
    padding = {"large": {"padding": "x" * (1 << 20)}}
    records = [{"at": now - age, "name": name, **padding.get(name, {})} for name, age in ages.items()]
    agent.append("".join(json.dumps(record) + "\n" for record in records))
    parser = "[PARSER]\n  Name timed\n  Format json\n  Time_Key at\n  Time_Format %s\n"
    (agent.folder / "timed.conf").write_text(parser)
    output = moto.output("refused", log_stream_template="of.$name")
    service: dict[str, object] = {"parsers_file": "timed.conf", "grace": 60}
    agent.configure([agent.tail({"parser": "timed", "exit_on_eof": "on"})], [output], service)
    agent.start()
    agent.exit_status()
    stored = {stream: messages for stream, messages in moto.streams("refused").items() if messages}
    require(stored == {f"of.{name}": [f'{{"name":"{name}"}}'] for name in ["new", "older"]}, f"stored: {stored}")
    dead = sorted(letter["record"]["name"] for letter in agent.ask("dead-letters", "show"))
    require(dead == ["ahead", "ancient", "large"], f"dead letters: {dead}")
    return "2 events stored, and 3 dead letters"


def a_kill_loses_nothing(lab: Lab, moto: Moto) -> str:
    agent = agent_with(lab, KEYS)
    agent.append(numbered(500, 1000))
    agent.configure([agent.http(), agent.tail()], [moto.output("kill")])
    moto.server.send_signal(signal.SIGSTOP)
    try:
        agent.start()
        send(agent.port, 0, 500)
        agent.kill()
    finally:
        moto.server.send_signal(signal.SIGCONT)
    agent.start()
    return f"1000 events after a kill in an outage, with {wait_for_all(1000, lambda: moto.text('kill'))} repeats"


def a_role_leads_to_its_account(lab: Lab, moto: Moto) -> str:
    role = "arn:aws:iam::222222222222:role/shipper"
    keys = client("sts", moto.endpoint).assume_role(RoleArn=role, RoleSessionName="reader")["Credentials"]
    names = {"aws_access_key_id": "AccessKeyId", "aws_secret_access_key": "SecretAccessKey"}
    logs = client("logs", moto.endpoint, **{name: keys[field] for name, field in names.items()})
    (lab.folder / "token").write_text("a.web.token\n")
    web_identity = {"AWS_ROLE_ARN": role, "AWS_WEB_IDENTITY_TOKEN_FILE": str(lab.folder / "token")}
    for number, (variables, options) in enumerate([(KEYS, {"role_arn": role}), (web_identity, {})]):
        agent = agent_with(lab, variables, f"agent{number}")
        agent.append(numbered(number, number + 1))
        agent.configure([agent.tail()], [moto.output("role", sts_endpoint=moto.endpoint, **options)])
        agent.start()
    wait_for_all(2, lambda: Moto(moto.server, moto.endpoint, logs).text("role"))
    require(not moto.streams("role"), "events went to the account of the keys")
    return "by AssumeRole and by a web identity"


def metrics_are_embedded(lab: Lab, moto: Moto) -> str:
    agent = agent_with(lab, KEYS)
    agent.configure([agent.http({"name": "opentelemetry"})], [moto.output("metrics", log_format="json/emf")])
    agent.listens = True
    agent.start()
    metric = {"name": "shop_carts", "gauge": {"dataPoints": [{"asInt": "1"}, {"asInt": "2"}]}}
    body = json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}).encode()
    require(post(agent.port, body, {"Content-Type": "application/json"}, "/v1/metrics") == 201, "they were refused")
    wait_until(lambda: bool(moto.text("metrics")), "no metrics arrived")
    events = [json.loads(line) for line in moto.text("metrics").splitlines()]
    found = [(event["_aws"]["CloudWatchMetrics"][0]["Namespace"], event["shop_carts"]) for event in events]
    require(found == [("shop", 1), ("shop", 2)], f"events: {events}")
    return "an event for each point"


def fluentd_events_read_back(lab: Lab, moto: Moto) -> str:
    agent = agent_with(lab, {})
    agent.append("".join(json.dumps({"pod": f"p{n % 2}", "n": f"seq={n};", "empty": ""}) + "\n" for n in range(100)))
    fluentd_config(
        agent,
        f"""@type cloudwatch_logs
        region {REGION}
        endpoint {moto.endpoint}
        use_tag_as_group true
        log_stream_name_key pod
        remove_log_stream_name_key true
        auto_create_stream true
        retention_in_days 30
        log_group_aws_tags {{"team":"shop"}}
        <buffer>
          flush_interval 1s
        </buffer>""",
    )
    agent.start()
    wait_for_all(100, lambda: moto.text("app.web"))
    expected = {f"p{pod}": [f'{{"n":"seq={n};"}}' for n in range(pod, 100, 2)] for pod in range(2)}
    require(moto.streams("app.web") == expected, "the events differ")
    require(moto.logs.list_tags_log_group(logGroupName="app.web")["tags"] == {"team": "shop"}, "the tags differ")
    wait_until(lambda: moto.retention("app.web") == 30, "the retention was never set")
    return "100 events in two streams"


STORE = Store(
    start,
    [
        events_read_back,
        what_is_refused_becomes_a_dead_letter,
        a_kill_loses_nothing,
        a_role_leads_to_its_account,
        metrics_are_embedded,
        fluentd_events_read_back,
    ],
    pypi=["moto==5.2.7", "flask==3.1.3", "flask-cors==6.0.5"],
)
