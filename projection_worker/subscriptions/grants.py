"""What an operator has granted on a schema of views outlasts the switch that replaces it."""

from __future__ import annotations

from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import Statements

# Each selects the statements that do its work.
_SQL = Statements(__package__, "grants.sql")


def carry_grants(connection: Connection, former: str, views: str) -> None:
    for name in ("carry_to_schema", "carry_to_views"):
        _run(connection, name, former=former, views=views)


def make_grants_equal(connection: Connection, view: str, model: str) -> None:
    for name in ("revoke_all", "grant_alike"):
        _run(connection, name, view=view, model=model)


def _run(connection: Connection, name: str, **parameters: str) -> None:
    for (statement,) in connection.execute(_SQL(name), parameters):
        connection.execute(statement)
