"""`treering query`."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
import typer
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

from treering._wire.convert import to_message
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
from treering.client import Reads
from treering.errors import InvalidArgumentException
from treering.model.filters import TimestampField
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE, camel_case, snake_case
from treering.model.queries import Subgraph
from treering.model.values import alternatives, deep_merge, parse, storable, suggestion
from treering.v1.query_service_pb2 import Scope
from treering.v1.read_service_pb2 import ReadRequest
from treering.v1.read_service_pb2_grpc import ReadServiceStub

_TIMESTAMPS = {f"@{each}": each.value for each in TimestampField}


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
        list[str] | None,
        typer.Option(help=f"A property, or {', '.join(_TIMESTAMPS)}. With - in front, descending."),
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
        return say_table(("query", "fields"), [*rows, ("Read", "url site queries")])
    scope: dict[str, Any] = {"workspaceName": workspace, "visibility": {} if show_hidden else None}
    if name.lower() == "read":
        if any(each is not None for each in (node_types, search, where, order_by, limit, offset)):
            raise InvalidArgumentException("Read: Give each query its own `filter`, in --fields.")
        request = _read_request(arguments or [], fields)
        with caught_up(repository) as client:
            reads = reads_at(client, at)
            scope["point"] = chosen_point(reads, point)
            read = ReadServiceStub(reads.peer.channel).Read
            response = next(reads.pages(read, request, to_message(scope, Scope())))
        result = MessageToDict(response)
        del result["read"]
        return _say(reads, result)
    chosen = QUERIES.get(snake_case(name).replace("-", "_"))
    if chosen is None:
        hint = suggestion(name, [each.rpc.name for each in QUERIES.values()])
        raise InvalidArgumentException(f"{name!r} is no query; `treering query` lists them.{hint}")
    of_node = "node" if "references" in chosen.name else ""
    filters: dict[str, Any] = {
        "nodeTypes": node_types,
        camel_case(f"{of_node}_search_term".strip("_")): search,
        camel_case(f"{of_node}_property_value".strip("_")): where,
        "ordering": [_ordering(each) for each in order_by or ()] or None,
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
        if chosen.interface is Subgraph:
            scope["point"] = chosen_point(reads, point)
        result = reads.ask(to_message(scope, Scope()), chosen, **values)
    return _say(reads, result)


def _ordering(text: str) -> dict[str, Any]:
    name = text.removeprefix("-")
    if name.startswith("@") and name not in _TIMESTAMPS:
        problem = f"--order-by: {name!r} is no timestamp."
        raise InvalidArgumentException(problem + alternatives(name, _TIMESTAMPS))
    by = {"timestampField": _TIMESTAMPS[name]} if name in _TIMESTAMPS else {"propertyName": name}
    return by | {"descending": name != text}


def _say(reads: Reads, result: object) -> None:
    say_json({"result": result, "position": reads.position, "cacheTags": reads.cache_tags})


def _read_request(arguments: list[str], fields: str) -> ReadRequest:
    if len(arguments) > 1:
        raise InvalidArgumentException("Read: Too many arguments; use --fields for the rest.")
    given = json_option("--fields", fields, dict[str, Any])
    if "scope" in given:
        raise InvalidArgumentException("Read: Use options such as --workspace in place of `scope`.")
    try:
        return ParseDict(
            given | ({"url": storable(arguments[0])} if arguments else {}), ReadRequest()
        )
    except ParseError as error:
        raise InvalidArgumentException(f"--fields: {error}") from None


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
