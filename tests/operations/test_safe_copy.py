"""A staging system from production's backup, with the lines of the manual."""

import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.commands.test_remote_hooks import Remote
from tests.flows import extensions
from tests.flows.shop import NODE_TYPES, ROOT, Shop, flow, ingest, interceptor, write_flows
from tests.manual import snippets
from tests.operations.test_restoring import back_up, restore
from tests.queue.callbacks import Journal
from tests.queue.receiver import SECRET, Receiver
from treering import commands, errors
from treering._server.postgres.private import find_programs
from treering.flows import JobStatus
from treering.testing import Sandbox, eventually
from treering.testing.process import TREERING

ORDERS = {"events": {"shop": ["ordered"]}, "retryDelay": "50ms"}


def safe_copy(*arguments):
    return subprocess.run([*TREERING, "safe-copy", *arguments], capture_output=True, text=True)


def copy_by_the_manual(folder, url):
    (block,) = snippets("docs/staging.md", "sh")
    path = f"{find_programs()}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    variables = {"PATH": path, "STAGING_DATABASE_URL": url}
    subprocess.run(["sh", "-ec", block], cwd=folder, env=os.environ | variables, check=True)


@pytest.mark.parametrize("is_safe", [True, False], ids=["safe", "plain"])
def test_nothing_of_productions_fires_on_a_safe_copy(treering, tmp_path, monkeypatch, is_safe):
    monkeypatch.setenv("SHOP_SECRET", SECRET)
    journal, remote = Journal(tmp_path), Remote()
    held = flow(ingest(interceptors=[interceptor("hold_in_process")]))
    with Receiver() as erp, Receiver() as cache, Receiver() as own:

        def webhook(receiver):
            return {"webhook": {"url": receiver.url, "secret": {"env": "SHOP_SECRET"}}}

        settings = write_flows(tmp_path, {"load": held}) | {
            "node_types": NODE_TYPES,
            "subscribers": {
                "erp": webhook(erp) | ORDERS,
                "mail": journal.subscriber(**ORDERS),
                "own": webhook(own) | {"events": {"shop": ["staged"]}},
            },
            "purgers": {"cdn": webhook(cache)},
            "remote_command_hooks": {"review": remote.entry(commands="ChangeNodeAggregateName")},
            "allowed_in_copies": ["own"],
        }
        production = treering(**settings)
        production.send(ROOT)
        erp.answers += [(500, {})] * 1_000
        production.client.queue.subscribe("search", "shop", "ordered")
        production.client.queue.trigger("shop", "ordered", "raise")
        shop = Shop(production, tmp_path)
        job = shop.flows.start("load", [shop.file("id,title\n1,a\n")]).job_id
        assert extensions.arrived.acquire(timeout=30)
        back_up(tmp_path, production.database_url)
        production.close()
        # For production's call, and for that of a job that goes on.
        extensions.go.release(1 if is_safe else 2)
        erp.answers.clear()
        journal.allow()
        heard = [erp.requests, cache.requests, remote.requests]
        for each in heard:
            each.clear()
        (tmp_path / "calls").unlink(missing_ok=True)

        (copy_by_the_manual if is_safe else restore)(tmp_path, url := treering.empty_database())
        with closing(Sandbox(url, tmp_path)) as staging:
            staging.configure(**settings)
            staging.start()
            client = staging.client
            ended = eventually(lambda: (x := client.flows.job(job)).time_ended and x)
            with pytest.raises(errors.TreeringError):
                client.send(
                    commands.ChangeNodeAggregateName(node_aggregate_id="x", new_node_name="y")
                )
            client.flush(everything=True)
            client.queue.trigger("shop", "ordered", "new")
            client.queue.trigger("shop", "staged", "new")
            eventually(lambda: own.requests)
            queue = client.queue.summary()
            if is_safe:
                assert (ended.status, heard, journal.calls()) == (JobStatus.CANCELED, [[]] * 3, [])
                assert ([x.name for x in queue.subscribers], queue.purgers) == (["own"], ())
                assert any(each.is_on_safe_copy for each in client.worker_status().processes)
            else:
                assert extensions.arrived.acquire(timeout=30)
                assert ended.status == JobStatus.FINISHED
                eventually(lambda: all(heard) and journal.calls())
    remote.server.stop(None)


def test_a_database_in_use_is_not_marked_and_a_mark_can_be_taken_off(site):
    def is_copy():
        site.close()
        site.start()
        return site.client.command_service_status().processes[-1].is_on_safe_copy

    refused = safe_copy(site.database_url)
    assert (refused.returncode, is_copy()) == (1, False)
    assert "Treering is running on this database" in refused.stderr
    for options, expected in [((), True), (("--undo",), False)]:
        site.close()
        eventually(lambda x=options: safe_copy(site.database_url, *x).returncode == 0)
        assert is_copy() is expected
    assert "is blank" in safe_copy("").stderr
