"""Backup and restore, with the lines of the manual."""

import os
import re
import shlex
import subprocess

import psycopg
import pytest

from projection_worker.publishing.flush_feed import FlushFeed
from projection_worker.schemas import WORKER_SCHEMA
from tests import site as s
from tests.operations.installation import HOOKS, Installation, manual, node_ids, sql
from tests.service_process import PATIENCE
from tests.staging import subscription
from treering._server.postgres.private import find_programs, private_postgres
from treering._server.postgres.schemas import migrate
from treering.client import CatchUpHadErrors
from treering.model.cache_tags import everything_tag
from treering.testing import eventually, scratch_folder

EVERYTHING = everything_tag("default")
SETTINGS = {
    "purgers": {"notebook": {"class": f"{HOOKS}:Notebook", "repeatAfter": "1h"}},
    "projections": {"contentGraph": {"catchUpHooks": {"fussy": f"{HOOKS}:Fussy"}}},
}


def run_from_manual(program, folder, **variables):
    path = {"PATH": f"{find_programs()}:{os.environ['PATH']}"}
    command = ["sh", "-ec", manual("sh", program)]
    subprocess.run(command, cwd=folder, env=os.environ | path | variables, check=True)


def back_up(folder, url):
    run_from_manual("pg_dump", folder, TREERING_DATABASE_URL=url)


def restore(folder, url):
    run_from_manual("pg_restore", folder, RESTORED_DATABASE_URL=url)
    return url


def flushes_after(client, sequence):
    return list(client.flushes(after_sequence=sequence, follow=False))


def settle_purges(site, client):
    """And forget them."""
    eventually(lambda: client.queue.summary().purgers[0].waiting == 0, PATIENCE)
    (site.folder / "purged").unlink()


def parked(client):
    return [each.name for each in client.subscriptions() if each.error]


def test_a_restore_brings_back_content_and_queue_and_empties_every_cache(treering, tmp_path):
    with Installation(tmp_path, treering.empty_database(), **SETTINGS) as site:
        client = site.start()
        client.queue.subscribe("search", "content", "after_add")
        client.send(s.ROOT, s.folder("kept"), request_id="first", wait=True)
        back_up(tmp_path, site.log_url)
        client.send(s.folder("lost"), wait=True)
        heard = flushes_after(client, 0)[-1].sequence
        cache = site.enter_context(site.connect().cache())
        assert cache.get("ids", node_ids) == ["root", "kept", "lost"]
        settle_purges(site, client)

        (commands,), (worker,) = site.commands, site.workers
        worker.stop()
        commands.stop()
        site.log_url = site.worker_url = restore(tmp_path, treering.empty_database())
        client = site.start()
        assert node_ids(client.graph) == ["root", "kept"]
        assert client.send(s.ROOT, request_id="first").position == 2
        assert [x.key for x in client.queue.pull("search", 10)] == ["root", "kept"]
        eventually(lambda: EVERYTHING in site.purged(), PATIENCE)
        assert client.queue.summary().purgers[0].unrepeated == 1

        # Before its clients are back, the feed has more flushes than they have heard.
        names = [f"n{number}" for number in range(5)]
        for name in names:
            client.send(s.folder(name), wait=True)
        assert flushes_after(client, heard)[0].everything
        last = flushes_after(client, 0)[-1].sequence
        assert site.add_worker(worker.port).address
        eventually(lambda: cache.sequence == last, PATIENCE)
        assert cache.get("ids", node_ids) == ["root", "kept", *names]
        # A mere start is no restore.
        assert flushes_after(client, last) == []
        assert site.run("check").returncode == 0


