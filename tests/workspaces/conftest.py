import pytest

from tests import site as s
from tests.workspaces.desk import Desk
from tests.workspaces.picture import DIMENSIONS
from tests.workspaces.random_drafts import NODE_TYPES

MODEL = s.MODEL | {"node_types": NODE_TYPES, "dimensions": DIMENSIONS}


@pytest.fixture(scope="module")
def at_a_desk(shared):
    """Runs a function of a `Desk` in one dry run, which spares each test a site of its own."""
    sandbox = shared(**MODEL)
    sandbox.worker.stop()
    repository = sandbox.command_service.service.repositories["default"]
    return lambda work: Desk.run(repository, work)
