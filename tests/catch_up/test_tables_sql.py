"""The statements that make users' tables are guarded as their calls are."""

import pytest

from tests import site as s
from tests.catch_up.journal import Journal, journal
from treering import CatchUpHook, Projection, errors

COMMITTING = "CREATE TABLE IF NOT EXISTS mine (); COMMIT"


@pytest.mark.parametrize("attribute", ["tables", "durable_tables"])
@pytest.mark.parametrize("base", [CatchUpHook, Projection])
def test_a_commit_stops_the_start(start, base, attribute):
    key = "projections" if base is Projection else "catch_up_hooks"
    with pytest.raises(errors.ConfigurationError, match=r"mine: .*COMMIT is refused"):
        start(**{key: {"mine": type("Mine", (base,), {attribute: COMMITTING})}})


def test_a_setting_does_not_reach_the_next_hooks_tables(start):
    class Elsewhere(CatchUpHook):
        tables = "SET search_path = public; CREATE TABLE mine ()"
        durable_tables = "SET ROLE pg_monitor"

    site = start(catch_up_hooks={"elsewhere": Elsewhere, "journal": Journal})
    site.send(s.folder("a"))
    assert journal(site) == [1, 2]
    assert site.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("mine",)]
