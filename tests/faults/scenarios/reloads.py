"""Configs that are reloaded while records flow."""

import json
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path

from checks import free_port, numbered, require, wait_until
from peers import Receiver, Section, send
from rig import Rig, Scenario

RELOADED, REFUSED = "the config is reloaded", "the reload is refused"
TOKEN = "the config is reloaded|the reload is refused|the new config runs, but"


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
    """Two files, an HTTP sender and one TCP connection. All but the TCP input change every other time."""
    receiver, port = Receiver().listen(), free_port()

    def configure(round_: int) -> None:
        changing = {"alias": f"v{round_ // 2}"}
        from_top = {"name": "tail", "path": "top.log", "tag": "top", "read_from_head": "on", **changing}
        inputs = [tcp(port), rig.tail({"tag": "app", **changing}), from_top, rig.http(changing)]
        rig.configure(inputs, [receiver.output()], filters=[mark(round_)])

    configure(0)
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
            configure(round_)
            reload(rig)
            receiver.wait_for(load.total)
        total = load.finish()
    # A busy machine may hold a request up past the second that a reload waits for it.
    figure = receiver.require_all(total, most_duplicates=total // 10)
    wait_until(lambda: holdings(rig) <= (descriptors + 4, threads), "reloads left descriptors behind")
    wait_until(lambda: holdings(rig)[1] <= threads + 2, "reloads left threads behind")
    return figure


def reload_moves_a_backlog(rig: Rig) -> str:
    """The receiver takes a request and never answers. The new config names one that works."""
    hung, good = Receiver().hang(), Receiver().listen()
    patient = {"net.io_timeout": "1h", "http.response_timeout": "1h"}
    rig.configure([rig.http()], [hung.output(patient)])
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
    """A misspelt plugin, a port in use, a port named twice, a script that fails to start, a new state folder."""
    receiver, taken = Receiver().listen(), Receiver().listen()
    failing = "function cb_init() return 1 end function f() return 0, 0, 0 end"
    bad: list[tuple[list[Section], list[Section], Section]] = [
        ([], [{"name": "grpe", "match": "*"}], {}),
        ([tcp(taken.port)], [], {}),
        ([tcp(rig.port)], [], {}),
        ([], [{"name": "lua", "match": "*", "call": "f", "code": failing}], {}),
        ([], [], {"storage.path": "elsewhere"}),
    ]
    rig.configure([rig.http()], [receiver.output()])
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
    reload_moves_a_backlog,
    reload_without_a_disk,
    bad_configs_change_nothing,
    reload_follows_a_parser,
    windows_outlast_reloads,
    fluentd_reloads_and_reopens_its_log,
]
