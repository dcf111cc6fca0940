import asyncio
import inspect
import uuid

import pytest

from tests import site as s


def pytest_pyfunc_call(pyfuncitem):
    """Runs each `async def` test of this folder on a loop of its own."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}
    asyncio.run(asyncio.wait_for(test(**arguments), 20))
    return True


@pytest.fixture(scope="module")
def site(shared):
    sandbox = shared(**s.MODEL)
    sandbox.send(s.ROOT)
    return sandbox


@pytest.fixture
def client(site):
    return site.connect_async()


@pytest.fixture
def node(site):
    """The id of a new folder with the title Old."""
    site.send(s.folder(id_ := uuid.uuid4().hex, title="Old"))
    return id_
