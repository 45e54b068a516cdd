"""The main example, which every installed program must run from outside the checkout."""

import os
import shutil
from pathlib import Path

from stores.harness import Lab, require

PROJECT = Path(__file__).parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", "target")).absolute()
EXAMPLE = PROJECT / "examples/access-log"
EXPECTED = (EXAMPLE / "expected.txt").read_text()
# Runs a command as root, with mounts of its own that nothing else sees.
IN_PRIVATE = ["unshare", "--map-root-user", "--mount"]


def run_at_home(lab: Lab, command: list[str | Path]) -> str:
    """Its state goes into the lab."""
    return lab.run(command, environment={"HOME": str(lab.folder), "XDG_STATE_HOME": "", "STATE_DIRECTORY": ""})


def require_example_runs(lab: Lab, program: Path, example: Path = EXAMPLE) -> None:
    shutil.copytree(example, lab.folder, dirs_exist_ok=True)
    printed = run_at_home(lab, [program, "-c", "fluent-bit.yaml"])
    require(printed == EXPECTED, f"{program.name} printed {printed}")
