"""The `s3` outputs, against SeaweedFS, which checks signatures. boto3 reads the objects back."""

import gzip
import json
import re
import signal
from dataclasses import dataclass
from typing import Any

from peers import send

from ._aws import KEYS, NO_METADATA, REGION, agent_with, client, fluentd_config, numbers, wait_for_all
from .harness import Lab, Rig, Server, Store, free_port, numbered, require

# One bucket, as each takes seconds to get its volumes. A test's keys start with its name.
BUCKET = "logs"


@dataclass
class Weed:
    server: Server
    endpoint: str
    client: Any

    def objects(self, prefix: str) -> dict[str, bytes]:
        listed = self.client.list_objects_v2(Bucket=BUCKET, Prefix=prefix).get("Contents", [])
        return {each["Key"]: self.client.get_object(Bucket=BUCKET, Key=each["Key"])["Body"].read() for each in listed}

    def text(self, prefix: str) -> str:
        bodies = self.objects(prefix).values()
        return b"".join(gzip.decompress(body) if body.startswith(b"\x1f\x8b") else body for body in bodies).decode()

    def output(self, agent: Rig, key_format: str, **options: object) -> dict[str, object]:
        place = {"endpoint": self.endpoint, "region": REGION, "bucket": BUCKET, "store_dir": agent.folder / "store"}
        return {"name": "s3", "match": "*", **place, "s3_key_format": key_format, "upload_timeout": "1s", **options}


