"""What a store's tests are written with."""

from checks import PATIENCE, Shortfall, comes_true, free_port, numbered, require, wait_until
from rig import Rig

from .lab import Lab, Server, accepts, request
from .store import Store

__all__ = [
    "PATIENCE",
    "Lab",
    "Rig",
    "Server",
    "Shortfall",
    "Store",
    "accepts",
    "comes_true",
    "free_port",
    "numbered",
    "request",
    "require",
    "wait_until",
]
