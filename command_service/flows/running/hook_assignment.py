"""A custom hook, as its process calls it. That has no connection to PostgreSQL: its `database`
asks the command service, which keeps the changes until the hook has returned."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

from treering._server.runtime import loading
from treering._server.runtime.child_messages import Ask
from treering.errors import InvalidArgumentException
from treering.flows import Content, Database


class HookCall(NamedTuple):
    content: list[Content]
    offered: dict[str, Any]
    # The names of the arguments that the hook takes.
    takes: Collection[str]


class DatabaseCall(NamedTuple):
    method: str
    arguments: tuple[Any, ...]
    named: dict[str, Any]


class DatabaseAnswer(NamedTuple):
    value: Any = None
    refusal: str = ""


@dataclass(frozen=True)
class HookAssignment:
    reference: str

    def load(self, ask: Ask) -> Callable[[HookCall], list[Content]]:
        function = loading.load(self.reference)

        def call_hook(call: HookCall) -> list[Content]:
            with closing(_RemoteDatabase(ask)) as database:
                own = {"database": database} | call.offered | {"content": call.content}
                function(**{name: own[name] for name in call.takes})
            return call.content

        return call_hook

    def detail_of(self, error: BaseException) -> str:
        return loading.explain(error)


class _RemoteDatabase:
    """The hook's own threads may use it too, but only as long as the call lasts."""

    def __init__(self, ask: Ask) -> None:
        self._ask: Ask | None = ask
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._ask = None

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_") or not hasattr(Database, method):
            raise AttributeError(f"`database` has no method {method!r}.")

        def ask(*arguments: Any, **named: Any) -> Any:
            answer = DatabaseAnswer(refusal="The call that it was given to has ended.")
            with self._lock:
                if self._ask:
                    answer = self._ask(DatabaseCall(method, arguments, named))
            if answer.refusal:
                raise InvalidArgumentException(f"database.{method}: {answer.refusal}")
            return answer.value

        return ask