def test_a_worker_that_is_given_another_log_says_what_to_do(treering, tmp_path):
    urls = treering.empty_database(), treering.empty_database()
    with Installation(tmp_path, *urls, **SETTINGS) as site:
        client = site.start()
        client.send(s.ROOT, s.folder("lost"), s.folder("disliked"))
        client.send(s.edit("lost", title="Lost"), wait=True)
        client.queue.subscribe("search", "content", "after_add")
        heard = flushes_after(client, 0)[-1].sequence
        cache = site.enter_context(site.connect().cache())
        assert "lost" in cache.get("ids", node_ids)
        settle_purges(site, client)

        site.commands[0].stop()
        site.log_url = treering.empty_database()
        assert site.add_command_service(site.commands[0].port).address
        site.connect().send(s.ROOT, s.folder("other"))
        client = site.connect()
        eventually(lambda: parked(client) == ["contentGraph", "urls"], PATIENCE)
        assert "lost" in node_ids(client.graph)
        with pytest.raises(CatchUpHadErrors, match="restored or replaced"):
            client.wait_for(client.head())

        status = site.run("status")
        advice = sorted(set(re.findall(r"`(treering replay \w+ --repository \w+)`", status.stdout)))
        assert (status.returncode, len(advice)) == (1, 2)
        assert advice[0] == manual("sh", "treering replay").strip()
        for line in advice:
            assert line in site.workers[0].output
            site.run(*shlex.split(line)[1:]).check_returncode()

        assert parked(client) == []
        assert flushes_after(client, heard)[0].everything
        eventually(lambda: EVERYTHING in site.purged(), PATIENCE)
        eventually(lambda: cache.get("ids", node_ids) == ["root", "other"], PATIENCE)

        # A new event at the position of a lost one: no old error is its own, and all hear of it.
        client.send(s.folder("new"), wait=True)
        eventually(lambda: "new" in cache.get("ids", node_ids), PATIENCE)
        assert [each.key for each in client.queue.pull("search", 10)][-1:] == ["new"]


def test_a_worker_on_another_log_adds_nothing_and_the_right_one_resumes(treering, tmp_path):
    journal = {"contentGraph": {"catchUpHooks": {"journal": f"{HOOKS}:Journal"}}, "urls": None}
    urls = treering.empty_database(), treering.empty_database()
    with Installation(tmp_path, *urls, projections=journal) as site:
        client = site.start()
        site.log_url = treering.empty_database()
        stranger = site.add_command_service()
        # Both logs are empty, so nothing tells them apart yet.
        astray = site.add_worker(commands=stranger)
        strangers_client = site.connect(stranger, astray)
        client.send(s.ROOT, s.folder("trap"))
        assert site.held() is site.workers[0]
        strangers_client.send(s.ROOT, s.folder("a"), s.folder("b"))
        waits = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        eventually(lambda: sql(site.worker_url, waits), PATIENCE)
        site.release()

        failure = eventually(lambda: subscription(client).error, PATIENCE)
        assert f"{stranger.address} serves that log" in failure.message
        assert node_ids(client.graph) == ["root", "trap"]
        astray.stop()
        client.send(s.folder("later"))
        site.run("reactivate", "contentGraph").check_returncode()
        assert node_ids(client.graph) == ["root", "trap", "later"]


def test_a_disk_snapshot_is_noticed_and_a_new_connection_is_not_taken_for_one(monkeypatch):
    monkeypatch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")

    def flushed(folder, after, publishes):
        with private_postgres(folder) as url, psycopg.connect(url, autocommit=True) as connection:
            for package in ("projection_worker", "projection_worker.purging"):
                migrate(connection, WORKER_SCHEMA, package)
            (feed := FlushFeed(connection, "default")).set_up("fingerprint")
            sequence = feed.publish([(1, [each]) for each in publishes])
            with psycopg.connect(url, autocommit=True) as another:
                assert FlushFeed(another, "default").after(sequence).flushes == []
            return sequence, feed.after(after)

    with scratch_folder() as folder, scratch_folder() as snapshot:
        flushed(folder, 0, ["kept"])
        subprocess.run(["cp", "-a", f"{folder}/.", snapshot], check=True)
        heard, _ = flushed(folder, 0, ["lost"])
        # None tells the reader to drop everything.
        assert flushed(snapshot, heard, ["new", "newer", "newest"])[1] is None
