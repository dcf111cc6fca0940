"""Numbered migrations: `0001_name.sql`, `0002_name.sql`… in a package's `migrations` folder."""

from psycopg import sql

from treering._server.namesakes import folder_of
from treering._server.postgres.connections import Connection
from treering.errors import ConfigurationError

_LEDGER = """
    CREATE TABLE IF NOT EXISTS migrations (
        package text NOT NULL,
        number integer NOT NULL,
        applied_at timestamptz NOT NULL DEFAULT now(),
        PRIMARY KEY (package, number)
    )
"""
# The ledger knows a package by the name that it had when its first migration was released.
_RELEASED_AS = {
    "treering._server.graph": "treering.graph",
    "treering._server.postgres": "treering.postgres",
}


def enter_schema(connection: Connection, schema: str) -> None:
    """Create the schema if need be, and work in it alone until the transaction ends."""
    # A second process waits here, and then finds the work done.
    connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [schema])
    name = sql.Identifier(schema)
    connection.execute(sql.SQL("CREATE SCHEMA IF NOT EXISTS {}").format(name))
    connection.execute(sql.SQL("SET LOCAL search_path = {}").format(name))


def migrate(connection: Connection, schema: str, package: str) -> None:
    """Apply the missing migrations, all or none."""
    scripts = {
        int(file.name.split("_")[0]): file
        for file in (folder_of(package) / "migrations").iterdir()
        if file.name.endswith(".sql")
    }
    package = _RELEASED_AS.get(package, package)
    with connection.transaction():
        enter_schema(connection, schema)
        connection.execute(_LEDGER)
        rows = connection.execute("SELECT number FROM migrations WHERE package = %s", [package])
        applied = {number for (number,) in rows}
        if unknown := applied - scripts.keys():
            raise ConfigurationError(
                f"The schema {schema} has migration {max(unknown)} from a newer Treering. "
                "Upgrade this process."
            )
        for number in sorted(scripts.keys() - applied):
            connection.execute(scripts[number].read_bytes())
            connection.execute("INSERT INTO migrations VALUES (%s, %s)", [package, number])
