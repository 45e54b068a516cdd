"""The sender and the receivers of the network workloads, on loopback. Their CPU time is not counted."""

import contextlib
import itertools
import json
import socket
import socketserver
import struct
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, BinaryIO

import msgpack

RECORDS_PER_MESSAGE = 1000


class Receiver(socketserver.ThreadingTCPServer):
    """Writes the records that it is sent to a file, as JSON lines."""

    daemon_threads = True

    def __init__(self, handler: type[socketserver.BaseRequestHandler], out: BinaryIO) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.out, self.lock = out, threading.Lock()

    def keep(self, lines: bytes) -> None:
        with self.lock:
            self.out.write(lines)
            self.out.flush()


class HttpHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Receiver

    def do_POST(self) -> None:
        self.server.keep(self.rfile.read(int(self.headers["Content-Length"])))
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")


class ForwardHandler(socketserver.StreamRequestHandler):
    rbufsize = 0
    server: Receiver

    def handle(self) -> None:
        for _, entries, option in msgpack.Unpacker(self.rfile):
            events = unpack_all(entries) if isinstance(entries, bytes) else entries
            self.server.keep("".join(f"{json.dumps(record)}\n" for _, record in events).encode())
            self.wfile.write(msgpack.packb({"ack": option["chunk"]}))


def unpack_all(packed: bytes) -> list[Any]:
    unpacker = msgpack.Unpacker()
    unpacker.feed(packed)
    return list(unpacker)


@contextlib.contextmanager
def receiving(handler: type[socketserver.BaseRequestHandler], out: BinaryIO) -> Iterator[int]:
    """Gives the port of a running receiver."""
    with Receiver(handler, out) as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.05,), daemon=True).start()
        yield receiver.server_address[1]
        receiver.shutdown()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def connect_when_up(port: int) -> socket.socket:
    for _ in range(200):
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port))
        time.sleep(0.05)
    raise TimeoutError(f"nothing listens on port {port}")


def send_forward(source: Path, port: int) -> None:
    """Sends a file of JSON lines, and waits for the acknowledgement of each message."""
    event_time = msgpack.ExtType(0, struct.pack(">II", 1709287200, 0))
    with open(source, "rb") as lines, connect_when_up(port) as connection:
        replies = msgpack.Unpacker(connection.makefile("rb", 0))
        while events := [[event_time, json.loads(line)] for line in itertools.islice(lines, RECORDS_PER_MESSAGE)]:
            connection.sendall(msgpack.packb(["app", events, {"chunk": "id", "size": len(events)}]))
            next(replies)
