from contextlib import ExitStack

import pytest

from tests.erasure.site import two_databases


@pytest.fixture
def start(treering, tmp_path):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(two_databases(treering, tmp_path, **settings))
