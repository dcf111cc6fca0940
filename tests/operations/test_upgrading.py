"""A version that changes what is stored does not run beside an older one."""

from contextlib import closing
from datetime import timedelta

import pytest

from tests.operations.installation import sql
from treering._server.postgres import upgrades
from treering._server.postgres.connections import Database
from treering._server.postgres.heartbeat import Heartbeat
from treering.errors import ConfigurationError

SCHEMA = "treering_command"
INTRODUCTION = {"process": {"version": "0.9", "host": "north", "pid": 7}}


@pytest.mark.parametrize("is_frozen", [False, True], ids=["beating", "frozen"])
def test_a_newer_format_waits_until_the_older_processes_have_gone(treering, monkeypatch, is_frozen):
    url, stored = treering.empty_database(), f"SELECT number FROM {SCHEMA}.format"
    present, silence = upgrades.FORMAT, timedelta(seconds=1)
    with closing(Database(url)) as older, closing(Database(url)) as newer:
        upgrades.take_over(older, SCHEMA, silence)
        heartbeat = Heartbeat(older, SCHEMA, lambda: INTRODUCTION)
        heartbeat.beat()
        age = "- interval '1 hour'" if is_frozen else "+ interval '1 hour'"
        sql(url, f"UPDATE {SCHEMA}.processes SET seen_at = now() {age}")

        monkeypatch.setattr(upgrades, "FORMAT", present + 1)
        with pytest.raises(ConfigurationError, match=r"still running .*: 0\.9 at north/7\."):
            upgrades.take_over(newer, SCHEMA, silence)
        assert sql(url, stored) == [(present,)]

        heartbeat.stop()
        upgrades.take_over(newer, SCHEMA, silence)
        assert sql(url, stored) == [(present + 1,)]

        monkeypatch.setattr(upgrades, "FORMAT", present)
        with pytest.raises(ConfigurationError, match="A newer Treering has upgraded"):
            upgrades.take_over(older, SCHEMA, silence)
