"""Disks that are full or damaged."""

import os
import resource
import subprocess
from collections.abc import Callable
from contextlib import suppress

from checks import comes_true, require
from peers import Receiver, send, send_unanswered
from rig import Rig, Scenario


def damaged_buffer(rig: Rig) -> str:
    """Sixteen bytes in the middle of the largest buffer file are overwritten: at most 2% may go."""
    receiver = Receiver(503).listen()
    rig.configure([rig.http({"storage.type": "filesystem"})], [receiver.output()], {"storage.path": "buffer"})
    rig.start()
    for n in range(0, 20_000, 100):
        send(rig.port, n, n + 100)
    rig.stop()
    files = [path for path in (rig.folder / "buffer").rglob("*") if path.is_file()]
    require(bool(files), "nothing is under storage.path")
    largest = max(files, key=lambda path: path.stat().st_size)
    with open(largest, "r+b") as file:
        file.seek(largest.stat().st_size // 2)
        file.write(b"\xc1" * 16)
    receiver.status = 200
    rig.start()
    comes_true(lambda: 19_999 in receiver.counts)
    figure = f"{20_000 - len(receiver.counts)} of 20000 lost"
    require(len(receiver.counts) >= 19_600, figure)
    rig.wait_for_message("damaged")
    return figure


def _runs_out_of_room(rig: Rig, fill: Callable[[], object], free: Callable[[], object]) -> str:
    """A sender waits while the disk takes nothing, and is answered when it does again. No record is torn."""
    receiver = Receiver(503).listen()
    rig.configure([rig.http()], [receiver.output()], {"storage.path": "disk"})
    rig.start()
    send(rig.port, 0, 1000)
    fill()
    wait_for_answer = send_unanswered(rig.port, 1000, 3000)
    free()
    wait_for_answer()
    rig.kill()
    receiver.status = 200
    rig.start()
    figure = receiver.require_all(3000)
    require("damaged" not in rig.messages(), "a record was torn")
    return figure


def file_size_limit(rig: Rig) -> str:
    """Writes fail halfway, as on a full disk, through a limit that any user can set."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    return _runs_out_of_room(
        rig,
        lambda: resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (150_000, usual[1])),
        lambda: resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, usual),
    )


def full_disk(rig: Rig) -> str:
    """The state is on a filesystem of 1 MiB, which something else fills."""
    disk = rig.folder / "disk"
    disk.mkdir()
    if subprocess.call(["mount", "-t", "tmpfs", "-o", "size=1m", "none", disk], stderr=subprocess.DEVNULL) != 0:
        return f"{file_size_limit(rig)}, under a file size limit, as no tmpfs may be mounted here"
    rig.cleanup.callback(lambda: subprocess.check_call(["umount", "--lazy", disk]))

    def fill() -> None:
        with suppress(OSError):
            (disk / "ballast").write_bytes(b"x" * 2**20)

    return f"{_runs_out_of_room(rig, fill, (disk / 'ballast').unlink)}, on a tmpfs"


def disk_buffer_full(rig: Rig) -> str:
    """At 2 GiB senders wait, and nothing is dropped. A hole at the end of a segment stands for most of the backlog."""
    receiver = Receiver(503).listen()
    rig.configure([rig.http()], [receiver.output()])
    rig.start()
    for n in range(0, 30_000, 1000):
        send(rig.port, n, n + 1000)
    rig.stop()
    segment = rig.state("buffer/*/*.seg")[-1]
    size = segment.stat().st_size
    os.truncate(segment, 2 << 30)
    rig.start()
    wait_for_answer = send_unanswered(rig.port, 30_000, 30_100)
    rig.wait_for_message("the disk buffer is full")
    os.truncate(segment, size)
    receiver.status = 200
    wait_for_answer()
    figure = receiver.require_all(30_100)
    receiver.require_order()
    return figure


SCENARIOS: list[Scenario] = [damaged_buffer, file_size_limit, full_disk, disk_buffer_full]
