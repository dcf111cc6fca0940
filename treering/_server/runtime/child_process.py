"""A process for users' code, which may hang or exit and harm nobody. Both of its ends are here."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any


class ChildProcess:
    def __init__(self, module: str, environment: Mapping[str, str]) -> None:
        """Runs the module, which calls `connect_to_parent`."""
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", module, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env={**environment, "PYTHONPATH": os.pathsep.join(sys.path)},
                # Ctrl-C is for the service, and ending the group ends what the child has started.
                start_new_session=True,
            )

    @property
    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def send(self, value: object) -> None:
        # That it has ended shows when its answer is read.
        with suppress(ConnectionError):
            self._pipe.send(value)

    def receive(self, seconds: float) -> Any:
        """Raises TimeoutError, or EOFError if it has ended."""
        if not self._pipe.poll(max(0, seconds)):
            raise TimeoutError
        try:
            return self._pipe.recv()
        except OSError:
            raise EOFError from None

    def end(self) -> int:
        """Returns its exit status."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._pipe.close()
        # Closes its input, and waits.
        self._process.communicate()
        return self._process.returncode


def connect_to_parent() -> Connection:
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    parent = Connection(int(sys.argv[1]))
    # Otherwise a process that users' code starts would keep it open, and hide an exit.
    os.set_inheritable(parent.fileno(), False)
    return parent


def _end_with_the_parent() -> None:
    """Its input ends when the parent does, even by SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)
