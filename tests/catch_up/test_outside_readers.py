"""An operator's grants and an application's own views outlast a switch."""

import psycopg
import pytest
import structlog

from tests import site as s
from tests.catch_up.test_backups import numbered_schemas, running_backup
from tests.site import MODEL
from tests.staging import subscription
from treering import CatchUpHook
from treering.cli.status import Survey
from treering.testing import eventually

VIEWS = "treering_default_contentgraph"


def prices(number, columns, more=""):
    class Prices(CatchUpHook):
        version = number
        tables = f"CREATE TABLE prices AS SELECT {columns}; {more}"

    return {"prices": Prices}


def deploy(site, hooks):
    site.configure(**MODEL, projections={"urls": None}, catch_up_hooks=hooks)
    site.restart_worker()
    eventually(lambda: subscription(site.client).rebuild_position is None)


def start_with_report(start):
    site = start(catch_up_hooks=prices(1, "1 AS net, 0 AS tax"))
    site.sql(f"CREATE VIEW public.report AS SELECT net FROM {VIEWS}.prices")
    return site


def stale(site):
    return [x.subject for x in Survey(site.client).findings if x.kind == "staleReader"]


def tidied(site):
    site.worker.service._tidy()
    return numbered_schemas(site)


@pytest.mark.slow
def test_an_operators_grants_stay_and_those_of_a_former_table_go(start):
    site = start(catch_up_hooks=prices(1, "1 AS net, 0 AS tax", "GRANT INSERT ON prices TO PUBLIC"))
    for statement in (
        f"CREATE VIEW public.report AS SELECT net FROM {VIEWS}.prices",
        f"GRANT USAGE ON SCHEMA {VIEWS} TO pg_monitor",
        f"GRANT SELECT ON {VIEWS}.nodes TO pg_monitor WITH GRANT OPTION",
        f"GRANT SELECT (net) ON {VIEWS}.prices TO pg_monitor",
        f"ALTER DEFAULT PRIVILEGES IN SCHEMA {VIEWS} GRANT SELECT ON TABLES TO pg_monitor",
    ):
        site.sql(statement)
    site.client.replay("contentGraph")
    deploy(site, prices(2, "2 AS net, 0 AS tax", "CREATE TABLE added (id int)"))
    assert site.sql(f"""SELECT
        has_schema_privilege('pg_monitor', '{VIEWS}', 'USAGE'),
        has_table_privilege('pg_monitor', '{VIEWS}.nodes', 'SELECT WITH GRANT OPTION'),
        has_column_privilege('pg_monitor', '{VIEWS}.prices', 'net', 'SELECT'),
        has_table_privilege('pg_monitor', '{VIEWS}.added', 'SELECT'),
        NOT has_column_privilege('pg_monitor', '{VIEWS}.prices', 'tax', 'SELECT'),
        NOT has_table_privilege('pg_monitor', '{VIEWS}.prices', 'INSERT')
    """) == [(True,) * 6]


@pytest.mark.slow
def test_a_view_follows_as_long_as_its_columns_are_there(start):
    site = start_with_report(start)
    deploy(site, prices(2, "2 AS net, 0 AS tax, 5 AS added"))
    assert site.sql(f"SELECT * FROM public.report, {VIEWS}.prices") == [(2, 2, 0, 5)]
    assert tidied(site) == ["2"]

    deploy(site, prices(3, "5 AS added, 3 AS net"))
    assert site.sql(f"SELECT * FROM public.report, {VIEWS}.prices") == [(3, 5, 3)]
    for change, may_read in (("GRANT SELECT ON {} TO", True), ("REVOKE ALL ON {} FROM", False)):
        site.sql(f"{change.format(f'{VIEWS}.prices')} pg_monitor")
        assert tidied(site) == ["3", "3v"]
        asked = f"SELECT has_table_privilege('pg_monitor', '{VIEWS}__3v.prices', 'SELECT')"
        assert site.sql(asked) == [(may_read,)]

    assert stale(site) == []

    with structlog.testing.capture_logs() as logged:
        deploy(site, prices(4, "4 AS gross"))
    assert tidied(site) == ["3", "3v", "4"]
    assert site.sql("TABLE public.report") == [(3,)]
    assert [x["readers"] for x in logged if "readers" in x] == [["public.report"]]
    assert stale(site) == ["public.report"]

    site.sql(f"CREATE OR REPLACE VIEW public.report AS SELECT gross AS net FROM {VIEWS}.prices")
    assert (stale(site), tidied(site)) == ([], ["4"])


@pytest.mark.slow
def test_a_view_that_is_in_use_holds_up_no_switch_and_follows_later(start):
    site = start_with_report(start)
    with psycopg.connect(site.database_url) as reader:
        reader.execute("TABLE public.report")
        deploy(site, prices(2, "2 AS net, 0 AS tax"))
        assert "1" in tidied(site)
        assert stale(site) == ["public.report"]
    assert tidied(site) == ["2"]
    assert site.sql("TABLE public.report") == [(2,)]


@pytest.mark.slow
def test_a_backup_during_the_switch_restores_with_the_view(start, treering, tmp_path):
    site = start_with_report(start)
    site.send(s.folder("a"))
    with running_backup(site, treering, tmp_path) as restore:
        deploy(site, prices(2, "2 AS net, 0 AS tax"))
        tidied(site)
        restored = restore()
        eventually(lambda: restored.sql("TABLE public.report") == [(2,)])
    eventually(lambda: tidied(site) == ["2"])
    assert site.sql("TABLE public.report") == [(2,)]
