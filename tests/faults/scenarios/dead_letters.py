"""Records that are set aside, and the commands that bring them back."""

import os
import threading

from checks import numbered, require, wait_until
from peers import Receiver, Section, send
from rig import Rig, Scenario


def _picky() -> Receiver:
    receiver = Receiver().listen()
    receiver.answer = lambda body: 400 if b"seq=7;" in body else receiver.accept(body)
    return receiver


def _set_aside(rig: Rig) -> list[str]:
    return [letter["record"]["log"].split()[0] for letter in rig.ask("dead-letters", "show")]


def _replay(rig: Rig, *arguments: str) -> None:
    rig.ask("dead-letters", "replay", *arguments)
    require(not _set_aside(rig), "letters are left after the replay")


def record_refused(rig: Rig) -> str:
    """One of two receivers answers 400 for one record. A replay takes that record to that receiver alone."""
    picky, healthy = _picky(), Receiver().listen()
    rig.configure([rig.http()], [picky.output(), healthy.output()])
    rig.start()
    send(rig.port, 0, 1000)
    picky.wait_for(999)
    wait_until(lambda: bool(rig.state("dead-letters/*")) and bool(_set_aside(rig)), "nothing was set aside")
    letters = rig.ask("dead-letters", "list")
    require(_set_aside(rig) == ["seq=7;"] and "400" in letters[0]["reason"], f"the letters are {letters}")
    require("stop it first" in rig.command("dead-letters", "replay").stderr, "a replay ran beside the agent")
    rig.stop()
    picky.answer = picky.accept
    _replay(rig)
    healthy.require_all(1000)
    return picky.require_all(1000)


def everything_refused(rig: Rig) -> str:
    """The receiver answers 400 to all. The log says why before the search for the records at fault has ended."""
    receiver, may_go_on = Receiver().listen(), threading.Event()
    rig.cleanup.callback(may_go_on.set)

    def refuse(_: bytes) -> int:
        if receiver.requests > 100:
            may_go_on.wait()
        return 400

    receiver.answer = refuse
    rig.configure([rig.http()], [receiver.output()])
    rig.start()
    send(rig.port, 0, 100)
    rig.wait_for_message("answered 400")
    may_go_on.set()
    wait_until(lambda: bool(rig.state("dead-letters/*")) and len(_set_aside(rig)) == 100, "not all were set aside")
    require("needs its unit" in rig.command("dead-letters", "purge", "--older-than", "0").stderr, "a bare age purged")
    return f"100 set aside in {receiver.requests} requests"


def refusal_among_chatter(rig: Rig) -> str:
    """A flood of one kind of message hides no other kind."""
    receiver = _picky()
    rig.configure([rig.http()], [receiver.output()], {"log_level": "debug"})
    rig.start()
    for number in range(8):
        send(rig.port, number, number + 1)
        receiver.wait_for(min(number + 1, 7))
    rig.wait_for_message("set aside 1 record")
    return receiver.require_all(7)


def filter_fails(rig: Rig) -> str:
    """A script fails on one record. Once it is mended, a replay runs it, and not the filter before it."""
    receiver = Receiver().listen()
    rig.append(numbered(0, 100))

    def configure(check: str) -> None:
        scripts = ["r.passes = (r.passes or 0) + 1", f"assert(r.passes == 1) {check}"]
        filters: list[Section] = [
            {"name": "lua", "match": "*", "call": "f", "code": f"function f(tag, t, r) {script} return 2, t, r end"}
            for script in scripts
        ]
        rig.configure([rig.tail({"exit_on_eof": "on"})], [receiver.output()], filters=filters)

    configure("assert(not r.log:find('seq=7;'))")
    rig.start()
    rig.exit_status()
    require(_set_aside(rig) == ["seq=7;"] and len(receiver.counts) == 99, "it wasn't that record alone")
    configure("")
    _replay(rig, "--stage", "filter:*")
    return receiver.require_all(100)


def retry_limit_runs_out(rig: Rig) -> str:
    """With `retry_limit 1`, the records are dead letters after two tries. They can be purged while the agent runs."""
    receiver = Receiver(503).listen()
    rig.configure([rig.http()], [receiver.output({"retry_limit": 1})])
    rig.start()
    send(rig.port, 0, 10)
    wait_until(lambda: len(_set_aside(rig)) == 10, "the records weren't set aside")
    require(receiver.requests == 2, f"{receiver.requests} tries")
    require(rig.ask("dead-letters", "purge", "--all") == [{"deleted_records": 10}], "the purge miscounted")
    send(rig.port, 10, 11)
    wait_until(lambda: _set_aside(rig) == ["seq=10;"], "the agent's next letter is missing")
    return "10 set aside after 2 tries"


def dead_letters_full(rig: Rig) -> str:
    """At 1 GiB the oldest go, counted, and good records flow. A hole at the end of a segment stands for the rest."""
    receiver = _picky()
    rig.configure([rig.http()], [receiver.output()], {"grace": -1})
    rig.start()
    send(rig.port, 0, 10)
    rig.stop()
    os.truncate(rig.state("dead-letters/*.seg")[0], 1 << 30)
    rig.start()
    send(rig.port, 7, 20)
    receiver.wait_for(19)
    rig.wait_for_message("the dead letters are full: dropped the oldest 1 record")
    require(_set_aside(rig) == ["seq=7;"], "the newest letter is gone")
    return "the oldest went, counted"


def output_edited(rig: Rig) -> str:
    """An output with a backlog gets another address and place. The backlog follows its alias."""
    old, new, other = Receiver(503).listen(), Receiver().listen(), Receiver().listen()
    rig.configure([rig.http()], [old.output({"alias": "main"})])
    rig.start()
    send(rig.port, 0, 1000)
    rig.stop()
    rig.configure([rig.http()], [other.output(), new.output({"alias": "main"})])
    rig.start()
    figure = new.require_all(1000)
    require(other.requests == 0, "the backlog went to another output")
    return figure


def output_removed(rig: Rig) -> str:
    """An output with a backlog leaves the config. The backlog becomes dead letters, which another can be given."""
    old, other = Receiver(503).listen(), Receiver().listen()
    rig.configure([rig.http()], [old.output({"alias": "old"})])
    rig.start()
    send(rig.port, 0, 1000)
    rig.stop()
    rig.configure([rig.http()], [other.output()])
    rig.start()
    rig.wait_for_message("no output is named old")
    rig.stop()
    require(len(_set_aside(rig)) == 1000 and other.requests == 0, "the backlog isn't among the dead letters")
    _replay(rig, "--to", "http.0")
    return other.require_all(1000)


SCENARIOS: list[Scenario] = [
    dead_letters_full,
    record_refused,
    everything_refused,
    refusal_among_chatter,
    filter_fails,
    retry_limit_runs_out,
    output_edited,
    output_removed,
]
