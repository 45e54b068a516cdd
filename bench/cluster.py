"""A node of 100 pods: their log files, and a stand-in for both the API server and Elasticsearch."""

import hashlib
import json
import uuid
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path
from typing import Any

from network import HttpHandler

NODE = "node1.example.com"
SERVICES = ["checkout", "search", "auth", "mail"]


def make_pod(number: int) -> dict[str, Any]:
    service, digest = SERVICES[number % len(SERVICES)], hashlib.sha256(bytes([number])).hexdigest()
    image = f"registry.example.com/shop/{service}"
    container = {"image": f"{image}:1.4.2", "imageID": f"{image}@sha256:{digest[::-1]}"}
    return {
        "metadata": {
            "name": f"{service}-7d9f8b6c54-{digest[:5]}",
            "namespace": "shop",
            "uid": str(uuid.UUID(digest[:32])),
            "labels": {"app.kubernetes.io/name": service, "pod-template-hash": "7d9f8b6c54", "tier": "web"},
            "annotations": {"prometheus.io/port": "9090", "prometheus.io/scrape": "true"},
        },
        "spec": {"nodeName": NODE},
        "status": {
            "podIP": f"192.0.2.{number + 1}",
            "containerStatuses": [{"name": "app", **container, "containerID": f"containerd://{digest}"}],
        },
    }


PODS = {pod["metadata"]["name"]: pod for pod in map(make_pod, range(100))}


def deal_out_logs(source: Path, folder: Path) -> None:
    """Gives the input's lines to the pods in turn, in files named as a kubelet names them."""
    (folder / "containers").mkdir()
    with open(source, "rb") as lines, ExitStack() as stack:
        logs = []
        for name, pod in PODS.items():
            container_id = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
            logs.append(stack.enter_context(open(folder / f"containers/{name}_shop_app-{container_id}.log", "wb")))
        for log, line in zip(cycle(logs), lines):
            log.write(line)


class ClusterHandler(HttpHandler):
    def do_GET(self) -> None:
        if "watch=true" in self.path:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            with suppress(ConnectionResetError):
                self.rfile.read()
        elif self.path.startswith("/api/v1/pods?"):
            self.answer(json.dumps({"metadata": {"resourceVersion": "1"}, "items": list(PODS.values())}))
        else:
            self.answer(json.dumps(PODS[self.path.rpartition("/")[2]]))

    def do_POST(self) -> None:
        documents = self.rfile.read(int(self.headers["Content-Length"])).splitlines(keepends=True)[1::2]
        items = ",".join(['{"create":{"status":201}}'] * len(documents))
        self.answer(f'{{"took":1,"errors":false,"items":[{items}]}}')
        self.server.keep(b"".join(documents))

    def answer(self, body: str) -> None:
        self.wfile.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
