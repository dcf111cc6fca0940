"""Ingesting and mastering files of two sizes, while an editor goes on working."""

import json
import statistics
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks import site
from tests.benchmarks.meter import median_cost, metered_postgres
from tests.benchmarks.report import ROUNDS, seconds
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
    with scratch_folder() as folder, metered_postgres() as meter:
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
        with DevProcess(folder / "treering.yaml", database_url=meter.url) as dev:
            meter.services.append(dev.process.pid)
            site.send_all(dev.client, site.site(10))
            yield dev, meter, folder / "orders.csv"


def with_an_editor(client, work):
    """What the work returns, and the p99 of an editor's commands meanwhile, in ms."""
    done = threading.Event()

    def edit():
        times = []
        while not done.wait(0.05) or len(times) < 2:
            times.append(seconds(lambda: client.send(site.edit("text-0-0", text=str(len(times))))))
        return 1000 * statistics.quantiles(times, n=100, method="inclusive")[98]

    with ThreadPoolExecutor(1) as pool:
        editor = pool.submit(edit)
        try:
            result = work()
        finally:
            done.set()
        return result, editor.result()


def one_round(rows):
    """The cost of a row and the editor's p99 for each job, and the command service's memory."""

    def job(flow, files=(), **options):
        def work():
            ended = dev.client.flows.run(flow, files, **options)
            assert ended.status is JobStatus.FINISHED, ended
            assert ended.step_responses[0].successful_items == rows

        cost, p99 = with_an_editor(dev.client, lambda: meter.cost(work))
        dev.client.wait_for(dev.client.head())
        return cost / rows, p99

    with running(rows) as (dev, meter, orders):
        jobs = {
            "Ingesting": job("plain", [orders]),
            "Ingesting them again, unchanged": job("plain", [orders]),
            "Mapping": job("customers", steps=[1]),
            "Mastering": job("customers", steps=[2]),
            "Ingesting with the archiving hook": job("ordersWithHook", [orders]),
            "Archiving every row": job("ordersWithHook", [orders]),
        }
        return jobs, site.peak_megabytes(dev, "command-service")


def run(report, sizes=(500, 5_000)):
    rounds = [{rows: one_round(rows) for rows in sizes} for _ in range(ROUNDS)]
    smaller = {}
    for rows in sizes:
        jobs, peaks = zip(*(each[rows] for each in rounds), strict=True)
        for name in jobs[0]:
            costs, waits = zip(*(each[name] for each in jobs), strict=True)
            cost, baseline = median_cost(costs), smaller.get(name)
            smaller[name], label = 1000 * cost.seconds, f"{name}, {rows:,} rows"
            target = baseline and 1.2
            report.add(f"{label} (ms a row)", smaller[name], baseline, at_most=target, cost=cost)
            report.add(f"{label}: an editor's p99 (ms)", statistics.median(waits), at_most=1_000)
        # The graph's cache fills up to its bound; nothing else grows.
        name = f"Peak memory of the command service, {rows:,} rows (MB)"
        report.add(name, max(peaks), at_most=500)
