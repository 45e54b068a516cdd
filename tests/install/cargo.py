"""`cargo install --git`, which builds the last commit and not the working tree."""

import os
import subprocess
import tomllib
from pathlib import Path

from stores.harness import Lab, Store, require

from .example import PROJECT, TARGET, require_example_runs


def start(lab: Lab) -> Path:
    """With the build folder, profile and variables of `cargo build`, only Skidway's own crates are compiled again."""
    variables = tomllib.loads((PROJECT / ".cargo/config.toml").read_text())["env"]
    install = ["cargo", "install", "--locked", "--git", PROJECT.resolve().as_uri(), "skidway"]
    places = ["--debug", "--target-dir", str(TARGET), "--root", str(lab.folder)]
    done = subprocess.run([*install, *places], check=False, cwd=lab.folder, env={**os.environ, **variables})
    require(done.returncode == 0, "cargo install failed")
    return lab.folder / "bin/skidway"


def runs_the_example(lab: Lab, program: Path) -> str:
    require_example_runs(lab, program)
    return "the main example gives what it says"


SUITE = Store(start, [runs_the_example])
