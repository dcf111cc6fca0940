"""100,000 nodes after a million edits and a thousand publishes, against the same site when new.

Half of the edits go to the hundred texts that are then read and written, and the rest all over.
"""

import os

from tests.benchmarks import bench_scale, pages, site
from tests.benchmarks.bench_scale import compare, sending, touch
from treering import Client, NodeFilter, Ordering, commands

NODES = int(os.environ.get("AGED_NODES") or 100_000)
EDITS, PUBLISHES = 10 * NODES, NODES // 100
PAGES = NODES // site.NODES_PER_PAGE
HOUR = 3600
SIZES = """SELECT sum(pg_total_relation_size(oid)) FILTER (WHERE is_log)::bigint,
        sum(pg_total_relation_size(oid))::bigint
    FROM pg_class, LATERAL (SELECT oid = 'treering_default__log.events'::regclass) AS _ (is_log)
    WHERE relkind = 'r' AND relnamespace::regnamespace::text LIKE 'treering%'"""
NEWEST = NodeFilter(
    node_types="Bench:Page",
    ordering=(Ordering(timestamp_field="created", descending=True),),
    limit=10,
)


def edits():
    for number in range(EDITS):
        page = number // 2 % 100 if number % 2 else number // 2 % PAGES
        index = 0 if number % 2 else number // 2 // PAGES % 8
        yield site.edit(f"text-{page}-{index}", text=f"Edit {number}. {site.TEXT}")


def publishes():
    yield commands.DiscardWorkspace(workspace_name="draft")
    for number in range(PUBLISHES):
        yield site.edit(f"page-{number % 100}", "draft", title=f"Take {number}")
        yield site.edit(f"page-{number % 100}", "draft", title=f"Page {number % 100}")
        yield site.edit(f"text-{number % 100}-0", "draft", text=f"Take {number}. {site.TEXT}")
        yield commands.PublishWorkspace(workspace_name="draft")


def age(report, dev, client):
    before = dev.meter.database.execute(SIZES).fetchone()
    client.wait_for(site.send_all(client, edits()))
    after = dev.meter.database.execute(SIZES).fetchone()
    for name, old, new in zip(("in the log", "in all"), before, after, strict=True):
        report.add(f"Stored for an edit of 200 characters, {name} (bytes)", (new - old) / EDITS)
    client.wait_for(site.send_all(client, publishes()))


def reading(read, workspace="live"):
    def work(client, round_):
        assert read(client.subgraph(site.EN, workspace), round_)

    return work


def compare_all(report, new, aged):
    condition = "aged against new"
    word = NodeFilter(search_term="needle")
    for client in (new, aged):
        links = pages.links(range(11, 56), PAGES)
        client.send(site.edit("text-7-0", text="A needle."), *links, wait=True)
    for name, read in {
        "Node by id": reading(lambda graph, n: graph.find_node_by_id(f"text-{n}-0")),
        "The same in a draft from the first day": reading(
            lambda graph, n: graph.find_node_by_id(f"text-{n}-0"), "forgotten"
        ),
        "Children": reading(lambda graph, n: graph.find_child_nodes(f"main-{n}")),
        "A whole page": lambda client, n: pages.read_page(client, 11 + n),
        "Find by one value": bench_scale.read_by_value,
        "The newest ten": reading(lambda graph, n: graph.find_descendant_nodes("sites", NEWEST)),
    }.items():
        compare(report, f"{name}, {condition}", new, aged, read, touch, 45)
    search = reading(lambda graph, n: graph.find_descendant_nodes("sites", word))
    compare(report, f"Search for a word, {condition}", new, aged, search, touch)
    for name, command in {
        "Edit": lambda n: site.edit(f"text-{n}-0", text=f"Again {n}"),
        "Create": lambda n: site.create(f"late-{n}", f"main-{n}"),
        "Move 110 nodes": lambda n: bench_scale.move(PAGES // 10 - 9, n),
        "Disable or enable 110 nodes": lambda n: bench_scale.toggle(PAGES // 10 - 9, n),
    }.items():
        compare(report, f"{name}, {condition}", new, aged, sending(command), rounds=44)
    bench_scale.compare_workspace_commands(report, condition, new, aged)


def run(report):
    with (
        site.metered() as first,
        site.metered() as second,
        Client(second.command_address, second.worker_address, timeout=HOUR) as aged,
    ):
        for client in (first.client, aged):
            bench_scale.load(client, NODES).send(bench_scale.fork("forgotten"))
        age(report, second, aged)
        compare_all(report, first.client, aged)
