"""What the monitoring port tells of a pipeline that works, stalls or loses records, and to whom."""

import hashlib
import http.client
import json
import os
import random
from contextlib import closing
from typing import Any

from checks import PATIENCE, numbered, require, wait_until
from monitor import Monitor
from peers import Receiver, Section
from rig import Rig, Scenario

NULL: Section = {"name": "null", "match": "*"}
ELSEWHERE = {"Host": "logs.example.com"}
PRIVATE = ["/api/skidway/tap", "/api/skidway/dead-letters", "/api/skidway/settings"]
PUBLIC = ["/", "/ui", "/api/v1/metrics", "/api/v2/metrics/prometheus", "/api/v2/health", "/api/skidway/pipeline"]


def same(found: object, expected: object) -> None:
    require(found == expected, f"{found!r} is not {expected!r}")


def dead_letters(monitor: Monitor) -> Any:
    return monitor.json("/api/skidway/dead-letters")["letters"]


def lua(code: str) -> Section:
    return {"name": "lua", "match": "*", "call": "f", "code": f"function f(tag, time, r) {code} return 0, 0, 0 end"}


def the_api_has_fluent_bits_shapes(rig: Rig) -> str:
    """The counts are those that Fluent Bit 5.1.1 gives for this config and file."""
    monitor = Monitor()
    rig.append("keep 1\ndrop 2\nkeep 3\n")
    service = monitor.service({"health_check": "on", "storage.metrics": "on"})
    rig.configure([rig.tail({"alias": "app"})], [NULL], service, [{"name": "grep", "match": "*", "regex": "log keep"}])
    monitor.start(rig)
    monitor.wait_for('fluentbit_output_proc_records_total{name="null.0"}', 2)
    files = {"files_opened": 1, "files_closed": 0, "files_rotated": 0, "long_line_truncated": 0, "long_line_skipped": 0}
    failures = dict.fromkeys(["errors", "retries", "retries_failed", "dropped_records", "retried_records"], 0)
    expected = {
        "input": {"app": {"records": 3, "bytes": 99, **files}},
        "filter": {"grep.0": {"drop_records": 1, "add_records": 0, "records": 3, "bytes": 66, "drop_bytes": 33}},
        "output": {"null.0": {"proc_records": 2, "proc_bytes": 66, **failures}},
    }
    same(monitor.json("/api/v1/metrics"), expected)
    lines = {
        "/api/v1/metrics/prometheus": r'fluentbit_input_records_total\{name="app"\} 3 \d{13}',
        "/api/v2/metrics": r'[-\d]{10}T[:\d]{8}\.\d{9}Z fluentbit_input_records_total\{name="app"\} = 3',
        "/api/v2/metrics/prometheus": r'fluentbit_output_latency_seconds_count\{input="app",output="null.0"\} 1',
        "/api/v1/health": "ok",
    }
    for path, line in lines.items():
        monitor.wait_for_line(path, line)
    limits = {"error_limit": 5, "retry_failure_limit": 5, "period_limit": 60}
    same(monitor.json("/api/v2/health"), {"status": "ok", "errors": 0, "retries_failed": 0, **limits})
    chunks = {"total": 0, "up": 0, "down": 0, "busy": 0, "busy_size": "0b"}
    idle = {"app": {"status": {"overlimit": False, "mem_size": "0b", "mem_limit": "0b"}, "chunks": chunks}}
    wait_until(lambda: monitor.json("/api/v1/storage")["input_chunks"] == idle, "the storage never emptied")
    same(list(monitor.json("/api/v1/uptime")), ["uptime_sec", "uptime_hr"])
    same(list(monitor.json("/")["fluent-bit"]), ["version", "edition", "flags"])
    require("tail" in monitor.json("/api/v1/plugins")["plugins"]["inputs"], "tail is not among the plugins")
    same(monitor.json("/api/v2/reload", method="POST"), {"reload": "not enabled", "status": -1})
    same(monitor.call("/api/v3")[0], 404)
    same(rig.stop(), 0)
    return "every path answered as expected"


