"""A folder and a PostgreSQL server that leave nothing behind."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from treering.errors import ConfigurationError

_VARIABLE = "TREERING_TEST_DATABASE_URL"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # Under root, PostgreSQL runs as another user, who may not reach root's own temporary folder.
    parent = "/tmp" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="treering-", dir=parent) as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextmanager
def throwaway_postgres() -> Iterator[str]:
    from treering._server.postgres.private import private_postgres

    # Otherwise gRPC writes a note each time that one of PostgreSQL's programs is run.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    with scratch_folder() as folder, private_postgres(folder) as url:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET fsync = off")
            connection.execute("SELECT pg_reload_conf()")
        yield url


def named_postgres() -> str:
    """The URL of the server that the environment names for tests, if it names one."""
    if url := os.environ.get(_VARIABLE, "").strip():
        _require_usable(url)
    return url


def _require_usable(url: str) -> None:
    may_create = """SELECT rolcreatedb OR rolsuper FROM pg_roles
        WHERE rolname = current_user AND current_setting('transaction_read_only') = 'off' """
    try:
        with psycopg.connect(url, connect_timeout=10) as connection:
            is_usable = connection.execute(may_create).fetchone() == (True,)
    except psycopg.ProgrammingError:
        # The driver's message may quote the password.
        raise ConfigurationError(f"{_VARIABLE} is malformed.") from None
    except psycopg.Error as error:
        raise ConfigurationError(f"The server in {_VARIABLE} cannot be reached: {error}") from None
    if not is_usable:
        raise ConfigurationError(
            f"{_VARIABLE} must name a writable server, and a role that may create databases."
        )
