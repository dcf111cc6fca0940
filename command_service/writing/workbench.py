"""All that a command hook can reach: its thread, the connection, the graph and the other hooks.

When a call is given up, they are given up together, and made anew.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from command_service.log.event_log import schema_of
from command_service.writing.handling import CommandHandler
from command_service.writing.hook_errors import CommandHookErrors
from treering._server.config.command_hooks import may_hang
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres.connections import Connection, Database, OwnConnection
from treering._server.runtime.backoff import Backoff
from treering._server.runtime.calling import CallFailed, CallTimedOut, UsersCode
from treering._server.runtime.code_thread import CodeThread
from treering._server.runtime.loading import SET_UP
from treering.errors import ServiceUnavailable
from treering.model.subscriptions import CodeKind

T = TypeVar("T")

_REBUILD_PAUSE = Backoff(0.5, 10)
# Loading a model may take longer than a call may. But a constructor may also wait for a lock that
# the abandoned call holds, so it gets this, or the longest timeout of a hook.
_REBUILD_SECONDS = 60


class Workbench:
    """Used by the writer's task only, and by the work that it hands over."""

    graph: UnitOfWork
    handler: CommandHandler

    def __init__(self, repository: RepositoryConfiguration, database: Database) -> None:
        self.is_whole = True
        self.hook_errors = CommandHookErrors(database, repository.id)
        self._repository = repository
        self._connection = OwnConnection(database)
        self._thread = CodeThread(f"command hooks {repository.id}")
        self._needs_thread = may_hang(repository.command_hooks)
        self._is_stopping = False
        self._failed_rebuilds = 0
        self._rebuild_at = 0.0
        self._problem = ""
        with database.borrow() as connection:
            self.graph, self.handler = self._build(connection)

    def connection(self) -> Connection:
        self._require_open()
        return self._connection.get()

    def run(self, work: Callable[[], T]) -> T:
        """After `CallTimedOut`, the work's transaction is gone, and `mend` must come first."""
        if not self._needs_thread:
            return work()
        try:
            return self._thread.run(work, check=self._require_open)
        except CallTimedOut:
            self._give_up()
            raise
        except ServiceUnavailable:
            if self._is_stopping:
                self._give_up()
            raise

    def mend(self) -> None:
        """Raises while the hooks cannot be built. Now and then, it tries again."""
        if not self.is_whole and time.monotonic() >= self._rebuild_at:
            self._rebuild()
        if not self.is_whole:
            raise ServiceUnavailable(
                "A command hook has timed out, and the hooks cannot be built anew. Nothing can be "
                f"written until they can, which is tried again and again. {self._problem}"
            )

    def ask_to_stop(self) -> None:
        """From any thread. A hook's call is given up, and no further work begins."""
        self._is_stopping = True

    def close(self) -> None:
        self._thread.close()
        self._connection.close()

    def _require_open(self) -> None:
        if self._is_stopping:
            raise ServiceUnavailable("The command service is shutting down.")

    def _give_up(self) -> None:
        self._connection.abandon()
        self.handler.retire()
        self.is_whole = False

    def _rebuild(self) -> None:
        timeout = max(_REBUILD_SECONDS, self.handler.longest_timeout)
        code = UsersCode(CodeKind.SET_UP, "commandHooks", timeout, self._repository.id)
        rebuild = partial(code.call, self._build, self.connection(), method=SET_UP)
        try:
            self.graph, self.handler = self.run(rebuild)
        except CallFailed as failure:
            self._failed_rebuilds += 1
            self._rebuild_at = time.monotonic() + _REBUILD_PAUSE.after(self._failed_rebuilds)
            self._problem = failure.reason
        else:
            self.is_whole, self._failed_rebuilds = True, 0

    def _build(self, connection: Connection) -> tuple[UnitOfWork, CommandHandler]:
        graph = UnitOfWork(schema_of(self._repository.id))
        # For factories that read the graph.
        graph.begin(connection, -1)
        return graph, CommandHandler(self._repository, graph, self.hook_errors)
