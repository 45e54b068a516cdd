"""Installs Skidway in each way, under a temporary folder, and tests what was installed."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from stores.harness import Store

from . import cargo, image, package, schema
from .example import TARGET

# `cargo install` goes last, as it takes the binary out of the build folder.
SUITES: dict[str, Store[Any]] = {
    "schema": schema.SUITE,
    "package": package.SUITE,
    "image": image.SUITE,
    "cargo": cargo.SUITE,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/test-install", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SUITE", help=f"default: {', '.join(SUITES)}")
    parser.add_argument("--binary", type=os.path.abspath, default=os.environ.get("BINARY"), help="default: build one")
    arguments = parser.parse_intermixed_args()
    if unknown := set(arguments.names) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}")
    if not arguments.binary and subprocess.run(["cargo", "build", "--locked"], check=False).returncode:
        return 1
    binary = arguments.binary or str(TARGET / "debug/skidway")
    chosen = [name for name in SUITES if name in (arguments.names or SUITES)]
    failed = [name for name in chosen if not SUITES[name].run(name, [], binary, Path())]
    print(f"install: {len(chosen) - len(failed)} passed, {len(failed)} failed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
