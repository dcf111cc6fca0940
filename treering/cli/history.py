"""`treering history`."""

from __future__ import annotations

from typing import Annotated

import typer

from treering.cli.options import (
    Json,
    Repository,
    Workspace,
    connect,
)
from treering.cli.output import local_time, say_json, say_table, warn
from treering.model import events as e
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.values import brief, storable


def history(
    node: Annotated[str, typer.Argument(help="A node aggregate id.")],
    json: Json = False,
    workspace: Workspace = LIVE,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show who changed what about a node, and when."""
    with connect(repository) as client:
        entries = list(client.history(storable(node), workspace))
    for event, envelope in entries if json else ():
        about = {
            "position": envelope.position,
            "at": envelope.initiated_at,
            "author": envelope.author,
        }
        say_json(
            about
            | {
                "publishedFrom": envelope.published_from,
                "type": type(event).__name__,
                "payload": event,
            }
        )
    if not entries:
        warn(f"No event in {workspace} names {node!r}.")
    elif not json:
        rows = (
            (
                x.position,
                local_time(x.initiated_at),
                x.author,
                summary_of(event),
            )
            for event, x in entries
        )
        say_table(("position", "when", "who", "what"), rows)


def summary_of(event: e.Event) -> str:
    def values(typed: dict[str, e.PropertyValue]) -> list[str]:
        return [f"{name} = {brief(each.value)}" for name, each in typed.items()]

    match event:
        case e.NodeAggregateWithNodeWasCreated():
            where = (
                f"below {event.parent_node_aggregate_id} at {event.origin_dimension_space_point}"
            )
            return ", ".join(
                [
                    f"created a {event.node_type_name} {where}",
                    *values(event.initial_property_values),
                ]
            )
        case e.NodePropertiesWereSet():
            changes = values(event.property_values) + [
                f"{name} unset" for name in event.properties_to_unset
            ]
            return f"edited at {event.origin_dimension_space_point}: {', '.join(changes)}"
        case e.NodeVariantWasCreated():
            return f"created a variant at {event.target_origin} from {event.source_origin}"
        case e.NodeReferencesWereSet():
            lists = (
                f"{x.reference_name} = {brief([r.target for r in x.references])}"
                for x in event.references
            )
            return f"set references: {', '.join(lists)}"
        case e.SubtreeWasTagged() | e.SubtreeWasUntagged():
            verb = "tagged" if isinstance(event, e.SubtreeWasTagged) else "untagged"
            return f"{verb} {event.tag} at {brief(event.affected_dimension_space_points)}"
        case e.NodeAggregateWasMoved(new_parent_node_aggregate_id=parent):
            return f"moved below {parent}" if parent else "moved among its siblings"
        case e.NodeAggregateWasRemoved():
            return f"removed at {brief(event.affected_covered_dimension_space_points)}"
        case e.NodeAggregateNameWasChanged():
            return f"renamed to {event.new_node_name}" if event.new_node_name else "lost its name"
        case e.NodeAggregateTypeWasChanged():
            return f"changed the type to {event.new_node_type_name}"
    return type(event).__name__
