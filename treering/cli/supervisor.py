"""Runs the two services as child processes, for `treering dev`."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from treering._server.postgres.private import is_running
from treering.cli.output import say
from treering.cli.starting import MOST_TOLD_BYTES
from treering.client import Client
from treering.errors import ConfigurationError, ServiceUnavailable, TreeringError
from treering.model.subscriptions import SubscriptionStatus

_HOST = "127.0.0.1"
_STOP_SECONDS = 20


class Supervisor:
    """Once it exists, a signal only asks it to stop, so that nothing is left half started."""

    def __init__(self, private_data: Path | None, has_started: threading.Event) -> None:
        self._has_started = has_started
        self._private_data = private_data
        self._stopping = threading.Event()
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        # Each child's input. It ends when this one does, and says there why it cannot start.
        self._lines: dict[str, socket.socket] = {}
        for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(each, lambda *_: self._stopping.set())

    def run(
        self,
        options: list[str],
        database_url: str,
        port: int,
        http_port: int | None,
        repositories: list[str],
    ) -> None:
        """Until a signal arrives, or a service or the private database ends."""
        commands, worker = f"{_HOST}:{port}", f"{_HOST}:{port + 1}"
        ready = f"ready: command service at {commands}, projection worker at {worker}"
        _require_free(port, "--port")
        http = ["", ""]
        if http_port:
            _require_free(http_port, "--http-port")
            http = [f"{_HOST}:{http_port}", f"{_HOST}:{http_port + 1}"]
        with ExitStack() as stack:
            stack.callback(self._stop_children)
            self._start("command-service", [*options, "--listen", commands], database_url, http[0])
            self._start(
                "projection-worker",
                [*options, "--listen", worker, "--command-address", commands],
                database_url,
                http[1],
            )
            for repository in repositories:
                while self._goes_on(0.05) and not _is_ready(commands, worker, repository):
                    pass
            if self._goes_on(0):
                self._has_started.set()
                say(ready, flush=True)
                if http_port:
                    say(f"HTTP at {' and '.join(http)}", flush=True)
            while self._goes_on(0.2):
                pass

    def _start(self, name: str, options: list[str], database_url: str, http_address: str) -> None:
        # Unbuffered, so that what a hook prints shows at once.
        own = {"TREERING_DATABASE_URL": database_url, "PYTHONUNBUFFERED": "1"}
        # The two could not share these ports.
        own |= {"TREERING_HEALTH_LISTEN": "", "TREERING_METRICS_LISTEN": ""}
        own |= {"TREERING_HTTP_LISTEN": http_address}
        self._lines[name], theirs = socket.socketpair()
        with theirs:
            self._children[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", "treering.cli", name, *options, "--until-input-ends"],
                stdin=theirs.fileno(),
                env=os.environ | own,
            )

    def _goes_on(self, pause: float) -> bool:
        if self._stopping.wait(pause):
            return False
        if self._private_data and not is_running(self._private_data):
            raise TreeringError(
                f"PostgreSQL has stopped; see {self._private_data}/postgres/server.log."
            )
        for name, child in self._children.items():
            # Ctrl-C reaches the children too, and they may be quicker.
            if child.poll() is not None and not self._stopping.wait(0.1):
                raise TreeringError(
                    self._last_words(name)
                    or f"The {name.replace('-', ' ')} has stopped, with status {child.returncode}."
                )
        return not self._stopping.is_set()

    def _last_words(self, name: str) -> str:
        with suppress(OSError):
            return (
                self._lines[name].recv(MOST_TOLD_BYTES, socket.MSG_DONTWAIT).decode(errors="ignore")
            )
        return ""

    def _stop_children(self) -> None:
        for child in self._children.values():
            child.terminate()
        for child in self._children.values():
            with suppress(subprocess.TimeoutExpired):
                child.wait(_STOP_SECONDS / len(self._children))
            child.kill()
            child.wait()
        for line in self._lines.values():
            line.close()


def _require_free(first: int, option: str) -> None:
    for port in (first, first + 1):
        try:
            socket.create_server((_HOST, port)).close()
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            raise ConfigurationError(
                f"Port {port} cannot be used: {cause}. Choose another {option}."
            ) from None


def _is_ready(commands: str, worker: str, repository: str) -> bool:
    """Once each subscription has seen the log, the next event counts as new."""
    with Client(commands, worker, repository=repository, timeout=5, retry_seconds=0) as client:
        try:
            client.head()
            return all(
                x.status is not SubscriptionStatus.BOOTING or x.position
                for x in client.subscriptions()
            )
        except ServiceUnavailable:
            return False
