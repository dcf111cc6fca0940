import pytest

from tests.flows.shop import NODE_TYPES, ROOT, Shop, write_flows


@pytest.fixture
def open_shop(treering, tmp_path):
    """Starts the shop with flows, given by name."""

    def open_shop(settings=None, **flows):
        sandbox = treering(node_types=NODE_TYPES, **write_flows(tmp_path, flows), **settings or {})
        sandbox.client.send(ROOT)
        return Shop(sandbox, tmp_path)

    return open_shop
