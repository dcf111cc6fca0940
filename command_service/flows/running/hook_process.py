"""A custom hook's process, as the command service drives it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from command_service.flows.definitions.flow import CustomHook
from command_service.flows.running import hook_child
from command_service.flows.steps.step import as_contents
from treering._server.runtime.calling import UsersCode
from treering._server.runtime.child_process import ChildProcess
from treering._server.runtime.loading import explain
from treering.errors import TreeringError
from treering.flows import Content, Database
from treering.model.subscriptions import CodeKind

_START_SECONDS = 60
_CHECK_SECONDS = 0.1


class HookProcess:
    """Serves one batch after another, and is started anew after a crash or a timeout."""

    def __init__(self, hook: CustomHook, check: Callable[[], None]) -> None:
        self.hook = hook
        self._check = check
        self._process: ChildProcess | None = None

    def _started(self) -> ChildProcess:
        if self._process is None:
            environment = {k: v for k, v in os.environ.items() if k != "TREERING_DATABASE_URL"}
            self._process = ChildProcess(hook_child.__name__, environment)
            self._process.send(self.hook.code.reference)
            self._receive(self._process, time.monotonic() + _START_SECONDS)
        return self._process

    def close(self) -> int | None:
        """Returns the exit status."""
        process, self._process = self._process, None
        return process.end() if process else None

    def call(
        self, content: list[Content], offered: dict[str, Any], database: Database
    ) -> list[Content]:
        """Returns the content as the hook has left it."""
        arguments = offered | self.hook.settings.parameters
        takes = list(self.hook.code.arguments(arguments | {"content": None, "database": None}))
        try:
            with UsersCode(CodeKind.CUSTOM_HOOK, self.hook.code.reference).elsewhere():
                process = self._started()
                process.send((content, arguments, takes))
                kind, result = self._serve(process, database)
        except TimeoutError:
            self.close()
            kind, result = None, f"It did not return within {self.hook.settings.timeout}."
        except EOFError:
            kind, result = None, f"Its process ended with status {self.close()}."
        except BaseException:
            self.close()
            raise
        if kind != hook_child.RETURNED:
            raise TreeringError(result)
        return as_contents(result)

    def _serve(self, process: ChildProcess, database: Database) -> tuple[str, Any]:
        deadline = time.monotonic() + self.hook.timeout.total_seconds()
        while (message := self._receive(process, deadline))[0] == hook_child.ASKS:
            method, arguments, named = message[1]
            try:
                answer = hook_child.RETURNED, getattr(database, method)(*arguments, **named)
            except Exception as error:
                answer = hook_child.RAISED, explain(error)
            process.send(answer)
        return message

    def _receive(self, process: ChildProcess, deadline: float) -> tuple[str, Any]:
        while time.monotonic() < deadline:
            self._check()
            with suppress(TimeoutError):
                message: tuple[str, Any] = process.receive(_CHECK_SECONDS)
                return message
        raise TimeoutError
