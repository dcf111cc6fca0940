"""A custom hook's process, as the command service drives it."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from command_service.flows.definitions.flow import CustomHook
from command_service.flows.running.hook_assignment import (
    DatabaseAnswer,
    DatabaseCall,
    HookAssignment,
    HookCall,
)
from command_service.flows.steps.step import as_contents
from treering._server.runtime.calling import UsersCode
from treering._server.runtime.child_process import ChildCallFailed, ChildProcess
from treering._server.runtime.loading import explain
from treering.errors import TreeringError
from treering.flows import Content, Database
from treering.model.subscriptions import CodeKind


class HookProcess:
    """Serves one batch after another."""

    def __init__(self, hook: CustomHook, check: Callable[[], None]) -> None:
        self.hook = hook
        reference = hook.code.reference
        code = UsersCode(CodeKind.CUSTOM_HOOK, reference, hook.code.timeout)
        environment = {k: v for k, v in os.environ.items() if k != "TREERING_DATABASE_URL"}
        self._process = ChildProcess(code, HookAssignment(reference), environment, check)

    def close(self) -> None:
        self._process.end()

    def call(
        self, content: list[Content], offered: dict[str, Any], database: Database
    ) -> list[Content]:
        """Returns the content as the hook has left it."""
        offered = offered | self.hook.settings.parameters
        takes = list(self.hook.code.arguments(offered | {"content": None, "database": None}))
        try:
            left = self._process.call(HookCall(content, offered, takes), partial(_answer, database))
        except ChildCallFailed as failure:
            raise TreeringError(failure.detail) from None
        return as_contents(left)


def _answer(database: Database, call: DatabaseCall) -> DatabaseAnswer:
    try:
        return DatabaseAnswer(getattr(database, call.method)(*call.arguments, **call.named))
    except Exception as error:
        return DatabaseAnswer(refusal=explain(error))
