import pytest
from msgspec.structs import replace

from tests import site as s
from tests.workspaces.desk import Desk
from tests.workspaces.picture import DIMENSIONS
from tests.workspaces.random_drafts import NODE_TYPES
from tests.workspaces.small_site import LIVE

MODEL = s.MODEL | {"node_types": NODE_TYPES, "dimensions": DIMENSIONS}


@pytest.fixture(scope="module")
def at_a_desk(shared):
    """Runs a function of a `Desk` in one dry run, which spares each test a site of its own."""
    sandbox = shared(**MODEL)
    sandbox.worker.stop()
    repository = sandbox.command_service.service.repositories["default"]
    return lambda work: Desk.run(repository, work)


@pytest.fixture
def drafted(at_a_desk):
    """Runs a function of the desk, after these edits in the draft."""

    def run(edits, work):
        def prepared(desk):
            desk.send(*LIVE, s.fork("draft"), *(replace(x, workspace_name="draft") for x in edits))
            work(desk)

        at_a_desk(prepared)

    return run
