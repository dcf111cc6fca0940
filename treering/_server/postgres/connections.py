"""One process's connections to its database."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from types import MappingProxyType
from typing import Any

import psycopg
import structlog
from psycopg.pq import TransactionStatus
from psycopg_pool import ConnectionPool, PoolTimeout

from treering._server.outages import unavailable
from treering._server.postgres import settings
from treering._server.postgres.programs import OLDEST_VERSION
from treering._server.postgres.watchdog import Watchdog, WatchedConnection
from treering.errors import ConfigurationError

POOL_SIZE = 18

_log = structlog.get_logger()


class Connection(WatchedConnection):
    """Can leave one statement running, so that the server and this process work at once."""

    # Behind a pooler: those that the role's defaults lack, and each transaction must set.
    local_settings: settings.Settings = MappingProxyType({})
    # May raise, to stop whoever uses the connection.
    before_statement: Callable[[], None] | None = None
    _running: ExitStack | None = None

    def start(self, statement: bytes, parameters: Sequence[Any]) -> None:
        """Only in a `transaction`. The connection's next use waits for it, and raises its error."""
        self._finish()
        with ExitStack() as running:
            running.enter_context(self.pipeline())
            self.execute(statement, parameters)
            self._running = running.pop_all()

    def _finish(self) -> None:
        if running := self._running:
            self._running = None
            running.close()

    def cursor(self, *arguments: Any, **options: Any) -> Any:
        """`execute` comes through here too."""
        if self.before_statement:
            self.before_statement()
        self._finish()
        return super().cursor(*arguments, **options)

    def execute(self, *arguments: Any, **options: Any) -> psycopg.Cursor[tuple[Any, ...]]:
        if self._lacks_settings:
            with self.transaction():
                return super().execute(*arguments, **options)
        return super().execute(*arguments, **options)

    @contextmanager
    def transaction(
        self, savepoint_name: str | None = None, force_rollback: bool = False
    ) -> Iterator[psycopg.Transaction]:
        self._finish()
        lacks_settings = self._lacks_settings
        with super().transaction(savepoint_name, force_rollback) as block:
            try:
                if lacks_settings:
                    settings.apply(self, self.local_settings, is_local=True)
                yield block
            finally:
                self._finish()

    @property
    def _lacks_settings(self) -> bool:
        return bool(self.local_settings) and (
            self.pgconn.transaction_status == TransactionStatus.IDLE
        )


class Database:
    """All connections are in autocommit mode.

    Behind a pooler, each transaction may get another session. So nothing may be left in one: no
    prepared statement, setting, LISTEN, temporary table or lock that outlasts the transaction.
    """

    def __init__(self, url: str) -> None:
        self.process_id = f"treering-{uuid.uuid4().hex[:16]}"
        self._url = url
        self._numbers = count(1)
        self._refusal = ""
        # How often all pooled connections were dropped, because one of them had failed.
        self.drains = 0
        try:
            self._options = settings.libpq_options(url)
            self._options |= {"autocommit": True, "application_name": self.process_id}
            with Connection.connect(url, **self._options) as connection:
                self.is_pooled = _is_pooled(connection)
                _check_server(connection, self.is_pooled)
        except psycopg.ProgrammingError:
            # The driver's message may quote the password.
            raise ConfigurationError("The database URL is malformed.") from None
        except psycopg.OperationalError as error:
            raise unavailable(error) from None
        if self.is_pooled:
            # A pooler goes on reporting what its first server said, whichever one it has now.
            del self._options["target_session_attrs"]
        self._watchdog = Watchdog(partial(Connection.connect, url, **self._options))
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            url,
            connection_class=Connection,
            kwargs=self._options,
            configure=self._configure,
            min_size=1,
            max_size=POOL_SIZE,
            timeout=5,
            reconnect_timeout=3,
            open=True,
        )
        self._watchdog.start()

    def _configure(self, connection: Connection) -> None:
        connection.name = f"{self.process_id}-{next(self._numbers)}"
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        self._watchdog.watch(connection)
        carried = settings.CARRIED | {"application_name": connection.name}
        if self.is_pooled:
            connection.prepare_threshold = None
            settings.apply(connection, carried)
            connection.local_settings = settings.differing(connection, settings.REQUIRED)
        else:
            own = settings.REQUIRED | settings.PLANNER | settings.SESSION
            settings.apply(connection, carried | own)

    def connect(self) -> Connection:
        """A connection for the caller alone."""
        try:
            connection = Connection.connect(self._url, **self._options)
        except psycopg.OperationalError as error:
            self._refusal = str(error)
            raise
        self._refusal = ""
        self._configure(connection)
        return connection

    def can_use(self, connection: Connection) -> bool:
        """A server that has turned read-only says so by itself. Another may have taken over."""
        return not connection.closed and (
            self.is_pooled
            or connection.pgconn.parameter_status(b"default_transaction_read_only") != b"on"
        )

    def give_up(self, connection: Connection) -> None:
        """From any thread, whoever is using it. Its transaction is rolled back."""
        self._watchdog.give_up(connection)

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        try:
            connection = self._pool.getconn()
        except PoolTimeout as error:
            # The pool does not say why, but the heartbeat has been trying too.
            raise psycopg.OperationalError(self._refusal or str(error)) from None
        try:
            yield connection
        finally:
            if not (is_usable := self.can_use(connection)):
                connection.close()
            self._pool.putconn(connection)
            if not is_usable:
                # After a restart the others are dead too; do not let each fail a call.
                self.drains += 1
                self._pool.drain()

    def close(self) -> None:
        self._watchdog.stop()
        self._pool.close()


class OwnConnection:
    """A long-running thread's connection, made anew after it is lost."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Connection | None = None

    def get(self) -> Connection:
        if self._connection is None or not self._database.can_use(self._connection):
            self.close()
            self._connection = self._database.connect()
        return self._connection

    def abandon(self) -> None:
        """In place of `close`, while an abandoned thread may still be using it."""
        if self._connection is not None:
            self._database.give_up(self._connection)
            self._connection = None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()


def _is_pooled(connection: Connection) -> bool:
    """A pooler greets its client before it has chosen a session, so it makes up a process id."""
    ((actual,),) = connection.execute("SELECT pg_backend_pid()")
    return bool(actual != connection.info.backend_pid)


def _check_server(connection: Connection, is_pooled: bool) -> None:
    """For what no connection can set."""
    version = connection.info.server_version // 10_000
    encoding = connection.info.parameter_status("server_encoding")
    if version < OLDEST_VERSION or encoding != "UTF8":
        raise ConfigurationError(
            f"Treering needs PostgreSQL {OLDEST_VERSION} or later with the encoding UTF8, "
            f"but found version {version} with {encoding}."
        )
    if settings.differing(connection, {"fsync": "on"}):
        _log.warning("the server runs with fsync = off, so a power failure can destroy its data")
    if is_pooled:
        _log.info("the database is behind a connection pooler")
        if missing := settings.differing(connection, settings.REQUIRED | settings.PLANNER):
            _log.warning(
                "statements are slower until the pooler's sessions begin with these settings",
                run=settings.as_defaults(missing),
            )
