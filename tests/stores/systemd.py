"""The systemd input, against journal files that `systemd-journal-remote` writes."""

import json
import sqlite3
import struct
import subprocess
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from peers import Receiver, Section
from scenarios.reloads import reload

from .harness import PATIENCE, Lab, Rig, Store, comes_true, require, wait_until

REMOTE = "/lib/systemd/systemd-journal-remote"
START = 1_709_287_200_250_000
Entry = Sequence[tuple[str, bytes | str]]


class Journal:
    """A folder of journal files. Entries get rising times, a microsecond apart."""

    def __init__(self, lab: Lab) -> None:
        self.folder, self.count = lab.folder / "journal", 0

    def write(self, entries: Iterable[Entry]) -> None:
        self.folder.mkdir(exist_ok=True)
        export = bytearray()
        for entry in entries:
            export += f"__REALTIME_TIMESTAMP={START + self.count}\n__MONOTONIC_TIMESTAMP={self.count + 1}\n".encode()
            export += b"_BOOT_ID=11111111222233334444555555555555\n"
            for name, value in entry:
                data = value if isinstance(value, bytes) else value.encode()
                export += name.encode() + b"\n" + struct.pack("<Q", len(data)) + data + b"\n"
            export += b"\n"
            self.count += 1
        command = [REMOTE, f"--output={self.folder}/remote.journal", "-"]
        done = subprocess.run(command, input=export, check=False, capture_output=True, timeout=PATIENCE)
        require(done.returncode == 0, f"systemd-journal-remote failed: {done.stderr!r}")

    def add(self, count: int) -> None:
        """Numbered messages of three units, in turn."""
        numbers = range(self.count, self.count + count)
        self.write([("MESSAGE", f"seq={n};"), ("_SYSTEMD_UNIT", f"unit{n % 3}.service")] for n in numbers)

    def rotate(self) -> Path:
        return (self.folder / "remote.journal").rename(self.folder / f"archived-{self.count}.journal")

    def input(self, options: Section | None = None) -> Section:
        return {"name": "systemd", "path": self.folder, "tag": "host.*", **(options or {})}


def printed(agent: Rig, count: int) -> list[dict[str, Any]]:
    """The JSON objects on standard output, once there are so many."""

    def lines() -> list[str]:
        return [line for line in agent.messages().splitlines(keepends=True) if line[0] == "{" and line[-1] == "\n"]

    wait_until(lambda: len(lines()) >= count, f"fewer than {count} records were printed")
    require(agent.stop() == 0, "the agent failed")
    return [json.loads(line) for line in lines()]


def expect(found: object, wanted: object) -> None:
    require(found == wanted, f"expected {wanted!r}, got {str(found)[:1000]}")


def saved_cursor(agent: Rig) -> str:
    return "".join(json.loads(path.read_text())["journal"] for path in agent.state("systemd-*.json"))


def is_at(cursor: str, number: int) -> bool:
    return f";t={START + number:x};" in cursor


def receiver(lab: Lab, status: int = 200) -> Receiver:
    made = Receiver(status)
    lab.cleanup.callback(made.server.server_close)
    return made


STDOUT: Section = {"name": "stdout", "match": "*", "format": "json_lines"}


def fields(lab: Lab, _: None) -> str:
    journal, agent, long = Journal(lab), lab.agent(), "long line " * 30_000
    unit = ("_SYSTEMD_UNIT", "ssh.service")
    journal.write([[unit, ("MESSAGE", b"a\nb\0\xff"), ("TAG", "x"), ("TAG", "y")], [("MESSAGE", long)]])
    tagger: Section = {"name": "record_modifier", "match": "host.ssh.service", "record": "routed yes"}
    agent.configure([journal.input({"strip_underscores": "on", "lowercase": "on"})], [STDOUT], filters=[tagger])
    agent.start()
    first, second = printed(agent, 2)
    expect(
        [first[key] for key in ("date", "message", "tag", "routed")], [START / 1e6, "a\nb\0\ufffd", ["x", "y"], "yes"]
    )
    expect((second["message"] == long, "routed" in second), (True, False))
    return "binary, repeated and 300 kB values, and the unit in the tag"


