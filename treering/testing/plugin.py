"""The pytest fixtures. Installing Treering registers them.

Every pytest run loads this module, so each fixture imports what it needs when it is used.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from treering.testing.sandbox import Sandboxes


@pytest.fixture(scope="session")
def treering_postgres() -> Iterator[str]:
    """The URL of a server on which databases may be created: a private one, unless one is named."""
    from treering._wire.secrecy import masked
    from treering.errors import ConfigurationError
    from treering.testing.scratch import named_postgres, throwaway_postgres

    with ExitStack() as stack:
        try:
            url = named_postgres() or stack.enter_context(throwaway_postgres())
        except ConfigurationError as error:
            reason = masked(" ".join(error.message.split()))
            raise pytest.fail.Exception(reason, pytrace=False) from None
        yield url


@pytest.fixture
def treering(treering_postgres: str) -> Iterator[Sandboxes]:
    """Call it to start both services on an empty database; see `Sandboxes.__call__`."""
    from treering.testing.sandbox import Sandboxes

    with Sandboxes(treering_postgres) as sandboxes:
        yield sandboxes
