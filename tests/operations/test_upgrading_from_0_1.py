"""The changelog's upgrade, from the real 0.1, under an application that keeps running on 0.1."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from tests import site as s
from tests.operations.installation import sql
from tests.operations.services import ServiceProcess
from tests.service_process import PATIENCE, ROOT
from treering import Client
from treering.testing import eventually

COMMIT = "a1edc99"
NEWER_TABLES = "SELECT schemaname FROM pg_tables WHERE tablename = 'format'"


@pytest.fixture
def old_code(tmp_path):
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"This copy of the project lacks the commit of 0.1, {COMMIT}.")
    (folder := tmp_path / "code").mkdir()
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return {"PYTHONPATH": str(folder)}


@contextmanager
def application(environment):
    with subprocess.Popen(
        [sys.executable, "-P", ROOT / "tests/releases/application.py"],
        env=os.environ | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:

        def ask(expression):
            print(expression, file=process.stdin, flush=True)
            # Its log goes there too.
            return json.loads(next(x for x in process.stdout if x.startswith(("[", "{"))))

        yield ask


def upgraded(service):
    service.environment.pop("PYTHONPATH")
    service.start()
    service.wait_until_ready()


def test_nothing_is_lost_and_nothing_is_stale(treering, tmp_path, old_code):
    folder = shutil.copytree(ROOT / "tests/releases/0.1", tmp_path / "site")
    config = folder / "treering.yaml"
    # A message that is being handled at the upgrade gets another attempt.
    config.write_text(config.read_text().replace("attempts: 1", "attempts: 2"))
    settings = {"TREERING_DATABASE_URL": treering.empty_database()}
    writer = ServiceProcess("command-service", folder, settings | old_code)
    settings["TREERING_COMMAND_ADDRESS"] = writer.address
    worker = ServiceProcess("projection-worker", folder, settings | old_code)
    addresses = settings | {"TREERING_WORKER_ADDRESS": worker.address}
    with ExitStack() as stack:
        for service in (writer, worker):
            stack.enter_context(service).wait_until_ready()
        ask = stack.enter_context(application(addresses | old_code))
        assert sql(settings["TREERING_DATABASE_URL"], NEWER_TABLES) == []
        ask("""client.send(s.ROOT, s.page("home"), s.page("a", "home", title="A"))""")
        ask("""client.send(s.page("b", "home", title="B"), s.vary("a", s.DE), s.fork("draft"))""")
        ask("""client.send(s.page("c", "home", ws="draft", before="b", title="C"))""")
        ask("""client.send(s.edit("b", ws="draft", title="B2"), s.fork("nested", "draft"))""")
        ask("""client.send(s.edit("a", at=s.DE, ws="nested", title="Ä"), wait=True)""")
        ask("""[client.queue.trigger("shop", "ordered", n, key="till") for n in range(3)]""")
        assert len(ask("""client.queue.pull("search", lease_seconds=1)""")) == 1
        eventually(lambda: ask("menu()") == [["A", "B"], True], PATIENCE)
        trees = ask("trees()")

        # The worker goes first, so that 0.1 never flushes this edit.
        worker.stop()
        with Client(writer.address, worker.address) as editor:
            ask("""Client().send(s.edit("a", title="A2"))""")
            writer.stop()
            upgraded(writer), upgraded(worker)

            def shows(*titles):
                eventually(lambda: ask("menu()") == [list(titles), True], PATIENCE)

            shows("A2", "B")
            assert ask("trees()") == trees | {
                "live en": json.loads(json.dumps(trees["live en"]).replace('"A"', '"A2"'))
            }
            editor.send(s.publish("nested"), s.publish("draft", rebase=True))
            shows("A2", "C", "B2")
            assert editor.subgraph(s.DE).find_node_by_id("a").properties["title"] == "Ä"
            ask("""client.send(s.edit("c", title="C2"))""")
            assert ask("menu()") == [["A2", "C2", "B2"], False]

            orders, edits = [], []

            def has_had_all():
                messages = editor.queue.pull("search", max_messages=100)
                orders.extend(x.data for x in messages if x.event == "ordered")
                edits.extend(x.change.node for x in messages if x.event == "after_edit")
                editor.queue.acknowledge(*messages)
                return not list(editor.queue.items("search"))

            eventually(has_had_all)
            assert orders == [0, 1, 2]
            titles = [x.properties["title"] for x in edits if x.point == s.EN]
            assert sorted(titles) == ["A2", "B2", "C2"]
