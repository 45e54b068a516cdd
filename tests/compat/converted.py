#!/usr/bin/env python3
"""Converts the config of every classic Fluent Bit case to YAML, and expects the case's output from that."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from run import Case, check, load

CASES = Path(__file__).parent / "cases"
# What convert wrote to standard error, in the case's folder.
MESSAGES = ".converted"
CONFIG = re.compile(r"(?:^|(?<= ))(?:-c ?|--config[ =])(\S+)")
FLUENTD_SECTION = re.compile(rb"(?m)^<(source|match|filter|label)\b")


def converted(case: Case, binary: str) -> Case | None:
    """The case with a conversion before its run; None if it has no classic config."""
    found = CONFIG.search(case.get("run"))
    is_fluentd = any(FLUENTD_SECTION.search(text) for name, text in case.files.items() if name.endswith(".conf"))
    if not found or is_fluentd or found[1].lower().endswith((".yaml", ".yml")):
        return None
    folder = re.search(r"(?:^| )(?:-w|--workdir)[ =](\S+)", case.get("run"))
    classic = found[1].replace("@DIR@", '"$PWD"')
    convert = f'{shlex.quote(binary)} convert {classic} -o {classic}.yaml 2>"$OLDPWD/{MESSAGES}" && rm {classic}'
    if case.get("exit") == "error":
        # A config that convert refuses in good order has no YAML, so its run fails too.
        convert += " || test $? = 1"
    convert += f' || {{ cat "$OLDPWD/{MESSAGES}" >&2; false; }}'
    steps = [*case.header.get("before", []), f"cd {folder[1] if folder else '.'} && {convert}"]
    header = {
        **case.header,
        "run": [case.get("run").replace(found[0], f"{found[0]}.yaml")],
        "before": ["\n".join(steps)],
    }
    # Messages name the classic file and its lines.
    header["stderr-has"] = without_places(case.header.get("stderr-has", []))
    return replace(case, header=header)


def without_places(texts: list[str]) -> list[str]:
    return [text for text in texts if not re.search(r"\.conf\b", text)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("--run-with", type=os.path.abspath, help="run the YAML with this program, such as Fluent Bit")
    parser.add_argument("-j", "--jobs", type=int, default=4)
    args = parser.parse_args()
    paths = sorted(CASES.rglob("*.case"))
    originals = [load(path) for path in paths if not path.is_relative_to(CASES / "fluentd")]
    originals = [case for case in originals if not (args.run_with and case.get("decided"))]
    cases = [case for original in originals if (case := converted(original, args.binary))]

    def faults_of(case: Case) -> list[str]:
        if args.run_with:
            case.header["stderr-has"] = []
        # The reason for an error must come from convert or from the run.
        first = ["sh", "-c", f'cat {MESSAGES} >&2; exec "$@"', "sh"] if case.get("exit") == "error" else []
        try:
            return check(case, [*first, args.run_with or args.binary])
        except subprocess.CalledProcessError:
            return ["the config was not converted"]

    with ThreadPoolExecutor(args.jobs) as pool:
        failed = [(case, faults) for case, faults in zip(cases, pool.map(faults_of, cases)) if faults]
    for case, faults in failed:
        print(f"FAIL {case.path}", *faults[:40], sep="\n    ")
    print(f"converted: {len(cases) - len(failed)} passed, {len(failed)} failed")
    return 0 if cases and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
