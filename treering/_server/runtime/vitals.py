"""A service's background tasks and its calls of users' code, for health, status and metrics.

They enrol with the service on whose behalf they run. That is kept in a context variable, which a
task hands on to its thread, since one process may hold several services.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple, Protocol

from treering.model.processes import Task
from treering.model.subscriptions import CodeKind, RunningCall

_NOTABLE_SECONDS = 1
# Each may hold memory and take the interpreter's time. Past this, the process asks to be replaced.
MOST_ABANDONED_THREADS = 5


class CodeName(NamedTuple):
    repository: str
    subscription: str
    kind: CodeKind
    # Empty for a projection, which goes by its subscription.
    name: str


class Tally:
    """Calls are too many for a histogram, and are summed."""

    def __init__(self) -> None:
        # By method: the calls, and their seconds.
        self.methods: dict[str, tuple[int, float]] = {}
        self.errors = 0


class EnrolledTask(Protocol):
    name: str
    scope: Scope

    def report(self) -> Task: ...

    def revive(self) -> None: ...


class EnrolledCall(Protocol):
    @property
    def name(self) -> CodeName: ...

    @property
    def seconds(self) -> float: ...

    def report(self) -> RunningCall: ...


class Vitals:
    """Any thread may add to its collections, so readers take a copy."""

    def __init__(self) -> None:
        self.tasks: set[EnrolledTask] = set()
        self.calls: set[EnrolledCall] = set()
        self.tallies: dict[CodeName, Tally] = {}
        self.abandoned: set[threading.Thread] = set()

    @contextmanager
    def covering(self, repository: str = "", subscription: str = "") -> Iterator[None]:
        """The tasks that start in this block, and the users' code that is set up, belong here."""
        previous = current_scope.set(Scope(self, repository, subscription))
        try:
            yield
        finally:
            current_scope.reset(previous)

    def revive_tasks(self) -> None:
        for task in self.tasks.copy():
            task.revive()

    def slow_calls(self) -> list[tuple[str, RunningCall]]:
        """With their repositories, the longest first. Of one hook or function, only its longest."""
        longest: dict[CodeName, EnrolledCall] = {}
        for call in sorted(self.calls.copy(), key=lambda each: -each.seconds):
            if call.seconds >= _NOTABLE_SECONDS:
                longest.setdefault(call.name, call)
        return [(name.repository, call.report()) for name, call in longest.items()]

    @property
    def abandoned_threads(self) -> int:
        """Those whose calls have still not returned."""
        self.abandoned.difference_update([x for x in self.abandoned.copy() if not x.is_alive()])
        return len(self.abandoned)

    @property
    def is_alive(self) -> bool:
        """Ask after `revive_tasks`: a task that is still dead cannot get a thread."""
        is_any_dead = any(each.report().is_dead for each in self.tasks.copy())
        return not is_any_dead and self.abandoned_threads <= MOST_ABANDONED_THREADS


class Scope(NamedTuple):
    vitals: Vitals
    # Empty for what concerns the whole process.
    repository: str = ""
    subscription: str = ""


# Outside a service, nobody asks.
NO_SERVICE = Scope(Vitals())
current_scope = ContextVar("current_scope", default=NO_SERVICE)
