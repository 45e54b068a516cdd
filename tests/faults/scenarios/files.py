"""Files that are rotated, many, or odd."""

import json
import subprocess
import time

from checks import numbered, require, wait_until
from peers import Receiver, post
from rig import Rig, Scenario


def rotated_and_deleted_while_blocked(rig: Rig) -> str:
    """With a 1 MB memory limit and the receiver down, a 20 MB file is renamed, then deleted."""
    receiver = Receiver(503).listen()
    rig.append(numbered(0, 1000))
    rig.configure([rig.tail({"mem_buf_limit": "1m"})], [receiver.output({"retry_limit": "false"})])
    rig.start()
    receiver.wait_for_request()
    rig.append(numbered(1000, 280_000))
    rotated = rig.log.rename(rig.folder / "app.log.1")
    rig.append(numbered(280_000, 300_000))
    time.sleep(7)
    rotated.unlink()
    time.sleep(1)
    receiver.status = 200
    return receiver.require_all(300_000)


def _logrotate(rig: Rig, method: str, while_stopped: bool) -> str:
    """Three rotations, each right after 5,000 new lines, with all but the newest generation compressed."""
    receiver = Receiver().listen()
    rig.append(f"{rig.log} {{\n rotate 5\n {method}\n compress\n delaycompress\n}}\n", "logrotate.conf")
    (rig.folder / "logrotate.conf").chmod(0o644)
    rig.append(numbered(0, 5000))
    rig.configure([rig.tail()], [receiver.output()])
    rig.start()
    receiver.wait_for(5000)
    if while_stopped:
        rig.stop()
    for n in range(5000, 20_000, 5000):
        rig.append(numbered(n, n + 5000))
        subprocess.run(["logrotate", "-f", "-s", "logrotate.state", "logrotate.conf"], cwd=rig.folder, check=True)
        if not while_stopped:
            receiver.wait_for(n + 5000)
    rig.append(numbered(20_000, 21_000))
    if while_stopped:
        rig.start()
    return receiver.require_all(21_000)


def logrotate_renames(rig: Rig) -> str:
    return _logrotate(rig, "create", while_stopped=False)


def logrotate_renames_while_stopped(rig: Rig) -> str:
    return _logrotate(rig, "create", while_stopped=True)


def logrotate_truncates(rig: Rig) -> str:
    return _logrotate(rig, "copytruncate", while_stopped=False)


def logrotate_truncates_while_stopped(rig: Rig) -> str:
    return _logrotate(rig, "copytruncate", while_stopped=True)


def restarted_without_db(rig: Rig) -> str:
    """With no `db`, lines that are written while the agent is stopped are not skipped."""
    receiver = Receiver().listen()
    rig.configure([{"name": "tail", "path": rig.log}, rig.http()], [receiver.output()])
    rig.start()
    require(post(rig.port, b'{"log": "running"}') == 201, "a request was refused")
    rig.stop()
    for n in (0, 100):
        rig.append(numbered(n, n + 100))
        rig.start()
        receiver.wait_for(n + 100)
        rig.stop()
    return receiver.require_all(200)


def thousand_files_few_descriptors(rig: Rig) -> str:
    """Under a limit of 128 descriptors, 1,000 files appear in new folders, without a rescan, and then grow."""
    receiver = Receiver().listen()
    rig.append(numbered(0, 1), "logs/first.log")
    rig.configure([rig.tail({"refresh_interval": 3600}, "logs/**/*.log")], [receiver.output()])
    rig.start(["prlimit", "--nofile=128:128"])
    receiver.wait_for(1)
    for first in (1, 10_001):
        for n in range(1000):
            rig.append(numbered(first + 10 * n, first + 10 * n + 10), f"logs/{n % 7}/{n % 3}/{n}.log")
        receiver.wait_for(first + 10_000)
    return receiver.require_all(20_001)


