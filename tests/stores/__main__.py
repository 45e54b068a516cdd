"""Installs real servers, starts them on loopback, and tests a binary against them."""

import argparse
import importlib
import os
import pkgutil
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from .harness import Shortfall, Store, install

TARGET = Path(os.environ.get("CARGO_TARGET_DIR", "target")).absolute()
STORES = [
    module.name
    for module in pkgutil.iter_modules([str(Path(__file__).parent)])
    if module.name != "harness" and not module.name.startswith("_")
]


def load(name: str) -> Store[Any]:
    store: Store[Any] = importlib.import_module(f"stores.{name}").STORE
    return store


def install_and_run(name: str, tests: list[str], binary: str) -> bool:
    """Runs a store's tests in a process of their own, which has the store's programs and Python packages."""
    store, conda, venv = load(name), TARGET / "stores" / name / "conda", TARGET / "stores" / name / "python"
    try:
        install.debian(store.debian)
        install.conda(store.conda, conda)
        install.pypi(store.pypi, venv)
    except (Shortfall, subprocess.CalledProcessError) as fault:
        print(f"FAIL {name}: {fault}", flush=True)
        return False
    python = str(venv / "bin/python") if store.pypi else sys.executable
    command = [python, "-m", "stores", "--installed", "--binary", binary, name, *(f"{name}.{test}" for test in tests)]
    path = f"{venv}/bin:{conda}/bin:{os.environ['PATH']}"
    # Unlike `subprocess.run`, this doesn't kill the child at Ctrl-C, before it has stopped its servers.
    return subprocess.Popen(command, env={**os.environ, "PATH": path}).wait() == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/test-stores", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="STORE[.TEST]", help=f"default: {', '.join(STORES)}")
    parser.add_argument("--binary", type=os.path.abspath, default=os.environ.get("BINARY"), help="default: build one")
    parser.add_argument("--installed", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    chosen: dict[str, list[str]] = {}
    for word in arguments.names or STORES:
        name, _, test = word.partition(".")
        if name not in STORES or (test and test not in (known.__name__ for known in load(name).tests)):
            parser.error(f"there is no store or test {word}")
        chosen.setdefault(name, []).extend([test] if test else [])
    if arguments.installed:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        [(name, tests)] = chosen.items()
        return int(not load(name).run(name, tests, arguments.binary, TARGET / "stores" / name / "conda"))
    if not arguments.binary and subprocess.run(["cargo", "build", "--locked"], check=False).returncode:
        return 1
    binary = arguments.binary or str(TARGET / "debug/skidway")
    failed = [name for name, tests in chosen.items() if not install_and_run(name, tests, binary)]
    print(f"{len(chosen) - len(failed)} stores passed, {len(failed)} failed {' '.join(failed)}".rstrip())
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