def health_fails_while_an_output_stalls(rig: Rig) -> str:
    monitor, receiver = Monitor(), Receiver(503).listen()
    rig.append(numbered(0, 100))
    rig.configure([rig.tail()], [receiver.output()], monitor.service({"health_check": "on", "hc_period": 1}))
    monitor.start(rig)
    wait_until(lambda: monitor.call("/api/v1/health") == (500, "error\n"), "health never failed")
    same(
        json.loads(monitor.call("/api/v2/health")[1])["stalls"],
        [{"stage": "output:http:http.0", "reason": "no_progress"}],
    )
    oldest = 'skidway_output_oldest_record_age_seconds{name="http.0"}'
    require(monitor.metrics()[oldest] >= 1, "the oldest record has no age")
    receiver.status = 200
    monitor.wait_for(oldest, 0)
    same(monitor.call("/api/v1/health"), (200, "ok\n"))
    return receiver.require_all(100)


def a_stuck_filter_shows_with_the_bytes_behind(rig: Rig) -> str:
    monitor, pipe = Monitor(), rig.folder / "pipe"
    os.mkfifo(pipe)
    rig.append("wait\n")
    waits = lua(f"if r.log == 'wait' then io.open('{pipe}'):close() end")
    rig.configure([rig.tail()], [NULL], monitor.service({"hc_period": 1}), [waits])
    monitor.start(rig)
    wait_until(lambda: '"stuck"' in monitor.call("/api/v2/health")[1], "health never failed")
    behind, lines = f'skidway_input_file_behind_bytes{{name="tail.0",path="{rig.log}"}}', numbered(0, 1000)
    rig.append(lines)
    same(monitor.metrics()[behind], len(lines))
    rig.log.rename(rig.folder / "rotated")
    same(monitor.metrics()[behind], len(lines))
    pipe.write_text("")
    monitor.wait_for('fluentbit_output_proc_records_total{name="null.0"}', 1001)
    same(monitor.metrics()['skidway_input_behind_bytes{name="tail.0"}'], 0)
    same(monitor.call("/api/v2/health")[0], 200)
    return f"{len(lines)} bytes behind, then none"


def drops_and_dead_letters_are_counted_by_reason(rig: Rig) -> str:
    monitor, receiver = Monitor(), Receiver(400).listen()
    rig.append(f"debug\nrefused\n{'x' * 100_000}\n")
    rig.append("one\ntwo\n", "stray.log")
    inputs = [
        rig.tail({"tag": "app", "skip_long_lines": "on", "buffer_max_size": "32k"}),
        rig.tail({"tag": "stray", "db": "stray.db"}, "stray.log"),
    ]
    service = monitor.service({"health_check": "on", "hc_errors_count": 0})
    rig.configure(
        inputs, [receiver.output({"match": "app"})], service, [{"name": "grep", "match": "*", "exclude": "log debug"}]
    )
    monitor.start(rig)
    monitor.wait_for('skidway_dropped_records_total{stage="input:tail:tail.0",reason="too_long"}', 1)
    monitor.wait_for('skidway_dropped_records_total{stage="input:tail:tail.1",reason="no_output"}', 2)
    monitor.wait_for('skidway_dropped_records_total{stage="filter:grep:grep.0",reason="filtered"}', 1)
    monitor.wait_for('skidway_dead_letters_total{stage="output:http:http.0",reason="refused"}', 1)
    same(monitor.call("/api/v1/health"), (500, "error\n"))
    wait_until(lambda: bool(dead_letters(monitor)), "the dead letter is not shown")
    [[letter]] = [letters["records"] for letters in dead_letters(monitor)]
    same((letter["record"]["record"], "400" in letter["reason"]), ({"log": "refused"}, True))
    return "three kinds of drop and a dead letter"


def of_many_dead_letters_the_latest_are_shown(rig: Rig) -> str:
    monitor = Monitor()
    rig.append("".join(f"{hashlib.sha512(bytes(n)).hexdigest()}\n" for n in range(5000)))
    rig.configure([rig.tail()], [NULL], monitor.service(), [lua("error('no')")])
    monitor.start(rig)
    monitor.wait_for('skidway_dead_letters_total{stage="filter:lua:lua.0",reason="filter_error"}', 5000)
    for number in range(30):
        rig.append(f"late {number}\n")
        monitor.wait_for_line("/api/skidway/dead-letters", f'.*"late {number}".*')
    shown = [letter["records"][0]["record"]["record"]["log"] for letter in dead_letters(monitor)]
    same(shown, [f"late {number}" for number in range(29, 4, -1)])
    same(monitor.json("/api/skidway/dead-letters")["is_partial"], True)
    same(monitor.json("/api/skidway/dead-letters?stage=output:null:null.0"), {"letters": [], "is_partial": False})
    rig.append("".join(f"{random.Random(n).randbytes(100_000).hex()}\n" for n in range(50)))
    of_another = "/api/skidway/dead-letters?stage=output:null:null.0"
    wait_until(lambda: monitor.json(of_another)["is_partial"], "a search of the store's end passes for a whole one")
    return f"the last {len(shown)}"


