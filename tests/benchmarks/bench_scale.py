"""What must cost the same on a small and a large site, with idle workspaces, and after publishes.

The two repositories of a comparison run side by side and take turns, so that both meet the same
noise. Each command is timed until the worker has applied it.
"""

import statistics

from tests.benchmarks import site
from tests.benchmarks.report import seconds
from treering import NodeFilter, commands

ROUNDS = 15
SAME = 1.5


def fork(name):
    return commands.CreateWorkspace(workspace_name=name, base_workspace_name="live")


def edited(round_):
    return [f"text-{number}-{round_ % 8}" for number in range(100)]


def draft_100_changes(client, round_):
    edits = (site.edit(id_, "draft", text=f"Round {round_}") for id_ in edited(round_))
    client.send(commands.DiscardWorkspace(workspace_name="draft"), *edits, wait=True)


def publish_selected(round_):
    nodes = (
        commands.NodeSelection(node_aggregate_id=x, dimension_space_point=site.EN)
        for x in edited(round_)
    )
    return commands.PublishIndividualNodesFromWorkspace(
        workspace_name="draft", nodes_to_publish=tuple(nodes)
    )


def toggle(page, round_):
    kind = commands.EnableNodeAggregate if round_ % 2 else commands.DisableNodeAggregate
    return kind(
        node_aggregate_id=f"page-{page}",
        covered_dimension_space_point=site.EN,
        node_variant_selection_strategy="allVariants",
    )


def move(page, round_):
    """Below its next sibling, and back."""
    return commands.MoveNodeAggregate(
        node_aggregate_id=f"page-{page}",
        dimension_space_point=site.EN,
        new_parent_node_aggregate_id=f"page-{(page - 1) // 10 if round_ % 2 else page + 1}",
    )


def sending(command):
    return lambda client, round_: client.send(command(round_), wait=True)


def nothing(client, round_):
    pass


def touch(client, round_):
    """A change before each read, so that no cache can answer it."""
    client.send(site.edit("text-0-7", text=f"Touch {round_}"), wait=True)


def read_page(client, round_):
    assert client.subgraph(site.EN).find_subtree(f"main-{round_ % 10}")


def read_by_value(client, round_):
    only = NodeFilter(property_value=f"title = 'Page {round_}'")
    assert client.subgraph(site.EN).find_descendant_nodes("sites", only)


def compare(report, name, small, large, work, prepare=nothing, rounds=ROUNDS, at_most=SAME):
    times = {small: [], large: []}
    for round_ in range(rounds):
        for client in times:
            prepare(client, round_)
            times[client].append(1000 * seconds(lambda c=client, r=round_: work(c, r)))
    baseline, value = map(statistics.median, times.values())
    report.add(f"{name} (ms)", value, baseline=baseline, at_most=at_most)


def compare_workspace_commands(report, condition, small, large):
    publish = commands.PublishWorkspace(workspace_name="draft")
    prefix = condition.split()[0]
    for name, command, prepare in [
        ("Create a workspace", lambda n: fork(f"{prefix}-{n}"), nothing),
        ("Publish 100 changes", lambda n: publish, draft_100_changes),
        ("Publish 100 selected nodes", publish_selected, draft_100_changes),
    ]:
        compare(report, f"{name}, {condition}", small, large, sending(command), prepare)


def load(client, nodes):
    site.send_all(client, site.site(nodes))
    client.send(fork("draft"), wait=True)
    return client


def compare_subtree_commands(report, condition, small, large, nodes):
    # Each has ten pages below it, and none below those.
    branches = {small: 1, large: nodes // site.NODES_PER_PAGE // 10 - 9}
    for name, command in {"Move": move, "Disable or enable": toggle}.items():

        def on_a_branch(client, round_, command=command):
            client.send(command(branches[client], round_), wait=True)

        def on_a_tenth(client, round_, command=command):
            client.send(command(1, round_), wait=True)

        compare(report, f"{name} 110 nodes, {condition}", small, large, on_a_branch, rounds=16)
        # Each of its pages gets a flush of its URLs and, when moved, a redirect.
        name = f"{name} a tenth of the site, with its URLs"
        compare(report, name, small, large, on_a_tenth, rounds=4, at_most=None)


def compare_with_small_site(report, large, nodes):
    with site.running() as dev:
        small, condition = load(dev.client, 1_000), f"on {nodes:,} nodes against 1,000"
        compare_workspace_commands(report, condition, small, large)
        compare_subtree_commands(report, condition, small, large, nodes)
        for name, read in {"Find by one value": read_by_value, "Read a page": read_page}.items():
            compare(report, f"{name}, {condition}", small, large, read, touch, 50)


def run(report):
    with site.running() as dev:
        compare_with_small_site(report, load(dev.client, 100_000), 100_000)

    with site.running() as first, site.running() as second:
        plain, busy = load(first.client, 1_000), load(second.client, 1_000)
        site.send_all(busy, (fork(f"idle-{number}") for number in range(500)))
        compare_workspace_commands(report, "with 500 idle workspaces against none", plain, busy)

        publish = commands.PublishWorkspace(workspace_name="draft")
        edits = (
            site.edit(f"text-{number % 10}-0", "draft", text=f"Take {number}")
            for number in range(1_000)
        )
        busy.wait_for(site.send_all(busy, (each for edit in edits for each in (edit, publish))))
        compare(
            report,
            "Read in live after 1,000 publishes against none",
            plain,
            busy,
            read_page,
            touch,
            100,
        )
