"""Both services keep their hooks' errors in a table of the same shape."""

from __future__ import annotations

from collections.abc import Iterator

from treering._server.erasure.erased import Erased, Mend, executing
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements, as_json
from treering.model.subscriptions import decode_failure

_SQL = Statements(__package__, "hook_errors.sql")


def stored_hook_errors(connection: Connection, schema: str, erased: Erased) -> Iterator[Mend]:
    """An error stays, with its hook and position. Only its message and trace go."""
    after = 0
    while rows := connection.execute(_SQL("next", schema), [after, erased.repository]).fetchall():
        for id_, text in rows:
            failure = decode_failure(text)
            if (left := erased.failure_as_left(failure)) != failure:
                yield executing(connection, _SQL("rewrite", schema), as_json(left), id_)
        after = rows[-1][0]
