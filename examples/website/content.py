"""Fills an empty repository with the pages of content.toml, and opens the draft."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from treering import Client, Point, commands

EN, DE = Point(language="en"), Point(language="de")
DRAFT = "draft"


def edit(id_: str, point: Point, workspace: str = "live", **values: Any) -> commands.Command:
    return commands.SetNodeProperties(
        workspace_name=workspace,
        node_aggregate_id=id_,
        origin_dimension_space_point=point,
        property_values=values,
    )


def create(
    id_: str, node_type: str, parent: str, english: dict[str, str], german: dict[str, str]
) -> Iterator[commands.Command]:
    main = {"main": f"{id_}-main"} if node_type == "Island:Page" else {}
    yield commands.CreateNodeAggregateWithNode(
        node_aggregate_id=id_,
        node_type_name=node_type,
        origin_dimension_space_point=EN,
        parent_node_aggregate_id=parent,
        initial_property_values=english,
        tethered_descendant_node_aggregate_ids=main,
    )
    yield commands.CreateNodeVariant(node_aggregate_id=id_, source_origin=EN, target_origin=DE)
    yield edit(id_, DE, **german)


def pages() -> Iterator[commands.Command]:
    for id_, page in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items():
        english, german = (
            dict(zip(("uriPathSegment", "title", "teaser"), page[language], strict=True))
            for language in ("en", "de")
        )
        yield from create(id_, "Island:Page", page.get("parent", "sites"), english, german)
        for number, texts in enumerate(page["texts"], 1):
            english, german = ({"text": text} for text in texts)
            yield from create(f"{id_}-{number}", "Island:Text", f"{id_}-main", english, german)


def fill(client: Client) -> None:
    if client.head():
        return
    root = commands.CreateRootNodeAggregateWithNode(
        node_aggregate_id="sites", node_type_name="Island:Sites"
    )
    shortcut = {
        "uriPathSegment": "times",
        "targetMode": "selectedTarget",
        "target": "node://ferries",
    }
    client.send(
        root,
        *pages(),
        *create("times", "Island:Shortcut", "home", shortcut, {"uriPathSegment": "zeiten"}),
    )
    # The page gets another URL, so the old one redirects.
    client.send(
        edit("ferries", EN, uriPathSegment="ferries"),
        commands.CreateWorkspace(workspace_name=DRAFT, base_workspace_name="live"),
        wait=True,
    )
