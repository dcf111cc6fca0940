import pytest

from tests.migrating.site import MODEL, Plot


@pytest.fixture(scope="module")
def sandbox(shared):
    return shared(**MODEL)


@pytest.fixture
def plot(sandbox, tmp_path):
    return Plot(sandbox, tmp_path)
