"""A custom hook's process, as the command service drives it."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing import Pipe
from typing import Any

from command_service.flows.definitions.flow import CustomHook
from command_service.flows.jobs import hook_child
from command_service.flows.steps.step import as_contents
from treering.config.components import explain
from treering.errors import TreeringError
from treering.flows import Content, Database

_START_SECONDS = 60
_CHECK_SECONDS = 0.1


class HookProcess:
    """Serves one batch after another, and is started anew after a crash or a timeout."""

    def __init__(self, hook: CustomHook, check: Callable[[], None]) -> None:
        self.hook = hook
        self._check = check
        self._process: subprocess.Popen[bytes] | None = None

    def _start(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", hook_child.__name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                env={k: v for k, v in os.environ.items() if k != "TREERING_DATABASE_URL"},
                # So that Ctrl-C reaches only the service, and does not fail a batch.
                start_new_session=True,
            )
        self._pipe.send((sys.path, self.hook.code.reference))
        self._receive(time.monotonic() + _START_SECONDS)

    def close(self) -> int | None:
        """Returns the exit status."""
        process, self._process = self._process, None
        if process is None:
            return None
        with process:
            process.kill()
        self._pipe.close()
        return process.returncode

    def call(
        self, content: list[Content], offered: dict[str, Any], database: Database
    ) -> list[Content]:
        """Returns the content as the hook has left it."""
        arguments = offered | self.hook.settings.parameters
        takes = list(self.hook.code.arguments(arguments | {"content": None, "database": None}))
        try:
            if self._process is None:
                self._start()
            self._pipe.send((content, arguments, takes))
            kind, result = self._serve(database)
        except TimeoutError:
            self.close()
            kind, result = None, f"It did not return within {self.hook.settings.timeout}."
        except (EOFError, OSError):
            kind, result = None, f"Its process ended with status {self.close()}."
        except BaseException:
            self.close()
            raise
        if kind != hook_child.RETURNED:
            raise TreeringError(result)
        return as_contents(result)

    def _serve(self, database: Database) -> tuple[str, Any]:
        deadline = time.monotonic() + self.hook.timeout.total_seconds()
        while (message := self._receive(deadline))[0] == hook_child.ASKS:
            method, arguments, named = message[1]
            try:
                answer = hook_child.RETURNED, getattr(database, method)(*arguments, **named)
            except Exception as error:
                answer = hook_child.RAISED, explain(error)
            self._pipe.send(answer)
        return message

    def _receive(self, deadline: float) -> tuple[str, Any]:
        while time.monotonic() < deadline:
            self._check()
            if self._pipe.poll(_CHECK_SECONDS):
                message: tuple[str, Any] = self._pipe.recv()
                return message
        raise TimeoutError
