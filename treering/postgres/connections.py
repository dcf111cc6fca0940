"""One process's connections to its database."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import psycopg
import structlog
from psycopg_pool import ConnectionPool

from treering.errors import ConfigurationError, ServiceUnavailable

POOL_SIZE = 8
_OLDEST_VERSION = 15

# Treering's statements are short and are written for one plan each. Planning them anew would take
# longer than running them, and a plan that scans a young table would be kept as it grows.
PLANNER_SETTINGS = {"jit": "off", "plan_cache_mode": "force_generic_plan", "enable_seqscan": "off"}

_log = structlog.get_logger()


class Connection(psycopg.Connection[tuple[Any, ...]]):
    """Can leave one statement running, so that the server and this process work at once."""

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
        self._finish()
        return super().cursor(*arguments, **options)

    @contextmanager
    def transaction(
        self, savepoint_name: str | None = None, force_rollback: bool = False
    ) -> Iterator[psycopg.Transaction]:
        self._finish()
        with super().transaction(savepoint_name, force_rollback) as block:
            try:
                yield block
            finally:
                self._finish()


class Database:
    """All connections are in autocommit mode, and carry the process's id as their name.

    Behind a pooler, each transaction may get another session. So nothing may be left in one: no
    prepared statement, setting, LISTEN, temporary table or lock that outlasts the transaction.
    """

    def __init__(self, url: str) -> None:
        self.process_id = f"treering-{uuid.uuid4().hex[:16]}"
        self._url = url
        self._options: dict[str, Any] = {
            "autocommit": True,
            "application_name": self.process_id,
            "client_encoding": "UTF8",
            "connect_timeout": 5,
            "keepalives_idle": 10,
            "keepalives_interval": 2,
            "keepalives_count": 3,
        }
        self.is_pooled = self._check_server()
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            url,
            connection_class=Connection,
            kwargs=self._options,
            configure=self._configure,
            min_size=1,
            max_size=POOL_SIZE + 4,
            timeout=5,
            reconnect_timeout=3,
            open=True,
        )

    def _check_server(self) -> bool:
        """Tells whether it stands behind a pooler."""
        try:
            with Connection.connect(self._url, **self._options) as connection:
                version = connection.info.server_version // 10_000
                encoding = connection.info.parameter_status("server_encoding")
                if is_pooled := _is_pooled(connection):
                    _report_pooler(connection)
        except psycopg.ProgrammingError:
            # The driver's message may quote the password.
            raise ConfigurationError("The database URL is malformed.") from None
        except psycopg.OperationalError as error:
            raise unavailable(error) from None
        if version < _OLDEST_VERSION or encoding != "UTF8":
            raise ConfigurationError(
                f"Treering needs PostgreSQL {_OLDEST_VERSION} or later with the encoding UTF8, "
                f"but found version {version} with {encoding}."
            )
        return is_pooled

    def _configure(self, connection: Connection) -> None:
        # The time zone is one of the few settings that a pooler carries from session to session.
        settings = {"timezone": "UTC"}
        if self.is_pooled:
            connection.prepare_threshold = None
        else:
            settings |= PLANNER_SETTINGS
        connection.execute(
            "SELECT set_config(name, value, false) "
            "FROM unnest(%s::text[], %s::text[]) AS _ (name, value)",
            [list(settings), list(settings.values())],
        )

    def connect(self) -> Connection:
        """A connection for the caller alone."""
        connection = Connection.connect(self._url, **self._options)
        self._configure(connection)
        return connection

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        connection = self._pool.getconn()
        try:
            yield connection
        finally:
            was_cut = connection.closed
            self._pool.putconn(connection)
            if was_cut:
                # After a restart the others are dead too; do not let each fail a call.
                self._pool.check()

    def close(self) -> None:
        self._pool.close()


class OwnConnection:
    """A long-running thread's connection, made anew after it is lost."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Connection | None = None

    def get(self) -> Connection:
        if self._connection is None or self._connection.closed:
            self._connection = self._database.connect()
        return self._connection

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()


def unavailable(error: psycopg.Error) -> ServiceUnavailable:
    cause = " ".join(str(error).split())
    return ServiceUnavailable(f"The database cannot be reached: {cause}")


def _is_pooled(connection: Connection) -> bool:
    """A pooler greets its client before it has chosen a session, so it makes up a process id."""
    ((actual,),) = connection.execute("SELECT pg_backend_pid()")
    return bool(actual != connection.info.backend_pid)


def _report_pooler(connection: Connection) -> None:
    _log.info("the database is behind a connection pooler")
    rows = connection.execute(
        "SELECT name, setting FROM pg_settings WHERE name = ANY (%s)", [list(PLANNER_SETTINGS)]
    )
    if missing := [name for name, value in rows if value != PLANNER_SETTINGS[name]]:
        statements = (f"ALTER ROLE CURRENT_USER SET {x} = {PLANNER_SETTINGS[x]};" for x in missing)
        _log.warning(
            "statements may be slow without these settings; make them and restart the pooler",
            run=" ".join(statements),
        )
