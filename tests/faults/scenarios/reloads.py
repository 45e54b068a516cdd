"""Configs that are reloaded while records flow."""

import json
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from checks import PATIENCE, free_port, numbered, require, wait_until
from monitor import Monitor
from peers import Receiver, Section, post, send
from rig import Rig, Scenario

RELOADED, REFUSED = "the config is reloaded", "the reload is refused"
TOKEN = "the config is reloaded|the reload is refused|the new config runs, but"
PATIENT: Section = {"net.io_timeout": "1h", "http.response_timeout": "1h"}


def reload(rig: Rig, expected: str = RELOADED, how: signal.Signals = signal.SIGHUP) -> None:
    before = len(re.findall(TOKEN, rig.messages()))
    rig.process.send_signal(how)
    wait_until(lambda: len(re.findall(TOKEN, rig.messages())) > before or rig.process.poll() is not None, "no reload")
    require(re.findall(TOKEN, rig.messages())[before:] == [expected], f"the reload did not end in {expected!r}")


def tcp(port: int, options: Section | None = None) -> Section:
    return {"name": "tcp", "listen": "127.0.0.1", "port": port, "format": "none", **(options or {})}


def mark(value: object) -> Section:
    return {"name": "modify", "match": "*", "set": f"config {value}"}


def holdings(rig: Rig) -> tuple[int, int]:
    """How many descriptors and threads the agent has."""
    process = Path(f"/proc/{rig.process.pid}")
    return len(os.listdir(process / "fd")), len(os.listdir(process / "task"))


class Load:
    """Sources that take turns at one run of numbers, from a thread."""

    def __init__(self, *sources: Callable[[int, int], object]) -> None:
        self.total, self.sources, self.is_over = 0, sources, threading.Event()
        self.fault: Exception | None = None
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()

    def run(self) -> None:
        try:
            while not self.is_over.wait(0.01):
                for source in self.sources:
                    source(self.total, self.total + 50)
                    self.total += 50
        except Exception as fault:  # noqa: BLE001
            self.fault = fault

    def finish(self) -> int:
        self.is_over.set()
        self.thread.join()
        require(self.fault is None, f"a sender failed: {self.fault!r}")
        return self.total


