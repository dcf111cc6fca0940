"""The quick check of flat commands agrees with the thorough one."""

import pytest

from treering import errors, limits
from treering.model.values import storable, storable_fields

LARGEST = limits.LARGEST_INTEGER
VALUES = ["a", "ü", "\\u0000", "\0", "\ud800", None, True, 1, 2.0, 2.5, float("nan"), b"a", {1}]
VALUES += [LARGEST, LARGEST + 1, -LARGEST - 1, (1, "a"), {"\0": 1}, {1: 1}, {"a": {"b": 2.0}}]


def outcome(check, fields):
    try:
        return repr(check(fields))
    except errors.TreeringError as refusal:
        return type(refusal), refusal.message


@pytest.mark.parametrize("value", VALUES, ids=ascii)
def test_both_checks_give_the_same(value):
    for fields in ({"field": value}, {"field": [value]}, {"field": {"name": value}}):
        assert outcome(storable_fields, fields) == outcome(storable, fields)
