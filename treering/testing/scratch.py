"""A folder and a PostgreSQL server that leave nothing behind."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from treering._server.postgres.private import private_postgres


@contextmanager
def scratch_folder() -> Iterator[Path]:
    # Under root, PostgreSQL runs as another user, who may not reach root's own temporary folder.
    parent = "/tmp" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="treering-", dir=parent) as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@contextmanager
def throwaway_postgres() -> Iterator[str]:
    # Otherwise gRPC writes a note each time that one of PostgreSQL's programs is run.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    with scratch_folder() as folder, private_postgres(folder) as url:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET fsync = off")
            connection.execute("SELECT pg_reload_conf()")
        yield url
