"""A safeguard that has been moved or renamed must not look as if it had been taken out."""

from unittest.mock import patch

import pytest

from tests.chaos.safeguards import SAFEGUARDS


@pytest.mark.parametrize("name", SAFEGUARDS)
def test_a_removal_finds_what_it_replaces(name):
    with patch("tests.chaos.removals._replace", _require_all):
        SAFEGUARDS[name].in_code()


def _require_all(owner, **replacements):
    assert [name for name in replacements if not hasattr(owner, name)] == []
