"""The official Connect client for JavaScript, and the lines of docs/http.md as they are written."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.manual import ROOT, snippets
from tests.test_manual import DEMO
from treering.testing import DevProcess

NODE = ROOT / "examples/node"


def test_the_connect_client_writes_reads_and_follows_flushes(treering, tmp_path):
    site = treering(node_types=[NODE / "NodeTypes.yaml"], tokens={}, http=True)
    descriptors = tmp_path / "treering.binpb"
    buf = Path(sys.executable).with_name("buf")
    subprocess.run([buf, "build", "protos", "--output", descriptors], cwd=ROOT, check=True)

    def run(token):
        command = ["node", "connect.js", descriptors, site.command_service.url, site.worker.url]
        environment = {"PATH": os.environ["PATH"], "TREERING_TOKEN": token}
        options = {"cwd": NODE, "capture_output": True, "encoding": "utf-8", "timeout": 120}
        return subprocess.run(command, env=environment, **options)

    assert "[unauthenticated]" in run("").stderr
    done = run(site.credentials.token)
    assert done.stdout.splitlines() == [
        "read ferries: Ferries",
        f"flushed ferries at position {site.client.head()}",
        "read ferries: Fähren to the islands",
        "refused with NotFound: NodeAggregateCurrentlyDoesNotExist",
    ], done.stderr
    assert done.returncode == 0, done.stderr


def test_the_manuals_curl_and_fetch_lines_write_and_read(treering):
    _, prepare, *calls = snippets("docs/http.md", "sh")
    (script,) = snippets("docs/http.md", "js")
    with DevProcess(
        DEMO / "treering.yaml", database_url=treering.empty_database(), http=True
    ) as dev:
        urls = {"COMMANDS": dev.command_url, "WORKER": dev.worker_url, "no_proxy": "127.0.0.1"}

        def run(*command):
            return subprocess.check_output(command, cwd=ROOT, env=dev.environment | urls, text=True)

        run("sh", "-euc", prepare)
        sent, found = (json.loads(run("sh", "-euc", each)) for each in calls)
        menu = run("node", "--input-type=module", "--eval", script)

    assert sent["position"] == "11"
    assert found["node"]["properties"] == {"title": "Ferries to the islands"}
    assert menu.splitlines() == [
        "Ferries to the islands /en/ferries.html",
        "Fish market /en/market.html",
    ]
