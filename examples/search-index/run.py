"""Keeps a full-text index right through a site's changes, beside a subscriber that always fails."""

import os
from collections.abc import Callable
from pathlib import Path

from search import Index

from treering import Client, ItemStatus, Point, commands
from treering.model.commands import Command
from treering.testing import DevProcess, eventually, scratch_folder

HERE = Path(__file__).parent
POINT = Point()


def add(id_: str, parent: str, title: str, text: str, workspace: str = "live") -> Command:
    return commands.CreateNodeAggregateWithNode(
        workspace_name=workspace,
        node_aggregate_id=id_,
        node_type_name="Harbour:Page",
        origin_dimension_space_point=POINT,
        parent_node_aggregate_id=parent,
        initial_property_values={"title": title, "text": text},
    )


def edit(id_: str, text: str) -> Command:
    return commands.SetNodeProperties(
        node_aggregate_id=id_, origin_dimension_space_point=POINT, property_values={"text": text}
    )


def everywhere(command: Callable[..., Command], id_: str) -> Command:
    return command(
        node_aggregate_id=id_,
        covered_dimension_space_point=POINT,
        node_variant_selection_strategy=commands.NodeVariantSelectionStrategy.ALL_VARIANTS,
    )


# What is done, with which commands, and what a search for "boats" must find afterwards.
STEPS: list[tuple[str, list[Command], list[str]]] = [
    (
        "Add three pages",
        [
            commands.CreateRootNodeAggregateWithNode(
                node_aggregate_id="sites", node_type_name="Harbour:Sites"
            ),
            add("ferries", "sites", "Ferries", "Boats leave every hour."),
            add("night", "ferries", "At night", "Two boats after midnight."),
            add("market", "sites", "Fish market", "Open on Saturdays."),
        ],
        ["ferries", "night"],
    ),
    ("Edit one", [edit("market", "Open when the boats are in.")], ["ferries", "market", "night"]),
    (
        "Write a draft",
        [
            commands.CreateWorkspace(workspace_name="draft", base_workspace_name="live"),
            add("regatta", "sites", "Regatta", "Forty boats race in June.", workspace="draft"),
        ],
        ["ferries", "market", "night"],
    ),
    (
        "Publish it",
        [commands.PublishWorkspace(workspace_name="draft")],
        ["ferries", "market", "night", "regatta"],
    ),
    (
        "Disable a page with a child",
        [everywhere(commands.DisableNodeAggregate, "ferries")],
        ["market", "regatta"],
    ),
    (
        "Enable it",
        [everywhere(commands.EnableNodeAggregate, "ferries")],
        ["ferries", "market", "night", "regatta"],
    ),
    ("Remove it", [everywhere(commands.RemoveNodeAggregate, "ferries")], ["market", "regatta"]),
]


def visible_pages(client: Client) -> set[tuple[str, str, str]]:
    pages = client.subgraph(POINT).find_descendant_nodes("sites")
    return {(each.id, each.properties["title"], each.properties["text"]) for each in pages}


with scratch_folder() as folder:
    os.environ["SEARCH_INDEX"] = str(folder / "index.sqlite")
    index = Index()
    with DevProcess(HERE / "treering.yaml") as dev:
        client, queue = dev.client, dev.client.queue
        for title, request, expected in STEPS:
            client.send(*request, author="editor", wait=True)
            eventually(lambda: not list(queue.items("search")))
            found = index.search("boats")
            print(f"{title:<30}boats: {', '.join(found)}", flush=True)
            assert found == expected
            assert index.contents() == visible_pages(client)

        (failed,) = eventually(lambda: list(queue.items("newsletter", ItemStatus.ERROR)))
        assert failed.reason == "ConnectionError: The mail server is down."
        for arguments in (["queue"], ["queue", "list"]):
            print(f"\n$ treering {' '.join(arguments)}\n{dev.run(*arguments).stdout}", end="")

print("\nThe index matched the visible pages after every step.")
