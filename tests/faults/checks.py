"""What a scenario states its promise with."""

import socket
import time
from collections.abc import Callable

# Waits end as soon as their condition holds, so this only has to outlast a debug build on a busy machine.
PATIENCE = 120.0


class Shortfall(Exception):
    """The scenario's promise did not hold."""


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Shortfall(otherwise)


def comes_true(done: Callable[[], bool], seconds: float = PATIENCE) -> bool:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def wait_until(done: Callable[[], bool], otherwise: str) -> None:
    require(comes_true(done), otherwise)


def numbered(start: int, stop: int, padding: int = 60) -> str:
    return "".join(f"seq={n}; {'x' * padding}\n" for n in range(start, stop))


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
