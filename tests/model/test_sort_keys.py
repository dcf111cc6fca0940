import pytest
from hypothesis import given
from hypothesis import strategies as st

from treering._server.graph.sort_keys import key_between


def inserted(indexes):
    keys = []
    for index in indexes:
        index = index(len(keys)) if callable(index) else index % (len(keys) + 1)
        keys.insert(
            index,
            key_between(
                keys[index - 1] if index else None, keys[index] if index < len(keys) else None
            ),
        )
    return keys


@given(st.lists(st.integers(-3, 3), max_size=300))
def test_keys_order_as_they_were_inserted(indexes):
    keys = inserted(indexes)
    assert keys == sorted(set(keys))


@pytest.mark.parametrize(
    "index", [lambda n: 0, lambda n: n, lambda n: min(n, 1), lambda n: max(n - 1, 0)]
)
def test_10000_inserts_at_one_place_keep_keys_short(index):
    keys = inserted([index] * 10_000)
    assert keys == sorted(set(keys))
    assert max(map(len, keys)) <= 16
