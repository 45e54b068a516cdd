"""A client of the agent's monitoring port."""

import http.client
import json
import re
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from checks import PATIENCE, free_port, require, wait_until
from peers import Section
from rig import Rig


class Monitor:
    def __init__(self) -> None:
        self.port = free_port()

    def service(self, options: Section | None = None) -> Section:
        return {"http_server": "on", "http_listen": "127.0.0.1", "http_port": self.port, **(options or {})}

    def start(self, rig: Rig) -> None:
        rig.start()
        rig.wait_for_message(f"listening on 127.0.0.1:{self.port}")

    def call(self, path: str, headers: Mapping[str, str] | None = None, method: str = "GET") -> tuple[int, str]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            connection.request(method, path, headers=dict(headers or {}))
            response = connection.getresponse()
            return response.status, response.read().decode()

    def text(self, path: str, headers: Mapping[str, str] | None = None, method: str = "GET") -> str:
        status, body = self.call(path, headers, method)
        require(status == 200, f"{path} answered {status}: {body}")
        return body

    def json(self, path: str, headers: Mapping[str, str] | None = None, method: str = "GET") -> Any:
        return json.loads(self.text(path, headers, method))

    def metrics(self) -> dict[str, float]:
        lines = [line for line in self.text("/api/v2/metrics/prometheus").splitlines() if not line.startswith("#")]
        return {series: float(value) for series, value in (line.rsplit(" ", 1) for line in lines)}

    def wait_for_line(self, path: str, pattern: str) -> None:
        wait_until(lambda: bool(re.search(f"(?m)^{pattern}$", self.text(path))), f"{path} never had {pattern}")

    def wait_for(self, series: str, value: float) -> None:
        wait_until(lambda: self.metrics().get(series) == value, f"{series} never was {value}")
