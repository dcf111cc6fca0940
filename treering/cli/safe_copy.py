"""`treering safe-copy`."""

from __future__ import annotations

from contextlib import closing
from typing import Annotated

import typer

from treering.cli.database import database
from treering.cli.output import say


def safe_copy(
    database_url: Annotated[str, typer.Argument(help="Of the copy, before its services start.")],
    undo: Annotated[bool, typer.Option("--undo", help="Make it an ordinary database.")] = False,
) -> None:
    """Mark a database as a copy, on which no webhook, purger, callback or old job runs."""
    import psycopg

    from treering._server.outages import as_start_failure
    from treering._server.postgres.connections import Database
    from treering._server.safe_copy import set_mark

    # An unset variable gives an empty URL, which must not mean the private server.
    with database(database_url or " ", None) as url, closing(Database(url)) as connections:
        try:
            set_mark(connections, is_copy=not undo)
        except psycopg.Error as error:
            raise as_start_failure(error) from None
    say("The database is an ordinary one." if undo else "The database is a safe copy.")
