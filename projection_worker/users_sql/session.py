"""The worker's session as it was before users' SQL, and the way back to that."""

from __future__ import annotations

from psycopg import sql

from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements

_SQL = Statements(__package__, "session.sql")
RESET_CONSTRAINTS = _SQL("reset_constraints")

# RESET ALL leaves out who the user is.
_RESET = "RESET ALL; RESET SESSION AUTHORIZATION; RESET ROLE; "
# A pooler takes these along to its client's next session. All others belong to a transaction.
_CARRIED = (
    "application_name",
    "client_encoding",
    "DateStyle",
    "standard_conforming_strings",
    "TimeZone",
)
# Watched behind a pooler, beside those that the worker has set.
_DISTURBING = [
    *_CARRIED,
    "IntervalStyle",
    "default_transaction_isolation",
    "default_transaction_read_only",
    "lock_timeout",
    "search_path",
    "session_replication_role",
    "statement_timeout",
    "synchronous_commit",
]


class Session:
    """Made within a transaction, and good for all that begin as it did.

    Any function may change a setting, so all are reset after each call, in the round trip that
    ends it. Behind a pooler that would mark them as set in a session that others get next. There
    the settings are compared, and reset only if there is a reason.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        rows = connection.execute(_SQL("settings"), [_DISTURBING]).fetchall()
        self._is_pooled = rows[0][3] != connection.info.backend_pid
        self._has_temporary_tables = False
        setters = [
            sql.SQL("pg_catalog.set_config({}, {}, {})").format(name, value, self._is_local(name))
            for name, value, is_set, _ in rows
            if is_set
        ]
        changes = [
            sql.SQL("pg_catalog.current_setting({}) <> {}").format(name, value)
            for name, value, *_ in rows
        ]
        select = "SELECT pg_catalog.pg_my_temp_schema() <> 0, "
        reset = sql.SQL(_RESET + select) + sql.SQL(", ").join([sql.Literal(False), *setters])
        self._reset = reset.as_bytes(connection)
        self._compare = (sql.SQL(select) + sql.SQL(" OR ").join(changes)).as_bytes(connection)

    def _is_local(self, name: str) -> bool:
        return name not in (*_CARRIED, "role") if self._is_pooled else name == "search_path"

    def restore(self, is_suspect: bool, *then: bytes) -> None:
        """One round trip for this and the statements after it, unless something turns up."""
        first = self._compare if self._is_pooled and not is_suspect else self._reset
        cursor = self._connection.execute(b"; ".join((first, *then)), prepare=False)
        while cursor.pgresult and not cursor.pgresult.nfields:
            cursor.nextset()
        self._has_temporary_tables, has_changed, *_ = cursor.fetchall()[0]
        if has_changed:
            self._connection.execute(self._reset, prepare=False)
        if self._has_temporary_tables:
            self._drop_shadows()

    def _drop_shadows(self) -> None:
        for kind, name in self._connection.execute(_SQL("shadows")).fetchall():
            drop = sql.SQL("DROP {} IF EXISTS {} CASCADE")
            self._connection.execute(drop.format(sql.SQL(kind), sql.Identifier("pg_temp", name)))

    def before_commit(self) -> None:
        if self._is_pooled and self._has_temporary_tables:
            self._connection.execute("DISCARD TEMP")
            self._has_temporary_tables = False
