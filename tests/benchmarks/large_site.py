"""A million nodes: importing and replaying them, starting on them, and what must cost the same."""

import time
from statistics import median

import msgspec

from tests.benchmarks import bench_scale, site
from tests.benchmarks.report import seconds
from treering import Client, Point, events
from treering._server.postgres.private import private_postgres
from treering.testing import scratch_folder

NODES = 1_000_000
HOURS = 3 * 3600
COVERAGE = (events.Sibling(site.EN), events.Sibling(Point(language="de")))


def created(id_, node_type, parent, name, values, classification="regular"):
    return events.NodeAggregateWithNodeWasCreated(
        workspace_name="live",
        content_stream_id="live",
        node_aggregate_id=id_,
        node_type_name=node_type,
        origin_dimension_space_point=site.EN,
        succeeding_siblings_for_coverage=COVERAGE,
        parent_node_aggregate_id=parent,
        node_name=name,
        initial_property_values={k: events.PropertyValue(v, "string") for k, v in values.items()},
        node_aggregate_classification=classification,
    )


def events_of(command):
    if command is site.ROOT:
        yield events.RootNodeAggregateWithNodeWasCreated(
            workspace_name="live",
            content_stream_id="live",
            node_aggregate_id=command.node_aggregate_id,
            node_type_name=command.node_type_name,
            covered_dimension_space_points=[Point(language=x) for x in ("en", "de", "fr")],
            node_aggregate_classification="root",
        )
        return
    id_, parent = command.node_aggregate_id, command.parent_node_aggregate_id
    name, values = command.node_name, command.initial_property_values
    yield created(id_, command.node_type_name, parent, name, values)
    for name, child in command.tethered_descendant_node_aggregate_ids.items():
        yield created(child, "Bench:Collection", id_, name, {}, "tethered")


def write_export(path):
    with path.open("wb") as file:
        for event in (each for command in site.site(NODES) for each in events_of(command)):
            file.write(msgspec.json.encode({"type": type(event).__name__, "payload": event}))
            file.write(b"\n")


def report_memory(report, dev, when):
    for service in ("command-service", "projection-worker"):
        peak = site.peak_megabytes(dev, service)
        report.add(f"Peak memory of the {service}, {when} (MB)", peak, at_most=500)


def seconds_to_start(url, round_):
    """Of both services, until a first command has reached the worker."""
    start = time.perf_counter()
    with site.running(url) as dev:
        dev.client.send(bench_scale.fork(f"started-{round_}"), wait=True)
        return time.perf_counter() - start


def fill_and_compare(report, url, export):
    with (
        site.running(url) as dev,
        Client(dev.command_address, dev.worker_address, timeout=HOURS) as large,
    ):
        with export.open("rb") as file:
            report.add("Import (events/s)", NODES / seconds(lambda: large.import_events(file)))
        rate = NODES / seconds(lambda: large.wait_for(large.head()))
        report.add("Catch-up after it, with all built-in hooks (events/s)", rate)
        report_memory(report, dev, "importing")
        report.add("Replay (events/s)", NODES / seconds(lambda: large.replay("contentGraph")))
        large.send(bench_scale.fork("draft"), wait=True)
        bench_scale.compare_with_small_site(report, large, NODES)
        report_memory(report, dev, "in all")


def run(report):
    with scratch_folder() as folder, private_postgres(folder / "large") as url:
        write_export(folder / "events.jsonl")
        fill_and_compare(report, url, folder / "events.jsonl")
        with private_postgres(folder / "empty") as empty:
            rounds = [[seconds_to_start(x, n) for x in (url, empty)] for n in range(5)]
    value, baseline = map(median, zip(*rounds, strict=True))
    report.add("Start, against an empty repository (s)", value, baseline, at_most=2)
