"""Nodes to and from protobuf. Most of what is read are nodes, so their fields are spelt out:
that is several times as fast as `convert`, which goes by the descriptors."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from google.protobuf.struct_pb2 import Struct
from msgspec.structs import asdict

from treering._wire.convert import (
    read_struct,
    read_timestamp,
    to_message,
    write_struct,
    write_timestamp,
)
from treering.model.events import Classification
from treering.model.nodes import Link, Node, Reference, SubtreeEntry, Timestamps
from treering.model.points import Point, point_from_key
from treering.v1 import content_pb2 as pb

_NUMBERS = {each: pb.Classification.Value(f"CLASSIFICATION_{each.name}") for each in Classification}
_CLASSIFICATIONS = {number: each for each, number in _NUMBERS.items()}


class NodeWithUrl(Node, frozen=True, kw_only=True):
    url: str


class LinkWithNode(Link, frozen=True, kw_only=True):
    node: Node


def read_node(message: pb.Node) -> Node:
    references, tags, inherited = message.references, message.tags, message.inherited_tags
    node = Node(
        workspace_name=message.workspace_name,
        point=_unpacked_point(message.point.SerializeToString()),
        id=message.id,
        origin=_unpacked_point(message.origin.SerializeToString()),
        node_type_name=message.node_type_name,
        name=message.name or None,
        classification=_CLASSIFICATIONS[message.classification],
        parent_id=message.parent_id or None,
        sort_key=message.sort_key,
        properties=read_struct(message.properties),
        references=tuple(map(_read_link, references)) if references else (),
        tags=tuple(tags) if tags else (),
        inherited_tags=tuple(inherited) if inherited else (),
        timestamps=_read_times(message.timestamps),
    )
    return with_url(node, url) if (url := message.url) else node


def with_url(node: Node, url: str) -> Node:
    return NodeWithUrl(**asdict(node), url=url)


def _read_times(message: pb.Timestamps) -> Timestamps:
    created, original = read_timestamp(message.created), read_timestamp(message.original_created)
    if not message.HasField("last_modified"):
        return Timestamps(created, original)
    modified = message.last_modified, message.original_last_modified
    return Timestamps(created, original, *map(read_timestamp, modified))


def _read_link(message: pb.Link) -> Link:
    fields = message.name, message.target, _properties_of(message)
    if message.HasField("node"):
        return LinkWithNode(*fields, node=read_node(message.node))
    return Link(*fields)


def _read_entry(message: pb.SubtreeEntry) -> SubtreeEntry:
    return SubtreeEntry(message.level, read_node(message.node))


def _read_reference(message: pb.Reference) -> Reference:
    node = read_node(message.node)
    return Reference(node=node, name=message.name, properties=_properties_of(message))


def _properties_of(message: pb.Link | pb.Reference) -> dict[str, Any] | None:
    return read_struct(message.properties) if message.HasField("properties") else None


def read_point(message: pb.Point) -> Point:
    return _unpacked_point(message.SerializeToString())


@lru_cache(maxsize=1024)
def _unpacked_point(packed: bytes) -> Point:
    return Point.of(dict(pb.Point.FromString(packed).coordinates))


def write_node(message: pb.Node, node: Node) -> None:
    message.MergeFromString(
        _packed_kind(
            node.workspace_name,
            node.point.key,
            node.origin.key,
            node.node_type_name,
            node.classification,
        )
    )
    message.id, message.sort_key = node.id, node.sort_key
    if node.name is not None:
        message.name = node.name
    if node.parent_id is not None:
        message.parent_id = node.parent_id
    write_struct(message.properties, node.properties)
    for link in node.references:
        added = message.references.add(name=link.name, target=link.target)
        _write_properties(added, link.properties)
        if link.node:
            write_node(added.node, link.node)
    if node.tags or node.inherited_tags:
        message.tags.extend(node.tags)
        message.inherited_tags.extend(node.inherited_tags)
    _write_times(message.timestamps, node.timestamps)
    if node.url:
        message.url = node.url


@lru_cache(maxsize=1024)
def _packed_kind(workspace: str, point: str, origin: str, type_: str, of: Classification) -> bytes:
    """The fields that many nodes have in common."""
    return pb.Node(
        workspace_name=workspace,
        point=pb.Point(coordinates=point_from_key(point)),
        origin=pb.Point(coordinates=point_from_key(origin)),
        node_type_name=type_,
        classification=_NUMBERS[of],
        properties=Struct(),
    ).SerializeToString()


def _write_times(message: pb.Timestamps, times: Timestamps) -> None:
    write_timestamp(message.created, times.created)
    write_timestamp(message.original_created, times.original_created)
    if times.last_modified:
        write_timestamp(message.last_modified, times.last_modified)
    if times.original_last_modified:
        write_timestamp(message.original_last_modified, times.original_last_modified)


def _write_entry(message: pb.SubtreeEntry, entry: SubtreeEntry) -> None:
    message.level = entry.level
    write_node(message.node, entry.node)


def _write_reference(message: pb.Reference, reference: Reference) -> None:
    message.name = reference.name
    write_node(message.node, reference.node)
    _write_properties(message, reference.properties)


def _write_properties(message: pb.Link | pb.Reference, values: dict[str, Any] | None) -> None:
    if values is not None:
        message.properties.SetInParent()
        write_struct(message.properties, values)


# By the message's descriptor.
READERS: dict[Any, Callable[[Any], Any]] = {
    pb.Node.DESCRIPTOR: read_node,
    pb.SubtreeEntry.DESCRIPTOR: _read_entry,
    pb.Reference.DESCRIPTOR: _read_reference,
}
WRITERS: dict[Any, Callable[[Any, Any], None]] = {
    pb.Node.DESCRIPTOR: write_node,
    pb.SubtreeEntry.DESCRIPTOR: _write_entry,
    pb.Reference.DESCRIPTOR: _write_reference,
}


def item_adder(message: Any, field: str) -> Callable[[Any], int]:
    """Appends anything to a list of a response, and returns roughly the bytes that it takes."""
    items, described = getattr(message, field), message.DESCRIPTOR.fields_by_name[field]
    write = WRITERS.get(described.message_type)

    def add(item: Any) -> int:
        if write:
            write(added := items.add(), item)
            return added.ByteSize()  # type: ignore[no-any-return]
        to_message({described.json_name: [item]}, message)
        return len(item) if isinstance(item, str) else int(items[-1].ByteSize())

    return add


def set_result(message: Any, field: str, result: Any) -> None:
    """For any result of a query but a list."""
    if isinstance(result, Node):
        write_node(getattr(message, field), result)
    else:
        to_message({message.DESCRIPTOR.fields_by_name[field].json_name: result}, message)
