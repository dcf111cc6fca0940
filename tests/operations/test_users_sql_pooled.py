"""Behind a pooler, users' SQL leaves nothing in the sessions that others get next."""

import psycopg
import pytest

from tests.catch_up.test_users_sql import KEPT, SESSION, Stage, running
from tests.operations.pgbouncer import pgbouncer
from treering.testing import Sandbox, eventually

TEMPORARY = "SELECT count(*) FROM pg_class WHERE relpersistence = 't'"


def sessions(url):
    """As a new client finds them."""
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as connection:
        rows = [connection.execute(SESSION).fetchone() for _ in range(30)]
    found = {each for *names, settings in rows for each in (*names, *settings)}
    return {each for each in found if not str(each).startswith("application_name")}


@pytest.fixture
def pooled(treering, tmp_path):
    direct = treering.empty_database()
    with pgbouncer(direct) as url:
        sandbox = Sandbox(url, tmp_path)

        def start(**settings):
            sandbox.configure(**settings)
            sandbox.start()
            # The pooler takes no search path among a client's options.
            sandbox.database_url = direct
            return sandbox

        try:
            yield url, Stage(start)
        finally:
            sandbox.close()


@pytest.mark.parametrize("role", ["hook", "late", "projection"])
def test_settings_and_temporary_tables_stay_out_of_the_poolers_sessions(pooled, role):
    url, stage = pooled
    clean = sessions(url)
    for statement in (
        "SET work_mem = 1234; SET TIME ZONE 'Asia/Tokyo'; SET ROLE pg_monitor",
        "SELECT quietly('statement_timeout', '1234'), quietly('search_path', '')",
        "RESET ALL",
        "CREATE TEMP TABLE scratch ()",
    ):
        stage.send(running(KEPT, statement), role)
        eventually(lambda: stage.notes("own" if role == "projection" else "contentGraph"))
        stage.assert_unharmed()
        assert sessions(url) == clean
        assert stage.site.sql(TEMPORARY) == [(0,)]
