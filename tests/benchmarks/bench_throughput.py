"""Bulk commands, catch-up and replay on 10,000 nodes, beside `eventsourcing`."""

from tests.benchmarks import editors, site
from tests.benchmarks.meter import median_cost
from tests.benchmarks.peers import event_sourcing
from tests.benchmarks.report import ROUNDS
from treering import CatchUpHook, events

NODES = 10_000
SITTINGS = 200
NO_HOOKS = dict.fromkeys(("contentCache", "assetUsage", "contentEvents"))


class BeforeAndAfter(CatchUpHook):
    """Reads each event's node on both sides of it."""

    def on_before_event(self, event, envelope):
        if isinstance(event, events.NodeEvent):
            subgraph = self.context.graph.subgraph(site.EN, event.workspace_name)
            subgraph.find_node_by_id(event.node_aggregate_id)

    on_after_event = on_before_event


def with_hooks(hooks, **projections):
    return site.metered(projections={"contentGraph": {"catchUpHooks": hooks}, **projections})


def sending(dev, requests):
    requests = list(requests)
    return dev.meter.cost(lambda: site.send_all(dev.client, requests)) / len(requests)


def sending_then_catching_up(dev, requests):
    """The cost of a command while the worker is paused, and then the worker's for an event."""
    dev.client.wait_for(start := dev.client.head())
    with site.worker_paused(dev):
        sent, head = sending(dev, requests), dev.client.head()
    return sent, dev.meter.cost(lambda: dev.client.wait_for(head)) / (head - start)


def one_round(plain):
    costs = dict(zip(("saved", "projected", "batched"), event_sourcing.costs(), strict=True))
    replay = plain.meter.cost(lambda: plain.client.replay("contentGraph"))
    costs["replay"] = replay / plain.client.head()
    with with_hooks({"measured": f"{__name__}:BeforeAndAfter"}) as dev:
        costs["bulk"], costs["creations"] = sending_then_catching_up(dev, site.site(NODES))
        dev.client.send(*editors.drafts())
        _, costs["mix"] = sending_then_catching_up(dev, editors.sittings(range(SITTINGS)))
    with site.metered() as dev:
        costs["bulk beside"] = sending(dev, site.site(NODES))
    return costs


def run(report):
    with with_hooks(NO_HOOKS, urls=None) as plain:
        plain.client.wait_for(site.send_all(plain.client, site.site(NODES)))
        rounds = [one_round(plain) for _ in range(ROUNDS)]
    costs = {name: median_cost([each[name] for each in rounds]) for name in rounds[0]}

    hooks = "Catch-up with all built-in hooks and a before/after hook"
    for name, ours, theirs, target in [
        ("Replay of contentGraph, without hooks (events/s)", "replay", "projected", 11),
        (f"{hooks} (events/s)", "creations", "projected", 6),
        (f"{hooks}, editors' mix (events/s)", "mix", "projected", 3),
        ("Bulk commands, against batched saves (per s)", "bulk", "batched", 0.6),
        ("Bulk commands, the worker paused (per s)", "bulk", "saved", None),
        ("Bulk commands, the worker running (per s)", "bulk beside", "saved", None),
        ("The peer's ProjectionRunner (events/s)", "projected", None, None),
        ("The peer's batched saves (per s)", "batched", None, None),
    ]:
        baseline = theirs and costs[theirs].rate
        report.add(name, costs[ours].rate, baseline, at_least=target, cost=costs[ours])
