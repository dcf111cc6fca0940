"""`treering query`."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
import typer

from treering._wire.queries import QUERIES, Query
from treering.cli.options import (
    At,
    PointOption,
    Repository,
    Workspace,
    caught_up,
    chosen_point,
    json_option,
    reads_at,
)
from treering.cli.output import say_json, say_table
from treering.errors import InvalidArgumentException
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE, camel_case, snake_case
from treering.model.queries import Subgraph
from treering.model.values import deep_merge, parse, storable, suggestion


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
