"""`treering migrate` against sending the same commands, and how long an editor waits meanwhile."""

import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager
from statistics import median

from tests.benchmarks import bench_scale, site
from tests.benchmarks.report import seconds
from treering import Client
from treering.testing import scratch_folder
from treering.testing.process import TREERING

NODES = 3_000
HOUR = 3600
MIGRATION = {
    "migration": [
        {
            "filters": [{"type": "NodeType", "settings": {"nodeType": "Bench:Text"}}],
            "transformations": [
                {
                    "type": "ChangePropertyValue",
                    "settings": {"property": "text", "newSerializedValue": "{current}!"},
                }
            ],
        }
    ]
}


def same_commands(nodes):
    for number in range(nodes // site.NODES_PER_PAGE):
        for index in range(8):
            yield site.edit(f"text-{number}-{index}", text=f"{number}/{index} {site.TEXT}!")


def migrate(dev, folder, version):
    """Returns the command's peak memory in MB."""
    (file := folder / f"Version{version}.yaml").write_text(json.dumps(MIGRATION))
    command = [*TREERING, "migrate", file]
    with subprocess.Popen(command, env=dev.environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss * 1024 / 1e6


@contextmanager
def editing(client):
    """Ten edits a second, of a text that is being migrated. Gives their times in ms."""
    times, done = [], threading.Event()

    def edit():
        while not done.wait(0.1):
            command = site.edit("text-0-0", text=f"Edit {len(times)}")
            times.append(1000 * seconds(lambda: client.send(command)))  # noqa: B023

    (editor := threading.Thread(target=edit)).start()
    try:
        yield times
    finally:
        done.set()
        editor.join()


def run(report, nodes=NODES):
    with (
        site.running() as dev,
        Client(dev.command_address, dev.worker_address, timeout=HOUR) as client,
        scratch_folder() as folder,
    ):
        client.wait_for(site.send_all(client, site.site(nodes)))
        name = f"Migrating {nodes:,} nodes"
        # Starting Python is no part of either.
        start_up = seconds(lambda: dev.run("migrate", "--status").check_returncode())

        start = time.perf_counter()
        sent = site.send_all(client, same_commands(nodes))
        sending = time.perf_counter() - start
        client.wait_for(sent)
        sending_until_readable = time.perf_counter() - start

        start = time.perf_counter() + start_up
        peak = migrate(dev, folder, 1)
        report.add(
            f"{name}, against sending the commands (s)",
            time.perf_counter() - start,
            sending,
            at_most=2,
        )
        client.wait_for(client.head())
        report.add(
            f"{name}, likewise until the worker has it (s)",
            time.perf_counter() - start,
            sending_until_readable,
        )
        report.add(f"{name}, peak memory of the command (MB)", peak, at_most=300)

        client.send(bench_scale.fork("draft"), site.edit("text-0-1", "draft", text="Drafted"))
        with editing(client) as times:
            migrate(dev, folder, 2)
        report.add(f"{name}, an editor's usual wait (ms)", median(times))
        report.add(f"{name}, an editor's longest wait (ms)", max(times))
        report.add(
            f"{name}, peak memory of the command service (MB)",
            site.peak_megabytes(dev, "command-service"),
        )
        text = client.reads(client.head()).subgraph(site.EN).find_node_by_id("text-0-0")
        assert text.properties["text"].removesuffix("!") == f"Edit {len(times) - 1}"
