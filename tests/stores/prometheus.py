"""Both exporters, as `promtool` and a real Prometheus see them."""

import json
import signal
import ssl
import subprocess
import urllib.parse
import urllib.request
from typing import Any

from ._promtool import need_promtool
from .harness import PATIENCE, Lab, Rig, Store, accepts, free_port, request, require, wait_until

ODD_ROUTE = 'a"} 1\nforged{b="\\ é'
RECORDS = "".join(json.dumps({"route": route, "took": 0.25}) + "\n" for route in ["/a", ODD_ROUTE, "/a"])

FLUENT_BIT_METRIC = {"name": "log_to_metrics", "match": "app", "tag": "metrics", "metric_description": "Requests."}

# The settings that the images of fluentd-kubernetes-daemonset use.
DAEMONSET = """
<source>
  @type prometheus
  @id server
  bind "#{ENV['FLUENTD_PROMETHEUS_BIND'] || '0.0.0.0'}"
  port "#{ENV['FLUENTD_PROMETHEUS_PORT'] || '24231'}"
  metrics_path "#{ENV['FLUENTD_PROMETHEUS_PATH'] || '/metrics'}"
</source>

<source>
  @type prometheus_output_monitor
  @id outputs
</source>
"""

FLUENTD = """
@include prometheus.conf
<source>
  @type prometheus_monitor
</source>
<source>
  @type prometheus_tail_monitor
</source>
<source>
  @type tail
  path app.log
  pos_file app.pos
  tag app
  read_from_head true
  <parse>
    @type json
  </parse>
</source>
<filter app>
  @type prometheus
  <labels>
    route $.route
  </labels>
  <metric>
    name request_seconds
    type histogram
    desc Requests.
    key took
  </metric>
</filter>
<match app>
  @type null
  @id dead
  never_flush true
</match>
"""


def page(port: int) -> str:
    return request(port, "GET", "/metrics")[1].decode() if accepts(port) else ""


def value(port: int, series: str) -> float:
    """-1 if there is no such series."""
    lines = (line.rpartition(" ") for line in page(port).splitlines())
    return next((float(number) for name, _, number in lines if name == series), -1)


def objections(text: str) -> list[str]:
    command = ["promtool", "check", "metrics"]
    done = subprocess.run(command, check=False, input=text, capture_output=True, text=True, timeout=PATIENCE)
    lines = (done.stdout + done.stderr).splitlines()
    # 3 is for a page that is sound, with advice on its names.
    require(done.returncode in (0, 3) and bool(lines) == bool(done.returncode), f"promtool refuses the page: {lines}")
    return lines


