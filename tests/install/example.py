"""The main example, which every installed program must run from outside the checkout."""

import os
import re
import shutil
from collections.abc import Callable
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


def require_example_works(folder: Path, skidway: Callable[[list[str]], str], example: Path = EXAMPLE) -> str:
    """Runs the README's commands on a copy of the example. `skidway` must work in the `folder`."""
    shutil.copytree(example, folder / "examples/access-log")
    printed = skidway(["-c", "examples/access-log/fluent-bit.yaml"])
    require(printed == EXPECTED, f"the run printed {printed}")
    printed = skidway(["check", "examples/access-log/fluent-bit.yaml"])
    require(printed == "examples/access-log/fluent-bit.yaml is fine\n", f"check printed {printed}")
    printed = skidway(["test", "examples/access-log"])
    require(bool(re.search(r"^[1-9]\d* passed \(", printed, re.MULTILINE)), f"test printed {printed}")
    return "the main example gives what it says, and passes check and its tests"


def require_notices(root: Path) -> str:
    notices = (root / "usr/share/skidway/notices.txt").read_text()
    for holder in ["Mike Pall", "University of Cambridge", "Zoltan Herczeg", "Magnus Edenhill", "openssl/LICENSE.txt"]:
        require(holder in notices, f"the notices lack {holder}")
    return "it has the licences of LuaJIT, PCRE2, librdkafka and OpenSSL"
