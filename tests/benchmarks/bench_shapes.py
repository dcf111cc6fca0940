"""Wide and deep trees."""

from tests.benchmarks import site
from tests.benchmarks.report import median_ms, seconds

WIDTH, DEPTH = 10_000, 500


def run(report):
    with site.running() as dev:
        client, subgraph = dev.client, dev.client.subgraph(site.EN)
        client.send(
            site.ROOT, *(site.create(x, "sites") for x in ("appended", "inserted", "level-0"))
        )
        client.send(site.create("last", "inserted"))

        def rate(commands):
            return len(commands) / seconds(lambda: site.send_all(client, commands))

        appending = rate([site.create(f"a{n}", "appended") for n in range(WIDTH)])
        report.add("Append 10,000 children to one parent (per s)", appending)
        inserts = [
            site.create(f"i{n}", "inserted", succeeding_sibling_node_aggregate_id="last")
            for n in range(WIDTH)
        ]
        report.add("Insert 10,000 children at one place (per s)", rate(inserts), baseline=appending)
        chain = [site.create(f"level-{n}", f"level-{n - 1}") for n in range(1, DEPTH)]
        report.add("Build a chain 500 deep (per s)", rate(chain))

        for name, work in {
            "Read all 10,000 children": lambda _: subgraph.find_child_nodes("appended"),
            "Read the node at depth 500": lambda _: subgraph.find_node_by_id("level-499"),
            "Read the whole chain": lambda _: subgraph.find_subtree("level-0"),
        }.items():
            report.add(f"{name} (ms)", median_ms(work, 5))
