"""Fills fuzz/corpus from the compatibility cases and the samples of files on disk.

Each seed starts with the byte that chooses its case in the target.
"""

import codecs
import gzip
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MAX_LEN = 4096
SECTION = re.compile(rb"^-- (.+?)( \(escaped\))? --\n", re.MULTILINE)

RECORD = b"\x83\xa3log\xa2hi\xa1a\x81\xa1b\x93\x01\xc0\xc4\x01x\xa1f\xcb\x3f\xf8\0\0\0\0\0\0"
TIME = b"\xd7\0\x65\xe1\xa7\x20\0\0\0\x01"
EVENTS = b"\x92" + TIME + RECORD + b"\x92\x92" + TIME + b"\x81\xa1m\x01" + RECORD
GROUP = b"\x92\x92\xd7\0\xff\xff\xff\xff\0\0\0\0\x80\x80" + EVENTS + b"\x92\x92\xd7\0\xff\xff\xff\xfe\0\0\0\0\x80\x80"
OBJECT = b'{"a":{"b":[1,-2.5e3,null]},"log":"\\u00e9\\n","time":1709287200,"tag":"t"}'
SYSLOG = [
    b"<13>Mar  1 10:00:00 host app[7]: text",
    b'<34>1 2024-03-01T10:00:00.250Z host app 7 ID47 [id@1 a="b"] text',
]

Seeds = Iterator[tuple[str, int, bytes]]


def case_files(path: Path) -> dict[str, bytes]:
    parts = SECTION.split(path.read_bytes())[1:]
    return {
        name.decode(): codecs.escape_decode(text.replace(b"\n", b""))[0] if escaped else text
        for name, escaped, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        if not name.startswith(b"expect ")
    }


def found(pattern: bytes, text: bytes) -> list[bytes]:
    return re.findall(pattern, text, re.MULTILINE | re.IGNORECASE)


def unquoted(value: bytes) -> bytes:
    return value[1:-1] if value[:1] in (b"'", b'"') else value


def as_lines(options: bytes) -> bytes:
    """The options of either Fluent Bit syntax as `key value` lines, without the name."""
    pairs = re.findall(rb"^[ -]*([\w.]+):? +(.+)", options, re.MULTILINE)
    return b"\n".join(key + b" " + unquoted(value) for key, value in pairs if key.lower() != b"name")


def from_config(config: bytes, log: bytes) -> Seeds:
    def applied(target: str, choice: int, texts: list[bytes]) -> Seeds:
        subject = log if target == "parsers" else log.partition(b"\n")[0]
        return ((target, choice, unquoted(text) + b"\n--\n" + subject) for text in texts)

    definitions = found(rb"(?:^\[PARSER\]|^  - name:.*(?=\n +format:))((?:\n    .*)+)", config)
    yield from applied("parsers", 0, [as_lines(options) for options in definitions])
    yield from applied("parsers", 1, found(rb"^ +parser:? +(\S+)", config))
    joining = found(rb"^ +((?:multiline|docker_mode|parser|offset_key)\S* .*)", config)
    yield from applied("parsers", 2, [as_lines(b"\n".join(joining))])
    yield from applied("parsers", 3, found(rb"<parse>\n([\s\S]*?)</parse>", config))
    yield from applied("languages", 0, found(rb"^ +(?:regex|expression|pattern):? +(.+)", config))
    yield from applied("languages", 1, found(rb"\$[\w.\[][^\s\"]*", config))
    yield from (("languages", 2, text + b"\n--\n+09:00") for text in found(rb"time_format:? +(.+)", config))
    yield from applied("languages", 3, found(rb"[$#]\{(.+)\}", config))
    yield from applied("languages", 4, found(rb"SELECT [^\"\n]*", config))


def from_cases() -> Seeds:
    for path in (ROOT / "tests/compat/cases").rglob("*.case"):
        files = case_files(path)
        log = next((text[:1024] for name, text in files.items() if name.endswith(".log")), OBJECT)
        yield "codecs", 0, log.partition(b"\n")[0]
        yield from (("codecs", choice, b"\x08\x02" + log) for choice in (3, 4))
        for name, text in files.items():
            if name.endswith((".conf", ".yaml")):
                yield "config", 2 * (path.parent.parent.name == "fluentd") + name.endswith(".yaml"), text
                yield from from_config(text, log)


def messages() -> Iterator[tuple[tuple[int, ...], bytes]]:
    """What a sender sends, and to which inputs of the target `wire`."""
    packed = gzip.compress(EVENTS, mtime=0)
    yield (0, 2), b"\x94\xa1t" + TIME + RECORD + b"\x81\xa5chunk\xa1a"
    yield (0, 2), b"\x92\xa1t\x94" + GROUP
    yield (0, 2), b"\x92\xa1t\xc4" + bytes([len(EVENTS)]) + EVENTS
    yield (0, 2), b"\x93\xa1t\xc4" + bytes([len(packed)]) + packed + b"\x81\xaacompressed\xa4gzip"
    yield (1,), b"\x96\xa4PING\xa1h\xa4salt\xa1x\xa4name\xa1y"
    yield (2, 5, 6), b'["t",1,' + OBJECT + b"]\n" + OBJECT + b"aab\n"
    for message in SYSLOG:
        yield (3, 4, 7), b"%s\n%d %s" % (message, len(message), message)
    for kind, body in [
        (b"application/json", b"[" + OBJECT + b",{}]"),
        (b"application/json\ngzip", gzip.compress(OBJECT, mtime=0)),
        (b"application/json\nsnappy", b"\x02\x04{}"),
        (b"application/x-ndjson", OBJECT + b"\n{}"),
        (b"application/msgpack", RECORD),
        (b"application/x-www-form-urlencoded", b"a=b+c&json=%7B%22n%22:1%7D&time=1.5"),
        (b"multipart/form-data; boundary=x", b'--x\r\nContent-Disposition: form-data; name="json"\r\n\r\n{}\r\n--x--'),
    ]:
        yield (8, 9), b"a/b?time=1.25&page=2\n" + kind + b"\n--\n" + body


def binary() -> Seeds:
    yield from [("codecs", 1, RECORD), ("codecs", 2, GROUP)]
    yield from (("wire", choice, b"\x03" + message) for choices, message in messages() for choice in choices)
    for path in (ROOT / "crates/buffer/samples").rglob("*.seg"):
        choice, segment = 2 * (path.parent.name == "dead-letters"), path.read_bytes()
        yield from [("disk", choice, segment), ("disk", choice + 1, segment[28:])]
    yield from (("disk", 4, path.read_bytes()[:1024]) for path in (ROOT / "crates/fluent-bit/samples").glob("*.flb"))
    meta = b"\xc1\0\0\0\0\0\x83\xa3tag\xa1t\xa7timekey\x01\xa9variables\x81\xa5$.a.b\xa1v"
    for choice, chunk in [(5, EVENTS), (6, b"a\nb\n"), (7, b"{}\n,{}\n,")]:
        yield "disk", choice, bytes([len(meta)]) + meta + chunk
    yield "disk", 8, b"a.log\t0000000000000005\t00000000000000a1\n"


def main() -> None:
    for target, choice, content in {*from_cases(), *binary()}:
        seed = (bytes([choice]) + content)[:MAX_LEN]
        folder = ROOT / "fuzz/corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()
