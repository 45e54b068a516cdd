"""The state folder: where it is, who has it, and what Fluent Bit left beside it."""

from pathlib import Path

from checks import free_port, require, wait_until
from peers import Receiver, send, send_unanswered
from rig import Rig, Scenario

FLUENT_BIT_CHUNK = Path(__file__).parents[3] / "crates/fluent-bit/samples/checksummed.flb"


def no_writable_state_folder(rig: Rig) -> str:
    """There is one warning, and a sender is acknowledged only after delivery."""
    receiver = Receiver(503).listen()
    rig.append("a file is in the way", "state")
    rig.configure([rig.http()], [receiver.output()])
    rig.start()
    wait_for_answer = send_unanswered(rig.port, 0, 100)
    rig.wait_for_message("can't write the state folder")
    receiver.status = 200
    wait_for_answer()
    require(rig.messages().count("can't write the state folder") == 1, "it warned more than once")
    return receiver.require_all(100)


def second_instance(rig: Rig) -> str:
    """Two instances of one config keep their backlogs apart, in private folders under `STATE_DIRECTORY`."""
    receiver, ports = Receiver(503).listen(), [rig.port, free_port()]
    rig.environment["STATE_DIRECTORY"] = str(rig.folder / "systemd")
    processes = []
    for n, rig.port in enumerate(ports):
        rig.configure([rig.http()], [receiver.output()])
        rig.start()
        send(rig.port, 100 * n, 100 * n + 100)
        processes.append(rig.process)
    folders = sorted((rig.folder / "systemd").iterdir())
    require([folder.suffix for folder in folders] == ["", ".2"], f"the folders are {folders}")
    require(all(folder.stat().st_mode & 0o077 == 0 for folder in folders), "others may read the state")
    for rig.process in processes:
        rig.kill()
    receiver.status = 200
    for n, rig.port in enumerate(ports):
        rig.configure([rig.http()], [receiver.output()])
        rig.start()
        receiver.wait_for(100 * n + 100)
    return receiver.require_all(200, most_duplicates=200)


def chunks_of_fluent_bit(rig: Rig) -> str:
    """A chunk under `storage.path` skips the filters and outlives a SIGKILL. A damaged one is reported and stays."""
    receiver, bodies = Receiver(503).listen(), list[bytes]()
    (rig.folder / "storage/dummy.0").mkdir(parents=True)
    intact, damaged = (rig.folder / f"storage/dummy.0/1-{n}.0.flb" for n in (1, 2))
    intact.write_bytes(FLUENT_BIT_CHUNK.read_bytes())
    damaged.write_bytes(FLUENT_BIT_CHUNK.read_bytes().replace(b"left", b"LEFT"))
    drop_all: dict[str, object] = {"name": "grep", "match": "*", "exclude": "log ."}
    rig.configure([rig.http()], [receiver.output({"match": "app.*"})], {"storage.path": "storage"}, [drop_all])
    rig.start()
    rig.wait_for_message("checksum is wrong")
    wait_until(lambda: not intact.exists(), "the chunk was never taken over")
    rig.kill()

    def keep(body: bytes) -> int:
        bodies.append(body)
        return 200

    receiver.answer = keep
    rig.start()
    wait_until(lambda: b"".join(bodies).count(b"left behind") >= 3, "its records never arrived")
    require(damaged.exists() and b"LEFT" not in b"".join(bodies), "the damaged chunk was sent or deleted")
    return "3 of 3 delivered, 1 chunk left"


SCENARIOS: list[Scenario] = [no_writable_state_folder, second_instance, chunks_of_fluent_bit]