def start(lab: Lab) -> Weed:
    from botocore.exceptions import BotoCoreError, ClientError

    keys = {"accessKey": KEYS["AWS_ACCESS_KEY_ID"], "secretKey": KEYS["AWS_SECRET_ACCESS_KEY"]}
    identity = {"name": "agent", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List", "Tagging"]}
    (lab.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ["master", "volume", "filer", "s3"]
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ["", ".grpc"]}
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    s3 = client("s3", endpoint)

    def stores() -> bool:
        try:
            if not s3.list_buckets()["Buckets"]:
                s3.create_bucket(Bucket=BUCKET)
            return bool(s3.put_object(Bucket=BUCKET, Key="ready", Body=b"x" * 10_000))
        except (BotoCoreError, ClientError):
            return False

    command = ["weed", "server", "-ip=127.0.0.1", f"-dir={lab.folder}", "-master.telemetry=false", "-master.peers=none"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=64", "-volume.minFreeSpace=100MiB"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    command += [f"-{part}.localSocket={lab.folder}/{part}.sock" for part in ["filer", "s3"]]
    command += [f"-{name}={port}" for name, port in ports.items()]
    return Weed(lab.serve("weed", command, stores, NO_METADATA), endpoint, s3)


def objects_read_back(lab: Lab, weed: Weed) -> str:
    agent = agent_with(lab, KEYS)
    agent.append(numbered(0, 30_000))
    options = {"compression": "gzip", "total_file_size": "1M", "send_content_md5": "on", "content_type": "text/x-log"}
    output = weed.output(agent, "/back/$TAG[1]/%Y/$UUID.gz", **options)
    agent.configure([agent.tail({"tag": "app.web"})], [output])
    agent.start()
    require(wait_for_all(30_000, lambda: weed.text("back/")) == 0, "records came twice")
    keys = list(weed.objects("back/"))
    require(len(keys) > 1 and all(re.fullmatch(r"back/web/\d{4}/\w{8}\.gz", key) for key in keys), f"keys: {keys}")
    head = weed.client.head_object(Bucket=BUCKET, Key=keys[0])
    require((head["ContentType"], head["ContentEncoding"]) == ("text/x-log", "gzip"), f"headers: {head}")
    require(list(json.loads(weed.text("back/").partition("\n")[0])) == ["date", "log"], "a line has other fields")
    return f"30000 records in {len(keys)} objects"


def a_tag_stays_in_its_key(lab: Lab, weed: Weed) -> str:
    agent = agent_with(lab, KEYS)
    agent.append(numbered(0, 1))
    output = weed.output(agent, "/tags/$TAG/$INDEX")
    agent.configure([agent.tail({"tag": "../a b+é?acl&%41#"})], [output])
    agent.start()
    wait_for_all(1, lambda: weed.text("tags/"))
    keys = list(weed.objects("tags/"))
    require(keys == ["tags/__/a b+é?acl&%41#/0"], f"keys: {keys}")
    return keys[0]


def no_object_is_overwritten(lab: Lab, weed: Weed) -> str:
    for run in range(3):
        agent = agent_with(lab, KEYS, f"agent{run}")
        agent.append(numbered(run, run + 1))
        outputs = [weed.output(agent, "/same/a.log", static_file_path="on"), weed.output(agent, "/indexed/$INDEX")]
        agent.configure([agent.tail({"exit_on_eof": "on"})], outputs, {"grace": 60})
        agent.start()
        require(agent.exit_status() == 0, "a run failed")
    for prefix in ["same/", "indexed/"]:
        require(sorted(numbers(weed.text(prefix))) == [0, 1, 2], f"{prefix} has {weed.objects(prefix)}")
    return "three agents with the same keys keep all their objects"


def a_kill_loses_nothing(lab: Lab, weed: Weed) -> str:
    """Once while a sender's records wait for `upload_timeout`, and once while the store hangs."""
    agent = agent_with(lab, KEYS)
    inputs = [agent.http(), agent.tail()]
    agent.append(numbered(1000, 5000))
    agent.configure(inputs, [weed.output(agent, "/kill/$UUID", upload_timeout="60m")])
    agent.start()
    send(agent.port, 0, 1000)
    agent.kill()
    require(not weed.objects("kill/"), "an object was stored before its time")
    agent.configure(inputs, [weed.output(agent, "/kill/$UUID", **{"net.io_timeout": 1})])
    weed.server.send_signal(signal.SIGSTOP)
    try:
        agent.start()
        agent.append(numbered(5000, 9000))
        agent.wait_for_message("net.io_timeout")
        agent.kill()
    finally:
        weed.server.send_signal(signal.SIGCONT)
    agent.start()
    return f"9000 records after two kills, with {wait_for_all(9000, lambda: weed.text('kill/'))} repeats"


def records_wait_for_the_right_key(lab: Lab, weed: Weed) -> str:
    agent = agent_with(lab, {"AWS_SHARED_CREDENTIALS_FILE": str(lab.folder / "credentials")})
    profile = "[shipper]\r\naws_access_key_id = {}\r\naws_secret_access_key = {}\r\n"
    (lab.folder / "credentials").write_text(profile.format(KEYS["AWS_ACCESS_KEY_ID"], "hunter2"))
    agent.append(numbered(0, 100))
    agent.configure([agent.tail()], [weed.output(agent, "/key/$UUID", profile="shipper")])
    agent.start()
    agent.wait_for_message("SignatureDoesNotMatch")
    (lab.folder / "credentials").write_text(profile.format(*KEYS.values()))
    wait_for_all(100, lambda: weed.text("key/"))
    require("hunter2" not in agent.messages(), "the secret is in the log")
    return "a corrected profile is used without a restart"


def fluentd_objects_read_back(lab: Lab, weed: Weed) -> str:
    agent = agent_with(lab, {})
    teams = ["shop", "../x y?"]
    agent.append("".join(json.dumps({"team": teams[n % 2], "n": f"seq={n};"}) + "\n" for n in range(1000)))
    fluentd_config(
        agent,
        f"""@type s3
        s3_bucket {BUCKET}
        s3_region {REGION}
        s3_endpoint {weed.endpoint}
        path ${{tag}}/${{team}}/
        s3_metadata {{"team":"${{team}}"}}
        <buffer tag,time,team>
          timekey 1d
          flush_mode interval
          flush_interval 1s
        </buffer>""",
    )
    agent.start()
    require(wait_for_all(1000, lambda: weed.text("app.web/")) == 0, "records came twice")
    keys, text = list(weed.objects("app.web/")), weed.text("app.web/")
    folders = {re.sub(r"\d{8}_\d+\.gz$", "", key) for key in keys}
    require(folders == {"app.web/shop/", "app.web/__/x y?/"}, f"keys: {keys}")
    require(re.match(r'[-\dT:+Z]+\tapp\.web\t\{"team":', text) is not None, "a line is not in out_file's format")
    metadata = weed.client.head_object(Bucket=BUCKET, Key=max(keys))["Metadata"]
    require(list(metadata.values()) == ["shop"], f"metadata: {metadata}")
    return f"1000 records under {sorted(folders)}"


STORE = Store(
    start,
    [
        objects_read_back,
        a_tag_stays_in_its_key,
        no_object_is_overwritten,
        a_kill_loses_nothing,
        records_wait_for_the_right_key,
        fluentd_objects_read_back,
    ],
    conda=["seaweedfs=4.18"],
    pypi=["boto3==1.45.9"],
)