def _read_whole(rig: Rig, content: bytes, options: dict[str, object] | None = None) -> list[dict[str, str]]:
    """The records of a batch run over this file."""
    rig.log.write_bytes(content)
    tail = {"name": "tail", "path": rig.log, "read_from_head": "on", "exit_on_eof": "on", **(options or {})}
    output: dict[str, object] = {"name": "stdout", "match": "*", "format": "json_lines", "json_date_key": "false"}
    rig.configure([tail], [output], {"parsers_file": "parsers.conf", "plugins_file": "plugins.conf"})
    return rig.ask()


def long_line(rig: Rig) -> str:
    """A 2 MB line, numbered at both ends, between two short ones."""
    receiver = Receiver().listen()
    rig.append(numbered(0, 1) + f"seq=1; {'x' * 2_000_000} seq=2;\n" + numbered(3, 4))
    rig.configure([rig.tail()], [receiver.output()])
    rig.start()
    return receiver.require_all(4)


def line_past_the_limit(rig: Rig) -> str:
    """A line of 17 MiB is cut and marked, and the next one is read."""
    lines = [record["log"] for record in _read_whole(rig, b"x" * (17 << 20) + b"\nnext\n")]
    require([line[-14:] for line in lines] == ["...[truncated]", "next"], "the line isn't marked, or the next is lost")
    return f"cut to {len(lines[0])} bytes"


def byte_order_mark_and_unfinished_line(rig: Rig) -> str:
    """Files with a byte order mark and no newline at the end give clean, whole lines."""
    for encoding in ("utf-8-sig", "utf-16"):
        records = _read_whole(rig, "größe\nlast".encode(encoding))
        require(records == [{"log": "größe"}, {"log": "last"}], f"{encoding} gave {records}")
    return "UTF-8 and UTF-16"


def packaged_files_absent(rig: Rig) -> str:
    """The config names `parsers.conf` and `plugins.conf`, which aren't there, and uses a stock parser."""
    records = _read_whole(rig, b'{"log":"hello","time":"2026-01-31T10:00:00.0Z"}\n', {"parser": "docker"})
    require([record["log"] for record in records] == ["hello"], f"it gave {records}")
    return "the docker parser is built in"


def container_line_across_rotation(rig: Rig) -> str:
    """A line that the runtime split is half in the rotated file and half in the new one."""
    receiver, stamp = Receiver().listen(), "2026-01-31T10:00:00Z stdout"
    rig.append(f"{stamp} F seq=0;\n")
    rig.configure([rig.tail({"multiline.parser": "cri"})], [receiver.output()])
    rig.start()
    receiver.wait_for(1)
    rig.append(f"{stamp} P seq\n")
    rig.log.rename(rig.folder / "app.log.1")
    rig.append(f"{stamp} F =1;\n")
    return receiver.require_all(2)


def tag_names_another_folder(rig: Rig) -> str:
    """A tag with `..` in it doesn't take the file output out of its folder."""
    (rig.folder / "out/inner").mkdir(parents=True)
    rig.configure([rig.http({"tag_key": "tag"})], [{"name": "file", "match": "*", "path": "out/inner"}])
    rig.start()
    require(post(rig.port, json.dumps({"tag": "../escaped"}).encode()) == 201, "the request was refused")
    wait_until(lambda: len(list((rig.folder / "out").rglob("*"))) > 1, "no file was written")
    require([path.name for path in (rig.folder / "out").iterdir()] == ["inner"], "a file was written outside")
    return f"written to {next((rig.folder / 'out/inner').iterdir()).name}"


SCENARIOS: list[Scenario] = [
    rotated_and_deleted_while_blocked,
    logrotate_renames,
    logrotate_renames_while_stopped,
    logrotate_truncates,
    logrotate_truncates_while_stopped,
    restarted_without_db,
    thousand_files_few_descriptors,
    long_line,
    line_past_the_limit,
    byte_order_mark_and_unfinished_line,
    packaged_files_absent,
    container_line_across_rotation,
    tag_names_another_folder,
]
