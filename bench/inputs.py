"""The seeded log files that the workloads read."""

import json
import random
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

MakeRecord = Callable[[random.Random, datetime], str]

WORDS = [
    "request",
    "completed",
    "failed",
    "retrying",
    "upstream",
    "cache",
    "miss",
    "hit",
    "user",
    "order",
    "payment",
    "timeout",
    "connection",
    "closed",
    "opened",
    "slow",
    "query",
    "index",
    "shard",
    "Köln",
    "東京",
    '"quoted"',
    "C:\\temp",
    "token",
    "refreshed",
    "queue",
    "drained",
]
FOREIGN = ["запрос", "выполнен", "ошибка", "接続が切れました", "请求已完成", "σφάλμα", "요청", "🙂"]
AGENTS = [
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
    "curl/8.5.0",
]


def sentence(rng: random.Random) -> str:
    return " ".join(rng.choices(WORDS, k=rng.randint(4, 14)))


def access_line(rng: random.Random, at: datetime) -> str:
    address = ".".join(str(rng.randrange(256)) for _ in range(4))
    request = f"{rng.choice(['GET', 'GET', 'POST'])} /api/v1/items/{rng.randrange(10**6)}?page={rng.randrange(9)}"
    return (
        f'{address} - - [{at:%d/%b/%Y:%H:%M:%S} +0000] "{request} HTTP/1.1" {rng.choice([200, 200, 304, 404, 500])} '
        f'{rng.randrange(90000)} "https://example.com/" "{rng.choice(AGENTS)}"'
    )


def json_line(rng: random.Random, at: datetime) -> str:
    user = rng.randrange(10**6)
    record = {
        "time": f"{at:%Y-%m-%dT%H:%M:%S}.{at.microsecond // 1000:03}+0000",
        "level": rng.choices(["debug", "info", "warn", "error"], [1, 7, 1, 1])[0],
        "service": rng.choice(["checkout", "search", "auth", "mail"]),
        "msg": sentence(rng),
        "status": rng.choice([200, 201, 404, 500]),
        "duration_ms": rng.randrange(500) + rng.choice([0.25, 0.5, 0.75]),
        "trace_id": f"{rng.getrandbits(128):032x}",
        "user": {"id": user, "email": f"user{user}@example.com", "roles": ["reader", "buyer"]},
    }
    if rng.random() < 0.2:
        record["retry"] = rng.randint(1, 3)
    return json.dumps(record, ensure_ascii=False, separators=(",", ":"))


def container_line(rng: random.Random, at: datetime) -> str:
    return f"{at:%Y-%m-%dT%H:%M:%S.%f}000Z stdout F {json_line(rng, at)}"


def nested_line(rng: random.Random, at: datetime) -> str:
    return json.dumps({"message": json_line(rng, at), "host": "web1.example.com"}, ensure_ascii=False)


def java_lines(rng: random.Random, at: datetime) -> str:
    line = f"{at:%Y-%m-%d %H:%M:%S} INFO [worker-{rng.randrange(16)}] com.example.shop.Cart - {sentence(rng)}"
    if rng.random() < 0.1:
        line += "\njava.lang.IllegalStateException: empty cart"
        line += "".join(f"\n\tat com.example.shop.Step{n}.run(Step{n}.java:{rng.randrange(400)})" for n in range(12))
    return line


def with_fields(count: int) -> MakeRecord:
    def make_record(rng: random.Random, at: datetime) -> str:
        fields = {f"field_{n}": rng.choice(WORDS[:16]) if n % 3 else rng.randrange(10**5) for n in range(count)}
        return json.dumps({"time": f"{at:%Y-%m-%dT%H:%M:%S}.000+0000", "level": "info", **fields})

    make_record.__name__ = f"fields{count}"
    return make_record


def deep_line(rng: random.Random, at: datetime) -> str:
    inner: object = sentence(rng)
    for depth in range(12):
        inner = {"name": rng.choice(WORDS), "cause": [inner] if depth % 3 == 0 else inner}
    return json_line(rng, at).removesuffix("}") + f',"error":{json.dumps(inner)}}}'


def foreign_line(rng: random.Random, at: datetime) -> str:
    record = {"time": f"{at:%Y-%m-%dT%H:%M:%S}.000+0000", "level": "info", "msg": " ".join(rng.choices(FOREIGN, k=20))}
    return json.dumps(record, ensure_ascii=False)


def long_line(rng: random.Random, at: datetime) -> str:
    return " ".join(access_line(rng, at) for _ in range(100))


def make_input(make_record: MakeRecord, records: int, seed: int) -> Path:
    path = Path(tempfile.gettempdir(), "skidway-bench", f"{make_record.__name__}-{records}-{seed}.log")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        rng, start = random.Random(seed), datetime(2024, 3, 1, tzinfo=UTC)
        with open(path.with_suffix(".part"), "w", encoding="utf-8") as out:
            for n in range(records):
                print(make_record(rng, start + timedelta(milliseconds=n)), file=out)
        path.with_suffix(".part").rename(path)
    return path
