#!/usr/bin/env python3
"""Prints the licences of all that is built into the binary, from the sources that Cargo.lock names."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Package = dict[str, Any]

PROJECT = Path(__file__).parents[1]
LICENCE_FILE = re.compile(r"(?i)(licen[sc]es?|copying|copyright|notice|unlicense)\b(?!.*\.(rs|pm|pl|py|c|h)$)")
# These come with no licence file. The comment at the top of each is its library's notice.
COMMENTS = {"pcre2-sys": ["upstream/src/pcre2_compile.c", "upstream/deps/sljit/sljit_src/sljitLir.h"]}
PREFACE = """\
Skidway is under the Apache License 2.0. Rust's standard library, which is built into it, is under that licence too.
Below are the notices of the other libraries that are built in or that build it, each text after the names it is for.
"""


def dependencies() -> list[Package]:
    """Those of the build too, as they hold the source of LuaJIT and OpenSSL."""
    command = ["cargo", "metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"]
    metadata = json.loads(subprocess.check_output(command, cwd=PROJECT))
    needs = {node["id"]: node["deps"] for node in metadata["resolve"]["nodes"]}
    found, waiting = set(), [package["id"] for package in metadata["packages"] if package["name"] == "skidway"]
    while waiting:
        if (package := waiting.pop()) not in found:
            found.add(package)
            waiting += [it["pkg"] for it in needs[package] if any(kind["kind"] != "dev" for kind in it["dep_kinds"])]
    return [package for package in metadata["packages"] if package["id"] in found and package["source"]]


def notices(package: Package) -> Iterator[tuple[str, str]]:
    """The name of each file, and its text."""
    folder = Path(package["manifest_path"]).parent
    files = sorted(path for path in folder.rglob("*") if LICENCE_FILE.match(path.name) and path.is_file())
    for path in files:
        yield str(path.relative_to(folder)), path.read_text("utf-8", "replace")
    for name in COMMENTS.get(package["name"], []):
        text = (folder / name).read_text("utf-8", "replace")
        yield name, text[: text.index("*/", text.index("Redistribution")) + len("*/")]
    if not files:
        authors = ", ".join(package["authors"]) or "its authors"
        yield "Cargo.toml", f"Copyright {authors}. Under this licence: {package['license']}."


def main() -> None:
    users = defaultdict(list)
    for package in dependencies():
        for name, text in notices(package):
            users[text.strip()].append(f"{package['name']} {package['version']} ({package['license']}): {name}")
    sections = ["\n".join(["=" * 80, *names, "", text, ""]) for text, names in users.items()]
    sys.stdout.buffer.write("\n".join([PREFACE, *sections]).encode())


if __name__ == "__main__":
    main()
