"""The agent's peers on loopback: a receiver that counts numbered lines, and a sender."""

import http.client
import json
import re
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer

from checks import PATIENCE, comes_true, numbered, require, wait_until

Section = dict[str, object]


class Receiver:
    """An HTTP server. It answers `status`, and on 200 counts each `seq=N;` in the body."""

    def __init__(self, status: int = 200) -> None:
        self.status = status
        self.answer: Callable[[bytes], int | tuple[int, bytes]] = self.accept
        self.counts: Counter[int] = Counter()
        self.requests = 0
        self.lock = threading.Lock()
        self.server = _Server(self)
        self.server.server_bind()
        self.port = self.server.server_address[1]

    def hang(self) -> "Receiver":
        """Takes connections and never answers. Before this or `listen`, it refuses them."""
        self.server.server_activate()
        return self

    def listen(self, tls: ssl.SSLContext | None = None) -> "Receiver":
        self.server.server_activate()
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=HTTPServer.serve_forever, args=[self.server], daemon=True).start()
        return self

    def accept(self, body: bytes) -> int:
        if self.status == 200:
            self.counts.update(map(int, re.findall(rb"seq=(\d+);", body)))
        return self.status

    def output(self, options: Section | None = None) -> Section:
        address = {"host": "127.0.0.1", "port": self.port}
        return {"name": "http", "match": "*", "format": "json_lines", **address, **(options or {})}

    def wait_for_request(self) -> None:
        wait_until(lambda: self.requests > 0, "nothing was sent")

    def wait_for(self, count: int) -> None:
        wait_until(lambda: len(self.counts) >= count, f"fewer than {count} lines arrived")

    def require_all(self, total: int, most_duplicates: int = 0) -> str:
        comes_true(lambda: len(self.counts) >= total)
        time.sleep(0.5)  # for any duplicates to show
        with self.lock:
            lost = sum(n not in self.counts for n in range(total))
            duplicates = self.counts.total() - len(self.counts)
        figure = f"{lost} of {total} lost, {duplicates} duplicates"
        require(lost == 0 and duplicates <= most_duplicates, figure)
        return figure

    def require_order(self) -> None:
        require(list(self.counts) == sorted(self.counts), "the lines came out of order")


class _Server(ThreadingHTTPServer):
    def __init__(self, receiver: Receiver) -> None:
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.receiver = receiver

    def handle_error(self, request: object, client_address: object) -> None:
        """An agent that is killed, or that distrusts the certificate, resets its connections."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Server

    def do_POST(self) -> None:
        body, receiver = self.read_body(), self.server.receiver
        with receiver.lock:
            receiver.requests += 1
            answer = receiver.answer(body)
        status, reply = answer if isinstance(answer, tuple) else (answer, b"")
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def read_exactly(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionError("the request was cut short")
        return data

    def read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.read_exactly(int(self.headers["Content-Length"]))
        parts = []
        while size := int(self.rfile.readline(), 16):
            parts.append(self.read_exactly(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(parts)

    def log_message(self, *_: object) -> None:
        pass


def post(port: int, body: bytes, headers: dict[str, str] | None = None, path: str = "/app") -> int:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request("POST", path, body, {"Content-Type": "application/json", **(headers or {})})
        return connection.getresponse().status


def send(port: int, start: int, stop: int) -> None:
    """Posts these numbered lines in one request, and returns once they are acknowledged."""
    body = json.dumps([{"log": line} for line in numbered(start, stop).splitlines()])
    require(post(port, body.encode()) == 201, "a request was refused")


def send_unanswered(port: int, start: int, stop: int) -> Callable[[], None]:
    """Posts lines that must not be acknowledged yet. The result waits until they are."""
    answered = threading.Event()

    def work() -> None:
        send(port, start, stop)
        answered.set()

    threading.Thread(target=work, daemon=True).start()
    require(not answered.wait(2), "a sender was acknowledged though its records were nowhere safe")
    return lambda: require(answered.wait(PATIENCE), "the sender was never answered")
