"""Follows the savepoints of one call, as the server does."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from projection_worker.users_sql.steps import Kind, SqlRefused, Step

# Is called as a savepoint is taken. Its result is called when that is rolled back to.
Checkpoint = Callable[[], Callable[[], None]]

# The worker's own, around a hook's call.
CALL = "treering_call"


@dataclass(frozen=True, eq=False)
class _Savepoint:
    name: str
    restore: Callable[[], None]
    outer: _Savepoint | None


class Savepoints:
    """A read of the graph may write its pending rows, and a rollback takes them along. So the
    projection hears of each rollback, and none may go further back than the call's beginning."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        # One, unless a string of statements has failed at an unknown place.
        self._innermost: set[_Savepoint | None] = {None}
        self._passed: set[_Savepoint | None] = set()

    def follow(self, steps: Sequence[Step]) -> None:
        """Before they are sent."""
        innermost, passed = self._innermost, set(self._innermost)
        restores: list[Callable[[], None]] = []
        for kind, name in steps:
            if kind is Kind.SAVEPOINT:
                if name == CALL:
                    raise SqlRefused(f"The savepoint {CALL} is the worker's. Choose another name.")
                restore = restores[-1] if restores else self._checkpoint()
                innermost = {_Savepoint(name, restore, each) for each in innermost}
            elif kind is Kind.RELEASE:
                innermost = {_find(name, innermost).outer}
            elif kind is Kind.ROLLBACK_TO:
                found = _find(name, innermost)
                innermost = {found}
                restores.append(found.restore)
            passed |= innermost
        for restore in restores:
            restore()
        self._innermost, self._passed = innermost, passed

    def failed(self) -> None:
        """The server has stopped somewhere among the last steps."""
        self._innermost = self._innermost | self._passed

    def open_names(self) -> list[str]:
        return [each.name for each in _outwards(next(iter(self._innermost)))]


def _outwards(savepoint: _Savepoint | None) -> Iterator[_Savepoint]:
    while savepoint:
        yield savepoint
        savepoint = savepoint.outer


def _find(name: str, innermost: set[_Savepoint | None]) -> _Savepoint:
    nearest = (next((x for x in _outwards(each) if x.name == name), None) for each in innermost)
    found = set(filter(None, nearest))
    if not found:
        raise SqlRefused(
            f"This call has no savepoint {name!r}. A savepoint ends with the call that took it."
        )
    if len(found) > 1:
        raise SqlRefused(
            f"After that failure, {name!r} may be either of two savepoints. Give them different "
            "names, or send SAVEPOINT on its own."
        )
    return found.pop()
