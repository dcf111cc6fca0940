"""Draining no-op callbacks beside pgqueuer, and the time from a command to its callback."""

import json
import socket
import statistics
import time
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.benchmarks import site
from tests.benchmarks.report import median_ms
from treering._server.postgres.private import private_postgres
from treering.testing import DevProcess, eventually, scratch_folder

ITEMS = 20_000
BACKLOG = 1_000_000
ROUNDS = 100
PGQUEUER_BATCH = 100

# In bulk, because it is the draining that is measured. Each item has a key of its own, or none.
FILL = """
    INSERT INTO treering_worker.queue_items
        (repository, subscriber, module, event, key, data, publisher, depth)
    SELECT 'default', %s, 'bench', 'tick', %s::text || n, 'null', 'bench', 0
    FROM generate_series(1, %s) AS n
"""
WAKE = "SELECT pg_notify('treering_worker', ' queue default ' || %s)"
ANY_LEFT = """
    SELECT 1 FROM treering_worker.queue_items
    WHERE subscriber = 'idle' AND repository = 'default' AND due_at IS NOT NULL
    ORDER BY due_at DESC LIMIT 1
"""


def do_nothing(message):
    pass


def fail(message):
    return False


def report_back(message, context):
    if message.change.node.point == site.EN:
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(b"!", ("127.0.0.1", context.options["port"]))


@contextmanager
def running(port):
    subscribers = {
        "idle": {"callback": f"{__name__}:do_nothing"},
        "failing": {"callback": f"{__name__}:fail"},
        "timed": {
            "callback": f"{__name__}:report_back",
            "options": {"port": port},
            "events": {"content": "after_edit"},
        },
    }
    repository = {"nodeTypes": "types.yaml", "dimensions": site.DIMENSIONS}
    configuration = {
        "pythonPath": [str(Path(__file__).parents[2])],
        "repositories": {"default": repository | {"subscribers": subscribers}},
    }
    with scratch_folder() as folder, private_postgres(folder / "data") as url:
        (folder / "types.yaml").write_text(json.dumps(site.NODE_TYPES))
        (folder / "treering.yaml").write_text(json.dumps(configuration))
        with DevProcess(folder / "treering.yaml", database_url=url, log_level="error") as dev:
            yield dev.client, url


def fill(database, subscriber, key_prefix, count):
    with database.transaction():
        database.execute(FILL, [subscriber, key_prefix, count])
        database.execute(WAKE, [subscriber])


def treering_rate(database, key_prefix):
    fill(database, "idle", key_prefix, ITEMS)
    start = time.perf_counter()
    while database.execute(ANY_LEFT).fetchone():
        time.sleep(0.02)
    return ITEMS / (time.perf_counter() - start)


async def pgqueuer_rate(url):
    import asyncpg
    from pgqueuer import AsyncpgDriver, Queries, QueueManager
    from pgqueuer.types import QueueExecutionMode

    options = psycopg.conninfo.conninfo_to_dict(url)
    connection = await asyncpg.connect(database=options.pop("dbname"), **options)
    queries = Queries(AsyncpgDriver(connection))
    await queries.install()
    await queries.enqueue(["tick"] * ITEMS, [None] * ITEMS, [0] * ITEMS)
    manager, handled = QueueManager(queries), []

    @manager.entrypoint("tick")
    async def tick(job):
        handled.append(time.perf_counter())

    start = time.perf_counter()
    await manager.run(batch_size=PGQUEUER_BATCH, mode=QueueExecutionMode.drain)
    await queries.uninstall()
    await connection.close()
    assert len(handled) == ITEMS
    # Up to its last job, leaving out the time that it takes to notice the end.
    return ITEMS / (handled[-1] - start)


def run(report):
    import uvloop

    with socket.socket(type=socket.SOCK_DGRAM) as calls:
        calls.bind(("127.0.0.1", 0))
        calls.settimeout(60)
        with (
            running(calls.getsockname()[1]) as (client, url),
            psycopg.connect(url, autocommit=True) as database,
        ):
            client.wait_for(site.send_all(client, site.site(100)))

            def edit_until_called(round_):
                client.send(site.edit("text-0-0", text=f"{time.time()}"))
                calls.recv(1)

            def wait_until_idle(round_):
                eventually(lambda: not list(client.queue.items("timed")))

            edit_until_called(0)
            alone = median_ms(edit_until_called, ROUNDS, wait_until_idle)
            report.add("From sending a command to its callback (ms)", alone)

            theirs = statistics.median(uvloop.run(pgqueuer_rate(url)) for _ in range(3))
            for name, prefix in {"": None, ", each with a key": "node-"}.items():
                ours = statistics.median(treering_rate(database, prefix) for _ in range(3))
                report.add(f"No-op callbacks{name} (per s)", ours, theirs, at_least=1)

            fill(database, "failing", "node-", BACKLOG)
            report.add(
                f"Command to callback, beside {BACKLOG:,} failing items (ms)",
                median_ms(edit_until_called, ROUNDS, lambda _: time.sleep(0.02)),
                alone,
            )
