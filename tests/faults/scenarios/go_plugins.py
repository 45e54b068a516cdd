"""Libraries that crash, block, refuse and claim signals."""

import os
import re
import subprocess
import threading
from collections import Counter
from pathlib import Path

from checks import numbered, require, wait_until
from peers import Receiver, Section, send
from rig import Rig, Scenario

SOURCES = Path(__file__).parent.parent / "plugins"
SERVICE: Section = {"plugins_file": "plugins.conf"}


def _build(rig: Rig, folder: Path, *command: str) -> None:
    subprocess.run(command, check=True, cwd=folder, env={**os.environ, "GO111MODULE": "off"})
    (rig.folder / "plugins.conf").write_text("[PLUGINS]\n    Path plugin.so\n")


class Unruly:
    def __init__(self, rig: Rig) -> None:
        self.file = rig.folder / "chunks"
        self.file.touch()
        self.output: Section = {"name": "unruly", "match": "*", "file": self.file}
        _build(rig, SOURCES / "unruly", "go", "build", "-buildmode=c-shared", "-o", str(rig.folder / "plugin.so"))

    def order(self, what: str) -> None:
        self.file.with_suffix(".new").write_text(what)
        self.file.with_suffix(".new").replace(self.file.with_suffix(".order"))

    def counts(self) -> Counter[int]:
        return Counter(map(int, re.findall(rb"seq=(\d+);", self.file.read_bytes())))

    def require_all(self, total: int) -> str:
        wait_until(lambda: set(self.counts()) == set(range(total)), "lines are missing")
        return f"{total} lines, {self.counts().total() - total} duplicates"


def _crash_and_recover(rig: Rig, plugin: Unruly, total: int) -> str:
    require(rig.exit_status() != 0, "the plugin never crashed")
    plugin.order("store")
    rig.start()
    figure = plugin.require_all(total)
    require(rig.stop() == 0 and "unruly: exit" in rig.messages(), "SIGTERM didn't end the run in order")
    return figure


def plugin_crashes_under_tail(rig: Rig) -> str:
    """A plugin takes the process down with a chunk in hand. The next run reads those lines again."""
    plugin = Unruly(rig)
    rig.configure([rig.tail()], [plugin.output], SERVICE)
    rig.append(numbered(0, 1000))
    rig.start()
    plugin.require_all(1000)
    plugin.order("crash")
    rig.append(numbered(1000, 2000))
    return _crash_and_recover(rig, plugin, 2000)


def plugin_crashes_after_acknowledgement(rig: Rig) -> str:
    """A sender was acknowledged while the plugin asked for retries, and then it crashes."""
    plugin = Unruly(rig)
    plugin.order("retry")
    rig.configure([rig.http()], [plugin.output], SERVICE)
    rig.start()
    send(rig.port, 0, 1000)
    plugin.order("crash")
    return _crash_and_recover(rig, plugin, 1000)


def plugin_blocks(rig: Rig) -> str:
    """A flush never returns. The other output goes on, SIGTERM ends the run, and the next run has the backlog."""
    plugin, receiver = Unruly(rig), Receiver().listen()
    plugin.order("block")
    rig.configure([rig.http()], [plugin.output, receiver.output()], SERVICE)
    rig.start()
    send(rig.port, 0, 500)
    rig.wait_for_message("unruly: blocked")
    send(rig.port, 500, 1000)
    receiver.require_all(1000)
    require(rig.stop() == 0, "the run ended badly")
    plugin.order("store")
    rig.start()
    return plugin.require_all(1000)


def plugin_refuses(rig: Rig) -> str:
    """A plugin stores a chunk and answers FLB_ERROR. The records are dead letters, and it never sees one twice."""
    plugin = Unruly(rig)
    plugin.order("error")
    rig.append(numbered(0, 100))
    rig.configure([rig.tail({"exit_on_eof": "on"})], [plugin.output], SERVICE)
    rig.start()
    rig.exit_status()
    require(len(rig.ask("dead-letters", "show")) == 100, "not all are dead letters")
    require(plugin.counts().total() == 100, "records were sent again")
    return plugin.require_all(100)


def plugin_is_spared_odd_times(rig: Rig) -> str:
    """The SDK would stop reading at a time that no EventTime holds, so that record alone is a dead letter."""
    plugin, years = Unruly(rig), [2024, 1969, 2200, 2024]
    rig.append("".join(f'{{"time":"{year}-03-01T10:00:00.0Z","log":"seq={n};"}}\n' for n, year in enumerate(years)))
    rig.configure([rig.tail({"parser": "docker", "exit_on_eof": "on"})], [plugin.output], SERVICE)
    rig.start()
    rig.exit_status()
    letters = [letter["record"]["log"] for letter in rig.ask("dead-letters", "show")]
    require(set(plugin.counts()) == {0, 3}, f"the plugin got {plugin.counts()}")
    require(letters == ["seq=1;", "seq=2;"], f"the dead letters are {letters}")
    return "2 records, 2 dead letters"


def plugin_in_the_background(rig: Rig) -> str:
    """Go's threads would not survive the fork of `daemon on`."""
    plugin = Unruly(rig)
    rig.append(numbered(0, 100))
    rig.configure([rig.tail({"exit_on_eof": "on"})], [plugin.output], SERVICE | {"daemon": "on"})
    rig.start()
    require(rig.exit_status() == 0, "the start failed")
    return plugin.require_all(100)


def input_plugin_is_paused(rig: Rig) -> str:
    """An input with `mem_buf_limit` is paused while its output is slow, and then goes on without a gap."""
    _build(rig, SOURCES, "cc", "-shared", "-fPIC", "-o", str(rig.folder / "plugin.so"), "source.c")
    receiver, gate = Receiver().listen(), threading.Event()
    rig.cleanup.callback(gate.set)
    receiver.answer = lambda body: receiver.accept(body) if gate.wait() else 500
    rig.configure([{"name": "source", "mem_buf_limit": "10k"}], [receiver.output()], SERVICE)
    rig.start()
    rig.wait_for_message("source: paused")
    gate.set()
    rig.wait_for_message("source: resumed")
    receiver.wait_for(8000)
    require(rig.stop() == 0, "the run ended badly")
    return receiver.require_all(max(receiver.counts) + 1)


SCENARIOS: list[Scenario] = [
    plugin_crashes_under_tail,
    plugin_crashes_after_acknowledgement,
    plugin_blocks,
    plugin_refuses,
    plugin_is_spared_odd_times,
    plugin_in_the_background,
    input_plugin_is_paused,
]
