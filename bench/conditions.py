#!/usr/bin/env python3
"""Measures Skidway in conditions other than full load: idle, at a steady rate, in a small run, on more cores, at scale.

`steady` compares it with `fluent-bit` on PATH, or the command in FLUENT_BIT.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import NamedTuple

import inputs
from catalogue import CONFIGS, WORKLOADS
from run import cpu_of_children, find_peer

SECONDS = 20
LINES_PER_SECOND, WRITES_PER_SECOND = 10_000, 500
RUNS, MILLION = 5, 1_000_000


class Run(NamedTuple):
    cpu_s: float
    elapsed_s: float
    peak_mib: float


@contextmanager
def running(command: list[str], config: Path, source: Path) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    """Gives the process and its output."""
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "out"), "wb") as out:
        env = {**os.environ, "BENCH_INPUT": str(source), "HOME": folder}
        with subprocess.Popen([*command, "-c", config], cwd=folder, env=env, stdout=out) as process:
            try:
                yield process, Path(out.name)
            finally:
                process.terminate()


@contextmanager
def following(command: list[str], workload: str) -> Iterator[tuple[int, Path, Path]]:
    """Gives the process that follows an empty file with the workload's config, that file, and its output."""
    with tempfile.TemporaryDirectory() as folder:
        config, source = Path(folder, "config.yaml"), Path(folder, "app.log")
        config.write_text((CONFIGS / f"{workload}.yaml").read_text().replace("exit_on_eof: true", "exit_on_eof: false"))
        source.touch()
        with running(command, config, source) as (process, output):
            time.sleep(1)
            yield process.pid, source, output


def cpu_so_far(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def batch_run(command: list[str], config: Path, source: Path, runs: int = RUNS) -> Run:
    """The median of each figure."""
    figures = []
    for _ in range(runs):
        with tempfile.NamedTemporaryFile("r") as report:
            before, start = cpu_of_children(), time.perf_counter()
            with running(["/usr/bin/time", "-f", "%M", "-o", report.name, *command], config, source) as (process, _):
                if process.wait() != 0:
                    raise SystemExit(f"{command[-1]} failed on {config}")
                figures.append((cpu_of_children() - before, time.perf_counter() - start, int(report.read()) / 1024))
    return Run(*map(statistics.median, zip(*figures, strict=True)))


def idle(binary: str) -> None:
    with following([binary], "json") as (pid, source, _):
        source.write_bytes(inputs.make_input(inputs.json_line, 100, 1).read_bytes())
        time.sleep(1)
        before = cpu_so_far(pid)
        time.sleep(SECONDS)
        pages, cpu = Path(f"/proc/{pid}/statm").read_text().split()[1:3], cpu_so_far(pid) - before
        resident, mapped = (int(count) * os.sysconf("SC_PAGE_SIZE") / 2**20 for count in pages)
    print(
        f"idle: {resident:.1f} MiB resident, {mapped:.1f} of them from files, {cpu * 1e3:.1f} ms of CPU in {SECONDS} s"
    )


def cpu_at_steady_rate(command: list[str], workload: str) -> float:
    make_record, drops = WORKLOADS[workload].make_record, WORKLOADS[workload].drops
    lines = inputs.make_input(make_record, LINES_PER_SECOND * SECONDS, 1).read_bytes().splitlines(keepends=True)
    size = LINES_PER_SECOND // WRITES_PER_SECOND
    with following(command, workload) as (pid, source, output), open(source, "ab", buffering=0) as log:
        before, start = cpu_so_far(pid), time.monotonic()
        for first in range(0, len(lines), size):
            time.sleep(max(0, start + first / LINES_PER_SECOND - time.monotonic()))
            log.write(b"".join(lines[first : first + size]))
        time.sleep(2)
        if output.read_bytes().count(b"\n") != sum(not (drops and drops in line) for line in lines):
            raise SystemExit(f"{command[0]} has not kept up with {workload}")
        return (cpu_so_far(pid) - before) / SECONDS


def steady(binary: str) -> None:
    for workload in ("json", "plain"):
        ours = cpu_at_steady_rate([binary], workload)
        row = f"steady {workload}: {ours:.1%} of a core"
        if peer := find_peer("fluent-bit"):
            theirs = cpu_at_steady_rate(peer, workload)
            row += f", Fluent Bit {theirs:.1%}, {theirs / ours:.1f}x"
        print(row, flush=True)


def small(binary: str) -> None:
    elapsed = batch_run([binary], CONFIGS / "lua.yaml", inputs.make_input(inputs.json_line, 100, 1)).elapsed_s
    print(f"small: 100 records through Lua in {elapsed * 1e3:.1f} ms")


def cores(binary: str) -> None:
    first, second, *_ = sorted(os.sched_getaffinity(0))
    for workload in ("json", "container", "regex", "sql", "multiline", "plain", "lua"):
        config, source = CONFIGS / f"{workload}.yaml", inputs.make_input(WORKLOADS[workload].make_record, MILLION, 1)
        one, two = (
            batch_run(["taskset", "-c", on, binary], config, source).elapsed_s
            for on in (f"{first}", f"{first},{second}")
        )
        print(f"cores {workload}: {one:.2f} s on one, {two:.2f} s on two, {one / two:.2f}x", flush=True)


def cost_of_files(binary: str, count: int) -> Run:
    """A million records in all. Each file has a tag of its own."""
    lines = inputs.make_input(inputs.json_line, MILLION, 1).read_bytes().splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            Path(folder, f"{number}.log").write_bytes(b"".join(lines[number::count]))
        config = Path(folder, "config.yaml")
        config.write_text((CONFIGS / "json.yaml").read_text().replace(": app\n", ": app.*\n"))
        return batch_run([binary], config, Path(folder, "*.log"))


def cost_of_copies(binary: str, workload: str, count: int) -> Run:
    million = inputs.make_input(inputs.json_line, MILLION, 1).read_bytes()
    with tempfile.NamedTemporaryFile() as source:
        source.writelines([million] * count)
        source.flush()
        return batch_run([binary], CONFIGS / f"{workload}.yaml", Path(source.name), runs=1 if count > 1 else RUNS)


def scale(binary: str) -> None:
    def show(what: str, run: Run, count: int, each: str = "record") -> None:
        print(f"scale {what}: {run.cpu_s / count * 1e9:.0f} ns a {each}, {run.peak_mib:.0f} MiB", flush=True)

    for workload, count in product(("json", "sql"), (1, 10)):
        show(f"{workload}, {count} million records", cost_of_copies(binary, workload, count), count * MILLION)
    for count in (20, 200):
        source = inputs.make_input(inputs.with_fields(count), 10 * MILLION // count, 1)
        show(f"{count} fields", batch_run([binary], CONFIGS / "json.yaml", source), 10 * MILLION, "field")
    for count in (1000, 10_000):
        show(f"{count} files and tags", cost_of_files(binary, count), MILLION)


def main() -> None:
    conditions = {condition.__name__: condition for condition in (idle, steady, small, cores, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("conditions", nargs="*", default=list(conditions), help=", ".join(conditions))
    args = parser.parse_args()
    for name in args.conditions:
        conditions[name](args.binary)


if __name__ == "__main__":
    main()
