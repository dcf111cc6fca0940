import pytest

from tests.migrating.site import MODEL, Plot
from treering.testing import Sandboxes


@pytest.fixture(scope="module")
def sandbox(treering_postgres):
    with Sandboxes(treering_postgres) as sandboxes:
        yield sandboxes(**MODEL)


@pytest.fixture
def plot(sandbox, tmp_path):
    return Plot(sandbox, tmp_path)
