"""`treering dev` as a child process, for examples, benchmarks and tests of the command line."""

from __future__ import annotations

import os
import secrets
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from treering.client import Client
from treering.errors import TreeringError
from treering.testing.scratch import scratch_folder

TREERING = [sys.executable, "-P", "-m", "treering.cli"]


def free_port_pair() -> int:
    """A port that is free now, as is the next one."""
    for _ in range(1_000):
        # Below the ports that the system gives out, which any connection may take meanwhile.
        port = 20_000 + secrets.randbelow(12_000)
        with suppress(OSError):
            for each in (port, port + 1):
                socket.create_server(("127.0.0.1", each)).close()
            return port
    raise TreeringError("No port is free on 127.0.0.1.")


class DevProcess:
    """On a throwaway database, unless given one. What its hooks print is passed on."""

    def __init__(
        self,
        config: str | Path,
        data: Path | None = None,
        database_url: str = "",
        log_level: str = "warning",
        http: bool = False,
    ) -> None:
        self._cleanup = ExitStack()
        self.data = data or self._cleanup.enter_context(scratch_folder())
        port = free_port_pair()
        self.command_address, self.worker_address = f"127.0.0.1:{port}", f"127.0.0.1:{port + 1}"
        self.environment = os.environ | {
            "TREERING_COMMAND_ADDRESS": self.command_address,
            "TREERING_WORKER_ADDRESS": self.worker_address,
            "TREERING_DATABASE_URL": database_url,
        }
        self._options = [
            f"--config={config}",
            f"--data={self.data}",
            f"--port={port}",
            f"--log-level={log_level}",
        ]
        if http:
            while abs((http_port := free_port_pair()) - port) < 2:
                pass
            self._options.append(f"--http-port={http_port}")
            self.command_url, self.worker_url = (
                f"http://127.0.0.1:{http_port + x}" for x in (0, 1)
            )

    def __enter__(self) -> Self:
        command = [*TREERING, "dev", *self._options]
        self.process = subprocess.Popen(
            command, env=self.environment, stdout=subprocess.PIPE, encoding="utf-8"
        )
        self._cleanup.callback(self.process.wait)
        self._cleanup.callback(self.process.terminate)
        if not self._pass_on_output(until="ready"):
            self._cleanup.close()
            raise TreeringError("`treering dev` did not start.")
        threading.Thread(target=self._pass_on_output, daemon=True).start()
        self.client = self._cleanup.enter_context(Client(self.command_address, self.worker_address))
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _pass_on_output(self, until: str | None = None) -> bool:
        for line in self.process.stdout or ():
            if until and line.startswith(until):
                return True
            print(line, end="", flush=True)
        return False

    def run(self, *arguments: str | Path, input: str = "") -> subprocess.CompletedProcess[str]:
        """Run a client command, such as `run("tree", "--json")`."""
        command = [*TREERING, *arguments]
        return subprocess.run(
            command,
            env=self.environment,
            input=input,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
