"""A repository as a dry run sees and changes it: one transaction that is never committed.

The log and the list of workspaces are temporary tables. In that list, each workspace has a new
stream on top of its real layers, as a fork has. So the rules, the hooks and the queries run as
ever, later steps read what earlier ones wrote, and no row that others can see is changed or locked.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TypeVar

import psycopg
from msgspec.structs import replace

from command_service.flows.jobs.lease import is_passing
from command_service.log.event_log import schema_of
from command_service.log.transaction import Transaction
from command_service.writing.handling import CommandHandler
from command_service.writing.hangs import Hangs
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.graph.records import LATEST
from treering._server.graph.stored import StoredGraph
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres.connections import Connection, Database
from treering._server.postgres.statements import Statements, as_json
from treering._server.postgres.writes import Writes
from treering._server.runtime.calling import CallFailed, UsersCode
from treering._server.runtime.code_thread import CodeThread
from treering._server.runtime.loading import SET_UP
from treering.errors import TreeringError
from treering.model.subscriptions import CodeKind

T = TypeVar("T")

SCHEMA = "pg_temp"

_SQL = Statements(__package__, "rehearsal.sql")
_OWN_TABLES = ("head", "events", "requests", "workspaces")
# Positions number the streams, so these lie beyond any that the real log will reach.
_FIRST_POSITION = 2**50
_SET_UP_SECONDS = 60


class _GraphOnViews(UnitOfWork):
    def writes(self) -> Writes:
        return Writes(self.stored.connection, self.schema, may_copy=False)


class Rehearsal:
    """It has command hooks of its own, so that it leaves nothing behind in the real ones."""

    handler: CommandHandler

    def __init__(
        self, repository: RepositoryConfiguration, database: Database, check: Callable[[], None]
    ) -> None:
        """`check` raises once the job is not to go on."""
        self._repository = repository
        self._database = database
        self._check = check
        self._graph = _GraphOnViews(SCHEMA)
        self._thread = CodeThread(f"dry run {repository.id}")
        self._connection: Connection | None = None
        self._opened = ExitStack()
        # Why it cannot go on.
        self._failure = ""

    def close(self) -> None:
        self._thread.close()
        with suppress(psycopg.Error):
            self._opened.close()

    def connection(self) -> Connection:
        if self._failure:
            raise TreeringError(self._failure)
        if self._connection is None:
            self._connection = self._opened.enter_context(closing(self._database.connect()))
            self._watched(partial(self._begin, self._connection))
        return self._connection

    def request(self, run: Callable[[Transaction], T]) -> T:
        """A refusal takes back what it has written, as a real one does."""
        return self._watched(partial(self._transact, self.connection(), run))

    def _watched(self, work: Callable[[], T]) -> T:
        try:
            return self._thread.run(work, self._check)
        except CallFailed as failure:
            cause = f"{failure.call.name.name} failed: {failure.reason}"
        except psycopg.Error as error:
            if is_passing(error):
                raise
            cause = error.diag.message_primary or str(error)
        self._failure = f"The dry run cannot go on: {cause}"
        raise TreeringError(self._failure)

    def _begin(self, connection: Connection) -> None:
        self._opened.enter_context(connection.transaction(force_rollback=True))
        connection.execute(_SQL("one_snapshot"))
        schema = schema_of(self._repository.id)
        for (table,) in connection.execute(_SQL("tables"), [schema]).fetchall():
            statement = "own_table" if table in _OWN_TABLES else "shared_table"
            connection.execute(_SQL(statement, schema, table=table))
        ((head,),) = connection.execute(_SQL("add_head", schema))
        position = _FIRST_POSITION
        for real in StoredGraph(connection, schema, LATEST).workspaces():
            position += 1
            copy = replace(real, stream=position, inherited=real.layers(head))
            connection.execute(_SQL("add_workspace"), [real.name, as_json(copy)])
        connection.execute(_SQL("set_head"), [position, None])
        self._graph.begin(connection, None)
        code = UsersCode(CodeKind.SET_UP, "commandHooks", _SET_UP_SECONDS, self._repository.id)
        self.handler = code.call(CommandHandler, self._repository, self._graph, method=SET_UP)
        self._opened.callback(self.handler.retire)

    def _transact(self, connection: Connection, run: Callable[[Transaction], T]) -> T:
        transaction = Transaction(connection, self._graph, self._repository.model)
        self.handler.begin_request(Hangs())
        with transaction.attempt():
            result = run(transaction)
        transaction.write_pending()
        connection.execute(_SQL("set_head"), [transaction.position, transaction.now])
        self._graph.committed(transaction.bookmark)
        return result
