"""A folder, and the servers and agents that run in it until it is cleaned up."""

import http.client
import os
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from checks import PATIENCE, comes_true, require
from rig import Rig

Command = Sequence[str | Path]


class Server:
    """A program and its children. It can be stopped and started again, as for an outage."""

    def __init__(
        self, command: Command, log: Path, environment: Mapping[str, str], ready: Callable[[], bool], user: str | None
    ) -> None:
        self.command, self.log, self.environment, self.ready, self.user = command, log, environment, ready, user
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with open(self.log, "ab") as out:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.log.parent,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                user=self.user,
                start_new_session=True,
            )
        # A JVM on a busy machine takes minutes.
        require(comes_true(self._is_ready, 5 * PATIENCE), f"{self.log.stem} never became ready")

    def _is_ready(self) -> bool:
        require(self.process is not None and self.process.poll() is None, f"{self.log.stem} ended at its start")
        try:
            return self.ready()
        except (OSError, http.client.HTTPException):
            return False

    def send_signal(self, number: signal.Signals) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        if self.process:
            self.send_signal(how)
            self.process.wait(PATIENCE)
            self.process = None

    def kill(self) -> None:
        self.stop(signal.SIGKILL)


class Lab:
    def __init__(self, binary: str, conda: Path, folder: Path, cleanup: ExitStack) -> None:
        self.binary, self.folder, self.cleanup = binary, folder, cleanup
        self.conda = conda
        """The prefix of the store's conda packages. Its `bin` is on PATH."""
        self.logs: list[Path] = []

    def serve(
        self,
        name: str,
        command: Command,
        ready: Callable[[], bool],
        environment: Mapping[str, str] | None = None,
        user: str | None = None,
    ) -> Server:
        """Starts a server and waits for `ready`, in which a failure to connect means not yet."""
        server = Server(command, self.folder / f"{name}.log", {**os.environ, **(environment or {})}, ready, user)
        self.logs.append(server.log)
        self.cleanup.callback(server.kill)
        server.start()
        return server

    def agent(self, name: str = "agent") -> Rig:
        """A Skidway with its own folder and state, yet to be configured and started."""
        folder = self.folder / name
        folder.mkdir()
        self.logs.append(folder / "agent.out")
        return Rig(self.binary, folder, self.cleanup)

    def run(self, command: Command, stdin: str = "", environment: Mapping[str, str] | None = None) -> str:
        """The output of a command that must succeed."""
        done = subprocess.run(
            command,
            check=False,
            cwd=self.folder,
            env={**os.environ, **(environment or {})},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        require(done.returncode == 0, f"{command[0]} failed: {done.stderr}")
        return done.stdout

    def last_words(self) -> str:
        return "".join(
            f"\n     {log.relative_to(self.folder)}: {line[:400]}"
            for log in self.logs
            if log.exists()
            for line in log.read_text(errors="replace").splitlines()[-15:]
        )


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def request(
    port: int, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
) -> tuple[int, bytes]:
    """The status and body of a plain HTTP request to a loopback port."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request(method, path, body, dict(headers or {}))
        response = connection.getresponse()
        return response.status, response.read()