def fifty_reloads_under_load(rig: Rig) -> str:
    """Three files, an HTTP sender and one TCP connection. The input of two files and that for HTTP change every other
    time. The third file grows in large steps, and the receiver is down or slow for a part of the time."""
    receiver, port, step = Receiver().listen(), free_port(), 4000
    bulk = Receiver().listen()

    def configure(round_: int) -> None:
        changing: Section = {"alias": f"v{round_ // 2}", "tag": f"app.{round_ // 2}"}
        from_top: Section = {"name": "tail", "path": "top.log", "read_from_head": "on", **changing}
        kept = [tcp(port, {"tag": "app"}), rig.tail({"tag": "bulk", "db": "bulk.db"}, "bulk.log")]
        outputs: list[Section] = [{"name": "null", "match": "*"}] * (round_ % 2)
        outputs = [*outputs, receiver.output({"match": "app*"}), bulk.output({"match": "bulk"})]
        rig.configure([*kept, rig.tail(changing), from_top, rig.http(changing)], outputs, filters=[mark(round_)])

    def slowly(body: bytes) -> int:
        time.sleep(0.05)
        return bulk.accept(body)

    configure(0)
    rig.append("", "bulk.log")
    rig.start()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        load = Load(
            lambda start, stop: connection.sendall(numbered(start, stop).encode()),
            lambda start, stop: rig.append(numbered(start, stop)),
            lambda start, stop: rig.append(numbered(start, stop), "top.log"),
            lambda start, stop: send(rig.port, start, stop),
        )
        receiver.wait_for(200)
        descriptors, threads = holdings(rig)
        for round_ in range(1, 51):
            receiver.status = bulk.status = 503 if 10 <= round_ < 25 else 200
            bulk.answer = slowly if round_ < 35 else bulk.accept
            configure(round_)
            rig.append(numbered((round_ - 1) * step, round_ * step), "bulk.log")
            reload(rig)
        total = load.finish()
    # A busy machine may hold a request up past the second that a reload waits for it.
    figures = [receiver.require_all(total, total // 10), bulk.require_all(50 * step, 10 * step)]
    bulk.require_order()
    wait_until(lambda: holdings(rig)[0] <= descriptors + 8, "reloads left descriptors behind")
    wait_until(lambda: holdings(rig)[1] <= threads + (os.cpu_count() or 1) + 2, "reloads left threads behind")
    return "; ".join(figures)


def sigterm_in_a_reload(rig: Rig) -> str:
    """The receiver hangs, so the reload is waiting for it. A second Ctrl-C cuts a long grace short there too."""
    hung, good = Receiver().hang(), Receiver().listen()
    for n, signals in enumerate([[signal.SIGTERM], [signal.SIGINT, signal.SIGINT]]):
        rig.configure([rig.http()], [hung.output(PATIENT)], {"grace": 3600 if n else 2})
        rig.start()
        send(rig.port, n * 100, n * 100 + 100)
        for each in [signal.SIGHUP, *signals]:
            rig.process.send_signal(each)
            time.sleep(0.3)
        require(rig.exit_status() == 0, "the exit status is not 0")
    rig.configure([rig.http()], [good.output()])
    rig.start()
    return good.require_all(200)


def backlogs_keep_their_destinations(rig: Rig) -> str:
    """Outputs without an alias move down in a reload, and up in a restart that removes one of them."""
    first, second = Receiver(503).listen(), Receiver(503).listen()
    outputs = [first.output({"match": "first"}), second.output({"match": "app"})]
    inputs = [rig.tail({"tag": "first"}), rig.http()]
    rig.append(numbered(100, 150))
    rig.configure(inputs, outputs)
    rig.start()
    send(rig.port, 0, 100)
    first.wait_for_request()
    rig.configure(inputs, [{"name": "stdout", "match": "none"}, *outputs])
    reload(rig)
    rig.stop()
    second.status = 200
    rig.configure(inputs, outputs[1:])
    rig.start()
    figure = second.require_all(100)
    require(len(second.counts) == 100, "a backlog went to another destination")
    require(len(rig.ask("dead-letters", "show")) == 50, "the removed output's backlog is not among the dead letters")
    return figure


def a_stall_outlasts_a_reload(rig: Rig) -> str:
    """So does what a kept input has logged."""
    monitor, receiver = Monitor(), Receiver(503).listen()
    rig.configure([rig.http()], [receiver.output()], monitor.service({"health_check": "on", "hc_period": 2}))
    monitor.start(rig)
    send(rig.port, 0, 100)
    post(rig.port, b"no JSON")
    wait_until(lambda: monitor.call("/api/v2/health")[0] == 500, "health never failed")
    reload(rig)
    require("no_progress" in monitor.call("/api/v2/health")[1], "the reload cleared the stall")
    require("answered 400" in monitor.text("/api/skidway/pipeline"), "the input's last problem is gone")
    receiver.status = 200
    wait_until(lambda: monitor.call("/api/v2/health")[0] == 200, "health never came back")
    return receiver.require_all(100)


def a_moved_input_takes_its_new_default_tag(rig: Rig) -> str:
    receiver, named = Receiver().listen(), rig.tail({"alias": "app"})
    rig.append(numbered(0, 10))
    rig.configure([named], [receiver.output({"match": "tail.0"})])
    rig.start()
    receiver.wait_for(10)
    rig.configure([tcp(free_port()), named], [receiver.output({"match": "tail.1"})])
    reload(rig)
    rig.append(numbered(10, 20))
    return receiver.require_all(20)


def a_new_connection_is_served_by_the_input_that_leaves(rig: Rig) -> str:
    """A sender connects before the reload, and writes its request during it."""
    receiver = Receiver().listen()
    rig.configure([rig.http()], [receiver.output()])
    rig.start()
    rig.configure([rig.http({"alias": "changed"})], [receiver.output()])
    with closing(HTTPConnection("127.0.0.1", rig.port, timeout=PATIENCE)) as connection:
        connection.connect()
        rig.process.send_signal(signal.SIGHUP)
        time.sleep(0.1)
        connection.request("POST", "/app", b'{"log": "seq=0;"}', {"Content-Type": "application/json"})
        require(connection.getresponse().status == 201, "the request was refused")
    return receiver.require_all(1)


def ruby_plugins_leave_nothing_behind(rig: Rig) -> str:
    plugin = (
        "require 'fluent/plugin/filter'\nclass Same < Fluent::Plugin::Filter\n"
        "Fluent::Plugin.register_filter('same', self)\ndef filter(_, _, record)\nrecord\nend\nend\n"
    )
    rig.append(plugin, "plugins/same.rb")
    source = "<source>\n@type sample\ntag app\n</source>\n"
    rig.write_config(
        "fluent.conf", f"{source}<filter app>\n@type same\n</filter>\n<match app>\n@type stdout\n</match>\n"
    )
    rig.start()
    rig.wait_for_message('"sample"')
    threads = holdings(rig)[1]
    for _ in range(3):
        reload(rig)
    wait_until(lambda: holdings(rig)[1] <= threads, "reloads left threads behind")
    return f"{threads} threads"


def lua_states_on_several_cores(rig: Rig) -> str:
    """A script has one state that sees a large file in order, unless `parallel` lets it have copies."""
    total = 30_000
    code = "n = 0 function cb_init() print('a state') end function f(_, t, r) r.n = n n = n + 1 return 2, t, r end"
    rig.append(numbered(0, total))
    for options in [{}, {"parallel": "on"}]:
        (rig.folder / "agent.out").unlink(missing_ok=True)
        tail: Section = {"name": "tail", "path": "app.log", "read_from_head": "on", "exit_on_eof": "on"}
        file: Section = {"name": "file", "match": "*", "file": f"{len(options)}.log", "format": "plain"}
        rig.configure([tail], [file], filters=[{"name": "lua", "match": "*", "call": "f", "code": code, **options}])
        rig.start()
        require(rig.exit_status() == 0, "the exit status is not 0")
        records = [json.loads(line) for line in (rig.folder / str(file["file"])).read_text().splitlines()]
        require(
            [it["log"] for it in records] == numbered(0, total).splitlines(), "the lines are not each once in order"
        )
        require((rig.messages().count("a state") > 1) == bool(options), "the count of states is wrong")
        require(bool(options) or [it["n"] for it in records] == list(range(total)), "the one state missed records")
    return f"{total} lines in order"


def reload_moves_a_backlog(rig: Rig) -> str:
    """The receiver takes a request and never answers. The new config names one that works."""
    hung, good = Receiver().hang(), Receiver().listen()
    rig.configure([rig.http()], [hung.output(PATIENT)])
    rig.start()
    send(rig.port, 0, 1000)
    rig.configure([rig.http()], [good.output()])
    reload(rig)
    send(rig.port, 1000, 2000)
    figure = good.require_all(2000)
    good.require_order()
    return figure


def reload_without_a_disk(rig: Rig) -> str:
    """No state folder can be written, the receiver is down, and the sender has no acknowledgements."""
    receiver, port = Receiver(503).listen(), free_port()
    rig.append("", "file")
    rig.environment["XDG_STATE_HOME"] = str(rig.folder / "file/state")
    rig.configure([tcp(port), rig.http()], [receiver.output()])
    rig.start()
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(numbered(0, 1000).encode())
    receiver.wait_for_request()
    reload(rig)
    receiver.status = 200
    return receiver.require_all(1000)


def bad_configs_change_nothing(rig: Rig) -> str:
    """A misspelt plugin, a port in use, a port named twice, a script that fails to start, a new state folder, and an
    offset database that can't be made by a `tail` that must wait for its predecessor."""
    receiver, taken = Receiver().listen(), Receiver().listen()
    failing = "function cb_init() return 1 end function f() return 0, 0, 0 end"
    bad: list[tuple[list[Section], list[Section], Section]] = [
        ([], [{"name": "grpe", "match": "*"}], {}),
        ([tcp(taken.port)], [], {}),
        ([tcp(rig.port)], [], {}),
        ([], [{"name": "lua", "match": "*", "call": "f", "code": failing}], {}),
        ([], [], {"storage.path": "elsewhere"}),
        ([rig.tail({"db": "absent/offsets.db"})], [], {}),
    ]
    rig.configure([rig.http(), rig.tail()], [receiver.output()])
    rig.start()
    for n, (inputs, filters, service) in enumerate(bad):
        rig.configure([rig.http(), *inputs], [{"name": "null", "match": "*"}], service, filters)
        reload(rig, REFUSED)
        send(rig.port, n, n + 1)
    require("main.yaml:" in rig.messages(), "the log doesn't say where the config is wrong")
    figure = receiver.require_all(len(bad))
    require(rig.stop() == 0, "the exit status is not 0")
    return figure


def reload_follows_a_parser(rig: Rig) -> str:
    """Only a parser changes. The input that names it takes it up, and goes on where it was."""
    rig.append("one\n")

    def configure(key: str) -> None:
        parsers = [{"name": "p", "format": "regex", "regex": f"^(?<{key}>.*)$"}]
        tail = {"name": "tail", "path": "app.log", "read_from_head": "on", "parser": "p"}
        file = {"name": "file", "match": "*", "file": "out.log", "format": "plain"}
        config = {"service": {"flush": 0.1}, "parsers": parsers, "pipeline": {"inputs": [tail], "outputs": [file]}}
        rig.write_config("main.yaml", json.dumps(config))

    def has_written(text: str) -> bool:
        return (rig.folder / "out.log").exists() and (rig.folder / "out.log").read_text() == text

    configure("old")
    rig.start()
    wait_until(lambda: has_written('{"old":"one"}\n'), "the first line never came")
    configure("new")
    reload(rig)
    rig.append("two\n")
    wait_until(lambda: has_written('{"old":"one"}\n{"new":"two"}\n'), "the lines are not each parsed once")
    return "each line once"


def windows_outlast_reloads(rig: Rig) -> str:
    """A count over a file that each start reads from the top, with a reload after every hundred lines."""
    receiver, counts = Receiver().listen(), list[int]()

    def note(body: bytes) -> int:
        counts.extend(map(int, re.findall(rb'"n":(\d+)', body)))
        return receiver.accept(body)

    receiver.answer = note
    query = "CREATE STREAM s WITH (tag='s') AS SELECT COUNT(*) AS n FROM TAG:'app' WINDOW TUMBLING (3 SECOND);"
    tail = {"name": "tail", "path": "app.log", "tag": "app", "read_from_head": "on"}
    pipeline = {"inputs": [tail], "outputs": [receiver.output()]}
    config = {"service": {"flush": 0.1}, "stream_processor": [{"name": "s", "exec": query}], "pipeline": pipeline}
    rig.write_config("main.yaml", json.dumps(config))
    rig.start()
    for n in range(0, 500, 100):
        rig.append(numbered(n, n + 100))
        receiver.wait_for(n + 100)
        reload(rig)
    wait_until(lambda: sum(counts) >= 500, "the windows lost lines")
    time.sleep(0.5)  # for any duplicates to show
    require(sum(counts) == 500, f"the windows counted {sum(counts)} of 500 lines")
    return "500 lines counted"


def fluentd_reloads_and_reopens_its_log(rig: Rig) -> str:
    """SIGUSR2 swaps the output of a Fluentd config, and SIGUSR1 follows a rotation of the log file."""
    first, second = Receiver().listen(), Receiver().listen()

    def configure(receiver: Receiver) -> None:
        rig.write_config(
            "fluent.conf",
            "<system>\n<log>\npath agent.out\n</log>\n</system>\n"
            "<source>\n@type tail\npath app.log\npos_file app.pos\ntag app\nread_from_head true\nformat none\n</source>\n"
            f"<match app>\n@type http\nendpoint http://127.0.0.1:{receiver.port}/\n"
            "<buffer>\nflush_mode immediate\n</buffer>\n</match>\n",
        )

    configure(first)
    rig.append(numbered(0, 100))
    rig.start()
    first.require_all(100)
    (rig.folder / "agent.out").rename(rig.folder / "agent.old")
    rig.process.send_signal(signal.SIGUSR1)
    wait_until((rig.folder / "agent.out").exists, "the log file was not opened anew")
    configure(second)
    reload(rig, how=signal.SIGUSR2)
    rig.append(numbered(0, 50))
    first.require_all(100)
    return second.require_all(50)


SCENARIOS: list[Scenario] = [
    fifty_reloads_under_load,
    sigterm_in_a_reload,
    backlogs_keep_their_destinations,
    a_stall_outlasts_a_reload,
    a_moved_input_takes_its_new_default_tag,
    a_new_connection_is_served_by_the_input_that_leaves,
    ruby_plugins_leave_nothing_behind,
    lua_states_on_several_cores,
    reload_moves_a_backlog,
    reload_without_a_disk,
    bad_configs_change_nothing,
    reload_follows_a_parser,
    windows_outlast_reloads,
    fluentd_reloads_and_reopens_its_log,
]