def filters(lab: Lab, _: None) -> str:
    journal = Journal(lab)
    journal.write([("MESSAGE", a + b), ("A", a), ("B", b)] for a in "01" for b in "01")
    for joint, wanted in {"or": ["01", "10", "11"], "and": ["11"]}.items():
        agent = lab.agent(joint)
        agent.write_config(
            "main.conf",
            f"[INPUT]\n name systemd\n path {journal.folder}\n systemd_filter A=1\n systemd_filter B=1\n"
            f" systemd_filter_type {joint}\n[OUTPUT]\n name stdout\n match *\n format json_lines\n",
        )
        agent.start()
        expect([record["MESSAGE"] for record in printed(agent, len(wanted))], wanted)
    return "or, and"


def kill_and_resume(lab: Lab, _: None) -> str:
    journal, agent, sink = Journal(lab), lab.agent(), receiver(lab).listen()
    journal.add(5000)
    agent.configure([journal.input()], [sink.output()])
    agent.start()
    wait_until(lambda: is_at(saved_cursor(agent), 4999), "the cursor never reached the end")
    sink.status, requests = 503, sink.requests
    journal.add(5000)
    wait_until(lambda: sink.requests > requests, "new entries were not sent")
    agent.kill()
    journal.add(5000)
    sink.status = 200
    agent.start()
    seen = sink.require_all(15_000, most_duplicates=5000)
    require(all(sink.counts[number] == 1 for number in range(5000)), "delivered entries were read again")
    return seen


def from_the_tail(lab: Lab, _: None) -> str:
    journal, agent, sink = Journal(lab), lab.agent(), receiver(lab).listen()
    journal.add(10)
    agent.configure([journal.input({"read_from_tail": "on"})], [sink.output()])
    agent.start()
    wait_until(lambda: is_at(saved_cursor(agent), 9), "the place of the first start was not saved")
    agent.kill()
    journal.add(5)
    agent.start()
    sink.wait_for(5)
    require(agent.stop() == 0, "the agent failed")
    expect(dict(sink.counts), dict.fromkeys(range(10, 15), 1))
    return "only the 5 entries that were written after a kill, before any delivery"


def rotation_and_vacuum(lab: Lab, _: None) -> str:
    journal, agent, sink = Journal(lab), lab.agent(), receiver(lab).listen()
    journal.add(1000)
    agent.configure([journal.input()], [sink.output()])
    agent.start()
    for _round in range(5):
        sink.wait_for(journal.count)
        archived = journal.rotate()
        journal.add(1000)
        archived.unlink()
    sink.wait_for(journal.count)
    descriptors = Path(f"/proc/{agent.process.pid}/fd")
    wait_until(lambda: "archived-" not in lab.run(["ls", "-l", descriptors]), "deleted files are kept open")
    require(agent.stop() == 0, "the agent failed")
    journal.rotate().unlink()
    journal.add(1000)
    agent.start()
    agent.wait_for_message("the entry at the saved cursor is gone")
    return sink.require_all(7000)


def reloads(lab: Lab, _: None) -> str:
    journal, agent, sink = Journal(lab), lab.agent(), receiver(lab).listen()
    agent.configure([journal.input()], [sink.output()])
    journal.add(1000)
    agent.start()
    # The first leaves the input as it is, and the others replace it.
    for size in (None, 100, 200):
        sink.wait_for(journal.count)
        agent.configure([journal.input({"max_entries": size} if size else None)], [sink.output()])
        reload(agent)
        journal.add(1000)
    return sink.require_all(4000)


def torn_file(lab: Lab, _: None) -> str:
    journal, agent, sink = Journal(lab), lab.agent(), receiver(lab).listen()
    journal.add(100)
    torn = journal.rotate()
    content = torn.read_bytes()
    # As after a power cut: the header counts entries whose pages never reached the disk.
    torn.write_bytes(content[: content.index(b"seq=50;")].ljust(len(content), b"\0"))
    agent.configure([journal.input()], [sink.output()])
    agent.start()
    sink.wait_for(50)
    journal.add(10)
    sink.wait_for(60)
    require(agent.stop() == 0, "the agent failed")
    expect(dict(sink.counts), dict.fromkeys([*range(50), *range(100, 110)], 1))
    return "the entries before the damage, and those of the next file"


