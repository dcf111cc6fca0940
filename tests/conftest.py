from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.site import MODEL, ROOT
from treering.testing import Sandboxes


@pytest.fixture
def start(treering):
    """Starts the model of tests/site.py with further settings, and creates its root."""

    def start(**settings):
        # Off unless asked for, so that a test sees one subscription and only its flushes.
        settings["projections"] = {"urls": None} | settings.get("projections", {})
        sandbox = treering(**(MODEL | settings))
        sandbox.client.wait_for(sandbox.client.send(ROOT).position)
        return sandbox

    return start


@pytest.fixture
def site(start):
    return start()


@pytest.fixture(scope="module")
def shared(treering_postgres):
    """Like `treering`, for a module whose tests only read, or send what is not stored."""
    with Sandboxes(treering_postgres) as sandboxes:
        yield sandboxes


@pytest.fixture
def background():
    """Runs a function on another thread, and returns its future."""
    pool = ThreadPoolExecutor(16)
    yield pool.submit
    pool.shutdown(wait=False)
