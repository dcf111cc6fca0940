import pytest

from tests.site import MODEL, ROOT


@pytest.fixture
def start(treering):
    """Starts the model of tests/site.py with further settings, and creates its root."""

    def start(**settings):
        sandbox = treering(**(MODEL | settings))
        sandbox.client.wait_for(sandbox.client.send(ROOT).position)
        return sandbox

    return start


@pytest.fixture
def site(start):
    return start()
