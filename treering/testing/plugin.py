"""The pytest fixtures. Installing Treering registers them."""

from __future__ import annotations

import os
from collections.abc import Iterator

import pytest

from treering.testing.sandbox import Sandboxes
from treering.testing.scratch import throwaway_postgres


@pytest.fixture(scope="session")
def treering_postgres() -> Iterator[str]:
    """The URL of a server on which databases may be created: a private one, unless one is named."""
    if url := os.environ.get("TREERING_TEST_DATABASE_URL"):
        yield url
    else:
        with throwaway_postgres() as url:
            yield url


@pytest.fixture
def treering(treering_postgres: str) -> Iterator[Sandboxes]:
    """Call it to start both services on an empty database; see `Sandboxes.__call__`."""
    with Sandboxes(treering_postgres) as sandboxes:
        yield sandboxes
