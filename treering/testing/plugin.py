"""The pytest fixtures. Installing Treering registers them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack

import psycopg
import pytest

from treering._wire.secrecy import masked
from treering.errors import ConfigurationError
from treering.testing.sandbox import Sandboxes
from treering.testing.scratch import throwaway_postgres

_VARIABLE = "TREERING_TEST_DATABASE_URL"


@pytest.fixture(scope="session")
def treering_postgres() -> Iterator[str]:
    """The URL of a server on which databases may be created: a private one, unless one is named."""
    with ExitStack() as stack:
        try:
            if url := os.environ.get(_VARIABLE, "").strip():
                _require_usable(url)
            else:
                url = stack.enter_context(throwaway_postgres())
        except ConfigurationError as error:
            reason = masked(" ".join(error.message.split()))
            raise pytest.fail.Exception(reason, pytrace=False) from None
        yield url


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


@pytest.fixture
def treering(treering_postgres: str) -> Iterator[Sandboxes]:
    """Call it to start both services on an empty database; see `Sandboxes.__call__`."""
    with Sandboxes(treering_postgres) as sandboxes:
        yield sandboxes
