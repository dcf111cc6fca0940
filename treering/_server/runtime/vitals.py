"""A service's background tasks and its running calls of users' code, for status and metrics.

Tasks and calls enrol themselves with the service on whose behalf they run. That is kept in a
context variable, which a task hands on to its thread, since one process may hold several services.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from treering._server.runtime.activity import Activity
    from treering._server.runtime.tasks import SupervisedTask


class Vitals:
    """Any thread may add to its sets, so readers take a copy."""

    def __init__(self) -> None:
        self.tasks: set[SupervisedTask] = set()
        self.activities: set[Activity] = set()

    @contextmanager
    def covering(self, repository: str = "", subscription: str = "") -> Iterator[None]:
        """The tasks that start in this block, and the activities that are made, belong here."""
        previous = current_scope.set(Scope(self, repository, subscription))
        try:
            yield
        finally:
            current_scope.reset(previous)

    def revive_tasks(self) -> None:
        for task in self.tasks.copy():
            task.revive()


class Scope(NamedTuple):
    # None outside a service.
    vitals: Vitals | None = None
    # Empty for what concerns the whole process.
    repository: str = ""
    subscription: str = ""


_NO_SERVICE = Scope()
current_scope = ContextVar("current_scope", default=_NO_SERVICE)
