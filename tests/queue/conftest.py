import pytest

from tests.queue.callbacks import Journal
from tests.queue.receiver import Receiver


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def queue(site):
    """With the subscriber `mail`, which pulls `ordered` of `shop`."""
    site.client.queue.subscribe("mail", "shop", "ordered")
    return site.client.queue
