"""`treering tree`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from treering.cli.options import (
    At,
    Json,
    PointOption,
    Repository,
    Workspace,
    caught_up,
    chosen_point,
    reads_at,
)
from treering.cli.output import say, say_json, warn
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.nodes import Node, SubtreeEntry
from treering.model.values import brief


def tree(
    json: Json = False,
    workspace: Workspace = LIVE,
    point: PointOption = None,
    root: Annotated[
        str | None, typer.Option(metavar="ID", help="Start here, not at every root.")
    ] = None,
    at: At = None,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show all nodes at one point, disabled ones too."""
    with caught_up(repository) as client:
        reads = reads_at(client, at)
        subgraph = reads.subgraph(chosen_point(reads, point), workspace, excluded_tags=())
        tops = [node.id for node in subgraph.find_root_nodes()] if root is None else [root]
        entries = [
            x for top in tops for x in subgraph.find_subtree(top, only_present_references=True)
        ]
    if json:
        nodes = [_as_json(each.node) for each in entries]
        say_json({"position": reads.position, "cacheTags": reads.cache_tags, "nodes": nodes})
    elif not entries:
        warn("There are no nodes.")
    else:
        for line in _drawn(entries):
            say(line)


def _as_json(node: Node) -> dict[str, Any]:
    references: dict[str, list[dict[str, Any]]] = {}
    for link in node.references:
        references.setdefault(link.name, []).append(
            {"target": link.target, "properties": link.properties}
        )
    return {
        "id": node.id,
        "parent": node.parent_id,
        "name": node.name,
        "type": node.node_type_name,
        "classification": node.classification,
        "origin": node.origin,
        "properties": node.properties,
        "tags": node.tags,
        "inheritedTags": node.inherited_tags,
        "references": references,
    }


def _drawn(entries: list[SubtreeEntry]) -> Iterator[str]:
    last_children = {each.node.parent_id: each.node.id for each in entries}
    rails: list[str] = []
    for entry in entries:
        node, is_last = entry.node, last_children[entry.node.parent_id] == entry.node.id
        del rails[max(0, entry.level - 1) :]
        branch = "".join(rails) + ("└─ " if is_last else "├─ ") if entry.level else ""
        if entry.level:
            rails.append("   " if is_last else "│  ")
        caption = node.properties.get("title", node.properties.get("text"))
        parts = [
            node.id,
            node.node_type_name,
            node.name and f"/{node.name}",
            caption is not None and brief(caption, 50),
            node.tags and f"[{', '.join(node.tags)}]",
        ]
        yield branch + "  ".join(str(part) for part in parts if part)
