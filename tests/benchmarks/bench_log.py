"""Bulk commands, catch-up and replay on 10,000 nodes."""

import statistics

from tests.benchmarks import site
from tests.benchmarks.report import median_ms, seconds

NODES = 10_000


def run(report):
    with site.running() as dev:
        client, requests = dev.client, list(site.site(NODES))
        took = seconds(lambda: site.send_all(client, requests))
        report.add(
            "Bulk commands, one request each, the worker keeping up (per s)", len(requests) / took
        )
        client.wait_for(events := client.head())

        took = statistics.median(seconds(lambda: client.replay("contentGraph")) for _ in range(3))
        report.add("Replay of contentGraph (events/s)", events / took, at_least=4_000)

        subgraph = client.subgraph(site.EN)
        for name, work in {
            "One command": lambda n: client.send(site.edit(f"text-{n}-0", text="Edited")),
            "One command, until its hooks have run": lambda n: client.send(
                site.edit(f"text-{n}-1", text="Edited"), wait=True
            ),
            "Node by id": lambda n: subgraph.find_node_by_id(f"text-{n}-2"),
            "Eight children": lambda n: subgraph.find_child_nodes(f"main-{n}"),
        }.items():
            report.add(f"{name} (ms)", median_ms(work, 300))
