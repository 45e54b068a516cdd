"""`cargo install --git`, which builds the last commit and not the working tree."""

import os
import subprocess
from pathlib import Path

from stores.harness import Lab, Store, require

from .example import PROJECT, TARGET, require_example_works, run_at_home


def start(lab: Lab) -> Path:
    """With the build folder and profile of `cargo build`, only Skidway's own crates and PCRE2 are compiled again."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PCRE2_")}
    install = ["cargo", "install", "--locked", "--git", PROJECT.resolve().as_uri(), "skidway"]
    places = ["--debug", "--target-dir", str(TARGET), "--root", str(lab.folder)]
    done = subprocess.run([*install, *places], check=False, cwd=lab.folder, env=variables)
    require(done.returncode == 0, "cargo install failed")
    return lab.folder / "bin/skidway"


def runs_the_example(lab: Lab, program: Path) -> str:
    return require_example_works(lab.folder, lambda words: run_at_home(lab, [program, *words]))


def has_its_own_pcre2(lab: Lab, program: Path) -> str:
    """The system's is there to be found, and on Debian 12 it is too old."""
    lab.run(["pkg-config", "--exists", "libpcre2-8"])
    require("pcre2_" not in lab.run(["nm", "--dynamic", "--undefined-only", program]), "it calls the system's PCRE2")
    return "it takes nothing from the system's PCRE2"


SUITE = Store(start, [runs_the_example, has_its_own_pcre2])
