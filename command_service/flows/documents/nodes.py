"""Reading a node as a document.

An entity is a document whose `instance.info.title` names a node type. Its values are not kept in
the stored envelope: they are the node's own properties and references, which editors change too.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from treering._server.graph.records import Aggregate, NodeRecord
from treering.errors import InvalidArgumentException
from treering.flows import Content, Context, Query, document_id, envelope
from treering.model import documents as n
from treering.model.identifiers import LIVE, WorkspaceName
from treering.model.node_types import NodeTypes
from treering.model.points import Point
from treering.model.values import parse

STAGING = "staging"
FINAL = "final"
# The collection of records that are disabled because their file no longer has them.
MISSING = "treering-missing"
# That of new entities that are disabled until the targets of their references exist.
INCOMPLETE = "treering-incomplete"
# These collections and this key of the metadata belong to mastering.
MASTERING_PREFIX = "sm-"
MASTERING = "mastering"


def workspace_named(database: str) -> str:
    """For a name from a request."""
    try:
        return LIVE if database in ("", FINAL) else parse(database, WorkspaceName)
    except InvalidArgumentException:
        raise InvalidArgumentException(
            f"{database!r:.80} is no workspace name: use up to 36 of a-z, 0-9 and -."
        ) from None


def is_hidden(collections: Iterable[str]) -> bool:
    return any(
        each in (MISSING, INCOMPLETE)
        or (each.startswith(MASTERING_PREFIX) and each.endswith("-archived"))
        for each in collections
    )


def is_present(content: Content) -> bool:
    """Otherwise it is no step's input."""
    return {MISSING, INCOMPLETE}.isdisjoint(content.context.collections)


def is_incomplete(content: Content) -> bool:
    return INCOMPLETE in content.context.collections


def merged_into(metadata: Mapping[str, Any]) -> str:
    """The URI of the merged entity that the document is a source of, if any."""
    return str(metadata.get(MASTERING, {}).get("mergedInto", ""))


def is_entity_type(name: Any, node_types: NodeTypes) -> bool:
    is_declared = isinstance(name, str) and name in node_types and name != n.RECORD_TYPE
    return is_declared and node_types[name].is_of_type(n.DOCUMENT_TYPE)


def entity_type_of(instance: Any, node_types: NodeTypes) -> str | None:
    info = instance.get("info") if isinstance(instance, dict) else None
    title = info.get("title") if isinstance(info, dict) else None
    return title if is_entity_type(title, node_types) else None


def copied(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def to_content(aggregate: Aggregate) -> Content | None:
    """None for any other node, such as an editor's copy of a document."""
    origin = aggregate.origins[-1]
    stored = aggregate.nodes[origin].properties
    uri, parts = stored.get(n.URI), stored.get(n.ENVELOPE)
    if not isinstance(uri, str) or document_id(uri) != aggregate.id or not isinstance(parts, dict):
        return None
    # An erasure may have taken a whole part.
    parts = envelope(None)["envelope"] | parts
    if aggregate.node_type_name != n.RECORD_TYPE:
        parts = parts | {"instance": _entity(aggregate, origin, parts.get("instance") or {})}
    context = Context(
        collections=list(stored.get(n.COLLECTIONS, ())),
        original_collections=list(stored.get(n.COLLECTIONS, ())),
        permissions=copied(stored.get(n.PERMISSIONS, {})),
        metadata=copied(stored.get(n.METADATA, {})),
    )
    return Content(uri, {"envelope": copied(parts)}, context)


def _entity(aggregate: Aggregate, origin: Point, instance: dict[str, Any]) -> dict[str, Any]:
    title = aggregate.node_type_name
    info = {"title": title, "parent": aggregate.home(origin).parent_id, "point": origin}
    variants = [
        {"point": point, "properties": values_of(aggregate.nodes[point])}
        for point in sorted(aggregate.nodes, key=str)
        if point != origin
    ]
    values = values_of(aggregate.nodes[origin])
    return {"info": instance.get("info", {}) | info, title: values, "variants": variants}


def values_of(node: NodeRecord) -> dict[str, Any]:
    """A reference is the list of its targets' ids."""
    values = {k: v for k, v in node.properties.items() if k not in n.DOCUMENT_PROPERTIES}
    references: dict[str, list[str]] = {}
    for link in node.links:
        references.setdefault(link.name, []).append(link.target)
    return values | references


def values_by_point(stored: Content) -> dict[Point, dict[str, Any]]:
    """The origin's first. Empty unless it is an entity."""
    instance = stored.instance
    if not (isinstance(instance, dict) and {"info", "variants"} <= instance.keys()):
        return {}
    main = {"point": instance["info"]["point"], "properties": instance[instance["info"]["title"]]}
    return {Point.of(each["point"]): each["properties"] for each in (main, *instance["variants"])}


def index_patterns(query: Query, node_types: NodeTypes) -> list[dict[str, Any]]:
    """The node of every matching document contains one of these."""
    own = index_pattern(query, node_types)
    if query.any_of is None:
        return [own]
    return [_both(own, x) for each in query.any_of for x in index_patterns(each, node_types)]


def _both(one: Any, other: Any) -> Any:
    """Where they contradict each other, either will do, since each candidate is checked."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one | {key: _both(one.get(key), item) for key, item in other.items()}
    return one + other if isinstance(one, list) and isinstance(other, list) else other


def index_pattern(query: Query, node_types: NodeTypes) -> dict[str, Any]:
    """Properties that the node of every matching document contains."""
    pattern: dict[str, Any] = {n.COLLECTIONS: list(query.collections)}
    parts = dict(query.envelope)
    if isinstance(instance := parts.get("instance"), dict):
        titles = (*instance, entity_type_of(instance, node_types) or "")
        if title := next((each for each in titles if is_entity_type(each, node_types)), None):
            parts["instance"] = {"info": {"title": title}}
            if isinstance(values := instance.get(title), dict):
                pattern |= {k: v for k, v in values.items() if k in node_types[title].properties}
    return pattern | {k: v for k, v in ((n.ENVELOPE, parts), (n.METADATA, query.metadata)) if v}


def matches(content: Content, query: Query) -> bool:
    return (
        contains(content.envelope, query.envelope)
        and set(query.collections) <= set(content.context.collections)
        and contains(content.context.metadata, query.metadata)
        and (query.any_of is None or any(matches(content, each) for each in query.any_of))
    )


def contains(value: Any, wanted: Any) -> bool:
    """As PostgreSQL's `@>` does."""
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(
            key in value and contains(value[key], item) for key, item in wanted.items()
        )
    if isinstance(wanted, list | tuple):
        return isinstance(value, list) and all(
            any(contains(each, item) for each in value) for item in wanted
        )
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)
