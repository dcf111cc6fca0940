"""Catch-up and replay on 10,000 nodes, with the built-in hooks and a before/after hook."""

import statistics
import time
from fnmatch import fnmatch
from pathlib import Path

from msgspec.structs import replace

from tests.benchmarks import site
from tests.benchmarks.report import median_ms, seconds
from treering import CatchUpHook, events
from treering.testing.sandbox import scratch_folder

NODES = 10_000
ROUNDS = 3


class Gate(CatchUpHook):
    """Holds the worker back while a file exists, so that it has the whole log to catch up with."""

    def on_before_catch_up(self, status):
        while Path(self.context.options["file"]).exists():
            time.sleep(0.002)


class BeforeAndAfter(CatchUpHook):
    """Reads each event's node on both sides of it."""

    def on_before_event(self, event, envelope):
        if isinstance(event, events.NodeEvent):
            subgraph = self.context.graph.subgraph(site.EN, event.workspace_name)
            subgraph.find_node_by_id(event.node_aggregate_id)

    on_after_event = on_before_event


class NodeChanges(CatchUpHook):
    def on_node_change(self, change):
        pass


def site_with_assets():
    """One text on each page links to an asset."""
    for command in site.site(NODES):
        if fnmatch(command.node_aggregate_id, "text-*-0"):
            link = f"asset://of-{command.node_aggregate_id}"
            command = replace(command, initial_property_values={"text": f"{site.TEXT} {link}"})
        yield command


def run(report):
    for name, hook in {
        "built-in hooks": None,
        "these and a before/after hook": BeforeAndAfter,
        "these and all node changes": NodeChanges,
    }.items():
        with scratch_folder() as folder:
            gate = folder / "closed"
            hooks = {"gate": {"class": f"{__name__}:Gate", "options": {"file": str(gate)}}}
            if hook:
                hooks["measured"] = {"class": f"{__name__}:{hook.__name__}", "onReplay": True}
            with site.running(projections={"contentGraph": {"catchUpHooks": hooks}}) as dev:
                measure(report, name, dev.client, gate, target=None if hook else 4_000)


def measure(report, name, client, gate, target):
    gate.touch()
    head = site.send_all(client, site_with_assets()).position
    gate.unlink()
    took = seconds(lambda: client.wait_for(head, ["contentGraph"]))
    report.add(f"Catch-up with {name} (events/s)", head / took)

    client.wait_for(head)
    took = statistics.median(seconds(lambda: client.replay("contentGraph")) for _ in range(ROUNDS))
    report.add(f"Replay with {name} (events/s)", head / took, at_least=target)
    if target:
        subgraph, pages = client.subgraph(site.EN), NODES // site.NODES_PER_PAGE
        for what, work in {
            "A page's subtree": lambda n: subgraph.find_subtree(f"main-{n}"),
            "The same again, from the read cache": lambda n: subgraph.find_subtree(f"main-{n}"),
            "Where one asset is used": lambda n: client.assets.find_usages(f"of-text-{n}-0"),
        }.items():
            report.add(f"{what} (ms)", median_ms(work, min(pages, 300)))
