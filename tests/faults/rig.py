"""One scenario's folder, and the agent that runs in it."""

import json
import os
import re
import signal
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from checks import PATIENCE, free_port, require, wait_until
from peers import Section

Scenario = Callable[["Rig"], str]


class Rig:
    def __init__(self, binary: str, folder: Path, cleanup: ExitStack) -> None:
        self.binary, self.folder, self.cleanup = binary, folder, cleanup
        self.log = folder / "app.log"
        self.port = free_port()
        self.environment = {**os.environ, "HOME": str(folder), "XDG_STATE_HOME": str(folder / "state")}
        self.environment.pop("STATE_DIRECTORY", None)
        self.process: subprocess.Popen[bytes]
        self.config = "main.yaml"
        self.listens = False

    def configure(
        self,
        inputs: list[Section],
        outputs: list[Section],
        service: Section | None = None,
        filters: Sequence[Section] = (),
    ) -> None:
        def lines(section: Section, indent: int) -> str:
            return f"\n{' ' * indent}".join(f"{key}: {json.dumps(str(value))}" for key, value in section.items())

        text = f"service:\n  {lines({'flush': 0.2, 'grace': 2, **(service or {})}, 2)}\npipeline:\n"
        for kind, sections in {"inputs": inputs, "filters": filters, "outputs": outputs}.items():
            if sections:
                text += f"  {kind}:\n" + "".join(f"    - {lines(section, 6)}\n" for section in sections)
        self.write_config("main.yaml", text)
        self.listens = any(section["name"] == "http" for section in inputs)

    def write_config(self, name: str, text: str) -> None:
        """Takes a config as it is, in any syntax of either dialect."""
        (self.folder / name).write_text(text)
        self.config, self.listens = name, False

    def tail(self, options: Section | None = None, path: str = "app.log") -> Section:
        return {"name": "tail", "path": self.folder / path, "db": "offsets.db", "read_from_head": "on"} | (
            options or {}
        )

    def http(self, options: Section | None = None) -> Section:
        return {"name": "http", "listen": "127.0.0.1", "port": self.port, **(options or {})}

    def append(self, text: str, name: str = "app.log") -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with open(self.folder / name, "a") as log:
            log.write(text)

    def start(self, prefix: Sequence[str] = ()) -> None:
        command = [*prefix, self.binary, "-c", self.config]
        with open(self.folder / "agent.out", "ab") as out:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stdout=out, stderr=out, start_new_session=True
            )
        self.process = process
        self.cleanup.callback(_kill, process)
        if self.listens:
            wait_until(self._accepts, "the agent never listened")

    def _accepts(self) -> bool:
        require(self.process.poll() is None, "the agent ended at its start")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self) -> None:
        _kill(self.process)

    def stop(self) -> int:
        os.killpg(self.process.pid, signal.SIGTERM)
        return self.exit_status()

    def exit_status(self) -> int:
        wait_until(lambda: self.process.poll() is not None, "the agent never ended")
        return self.process.returncode

    def messages(self) -> str:
        path = self.folder / "agent.out"
        return path.read_text(errors="replace") if path.exists() else ""

    def wait_for_message(self, text: str) -> None:
        wait_until(lambda: text in self.messages(), f"the agent never said {text!r}")

    def state(self, pattern: str) -> list[Path]:
        """What matches within the default state folder."""
        return sorted((self.folder / "state/skidway").glob(f"*/{pattern}"))

    def command(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [self.binary, *arguments, "-c", self.config]
        return subprocess.run(
            command,
            check=False,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def ask(self, *arguments: str) -> list[Any]:
        """The JSON lines of a command that must succeed."""
        done = self.command(*arguments)
        require(done.returncode == 0, f"{' '.join(arguments)} failed: {done.stderr}")
        return [json.loads(line) for line in done.stdout.splitlines()]

    def peak_mib(self) -> int:
        require(self.process.poll() is None, "the agent died")
        return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) // 1024


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
