"""Bulk commands, catch-up and replay on 10,000 nodes, beside `eventsourcing`."""

from collections import defaultdict
from statistics import median

from tests.benchmarks import site
from tests.benchmarks.peers import event_sourcing
from tests.benchmarks.report import seconds
from treering import CatchUpHook, events

NODES = 10_000
ROUNDS = 3
NO_HOOKS = dict.fromkeys(("contentCache", "assetUsage", "contentEvents"))


class BeforeAndAfter(CatchUpHook):
    """Reads each event's node on both sides of it."""

    def on_before_event(self, event, envelope):
        if isinstance(event, events.NodeEvent):
            subgraph = self.context.graph.subgraph(site.EN, event.workspace_name)
            subgraph.find_node_by_id(event.node_aggregate_id)

    on_after_event = on_before_event


def with_hooks(hooks, **projections):
    return site.running(projections={"contentGraph": {"catchUpHooks": hooks}, **projections})


def bulk_rate(client):
    requests = list(site.site(NODES))
    return len(requests) / seconds(lambda: site.send_all(client, requests))


def catch_up_rates(hooks, **projections):
    """The rate of commands while the worker is paused, and then the worker's."""
    with with_hooks(hooks, **projections) as dev:
        dev.client.wait_for(0)
        with site.worker_paused(dev):
            writing, head = bulk_rate(dev.client), dev.client.head()
        return writing, head / seconds(lambda: dev.client.wait_for(head))


def replay_rate(client):
    return client.head() / seconds(lambda: client.replay("contentGraph"))


def run(report):
    rates, measured = defaultdict(list), {"measured": f"{__name__}:BeforeAndAfter"}

    def note(**figures):
        for name, rate in figures.items():
            rates[name].append(rate)

    with with_hooks(NO_HOOKS, urls=None) as plain:
        bulk_rate(plain.client)
        plain.client.wait_for(plain.client.head())
        # In turns, because the machine's speed drifts.
        for _ in range(ROUNDS):
            saves, projected = event_sourcing.rates()
            note(saves=saves, projected=projected, replay=replay_rate(plain.client))
            bulk, both = catch_up_rates(measured)
            note(bulk=bulk, both=both)
    note(graph=catch_up_rates(measured, urls=None)[1])
    with site.running() as dev:
        note(bulk_beside=bulk_rate(dev.client))

    for name, ours, theirs, target in [
        ("Replay of contentGraph, without hooks (events/s)", "replay", "projected", 10),
        (
            "Catch-up with all built-in hooks and a before/after hook (events/s)",
            "both",
            "projected",
            6,
        ),
        ("Catch-up without the urls projection (events/s)", "graph", "projected", None),
        ("Bulk commands, the worker paused (per s)", "bulk", "saves", 2),
        ("Bulk commands, the worker running (per s)", "bulk_beside", "saves", None),
    ]:
        report.add(name, median(rates[ours]), median(rates[theirs]), at_least=target)