def a_taken_port_stops_the_start_but_no_batch_run(rig: Rig) -> str:
    rig.append("one\n")
    other = Receiver().listen()
    service = Monitor().service({"http_port": other.port})
    for is_batch, status in ("off", 1), ("on", 0):
        rig.configure([rig.tail({"exit_on_eof": is_batch})], [NULL], service)
        rig.start()
        same(rig.exit_status(), status)
    same(rig.messages().count("the monitoring server: can't listen"), 2)
    return "an error, then a warning"


def the_reload_endpoint_keeps_its_connection(rig: Rig) -> str:
    monitor = Monitor()

    def reload(alias: str, options: Section, count: int) -> None:
        rig.configure([rig.tail()], [{**NULL, "alias": alias}], monitor.service({"hot_reload": "on", **options}))
        same(monitor.json("/api/v2/reload", method="POST"), {"reload": "done", "status": 0})
        wait_until(lambda: rig.messages().count("the config is reloaded") == count, "no reload")
        wait_until(lambda: monitor.json("/api/v2/reload") == {"hot_reload_count": count}, "the reload is not counted")
        same(list(monitor.json("/api/v1/metrics")["output"]), [alias])
        same(monitor.json("/api/skidway/settings")[-1]["stage"], f"output:null:{alias}")

    rig.configure([rig.tail()], [NULL], monitor.service({"hot_reload": "on"}))
    monitor.start(rig)
    same(monitor.call("/api/v2/reload", {"Origin": "http://example.com"}, "POST")[0], 403)
    with closing(http.client.HTTPConnection("127.0.0.1", monitor.port, timeout=PATIENCE)) as kept:
        kept.connect()
        reload("second", {}, 1)
        kept.request("GET", "/api/v2/health")
        same(kept.getresponse().status, 200)
    same(monitor.call("/api/v1/health")[0], 404)
    reload("third", {"health_check": "on"}, 2)
    same(monitor.call("/api/v1/health")[0], 200)
    wait_until(
        lambda: 'name="second"' not in monitor.text("/api/v2/metrics/prometheus"), "an output that left is listed"
    )
    same(monitor.metrics()['fluentbit_output_proc_records_total{name="third"}'], 0)
    return "two reloads, one of them of the server's own settings"


def metrics_are_no_records_and_outlast_a_reload(rig: Rig) -> str:
    monitor, exporter = Monitor(), Monitor()
    rig.append("one\ntwo\n")
    counter: Section = {"name": "log_to_metrics", "match": "app", "tag": "m", "metric_description": "Lines."}
    output: Section = {"name": "prometheus_exporter", "match": "m", "host": "127.0.0.1", "port": exporter.port}
    sections = {
        "inputs": [rig.tail({"tag": "app"})],
        "filters": [counter],
        "outputs": [{**output, "processors": {"metrics": [{"name": "labels", "insert": "a b"}]}}],
    }
    config = {"service": monitor.service({"hot_reload": "on"}), "pipeline": sections}
    rig.write_config("main.yaml", json.dumps(config, default=str))
    monitor.start(rig)
    exporter.wait_for_line("/metrics", 'log_metric_counter_a{a="b"} 2')
    metrics = monitor.metrics()
    same(metrics['fluentbit_filter_add_records_total{name="log_to_metrics.0"}'], 0)
    same({series.split("signal=")[1] for series in metrics if "signal=" in series}, {'"metrics"}'})
    require('fluentbit_input_rate_records{name="tail.0"}' in metrics, "the input has no rate")
    monitor.json("/api/v2/reload", method="POST")
    rig.wait_for_message("the config is reloaded")
    require('{a="b"} 2' in exporter.text("/metrics"), "the reload has emptied the exporter")
    return "the exporter kept its page"


