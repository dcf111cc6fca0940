"""The database that a service is told to use, or else a private one."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from treering._wire.secrecy import keep_secret
from treering.cli.output import warn
from treering.errors import ConfigurationError


@contextmanager
def database(url: str | None, data: Path | None) -> Iterator[str]:
    from treering._server.postgres.private import private_postgres

    if url:
        # One that comes from a Secret's file tends to end in a line break.
        if not (url := url.strip()):
            raise ConfigurationError("The database URL is blank.")
        _keep_password_secret(url)
        yield url
    else:
        with private_postgres(data or default_data_folder()) as private_url:
            yield private_url


def _keep_password_secret(url: str) -> None:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

    keep_secret(os.environ.get("PGPASSWORD", ""))
    # A malformed URL is reported when it is used.
    with suppress(psycopg.Error):
        parts = conninfo_to_dict(url)
        keep_secret(str(parts.get("password", "")))
        # The driver would take the password's rest for the host or port, and quote that.
        if "://" in url and any(
            "@" in str(parts.get(x, ""))[1:] for x in ("host", "port", "dbname")
        ):
            raise ConfigurationError(
                "The database URL is malformed. In a password, write @ as %40 and / as %2F."
            )


def default_data_folder() -> Path:
    """Under root, PostgreSQL runs as another user, who cannot enter a folder such as /root."""
    here = Path.cwd()
    if os.geteuid() != 0 or all(each.stat().st_mode & 0o001 for each in (here, *here.parents)):
        return Path(".treering")
    folder = Path("/var/lib/treering") / hashlib.sha256(bytes(here)).hexdigest()[:12]
    warn(f"Only root can enter {here}, so the data is in {folder}.")
    return folder
