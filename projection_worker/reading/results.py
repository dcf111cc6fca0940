"""Moves a query's result into the response, with its nodes as they were asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from projection_worker.content_graph.reader import ContentReader
from projection_worker.reading.links import linked_ids, with_links
from projection_worker.urls.reader import UrlReader
from treering import limits
from treering._server.graph.queries.context import Pager
from treering._server.graph.traversal import chunks
from treering._wire.nodes import WRITERS, LinkWithNode, item_adder, set_result, with_url
from treering._wire.queries import Query
from treering.errors import InvalidArgumentException, LimitExceeded
from treering.model.nodes import Node, Timestamps
from treering.model.points import Point
from treering.v1 import read_service_pb2 as pb

T = TypeVar("T")

_AT_ONCE = 64


class Room:
    """What is left of one answer's limits."""

    def __init__(self) -> None:
        self._items = limits.READ_ITEMS
        self._bytes = limits.PAGE_BYTES

    def take(self, items: int, size: int = 0) -> None:
        self._items -= items
        self._bytes -= size
        if self._items < 0 or self._bytes < 0:
            limit = (
                f"{limits.READ_ITEMS:,} items, linked nodes included"
                if self._items < 0
                else f"{limits.PAGE_BYTES // limits.MIB} MiB"
            )
            raise LimitExceeded(
                f"The answer to one `Read` may have {limit}. Ask for fewer nodes or properties, "
                "or run this query by itself, which answers in pages."
            )

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """Bytes that are taken here stop an answer early, and are counted when it is written."""
        before = self._bytes
        yield
        self._bytes = before


class Result(Pager):
    def __init__(
        self,
        query: Query,
        asked: pb.ReadQuery,
        message: pb.ReadResult,
        point: Point,
        content: ContentReader,
        urls: UrlReader | None,
        room: Room,
    ) -> None:
        self._query = query
        self._asked = asked
        self._message = message
        self._point = point
        self._content = content
        self._urls = urls
        self._room = room
        selects = asked.properties or asked.no_other_properties
        self.properties = frozenset(asked.properties) if selects else None
        self._shapes = bool(selects or asked.with_urls or asked.with_links or asked.with_references)
        if self._shapes and query.result_field.message_type not in WRITERS:
            raise InvalidArgumentException(
                "It gives no nodes, so it has no properties, URLs, links or references to bring."
            )
        if self.properties:
            content.check_spelling(sorted(self.properties))

    def leave_empty(self) -> None:
        if (field := self._query.result_field).name in ("count", "path"):
            setattr(self._message, field.name, field.default_value)

    def put(self, result: Any) -> None:
        if self._query.is_paged:
            self.take(result)
        elif result is not None:
            set_result(self._message, self._query.result_field.name, self._shaped([result])[0])
            self._room.take(
                len(result) if isinstance(result, dict) else 1, self._message.ByteSize()
            )

    def take(self, items: Iterable[T], resumed: bool = False) -> list[T]:
        add = item_adder(self._message, self._query.result_field.name)
        for chunk in chunks(items, _AT_ONCE, _AT_ONCE):
            for item in self._shaped(chunk):
                self._room.take(1, add(item))
        return []

    def _shaped(self, items: list[Any]) -> list[Any]:
        if not self._shapes:
            return items
        if isinstance(items[0], Node):
            return self._nodes(items)
        nodes = self._nodes([each.node for each in items])
        return [replace(each, node=node) for each, node in zip(items, nodes, strict=True)]

    def _nodes(self, nodes: list[Node]) -> list[Node]:
        with self._room.preparing():
            nodes = self._with_own_parts(nodes)
            return self._with_references(nodes) if self._asked.with_references else nodes

    def _with_own_parts(self, nodes: list[Node]) -> list[Node]:
        """All that the target of a reference gets too."""
        if (wanted := self.properties) is not None:
            nodes = [_with_only(wanted, each) for each in nodes]
        if self._asked.with_links:
            nodes = self._with_links(nodes)
        if self._asked.with_urls:
            assert self._urls
            urls = self._urls_of([x.id for x in nodes if self._urls.is_document(x.node_type_name)])
            nodes = [with_url(x, urls[x.id]) if x.id in urls else x for x in nodes]
        return nodes

    def _with_links(self, nodes: list[Node]) -> list[Node]:
        values: list[Any] = [[x.properties, *(y.properties for y in x.references)] for x in nodes]
        if not (ids := linked_ids(values)):
            return nodes
        self._room.take(len(ids))
        values = with_links(values, self._urls_of(ids), partial(self._room.take, 0))
        return [
            replace(
                node,
                properties=own,
                references=tuple(
                    replace(link, properties=each)
                    for link, each in zip(node.references, of_references, strict=True)
                ),
            )
            for node, (own, *of_references) in zip(nodes, values, strict=True)
        ]

    def _urls_of(self, ids: Sequence[str]) -> dict[str, str]:
        assert self._urls
        return self._urls.links_to(ids, self._point) if ids else {}

    def _with_references(self, nodes: list[Node]) -> list[Node]:
        ids = [link.target for node in nodes for link in node.references]
        self._room.take(len(ids))
        subgraph = self._content.subgraph(self._point, None, self.properties)
        targets: dict[str, Node] = {}
        for chunk in chunks(dict.fromkeys(ids), _AT_ONCE, _AT_ONCE):
            found = [replace(x, references=()) for x in subgraph.find_nodes_by_ids(chunk)]
            for each in self._with_own_parts(found):
                self._room.take(0, len(msgspec.msgpack.encode(each.properties)))
                targets[each.id] = each
        return [
            replace(
                node,
                references=tuple(
                    LinkWithNode(x.name, x.target, x.properties, node=targets[x.target])
                    for x in node.references
                    if x.target in targets
                ),
            )
            for node in nodes
        ]


def _with_only(wanted: frozenset[str], node: Node) -> Node:
    """Its times of modification go too, so that an edit of another property flushes nothing."""
    return replace(
        node,
        properties={name: value for name, value in node.properties.items() if name in wanted},
        timestamps=Timestamps(node.timestamps.created, node.timestamps.original_created),
    )
