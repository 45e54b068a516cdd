#!/usr/bin/env python3
"""Runs fault scenarios against a binary, on default settings unless one says otherwise."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from http.client import HTTPException
from pathlib import Path

from checks import Shortfall
from rig import Rig, Scenario
from scenarios import (
    dead_letters,
    disks,
    endings,
    files,
    go_plugins,
    monitoring,
    postgres,
    receivers,
    reloads,
    state,
    taps,
)

SCENARIOS = [
    scenario
    for module in (
        receivers,
        endings,
        disks,
        files,
        dead_letters,
        state,
        reloads,
        monitoring,
        taps,
        go_plugins,
        postgres,
    )
    for scenario in module.SCENARIOS
]


def run(binary: str, scenario: Scenario) -> tuple[bool, str]:
    started = time.monotonic()
    with ExitStack() as cleanup:
        rig = Rig(binary, Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fault"))), cleanup)
        try:
            figure = scenario(rig)
        except (Shortfall, OSError, HTTPException, subprocess.SubprocessError) as fault:
            last_words = "".join(f"\n     {line}" for line in rig.messages().splitlines()[-8:])
            return False, f"FAIL {scenario.__name__}: {fault}{last_words}"
    return True, f"ok   {scenario.__name__}: {figure} ({time.monotonic() - started:.0f} s)"


def main() -> int:
    names = [scenario.__name__ for scenario in SCENARIOS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("names", nargs="*", help=", ".join(names))
    parser.add_argument("-j", "--jobs", type=int, default=6)
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"there is no scenario {', '.join(sorted(unknown))}")
    chosen = [scenario for scenario in SCENARIOS if scenario.__name__ in (arguments.names or names)]
    passed = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for future in as_completed([pool.submit(run, arguments.binary, scenario) for scenario in chosen]):
            held, line = future.result()
            passed += held
            print(line, flush=True)
    print(f"{passed} passed, {len(chosen) - passed} failed")
    return int(passed < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
