"""The batch's connection, as a hook gets it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg

from treering.postgres.connections import Connection


class HookConnection:
    """Tells the projection when a hook rolls back a block of its own.

    A read of the graph inside that block may have written pending rows, which go with it.
    """

    def __init__(
        self, connection: Connection, checkpoint: Callable[[], Callable[[], None]]
    ) -> None:
        self._connection = connection
        self._checkpoint = checkpoint

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    @contextmanager
    def transaction(
        self, savepoint_name: str | None = None, force_rollback: bool = False
    ) -> Iterator[psycopg.Transaction]:
        restore = self._checkpoint()
        with self._connection.transaction(savepoint_name, force_rollback) as block:
            try:
                yield block
            except BaseException:
                restore()
                raise
            if block.force_rollback:
                restore()
