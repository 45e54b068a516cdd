"""What a store's module declares, and the running of its tests."""

import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from checks import Shortfall

from .lab import Lab

Shared = TypeVar("Shared")


@dataclass(frozen=True)
class Store(Generic[Shared]):
    start: Callable[[Lab], Shared]
    """Starts the servers that the tests share, and returns what they need to reach them."""
    tests: Sequence[Callable[[Lab, Shared], str]]
    """They run one at a time, each in a new lab, and return what they saw."""
    conda: Sequence[str] = ()
    debian: Sequence[str] = ()
    pypi: Sequence[str] = ()
    """Import these within functions: the module is read before they are installed."""

    def run(self, name: str, chosen: Sequence[str], binary: str, conda: Path) -> bool:
        def new_lab(cleanup: ExitStack) -> Lab:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix=f"store-{name}-"))
            return Lab(binary, conda, Path(folder), cleanup)

        with ExitStack() as servers:
            common = new_lab(servers)
            try:
                shared = self.start(common)
            except Exception as fault:  # noqa: BLE001
                _report(name, fault, common)
                return False
            passed = True
            for test in (test for test in self.tests if not chosen or test.__name__ in chosen):
                title, started = f"{name}.{test.__name__}", time.monotonic()
                with ExitStack() as cleanup:
                    lab = new_lab(cleanup)
                    try:
                        print(f"ok   {title}: {test(lab, shared)} ({time.monotonic() - started:.0f} s)", flush=True)
                    except Exception as fault:  # noqa: BLE001
                        _report(title, fault, common, lab)
                        passed = False
            return passed


def _report(title: str, fault: Exception, *labs: Lab) -> None:
    reason = str(fault) if isinstance(fault, Shortfall) else "".join(traceback.format_exception(fault))
    print(f"FAIL {title}: {reason}{''.join(lab.last_words() for lab in labs)}", flush=True)