def idle(lab: Lab, _: None) -> str:
    journal, agent = Journal(lab), lab.agent()
    journal.add(1)
    agent.configure([journal.input()], [{"name": "null", "match": "*"}])
    agent.start()
    wait_until(lambda: is_at(saved_cursor(agent), 0), "the cursor was not saved")
    threads = Path(f"/proc/{agent.process.pid}/task").iterdir()
    [status] = [thread / "status" for thread in threads if (thread / "comm").read_text() == "input\n"]

    def sleeps_through() -> bool:
        before = status.read_text().split("voluntary_ctxt_switches", 1)[1]
        time.sleep(3)
        return status.read_text().split("voluntary_ctxt_switches", 1)[1] == before

    require(comes_true(sleeps_through), "the input wakes while the journal is idle")
    return "no wake-up in 3 s"


def fluent_bit_database(lab: Lab, _: None) -> str:
    journal, agent, sink = Journal(lab), lab.agent(), receiver(lab).listen()
    journal.add(10)
    cursor = json.loads(lab.run(["journalctl", "-D", journal.folder, "-o", "json"]).splitlines()[6])["__CURSOR"]
    with closing(sqlite3.connect(agent.folder / "cursor.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE in_systemd_cursor (cursor TEXT NOT NULL, updated INTEGER)")
        database.execute("INSERT INTO in_systemd_cursor VALUES (?, 0)", [cursor])
        agent.configure([journal.input({"db": "cursor.db"})], [sink.output()])
        agent.start()
        sink.wait_for(3)
        require(agent.stop() == 0, "the agent failed")
        expect([is_at(row[0], 9) for row in database.execute("SELECT cursor FROM in_systemd_cursor")], [True])
    expect(sorted(sink.counts), [7, 8, 9])
    return "went on from its cursor, and left one row"


def fluentd(lab: Lab, _: None) -> str:
    journal, agent = Journal(lab), lab.agent()
    agent.write_config(
        "fluent.conf",
        f"""
        <source>
          @type systemd
          tag host
          path {journal.folder}
          matches [{{"_SYSTEMD_UNIT": ["unit0.service", "unit1.service"], "MESSAGE": "seq=1;"}}, {{"MESSAGE": "seq=5;"}}]
          <storage>
            @type local
            path cursors
          </storage>
          <entry>
            field_map {{"MESSAGE": "log"}}
            fields_strip_underscores true
            fields_lowercase true
          </entry>
        </source>
        <match host>
          @type stdout
          <format>
            @type json
          </format>
        </match>
        """,
    )
    agent.start()
    agent.wait_for_message("trying again each second")
    journal.add(4)
    expect([(record["log"], record["systemd_unit"]) for record in printed(agent, 1)], [("seq=1;", "unit1.service")])
    require(is_at(json.loads((agent.folder / "cursors/worker0/storage.json").read_text())["journal"], 1), "no cursor")
    journal.add(4)
    agent.start()
    expect([record["log"] for record in printed(agent, 2)], ["seq=1;", "seq=5;"])
    return "waited for the folder, matched, renamed, and went on from <storage>"


def without_libsystemd(lab: Lab, _: None) -> str:
    agent = lab.agent()
    # The loader takes the first file of that name, and fails on it.
    (agent.folder / "libsystemd.so.0").touch()
    agent.environment["LD_LIBRARY_PATH"] = str(agent.folder)
    agent.configure([Journal(lab).input()], [STDOUT])
    expect(agent.command("--dry-run").returncode, 0)
    run = agent.command()
    require(run.returncode == 1 and "needs libsystemd.so.0" in run.stderr, f"no clear error: {run.stderr}")
    return "a dry run passes, and a start names the library"


STORE = Store(
    start=lambda _: None,
    tests=[
        fields,
        filters,
        kill_and_resume,
        from_the_tail,
        rotation_and_vacuum,
        reloads,
        torn_file,
        idle,
        fluent_bit_database,
        fluentd,
        without_libsystemd,
    ],
    debian=["systemd-journal-remote"],
)
