"""`skidway tap` on a running pipeline."""

import json
import signal
import subprocess

from checks import PATIENCE, numbered, require
from monitor import Monitor
from peers import Receiver, Section
from rig import Rig, Scenario

from .monitoring import NULL, same


def tap(rig: Rig, monitor: Monitor, *arguments: str) -> subprocess.Popen[str]:
    command = [rig.binary, "tap", "--address", str(monitor.port), *arguments]
    process = rig.cleanup.enter_context(
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    )
    rig.cleanup.callback(process.kill)
    return process


def first_words(process: subprocess.Popen[str]) -> str:
    return process.stderr.readline() if process.stderr else ""


def a_tap_shows_what_each_filter_did(rig: Rig) -> str:
    monitor = Monitor()
    filters: list[Section] = [
        {"name": "grep", "match": "*", "exclude": "log debug"},
        {"name": "modify", "match": "*", "alias": "tidy", "rename": "log message"},
    ]
    rig.append("")
    rig.configure([rig.tail({"tag": "app.web"})], [NULL], monitor.service(), filters)
    monitor.start(rig)
    everything = tap(rig, monitor, "--count", "6", "--tag", "app.**")
    changes = tap(rig, monitor, "filter", "--only", "changed,added", "--count", "1", "--format", "text")
    for process in everything, changes:
        require("tapping" in first_words(process), "the tap didn't open")
    rig.append("debug\nred \x1b[31m\x9b\n")
    events = [json.loads(line) for line in everything.communicate(timeout=PATIENCE)[0].splitlines()]
    fates = [(event["stage"].split(":")[-1], event["verdict"]) for event in events]
    filtered = [("grep.0", "dropped"), ("grep.0", "unchanged"), ("tidy", "changed")]
    same(fates, [("tail.0", "received"), ("tail.0", "received"), *filtered, ("null.0", "queued")])
    text = r'"red \u001b[31m\u009b"'
    expected = f'filter:modify:tidy [app.web] changed {{"message":{text}}}\n    - log: {text}\n    + message: {text}\n'
    same(changes.communicate(timeout=PATIENCE)[0].split(" ", 1)[1], expected)
    same((everything.returncode, changes.returncode), (0, 0))
    require("the pipeline has input:tail:tail.0," in first_words(tap(rig, monitor, "tidi")), "no list of stages")
    return f"{len(events)} events"


def a_tap_that_is_not_read_holds_nothing_up(rig: Rig) -> str:
    monitor, receiver = Monitor(), Receiver().listen()
    rig.append("")
    rig.configure(
        [rig.tail()], [receiver.output()], monitor.service(), [{"name": "modify", "match": "*", "add": "a b"}]
    )
    monitor.start(rig)
    frozen, unread = [tap(rig, monitor, "--rate", "1000") for _ in range(2)]
    require("tapping" in first_words(frozen) and "tapping" in first_words(unread), "the taps didn't open")
    frozen.send_signal(signal.SIGSTOP)
    rig.append(numbered(0, 50_000))
    return receiver.require_all(50_000)


SCENARIOS: list[Scenario] = [a_tap_shows_what_each_filter_did, a_tap_that_is_not_read_holds_nothing_up]
