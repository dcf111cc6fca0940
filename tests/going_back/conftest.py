import pytest

from tests.going_back.office import Office
from tests.workspaces.conftest import at_a_desk as at_a_desk


@pytest.fixture
def office(at_a_desk):
    """Runs a function of an `Office`."""
    return lambda work: at_a_desk(lambda desk: work(Office(desk)))
