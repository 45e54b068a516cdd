"""Peers that are down, picky, impostors or too generous."""

import json
import re
import ssl
import subprocess
import time
import zlib
from pathlib import Path

from checks import numbered, require
from peers import Receiver, post, send
from rig import Rig, Scenario


def one_output_dead(rig: Rig) -> str:
    """300 MB pass to a healthy output, in bounded memory, while another is down; then that one catches up."""
    healthy, dead = Receiver().listen(), Receiver(503).listen()
    for n in range(0, 600_000, 10_000):
        rig.append(numbered(n, n + 10_000, padding=490))
    rig.configure([rig.tail()], [healthy.output(), dead.output({"retry_limit": "false"})])
    rig.start()
    healthy.require_all(600_000)
    peak = rig.peak_mib()
    require(peak <= 96, f"peak memory {peak} MiB")
    dead.status = 200
    return f"{dead.require_all(600_000)}, peak memory {peak} MiB"


def _fails_for(rig: Rig, status: int, seconds: float) -> str:
    receiver = Receiver(status).listen()
    rig.append(numbered(0, 5000))
    rig.configure([rig.tail()], [receiver.output()])
    rig.start()
    receiver.wait_for_request()
    time.sleep(seconds)
    receiver.status = 200
    return receiver.require_all(5000)


def receiver_outage(rig: Rig) -> str:
    """The receiver answers 503 for 15 s."""
    return _fails_for(rig, 503, 15)


def expired_credentials(rig: Rig) -> str:
    """The receiver answers 403 for 3 s."""
    return _fails_for(rig, 403, 3)


def passing_refusals(rig: Rig) -> str:
    """Nothing listens at first, and then come 401, 404, 408, 429 and 500. The lines arrive in order."""
    receiver, statuses = Receiver(), [401, 404, 408, 429, 500]
    receiver.answer = lambda body: statuses.pop() if statuses else receiver.accept(body)
    rig.append(numbered(0, 50_000))
    rig.configure([rig.tail()], [receiver.output()])
    rig.start()
    rig.wait_for_message("will try again")
    receiver.listen()
    figure = receiver.require_all(50_000)
    receiver.require_order()
    return figure


def request_too_large(rig: Rig) -> str:
    """The receiver answers 413 to any body above 100 kB."""
    receiver = Receiver().listen()
    receiver.answer = lambda body: 413 if len(body) > 100_000 else receiver.accept(body)
    rig.append(numbered(0, 50_000))
    rig.configure([rig.tail()], [receiver.output()])
    rig.start()
    return receiver.require_all(50_000)


def bulk_partly_refused(rig: Rig) -> str:
    """Elasticsearch stores two documents of three, and answers 429 once for the third."""
    receiver = Receiver().listen()
    seen: set[int] = set()

    def item(n: int) -> dict[str, object]:
        is_refused = n % 3 == 0 and n not in seen
        seen.add(n)
        if is_refused:
            return {"status": 429, "error": {"type": "es_rejected_execution_exception", "reason": "queue full"}}
        receiver.counts[n] += 1
        return {"status": 201}

    def answer(body: bytes) -> tuple[int, bytes]:
        items = [item(int(n)) for n in re.findall(rb"seq=(\d+);", body)]
        reply = {"errors": any("error" in it for it in items), "took": 1, "items": [{"create": it} for it in items]}
        return 200, json.dumps(reply).encode()

    receiver.answer = answer
    rig.append(numbered(0, 900))
    rig.configure([rig.tail()], [{"name": "es", "match": "*", "host": "127.0.0.1", "port": receiver.port}])
    rig.start()
    return receiver.require_all(900)


def body_inflates_past_limit(rig: Rig) -> str:
    """A 1 MB gzip body that holds 1 GB is refused in bounded memory, and the next sender is served."""
    receiver = Receiver().listen()
    rig.configure([rig.http()], [receiver.output()])
    rig.start()
    packer = zlib.compressobj(wbits=31)
    body = b"".join(map(packer.compress, [b'{"log":"', *[b"a" * 10**6] * 1000, b'"}'])) + packer.flush()
    status, peak = post(rig.port, body, {"Content-Encoding": "gzip"}), rig.peak_mib()
    figure = f"status {status}, peak memory {peak} MiB"
    require(400 <= status < 500 and peak <= 160, figure)
    send(rig.port, 0, 1)
    receiver.require_all(1)
    return figure


def _certificate(rig: Rig, name: str, subject: str) -> Path:
    """A certificate with its key in `name.pem`, from an authority of its own, whose path is the result."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    extensions = f"-addext subjectAltName={subject} -addext basicConstraints=CA:FALSE"
    for arguments in (
        f"-subj /CN={name}-ca -keyout {name}-ca.key -out {name}-ca.pem",
        f"-subj /CN={name} -keyout {name}.key -out {name}.pem -CA {name}-ca.pem -CAkey {name}-ca.key {extensions}",
    ):
        subprocess.run(f"{new} {arguments}".split(), cwd=rig.folder, check=True, capture_output=True)
    return rig.folder / f"{name}-ca.pem"


def _impostor(rig: Rig, subject: str, is_trusted: bool) -> str:
    """Nothing is sent until the receiver shows the right certificate, and then everything is."""
    wrong, right = _certificate(rig, "wrong", subject), _certificate(rig, "right", "IP:127.0.0.1")
    rig.append(right.read_text() + (wrong.read_text() if is_trusted else ""), "trusted.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(rig.folder / "wrong.pem", rig.folder / "wrong.key")
    receiver = Receiver().listen(tls)
    rig.append(numbered(0, 100))
    rig.configure([rig.tail()], [receiver.output({"tls": "on", "tls.ca_file": "trusted.pem"})])
    rig.start()
    rig.wait_for_message("will try again")
    require("certificate" in rig.messages(), "the message doesn't name the certificate")
    require(receiver.requests == 0, "records went to the impostor")
    tls.load_cert_chain(rig.folder / "right.pem", rig.folder / "right.key")
    return receiver.require_all(100)


def wrong_certificate(rig: Rig) -> str:
    """The receiver's certificate is from an unknown authority."""
    return _impostor(rig, "IP:127.0.0.1", is_trusted=False)


def wrong_host_name(rig: Rig) -> str:
    """The receiver's certificate is trusted, but for another host."""
    return _impostor(rig, "DNS:other.invalid", is_trusted=True)


def tls_on_one_side(rig: Rig) -> str:
    """An output with TLS meets a listener without. The log names the cause in plain words."""
    rig.configure([rig.http()], [{"name": "http", "match": "*", "host": "127.0.0.1", "port": rig.port, "tls": "on"}])
    rig.start()
    send(rig.port, 0, 1)
    rig.wait_for_message("doesn't speak TLS")
    return "the cause is named"


SCENARIOS: list[Scenario] = [
    one_output_dead,
    receiver_outage,
    expired_credentials,
    passing_refusals,
    request_too_large,
    bulk_partly_refused,
    body_inflates_past_limit,
    wrong_certificate,
    wrong_host_name,
    tls_on_one_side,
]
