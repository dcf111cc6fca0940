"""Ingesting and mastering files of two sizes, while an editor goes on working."""

import json
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks import site
from tests.benchmarks.report import seconds
from treering._wire.yaml_files import read_yaml
from treering.flows import JobStatus
from treering.testing import DevProcess, scratch_folder

EXAMPLE = Path(__file__).parents[2] / "examples" / "orders"

PLAIN = {
    "name": "plain",
    "steps": {
        "1": {
            "name": "ingest",
            "stepDefinitionType": "ingestion",
            "sourceFormat": "csv",
            "key": "id",
            "collections": ["Orders"],
        }
    },
}


def write_orders(path, rows):
    """Each has a customer of its own, and every tenth shares an address with the one before."""
    with path.open("w") as file:
        file.write("id,customer,email,city,order_date,product_id,price\n")
        for n in range(rows):
            email = f"customer-{n - (n % 10 == 9)}@example.com"
            file.write(f"{n},customer-{n},{email},city-{n % 50},2031-05-04,product-{n % 99},9.50\n")


@contextmanager
def running(rows):
    with scratch_folder() as folder:
        customers = read_yaml(EXAMPLE / "flows" / "customers.yaml") | {"workspace": "live"}
        del customers["steps"]["1"]["parent"]
        repository = {
            "nodeTypes": ["site.json", str(EXAMPLE / "NodeTypes.yaml")],
            "dimensions": site.DIMENSIONS,
            "flows": ["plain.json", "customers.json", str(EXAMPLE / "flows/orders-with-hook.yaml")],
        }
        for name, document in {
            "site.json": site.NODE_TYPES,
            "plain.json": PLAIN,
            "customers.json": customers,
            "treering.yaml": {
                "pythonPath": [str(EXAMPLE)],
                "repositories": {"default": repository},
            },
        }.items():
            (folder / name).write_text(json.dumps(document))
        write_orders(folder / "orders.csv", rows)
        with DevProcess(folder / "treering.yaml") as dev:
            site.send_all(dev.client, site.site(10))
            yield dev, folder / "orders.csv"


def with_an_editor(client, work):
    """The seconds that the work takes, and the p99 of an editor's commands meanwhile, in ms."""
    done = threading.Event()

    def edit():
        times = []
        while not done.wait(0.05) or len(times) < 2:
            times.append(seconds(lambda: client.send(site.edit("text-0-0", text=str(len(times))))))
        return 1000 * statistics.quantiles(times, n=100, method="inclusive")[98]

    with ThreadPoolExecutor(1) as pool:
        editor = pool.submit(edit)
        try:
            took = seconds(work)
        finally:
            done.set()
        return took, editor.result()


def measure(report, rows, baselines):
    def add(name, value, **target):
        baseline = baselines.get(name)
        baselines.setdefault(name, value)
        report.add(name.format(f"{rows:,}"), value, baseline, **(target if baseline else {}))

    def job(name, flow, files=(), **options):
        def work():
            ended = dev.client.flows.run(flow, files, **options)
            assert ended.status is JobStatus.FINISHED, ended
            assert ended.step_responses[0].successful_items == rows

        took, p99 = with_an_editor(dev.client, work)
        add(name + ", {} rows (ms a row)", 1000 * took / rows, at_most=1.3)
        report.add(f"{name}, {rows:,} rows: an editor's p99 (ms)", p99, at_most=1_000)
        dev.client.wait_for(dev.client.head())

    with running(rows) as (dev, orders):
        job("Ingesting", "plain", [orders])
        job("Ingesting them again, unchanged", "plain", [orders])
        job("Mapping", "customers", steps=[1])
        job("Mastering", "customers", steps=[2])
        job("Ingesting with the archiving hook", "ordersWithHook", [orders])
        job("Archiving every row", "ordersWithHook", [orders])
        # The graph's cache fills up to its bound; nothing else grows.
        name = f"Peak memory of the command service, {rows:,} rows (MB)"
        report.add(name, site.peak_megabytes(dev, "command-service"), at_most=500)


def run(report, sizes=(1_000, 5_000)):
    baselines = {}
    for rows in sizes:
        measure(report, rows, baselines)