class Prometheus:
    def __init__(self, lab: Lab, target: int) -> None:
        self.port = free_port()
        job = {"job_name": "agent", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{target}"]}]}
        (lab.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        command = ["prometheus", "--config.file=prometheus.yml", f"--web.listen-address=127.0.0.1:{self.port}"]
        lab.serve("prometheus", command, ready=lambda: request(self.port, "GET", "/-/ready")[0] == 200)

    def by_route(self, query: str) -> dict[str, float]:
        answer: Any = json.loads(request(self.port, "GET", f"/api/v1/query?query={urllib.parse.quote(query)}")[1])
        return {found["metric"].get("route", ""): float(found["value"][1]) for found in answer["data"]["result"]}


def exporter(port: int) -> dict[str, Any]:
    return {"name": "prometheus_exporter", "match": "metrics", "host": "127.0.0.1", "port": port}


def start_fluent_bit(lab: Lab, metric: dict[str, Any]) -> Rig:
    agent = lab.agent()
    (agent.folder / "parsers.conf").write_text("[PARSER]\n    Name json\n    Format json\n")
    agent.append(RECORDS)
    own = {"name": "fluentbit_metrics", "tag": "metrics", "scrape_interval": 0.2}
    agent.configure(
        [agent.tail({"tag": "app", "parser": "json"}), own],
        [exporter(agent.port), {"name": "null", "match": "app"}],
        {"parsers_file": "parsers.conf", "hot_reload": "on"},
        [{**FLUENT_BIT_METRIC, "label_field": "route", **metric}],
    )
    agent.start()
    return agent


def start_fluentd(lab: Lab) -> Rig:
    agent = lab.agent()
    agent.environment |= {"FLUENTD_PROMETHEUS_BIND": "127.0.0.1", "FLUENTD_PROMETHEUS_PORT": str(agent.port)}
    agent.append(RECORDS)
    agent.write_config("prometheus.conf", DAEMONSET)
    agent.write_config("fluent.conf", FLUENTD)
    agent.start()
    return agent


def reload(agent: Rig) -> None:
    agent.process.send_signal(signal.SIGHUP)
    agent.wait_for_message("the config is reloaded")


def fluent_bit_is_scraped(lab: Lab, _: None) -> str:
    name = {"metric_subsystem": "request", "metric_name": "seconds"}
    agent = start_fluent_bit(lab, {"metric_mode": "histogram", "value_field": "took"} | name)
    prometheus, query = Prometheus(lab, agent.port), 'log_metric_request_seconds_bucket{le="0.25"}'
    wait_until(lambda: prometheus.by_route(query) == {"/a": 2, ODD_ROUTE: 1}, "the histogram never came")
    query = 'fluentbit_output_proc_records_total{name="null.1"}'
    wait_until(lambda: prometheus.by_route(query) == {"": 3}, "the output's count never came")
    require(not (found := objections(page(agent.port))), f"promtool objects: {found}")
    return "promtool has no objection, and Prometheus reads back an odd label value"


def fluentd_is_scraped(lab: Lab, _: None) -> str:
    agent = start_fluentd(lab)
    prometheus, query = Prometheus(lab, agent.port), 'request_seconds_bucket{le="0.25"}'
    wait_until(lambda: prometheus.by_route(query) == {"/a": 2, ODD_ROUTE: 1}, "the histogram never came")
    names = ["retry_count", "retry_wait", "buffer_total_bytes"]
    outage = [f'fluentd_output_status_{name}{{plugin_id="dead",type="null"}}' for name in names]
    wait_until(lambda: all(value(agent.port, series) > 0 for series in outage), "the outage never showed")
    position = value(agent.port, 'fluentd_tail_file_position{plugin_id="tail.0",type="tail",path="app.log"}')
    require(position == len(RECORDS), f"the file's position is {position}")
    # Dashboards need the original names, though gauges among them end in `_count`.
    found = [line for line in objections(page(agent.port)) if not line.startswith("fluentd_") or "_count" not in line]
    require(not found, f"promtool objects: {found}")
    return "promtool objects only to original names, and Prometheus reads back an odd label value"


def fluent_bit_limits_series_and_reloads(lab: Lab, _: None) -> str:
    agent = start_fluent_bit(lab, {"max_series": 1})
    kept = 'log_metric_counter_a{route="/a"}'
    refused = 'skidway_refused_samples_total{stage="filter:log_to_metrics:log_to_metrics.0"}'
    wait_until(lambda: (value(agent.port, kept), value(agent.port, refused)) == (2, 1), "no refusal was counted")
    agent.wait_for_message("log_metric_counter_a has reached the limit of 1 series (max_series)")
    reload(agent)
    agent.append(RECORDS)
    delivered = 'fluentbit_output_proc_records_total{name="null.1"}'
    wait_until(lambda: value(agent.port, delivered) == 6, "the port did not outlive the reload, or records were lost")
    require(agent.stop() == 0, "the agent did not end well")
    return "1 sample refused, all 6 records delivered"


def fluentd_counts_on_through_a_reload(lab: Lab, _: None) -> str:
    agent, series = start_fluentd(lab), 'request_seconds_count{route="/a"}'
    wait_until(lambda: value(agent.port, series) == 2, "the records were never counted")
    reload(agent)
    agent.append(RECORDS)
    wait_until(lambda: value(agent.port, series) == 4, "the count did not go on")
    return "2 before, 4 after"


def fluentd_serves_tls(lab: Lab, _: None) -> str:
    agent = lab.agent()
    files = ["-keyout", "agent/key.pem", "-out", "agent/cert.pem"]
    name = ["-subj", "/CN=agent", "-addext", "subjectAltName=IP:127.0.0.1"]
    lab.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *name, *files])
    ssl_section = "<ssl>\nenable true\ncertificate_path cert.pem\nprivate_key_path key.pem\n</ssl>"
    source = f"<source>\n@type prometheus\nbind 127.0.0.1\nport {agent.port}\n{ssl_section}\n</source>\n"
    agent.write_config("fluent.conf", source + "<source>\n@type prometheus_monitor\n</source>\n")
    agent.start()
    wait_until(lambda: accepts(agent.port), "the agent never listened")
    trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=agent.folder / "cert.pem"))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)
    with opener.open(f"https://127.0.0.1:{agent.port}/aggregated_metrics", timeout=PATIENCE) as answer:
        require(b"# TYPE fluentd_status_retry_count gauge" in answer.read(), "the page lacks the monitor's metrics")
    return "the certificate of <ssl> is served"


STORE = Store(
    need_promtool,
    [
        fluent_bit_is_scraped,
        fluentd_is_scraped,
        fluent_bit_limits_series_and_reloads,
        fluentd_counts_on_through_a_reload,
        fluentd_serves_tls,
    ],
    conda=["prometheus=2.34"],
    debian=["openssl"],
)
