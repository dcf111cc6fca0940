"""What connections set for themselves, and how they get away from a server that is of no use."""

import threading
from contextlib import closing

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from command_service.service import CommandService
from tests import site as s
from tests.chaos.proxy import Link, Proxy
from tests.operations.installation import sql
from tests.operations.pgbouncer import pgbouncer
from tests.service_process import PATIENCE
from tests.staging import cut_all_connections
from treering import CommandHook, errors
from treering._server.postgres import settings, watchdog
from treering._server.postgres.connections import Database
from treering._server.rpc.listening import Listening
from treering.testing import eventually
from treering.testing.threads import RunningService

HOSTILE = {
    "synchronous_commit": "off",
    "default_transaction_isolation": "serializable",
    "statement_timeout": "2s",
    "lock_timeout": "1s",
    "idle_in_transaction_session_timeout": "2s",
    "DateStyle": "German, DMY",
    "IntervalStyle": "iso_8601",
    "TimeZone": "Asia/Kathmandu",
    "standard_conforming_strings": "off",
    "extra_float_digits": "-10",
    "gin_fuzzy_search_limit": "1",
}


def alter(url, *changes):
    name, server = conninfo_to_dict(url)["dbname"], make_conninfo(url, dbname="postgres")
    for change in changes:
        sql(server, f"ALTER DATABASE {name} {change}")


def hostile_database(treering):
    url = treering.empty_database()
    alter(url, *(f"SET {name} = '{value}'" for name, value in HOSTILE.items()))
    return url


def require_own_settings(url):
    wanted = settings.CARRIED | settings.REQUIRED
    with closing(Database(url)) as database, database.borrow() as connection:

        def found():
            show = "SELECT current_setting(%s)"
            return {name: connection.execute(show, [name]).fetchone()[0] for name in HOSTILE}

        assert found() == {name: wanted[name] for name in HOSTILE}
        assert connection.execute("SHOW transaction_isolation").fetchone() == ("read committed",)
        with connection.transaction():
            assert found() == {name: wanted[name] for name in HOSTILE}


def test_promise_1_a_connection_overrides_the_defaults_that_would_break_it(treering):
    require_own_settings(hostile_database(treering))


def test_behind_a_pooler_it_does_so_in_each_transaction_and_leaves_others_theirs(treering):
    with pgbouncer(hostile_database(treering)) as pooled:
        require_own_settings(pooled)
        assert {sql(pooled, "SHOW synchronous_commit")[0] for _ in range(10)} == {("off",)}


def test_a_stronger_commit_level_and_the_urls_own_timeouts_stay(treering):
    url = treering.empty_database()
    alter(url, "SET synchronous_commit = remote_apply")
    url = make_conninfo(url, connect_timeout=42)
    with closing(Database(url)) as database, database.borrow() as connection:
        assert connection.execute("SHOW synchronous_commit").fetchone() == ("remote_apply",)
        assert connection.info.get_parameters()["connect_timeout"] == "42"


def test_both_services_work_on_a_database_with_such_defaults(site, treering):
    site.worker.stop()
    site.database_url = hostile_database(treering)
    site.restart_command_service()
    site.restart_worker()
    client = site.connect()
    client.send(s.ROOT, s.folder("a", title="\\ 'x'"), request_id="first", wait=True)
    node = client.subgraph(s.EN).find_node_by_id("a")
    ((_, envelope), _) = client.events()
    assert (node.properties["title"], node.timestamps.created) == ("\\ 'x'", envelope.recorded_at)
    assert client.send(s.ROOT, request_id="first").repeated


def test_writes_resume_when_a_read_only_database_is_writable_again(site):
    alter(site.database_url, "SET default_transaction_read_only = on")
    cut_all_connections(site.database_url)
    with pytest.raises(errors.ServiceUnavailable, match=r"read-only|cannot be reached"):
        site.connect(retry_seconds=1).send(s.folder("a"))
    alter(site.database_url, "RESET default_transaction_read_only")
    site.connect(retry_seconds=PATIENCE).send(s.folder("a"), wait=True)


def test_a_connection_whose_session_has_turned_read_only_is_not_used_again(treering):
    with closing(Database(treering.empty_database())) as database:
        with database.borrow() as connection:
            connection.execute("SET default_transaction_read_only = on")
        for _ in range(3):
            with database.borrow() as connection:
                connection.execute("CREATE TABLE IF NOT EXISTS written ()")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("SET default_transaction_read_only = on", "The database is read-only"),
        ("SET role = pg_monitor", "must be allowed to create schemas"),
    ],
)
def test_a_start_on_a_database_that_cannot_be_written_says_why(site, treering, change, said):
    alter(url := treering.empty_database(), change)
    with pytest.raises(errors.TreeringError, match=said):
        RunningService(CommandService(site.configuration, url), Listening("127.0.0.1:0"))


class Swallowing(Link):
    """Once it is silent, it passes nothing on: no data, and not that one end has hung up."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._may_pass = threading.Event()
        self._may_pass.set()

    def fall_silent(self):
        self._may_pass.clear()

    def on_request(self, chunk):
        self._may_pass.wait(PATIENCE)

    on_answer = on_request


def test_writes_resume_when_the_way_to_the_server_goes_silent_under_the_lock(start, monkeypatch):
    links = []

    class Silencer(CommandHook):
        def on_before_handle(self, command):
            while self.context.caller.request_id == "cut" and len(links) and not silenced:
                silenced.extend(each.fall_silent() for each in list(links))
            return command

    def make_link(*arguments):
        links.append(Swallowing(*arguments))
        return links[-1]

    silenced = []
    monkeypatch.setattr(watchdog, "PATIENCE_SECONDS", 2)
    site = start(command_hooks={"silencer": Silencer})
    direct = site.database_url
    socket = f"{conninfo_to_dict(direct)['host']}/.s.PGSQL.5432"
    with Proxy(lambda: [socket], make_link) as proxy:
        site.database_url = make_conninfo(direct, host="127.0.0.1", port=proxy.port)
        site.restart_command_service()
        client = site.connect(timeout=60, retry_seconds=60)
        # The session that holds the lock lives on, and so does its process.
        assert client.send(s.folder("a"), request_id="cut").position == 2
        assert silenced
        eventually(site.command_service.service.is_healthy, PATIENCE)
        site.command_service.stop()


def test_a_slow_statement_is_not_taken_for_silence(treering, monkeypatch):
    monkeypatch.setattr(watchdog, "PATIENCE_SECONDS", 0.5)
    with closing(Database(treering.empty_database())) as database, database.borrow() as connection:
        assert connection.execute("SELECT 1 FROM pg_sleep(4)").fetchone() == (1,)
