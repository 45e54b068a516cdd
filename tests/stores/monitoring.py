"""The monitoring port, as Prometheus and its linter read it."""

import json
from urllib.parse import quote

from monitor import Monitor
from peers import Receiver, Section

from ._promtool import need_promtool
from .harness import Lab, Store, free_port, numbered, request, wait_until

PATHS = ["/api/v1/metrics/prometheus", "/api/v2/metrics/prometheus"]
ODD_NAME = 'a "b" \\ é'


def busy_agent(lab: Lab) -> Monitor:
    """It has a processor, a drop, a dead letter, and names that need escaping."""
    agent, monitor, receiver = lab.agent(), Monitor(), Receiver(400).listen()
    agent.append(numbered(0, 3), 'odd "name".log')
    processors = {"logs": [{"name": "content_modifier", "action": "insert", "key": "a", "value": "b"}]}
    tail: Section = agent.tail({"alias": ODD_NAME, "processors": processors}, "*.log")
    filters = [{"name": "grep", "match": "*", "exclude": "log seq=1"}]
    pipeline = {"inputs": [tail], "filters": filters, "outputs": [receiver.output()]}
    agent.write_config("main.yaml", json.dumps({"service": monitor.service(), "pipeline": pipeline}, default=str))
    monitor.start(agent)
    monitor.wait_for('skidway_dead_letters_total{stage="output:http:http.0",reason="refused"}', 2)
    return monitor


def promtool_accepts_the_metrics(lab: Lab, _: None) -> str:
    monitor = busy_agent(lab)
    for path in PATHS:
        lab.run(["promtool", "check", "metrics"], stdin=monitor.text(path))
    return f"{len(monitor.metrics())} series"


def prometheus_scrapes_both_paths(lab: Lab, _: None) -> str:
    monitor, port = busy_agent(lab), free_port()
    targets = [{"targets": [f"127.0.0.1:{monitor.port}"]}]
    jobs = [{"job_name": path, "metrics_path": path, "static_configs": targets} for path in PATHS]
    (lab.folder / "prometheus.yml").write_text(
        json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs})
    )
    command = ["prometheus", f"--web.listen-address=127.0.0.1:{port}"]
    lab.serve("prometheus", command, ready=lambda: request(port, "GET", "/-/ready")[0] == 200)
    query = quote(f"fluentbit_input_records_total{{name={json.dumps(ODD_NAME)}}}")

    def values() -> list[str]:
        answer = json.loads(request(port, "GET", f"/api/v1/query?query={query}")[1])
        return [series["value"][1] for series in answer["data"]["result"]]

    wait_until(lambda: values() == ["3", "3"], "Prometheus never had the counts")
    return "both read back"


STORE = Store(need_promtool, [promtool_accepts_the_metrics, prometheus_scrapes_both_paths], conda=["prometheus=2.34"])
