"""The site that is measured: pages with fan-out 10, each with a collection of 8 texts.

It is written in `en`, to which `de` falls back, with `fr` beside them.
"""

import json
import os
import signal
from contextlib import contextmanager
from pathlib import Path

from tests.benchmarks.meter import metered_postgres
from treering import Point, Sent, commands
from treering.model.values import deep_merge
from treering.testing import DevProcess, scratch_folder

EN = Point(language="en")
NODES_PER_PAGE = 10
TEXT = "The ferry leaves the harbour every hour, and the market opens when the boats are in. " * 2

NODE_TYPES = {
    "Neos.Neos:Sites": {"superTypes": {"Neos.ContentRepository:Root": True}},
    "Neos.Neos:Document": {"abstract": True, "properties": {"title": {}, "uriPathSegment": {}}},
    "Bench:Page": {
        "superTypes": {"Neos.Neos:Document": True},
        "childNodes": {"main": {"type": "Bench:Collection"}},
    },
    "Bench:Collection": {},
    "Bench:Text": {"properties": {"text": {}}},
}
DIMENSIONS = {"language": {"values": {"en": {"specializations": {"de": {}}}, "fr": {}}}}
ROOT = commands.CreateRootNodeAggregateWithNode(
    node_aggregate_id="sites", node_type_name="Neos.Neos:Sites"
)


@contextmanager
def running(database_url="", **settings):
    """`treering dev` at default durability. The settings are the repository's, in camelCase."""
    repository = deep_merge({"nodeTypes": ["NodeTypes.yaml"], "dimensions": DIMENSIONS}, settings)
    with scratch_folder() as folder:
        (folder / "NodeTypes.yaml").write_text(json.dumps(NODE_TYPES))
        (folder / "treering.yaml").write_text(json.dumps({"repositories": {"default": repository}}))
        with DevProcess(folder / "treering.yaml", database_url=database_url) as dev:
            yield dev


@contextmanager
def metered(**settings):
    """As `running`, with a `meter`."""
    with metered_postgres() as meter, running(meter.url, **settings) as dev:
        meter.services.append(dev.process.pid)
        dev.meter = meter
        yield dev


def process_id(dev, service):
    """Of `command-service` or `projection-worker`. On Linux only."""
    pid = dev.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return next(int(x) for x in children if service in Path(f"/proc/{x}/cmdline").read_text())


def peak_megabytes(dev, service):
    status = Path(f"/proc/{process_id(dev, service)}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@contextmanager
def worker_paused(dev):
    pid = process_id(dev, "projection-worker")
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def create(id_, parent, node_type="Bench:Text", properties=None, **fields):
    return commands.CreateNodeAggregateWithNode(
        node_aggregate_id=id_,
        node_type_name=node_type,
        origin_dimension_space_point=EN,
        parent_node_aggregate_id=parent,
        initial_property_values=properties or {},
        **fields,
    )


def edit(id_, workspace="live", **values):
    return commands.SetNodeProperties(
        workspace_name=workspace,
        node_aggregate_id=id_,
        origin_dimension_space_point=EN,
        property_values=values,
    )


def site(nodes):
    """The commands for about so many nodes: page-N, main-N and text-N-0 to text-N-7."""
    yield ROOT
    for number in range(nodes // NODES_PER_PAGE):
        yield create(
            f"page-{number}",
            f"page-{(number - 1) // 10}" if number else "sites",
            "Bench:Page",
            {"title": f"Page {number}", "uriPathSegment": f"page-{number}"},
            node_name=f"page-{number}",
            tethered_descendant_node_aggregate_ids={"main": f"main-{number}"},
        )
        for index in range(8):
            yield create(
                f"text-{number}-{index}",
                f"main-{number}",
                properties={"text": f"{number}/{index} {TEXT}"},
            )


def send_all(client, requests):
    """Returns the last result."""
    for outcome in client.send_all(requests):
        assert isinstance(outcome, Sent), outcome
    return outcome