def records_need_loopback_or_the_token_and_secrets_are_never_shown(rig: Rig) -> str:
    monitor, receiver = Monitor(), Receiver().listen()
    rig.append("private\n")
    secrets: Section = {"http_user": "ana", "http_passwd": "hunter2", "header": "X-Key hunter2", "uri": "/?k=hunter2"}
    service = monitor.service({"http_token": "hunter2-token"})
    rig.configure([rig.tail()], [receiver.output(secrets)], service, [lua("error(r.log)")])
    monitor.start(rig)
    wait_until(lambda: "private" in monitor.text("/api/skidway/dead-letters"), "no dead letter")
    strangers = [
        ELSEWHERE,
        {**ELSEWHERE, "Authorization": "Bearer hunter2"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Sec-Fetch-Site": "cross-site"},
    ]
    for headers in strangers:
        same([monitor.call(path, headers)[0] for path in PRIVATE], [403] * len(PRIVATE))
        same([path for path in PUBLIC if "private" in monitor.text(path, headers)], [])
    for headers in [{}, {**ELSEWHERE, "Authorization": "Bearer hunter2-token"}]:
        require("private" in monitor.text("/api/skidway/pipeline", headers), "the filter's error is not shown")
        same([path for path in PUBLIC + PRIVATE if "hunter2" in monitor.text(path, headers)], [])
    return f"{len(strangers)} kinds of stranger refused"


def fluentd_has_its_monitor_agent_and_rpc(rig: Rig) -> str:
    monitor, rpc, receiver = Monitor(), Monitor(), Receiver(503).listen()
    rig.append(numbered(0, 10))
    config = f"""
        <system>
          rpc_endpoint 127.0.0.1:{rpc.port}
          enable_get_dump true
        </system>
        <source>
          @type monitor_agent
          bind 127.0.0.1
          port {monitor.port}
          tag counts
          emit_interval 0.1
        </source>
        <source>
          @type tail
          @id app
          tag app
          path {rig.log}
          pos_file app.pos
          read_from_head true
          format none
        </source>
        <match app>
          @type http
          @id web
          endpoint http://127.0.0.1:{receiver.port}/hunter2
          <buffer>
            flush_interval 1h
          </buffer>
        </match>
        <match counts>
          @type copy
          <store>
            @type stdout
          </store>
          <store>
            @type null
          </store>
        </match>
    """
    rig.write_config("fluent.conf", config)
    monitor.start(rig)

    def plugin(query: str, headers: dict[str, str] | None = None) -> dict[str, object]:
        [found] = monitor.json(f"/api/plugins.json?{query}", headers)["plugins"]
        return dict(found)

    wait_until(lambda: plugin("tag=app")["emit_records"] == 10, "the records were not counted")
    same((plugin("@type=tail")["opened_file_count"], plugin("@id=web")["retry"]), (1, {}))
    same(plugin("@id=web")["config"], {"@type": "http", "@id": "web", "endpoint": "******"})
    require("config" not in plugin("@id=web", ELSEWHERE), "a stranger sees the config")
    require("plugin_id:app\tplugin_category:input\ttype:tail\t" in monitor.text("/api/plugins"), "no LTSV")
    same(monitor.json("/api/config.json")["pid"], rig.process.pid)
    rig.wait_for_message('counts: {"plugin_id":"web","plugin_category":"output"')
    require(plugin("@type=null")["emit_records"] != 0, "null counts nothing")

    same(rpc.json("/api/plugins.flushBuffers"), {"ok": True})
    wait_until(lambda: plugin("@id=web")["retry"] != {}, "the flush brought no try")
    require(plugin("@id=web")["buffer_total_queued_size"] != 0, "the backlog is not shown")
    receiver.status = 200
    figure = receiver.require_all(10)
    dump = rpc.json("/api/config.getDump")["conf"]
    require("flush_interval 1h" in dump and "hunter2" not in dump, f"the dump is {dump}")
    same(rpc.call("/api/config.getDump", ELSEWHERE)[0], 403)
    same(rpc.call("/api/processes.killWorkers", {"Sec-Fetch-Site": "cross-site"})[0], 403)
    same(rpc.call("/api/processes.killWorkers", ELSEWHERE)[0], 403)
    same(rpc.json("/api/config.gracefulReload"), {"ok": True})
    rig.wait_for_message("the config is reloaded")
    same((rpc.json("/api/processes.killWorkers"), rig.exit_status()), ({"ok": True}, 0))
    return figure


SCENARIOS: list[Scenario] = [
    the_api_has_fluent_bits_shapes,
    health_fails_while_an_output_stalls,
    a_stuck_filter_shows_with_the_bytes_behind,
    drops_and_dead_letters_are_counted_by_reason,
    of_many_dead_letters_the_latest_are_shown,
    a_taken_port_stops_the_start_but_no_batch_run,
    the_reload_endpoint_keeps_its_connection,
    metrics_are_no_records_and_outlast_a_reload,
    records_need_loopback_or_the_token_and_secrets_are_never_shown,
    fluentd_has_its_monitor_agent_and_rpc,
]
