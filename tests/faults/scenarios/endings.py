"""Runs that are stopped, killed, or can't finish."""

import random
import re
import threading
import time

from checks import numbered, require
from peers import Receiver, send
from rig import Rig, Scenario


def killed_repeatedly(rig: Rig) -> str:
    """Fifteen SIGKILLs while 200,000 lines are written."""
    receiver = Receiver().listen()
    rig.append("")
    rig.configure([rig.tail()], [receiver.output()])

    def write() -> None:
        for n in range(0, 200_000, 200):
            rig.append(numbered(n, n + 200))
            time.sleep(0.015)

    writer, rng = threading.Thread(target=write), random.Random(1)
    writer.start()
    for _ in range(15):
        rig.start()
        time.sleep(rng.uniform(0.3, 1.8))
        rig.kill()
    writer.join()
    rig.start()
    return receiver.require_all(200_000, most_duplicates=50_000)


def killed_after_acknowledging(rig: Rig) -> str:
    """An HTTP sender was told 201 while the receiver was down, then SIGKILL."""
    receiver = Receiver(503).listen()
    rig.configure([rig.http()], [receiver.output()])
    rig.start()
    for n in range(200):
        send(rig.port, n, n + 1)
    rig.kill()
    receiver.status = 200
    rig.start()
    return receiver.require_all(200, most_duplicates=200)


def synced_before_acknowledging(rig: Rig) -> str:
    """While the receiver is down, strace shows each record written, then synced, and only then answered."""
    rig.configure([rig.http()], [Receiver(503).listen().output()])
    calls = "trace=pwrite64,fdatasync,write,writev,sendto,sendmsg"
    rig.start(["strace", "-f", "-y", "-s", "4096", "-e", calls, "-o", "trace"])
    for n in range(20):
        send(rig.port, n, n + 1)
    rig.stop()
    written: set[int] = set()
    synced: set[int] = set()
    answers = 0
    for line in (rig.folder / "trace").read_text().splitlines():
        if re.search(r"pwrite64\(\d+<.*\.seg>", line):
            written.update(map(int, re.findall(r"seq=(\d+);", line)))
        elif re.search(r"fdatasync(\(\d+<.*\.seg>| resumed>)\) += 0", line):
            synced |= written
        elif "HTTP/1.1 201" in line:
            require(answers in synced, f"request {answers} was answered before its sync")
            answers += 1
    require(answers == 20, f"the trace has {answers} of 20 answers")
    return "20 of 20 answers came after their sync"


def stopped_with_backlog(rig: Rig) -> str:
    """SIGTERM while the receiver is down, then a restart."""
    receiver = Receiver(503).listen()
    rig.append(numbered(0, 5000))
    rig.configure([rig.tail()], [receiver.output()])
    rig.start()
    receiver.wait_for_request()
    rig.stop()
    receiver.status = 200
    rig.start()
    return receiver.require_all(5000)


def stopped_within_grace(rig: Rig) -> str:
    """SIGTERM while one receiver hangs. The other gets at once what waited for the flush, and the rest is kept."""
    healthy, hanging, later = Receiver().listen(), Receiver().hang(), Receiver().listen()
    rig.append(numbered(0, 500))
    service: dict[str, object] = {"flush": 3600, "grace": 3}
    rig.configure([rig.tail(), rig.http()], [healthy.output({"match": "tail.*"}), hanging.output()], service)
    rig.start()
    send(rig.port, 500, 600)
    started = time.monotonic()
    status, seconds = rig.stop(), time.monotonic() - started
    # The margin is for the machine; the receiver would hold the agent far longer.
    require(status == 0 and seconds < 3 + 2, f"status {status} after {seconds:.1f} s")
    healthy.require_all(500)
    rig.configure([rig.tail()], [healthy.output({"match": "tail.*"}), later.output()])
    rig.start()
    return f"ended after {seconds:.1f} s of 3, {later.require_all(600)}"


def batch_run_cannot_deliver(rig: Rig) -> str:
    """With `exit_on_eof` and the receiver down, the run fails and says where the records wait."""
    receiver = Receiver(503).listen()
    rig.append(numbered(0, 5000))
    rig.configure([rig.tail({"exit_on_eof": "on"})], [receiver.output()])
    rig.start()
    require(rig.exit_status() == 1, "the run didn't fail")
    require(any(str(path) in rig.messages() for path in rig.state("buffer/*")), "it doesn't say where the records are")
    waiting = [backlog["records"] for backlog in rig.ask("buffer", "inspect")]
    require(waiting == [5000], f"buffer inspect counts {waiting}")
    receiver.status = 200
    rig.start()
    require(rig.exit_status() == 0, "the second run failed")
    return receiver.require_all(5000)


SCENARIOS: list[Scenario] = [
    killed_repeatedly,
    killed_after_acknowledging,
    synced_before_acknowledging,
    stopped_with_backlog,
    stopped_within_grace,
    batch_run_cannot_deliver,
]
