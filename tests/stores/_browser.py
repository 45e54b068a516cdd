"""Chromium, by the few WebDriver commands that the tests of the page need."""

import base64
import json
import os
import shutil
from pathlib import Path
from typing import Any

from .harness import Lab, accepts, free_port, request, require, wait_until

ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
OTHER_NAME = "logs.test"
"""A name of this machine that is not a loopback one."""


class Browser:
    def __init__(self, lab: Lab) -> None:
        self.port, self.session = free_port(), ""
        lab.serve("chromedriver", ["chromedriver", f"--port={self.port}"], ready=lambda: accepts(self.port))
        flags = [
            *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"],
            *["--disable-background-networking", "--disable-component-update", "--disable-sync"],
            *["--disable-dev-shm-usage", f"--user-data-dir={lab.folder / 'profile'}"],
            f"--host-resolver-rules=MAP {OTHER_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
        ]
        options = {"args": flags, "binary": shutil.which("chromium")}
        wishes = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "WARNING"}}
        self.session = "/" + self.command("", capabilities={"alwaysMatch": wishes})["sessionId"]

    def command(self, path: str, **parameters: object) -> Any:
        status, body = request(self.port, "POST", f"/session{self.session}{path}", json.dumps(parameters).encode())
        require(status == 200, f"the browser failed at {path}: {body[:400]!r}")
        return json.loads(body)["value"]

    def devtools(self, name: str, **parameters: object) -> Any:
        return self.command("/goog/cdp/execute", cmd=name, params=parameters)

    def open(self, url: str, width: int = 1360, height: int = 860, scheme: str = "light") -> None:
        """What was logged before is forgotten."""
        self.command("/url", url="about:blank")
        self.complaints()
        self.devtools(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1.5, mobile=False
        )
        self.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.command("/url", url=url)

    def evaluate(self, expression: str) -> Any:
        return self.command("/execute/sync", script=f"return {expression}", args=[])

    def text(self, selector: str) -> str:
        """What shows in all the elements that it selects."""
        shown = f"[...document.querySelectorAll({json.dumps(selector)})].filter(it => it.checkVisibility())"
        return "\n".join(self.evaluate(f"{shown}.map(it => it.innerText ?? it.textContent)"))

    def wait_for(self, selector: str, text: str) -> None:
        wait_until(lambda: text in self.text(selector), f"{selector} never showed {text!r}")

    def click(self, selector: str) -> None:
        self.command(f"/element/{self._find(selector)}/click")

    def type(self, selector: str, text: str) -> None:
        self.command(f"/element/{self._find(selector)}/clear")
        self.command(f"/element/{self._find(selector)}/value", text=text)

    def complaints(self) -> list[str]:
        """Errors of scripts, failed requests and breaches of the content security policy, since the last call."""
        return [entry["message"] for entry in self.command("/se/log", type="browser")]

    def screenshot(self, name: str) -> None:
        """Saves it if the variable SCREENSHOTS names a folder."""
        if folder := os.environ.get("SCREENSHOTS"):
            self.devtools("Input.dispatchMouseEvent", type="mouseMoved", x=0, y=0)
            picture = base64.b64decode(self.devtools("Page.captureScreenshot")["data"])
            Path(folder, f"{name}.png").write_bytes(picture)

    def _find(self, selector: str) -> str:
        return str(self.command("/element", using="css selector", value=selector)[ELEMENT])
