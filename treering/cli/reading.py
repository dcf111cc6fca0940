"""`treering query`, `treering history` and `treering flushes`."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
import typer

from treering.cli.options import (
    At,
    Json,
    PointOption,
    Repository,
    Workspace,
    caught_up,
    chosen_point,
    connect,
    json_option,
    reads_at,
)
from treering.cli.output import brief, say, say_json, say_table, warn
from treering.errors import InvalidArgumentException
from treering.model import events as e
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE, camel_case, snake_case
from treering.model.queries import Subgraph
from treering.model.values import deep_merge, parse, storable, suggestion
from treering.rpc.queries import QUERIES, Query


def query(
    name: Annotated[
        str | None, typer.Argument(help="Such as FindChildNodes. Without it, all are listed.")
    ] = None,
    arguments: Annotated[
        list[str] | None, typer.Argument(help="Such as a node id, in the listed order.")
    ] = None,
    node_types: Annotated[
        str | None, typer.Option(help="Such as 'Acme:Page,!Acme:Shortcut'.")
    ] = None,
    search: Annotated[str | None, typer.Option(help="Text in any property.")] = None,
    where: Annotated[
        str | None, typer.Option(help="""Such as "rank > 3 AND title ^= 'A'".""")
    ] = None,
    order_by: Annotated[
        list[str] | None, typer.Option(help="A property; with - in front, descending.")
    ] = None,
    limit: int | None = None,
    offset: int | None = None,
    fields: Annotated[
        str, typer.Option(metavar="JSON", help="Further fields of the request.")
    ] = "{}",
    show_hidden: Annotated[
        bool, typer.Option("--show-hidden", help="Disabled and removed nodes too.")
    ] = False,
    workspace: Workspace = LIVE,
    point: PointOption = None,
    at: At = None,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Run any query, and print its result, position and cache tags as JSON."""
    if name is None:
        rows = (
            (x.rpc.name, " ".join(map(camel_case, x.signature.parameters)))
            for x in QUERIES.values()
        )
        return say_table(("query", "fields"), rows)
    chosen = QUERIES.get(snake_case(name).replace("-", "_"))
    if chosen is None:
        hint = suggestion(name, [each.rpc.name for each in QUERIES.values()])
        raise InvalidArgumentException(f"{name!r} is no query; `treering query` lists them.{hint}")
    of_node = "node" if "references" in chosen.name else ""
    filters: dict[str, Any] = {
        "nodeTypes": node_types,
        camel_case(f"{of_node}_search_term".strip("_")): search,
        camel_case(f"{of_node}_property_value".strip("_")): where,
        "ordering": [
            {"propertyName": x.removeprefix("-"), "descending": x[:1] == "-"}
            for x in order_by or ()
        ]
        or None,
        "limit": limit,
        "offset": offset,
    }
    given = _request_fields(
        chosen, arguments or [], {k: v for k, v in filters.items() if v is not None}
    )
    given = deep_merge(given, json_option("--fields", fields, dict[str, Any]))
    try:
        values = msgspec.structs.asdict(parse(storable(given), chosen.arguments))
    except InvalidArgumentException as error:
        raise error.at(chosen.rpc.name) from None
    with caught_up(repository) as client:
        reads = reads_at(client, at)
        scope: dict[str, Any] = {
            "workspaceName": workspace,
            "visibility": {} if show_hidden else None,
        }
        if chosen.interface is Subgraph:
            scope["point"] = chosen_point(reads, point)
        result = reads.ask(scope, chosen, **values)
    return say_json({"position": reads.position, "cacheTags": reads.cache_tags, "result": result})


def _request_fields(query: Query, arguments: list[str], filters: dict[str, Any]) -> dict[str, Any]:
    names = [camel_case(name) for name in query.signature.parameters]
    if names == ["nodeAggregateIds"]:
        return {names[0]: arguments} | filters
    required = [x for x in query.signature.parameters.values() if x.default is x.empty]
    if len(arguments) > max(len(required), len(names[:1])):
        raise InvalidArgumentException(
            f"{query.rpc.name}: Too many arguments; use --fields for the rest."
        )
    given: dict[str, Any] = dict(zip(names, arguments, strict=False))
    if "origin" in given:
        given["origin"] = json_option("origin", given["origin"], dict[str, str])
    return given | ({"filter": filters} if "filter" in names else filters)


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
                x.initiated_at.astimezone().isoformat(" ", "seconds"),
                x.author,
                _summary(event),
            )
            for event, x in entries
        )
        say_table(("position", "when", "who", "what"), rows)


def _summary(event: e.Event) -> str:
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
            return f"renamed to {event.new_node_name}"
        case e.NodeAggregateTypeWasChanged():
            return f"changed the type to {event.new_node_type_name}"
    return type(event).__name__


def flushes(
    json: Json = False,
    after: Annotated[
        int,
        typer.Option(metavar="POSITION", min=0, max=2**62, help="Only above this log position."),
    ] = 0,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing new ones.")] = False,
    repository: Repository = DEFAULT_REPOSITORY,
) -> None:
    """Show which cache tags were flushed."""
    with caught_up(repository) as client:
        for flush in client.flushes(after_position=after, follow=follow):
            if json:
                say_json(
                    {"sequence": flush.sequence, "position": flush.position, "tags": flush.tags},
                    follow,
                )
            else:
                say(
                    f"#{flush.sequence} at position {flush.position}: {' '.join(flush.tags)}",
                    follow,
                )
