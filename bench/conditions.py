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
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import inputs
from catalogue import CONFIGS
from run import find_peer

SECONDS = 20
LINES_PER_SECOND, WRITES_PER_SECOND = 10_000, 500
RUNS = 5


@contextmanager
def running(command: list[str], config: Path, source: Path) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "out"), "wb") as out:
        env = {**os.environ, "BENCH_INPUT": str(source), "HOME": folder}
        with subprocess.Popen([*command, "-c", config], cwd=folder, env=env, stdout=out) as process:
            try:
                yield process
            finally:
                process.terminate()


@contextmanager
def following(command: list[str], workload: str) -> Iterator[tuple[int, Path]]:
    """Gives the process that follows an empty file with the workload's config, and that file."""
    with tempfile.TemporaryDirectory() as folder:
        config, source = Path(folder, "config.yaml"), Path(folder, "app.log")
        config.write_text((CONFIGS / f"{workload}.yaml").read_text().replace("exit_on_eof: true", "exit_on_eof: false"))
        source.touch()
        with running(command, config, source) as process:
            time.sleep(1)
            yield process.pid, source


def cpu_so_far(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def batch_run(command: list[str], config: Path, source: Path) -> tuple[float, float]:
    """The medians of its CPU time and its elapsed time."""
    cpu, elapsed = [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        with running(command, config, source) as process:
            _, status, usage = os.wait4(process.pid, 0)
            elapsed.append(time.perf_counter() - start)
        if status != 0:
            raise SystemExit(f"{command[-1]} failed on {config}")
        cpu.append(usage.ru_utime + usage.ru_stime)
    return statistics.median(cpu), statistics.median(elapsed)


def idle(binary: str) -> None:
    with following([binary], "json") as (pid, source):
        source.write_bytes(inputs.make_input(inputs.json_line, 100, 1).read_bytes())
        time.sleep(1)
        before = cpu_so_far(pid)
        time.sleep(SECONDS)
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        resident, cpu = pages * os.sysconf("SC_PAGE_SIZE") / 2**20, cpu_so_far(pid) - before
    print(f"idle: {resident:.1f} MiB resident, {cpu * 1e3:.1f} ms of CPU in {SECONDS} s")


def cpu_at_steady_rate(command: list[str], workload: str, make_record: inputs.MakeRecord) -> float:
    lines = inputs.make_input(make_record, LINES_PER_SECOND * SECONDS, 1).read_bytes().splitlines(keepends=True)
    size = LINES_PER_SECOND // WRITES_PER_SECOND
    with following(command, workload) as (pid, source), open(source, "ab", buffering=0) as log:
        before, start = cpu_so_far(pid), time.monotonic()
        for first in range(0, len(lines), size):
            time.sleep(max(0, start + first / LINES_PER_SECOND - time.monotonic()))
            log.write(b"".join(lines[first : first + size]))
        time.sleep(1)
        return (cpu_so_far(pid) - before) / SECONDS


def steady(binary: str) -> None:
    for workload, make_record in (("json", inputs.json_line), ("plain", inputs.access_line)):
        ours = cpu_at_steady_rate([binary], workload, make_record)
        row = f"steady {workload}: {ours:.1%} of a core"
        if peer := find_peer("fluent-bit"):
            theirs = cpu_at_steady_rate(peer, workload, make_record)
            row += f", Fluent Bit {theirs:.1%}, {theirs / ours:.1f}x"
        print(row, flush=True)


def small(binary: str) -> None:
    _, elapsed = batch_run([binary], CONFIGS / "lua.yaml", inputs.make_input(inputs.json_line, 100, 1))
    print(f"small: 100 records through Lua in {elapsed * 1e3:.1f} ms")


def cores(binary: str) -> None:
    first, second, *_ = sorted(os.sched_getaffinity(0))
    for workload, make_record in (
        ("json", inputs.json_line),
        ("container", inputs.container_line),
        ("regex", inputs.access_line),
        ("plain", inputs.access_line),
    ):
        config, source = CONFIGS / f"{workload}.yaml", inputs.make_input(make_record, 1_000_000, 1)
        one, two = (
            batch_run(["taskset", "-c", on, binary], config, source)[1] for on in (f"{first}", f"{first},{second}")
        )
        print(f"cores {workload}: {one:.2f} s on one, {two:.2f} s on two, {one / two:.2f}x", flush=True)


def cpu_of_files(binary: str, source: Path, count: int) -> float:
    """Each file has a tag of its own."""
    with ExitStack() as stack:
        folder, lines = Path(stack.enter_context(tempfile.TemporaryDirectory())), source.read_bytes().splitlines(True)
        for number in range(count):
            (folder / f"{number}.log").write_bytes(b"".join(lines[number * 100 : (number + 1) * 100]))
        text = (
            (CONFIGS / "json.yaml").read_text().replace("tag: app", "tag: app.*").replace("match: app", "match: app.*")
        )
        (folder / "config.yaml").write_text(text)
        return batch_run([binary], folder / "config.yaml", folder / "*.log")[0]


def scale(binary: str) -> None:
    def cpu_of(make_record: inputs.MakeRecord, records: int) -> float:
        return batch_run([binary], CONFIGS / "json.yaml", inputs.make_input(make_record, records, 1))[0]

    costs: dict[str, tuple[int, Callable[[int], float]]] = {
        "records": (100_000, lambda count: cpu_of(inputs.json_line, count) / count),
        "fields": (20, lambda count: cpu_of(inputs.with_fields(count), 4_000_000 // count) / 4_000_000),
        "files": (
            1000,
            lambda count: cpu_of_files(binary, inputs.make_input(inputs.json_line, 1_000_000, 1), count) / count / 100,
        ),
    }
    for name, (count, cost) in costs.items():
        each = "field" if name == "fields" else "record"
        print(
            f"scale {name}: {cost(count) * 1e9:.0f} ns a {each} at {count}, {cost(count * 10) * 1e9:.0f} at {count * 10}",
            flush=True,
        )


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
