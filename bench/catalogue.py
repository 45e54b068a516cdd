"""What each workload runs, and how its output is judged."""

import json
import socketserver
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import cluster
import inputs
import network

CONFIGS = Path(__file__).resolve().parent / "workloads"


def first_difference(ours: Iterable[bytes], theirs: Iterable[bytes]) -> str | None:
    for n, (left, right) in enumerate(zip_longest(ours, theirs, fillvalue=b"null"), 1):
        if left != right and json.loads(left) != json.loads(right):
            return f"line {n}: {left[:300]!r} != {right[:300]!r}"
    return None


def difference_in_any_order(ours: Iterable[bytes], theirs: Iterable[bytes]) -> str | None:
    """Fluent Bit sends several chunks at once."""
    return first_difference(sorted(ours), sorted(theirs))


def difference_before_the_last(ours: Iterable[bytes], theirs: Iterable[bytes]) -> str | None:
    """Fluent Bit drops the open multiline group at exit_on_eof."""
    all_but_last = list(ours)[:-1]
    return first_difference(all_but_last, list(theirs)[: len(all_but_last)])


def line_count(lines: Iterable[bytes]) -> int:
    return sum(1 for _ in lines)


def hits_by_group(lines: Iterable[bytes]) -> Counter[tuple[str, int]]:
    hits: Counter[tuple[str, int]] = Counter()
    for row in map(json.loads, lines):
        hits[row["service"], row["status"]] += row["hits"]
    return hits


def count_in_windows(lines: Iterable[bytes]) -> int:
    """Each record is in two windows."""
    return hits_by_group(lines).total() // 2


def difference_in_totals(ours: Iterable[bytes], theirs: Iterable[bytes]) -> str | None:
    """Fluent Bit emits by the wall clock and not at exit, so it may only count less: in a short run, nothing."""
    excess = hits_by_group(theirs) - hits_by_group(ours)
    return f"groups with more hits than ours: {dict(excess)}" if excess else None


@dataclass(frozen=True)
class Workload:
    config: str
    make_record: inputs.MakeRecord
    peer: str = "fluent-bit"
    # For records that are large or slow: the run has this many times fewer.
    size: int = 1
    # The config drops the input lines that hold this.
    drops: bytes | None = None
    # Otherwise the run gets SIGTERM once every record is out.
    ends_by_itself: bool = True
    # Makes files from the input in the run's folder, for a config that reads those.
    prepare: Callable[[Path, Path], None] | None = None
    # Sends the input to BENCH_PORT, for a config that doesn't read BENCH_INPUT.
    sender: Callable[[Path, int], None] | None = None
    # Listens on BENCH_RECEIVER_PORT, for a config that doesn't write to standard output.
    receiver: type[socketserver.BaseRequestHandler] | None = None
    # How many input records some output lines stand for.
    count: Callable[[Iterable[bytes]], int] = line_count
    difference: Callable[[Iterable[bytes], Iterable[bytes]], str | None] = first_difference


DEBUG = b'"level":"debug"'
WORKLOADS = {
    "plain": Workload("plain.yaml", inputs.access_line),
    "json": Workload("json.yaml", inputs.json_line, drops=DEBUG),
    "regex": Workload("regex.yaml", inputs.access_line),
    "lua": Workload("lua.yaml", inputs.json_line, drops=DEBUG),
    "container": Workload("container.yaml", inputs.container_line),
    "multiline": Workload("multiline.yaml", inputs.java_lines, difference=difference_before_the_last),
    "sql": Workload("sql.yaml", inputs.json_line, count=count_in_windows, difference=difference_in_totals),
    "http": Workload(
        "http.yaml",
        inputs.access_line,
        ends_by_itself=False,
        receiver=network.HttpHandler,
        difference=difference_in_any_order,
    ),
    "forward": Workload(
        "forward.yaml",
        inputs.json_line,
        ends_by_itself=False,
        sender=network.send_forward,
        receiver=network.ForwardHandler,
        difference=difference_in_any_order,
    ),
    "kubernetes": Workload(
        "kubernetes.yaml",
        inputs.container_line,
        ends_by_itself=False,
        prepare=cluster.deal_out_logs,
        receiver=cluster.ClusterHandler,
        difference=difference_in_any_order,
    ),
    "wide": Workload("json.yaml", inputs.with_fields(200), size=20),
    "deep": Workload("json.yaml", inputs.deep_line, size=4, drops=DEBUG),
    "non-ascii": Workload("json.yaml", inputs.foreign_line, size=2),
    "long": Workload("plain.yaml", inputs.long_line, size=100),
    "chain": Workload("chain.yaml", inputs.json_line, size=4),
    "fluentd": Workload("fluentd.conf", inputs.nested_line, peer="fluentd", size=4, ends_by_itself=False),
    "ruby": Workload("ruby.conf", inputs.json_line, peer="fluentd", size=4, drops=DEBUG, ends_by_itself=False),
}
