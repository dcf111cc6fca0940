"""What all queries of one reader share."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import NoReturn, TypeVar

import msgspec

from treering._server.graph.queries.unpublished import Edits
from treering._server.graph.records import NodeRecord
from treering._server.graph.source import GraphSource
from treering._server.graph.traversal import Visit
from treering.model.cache_tags import Dependencies, TagKind
from treering.model.content_model import ContentModel
from treering.model.nodes import Link, Node

T = TypeVar("T")


class Pager:
    """Decides how much of a long result is read. This one takes all."""

    # The id of the previous page's last node, for queries that can resume there.
    last_id: str | None = None
    # How many items the previous pages had.
    offset = 0

    def take(self, items: Iterable[T], resumed: bool = False) -> list[T]:
        """With `resumed`, the items begin after `last_id`; otherwise at the result's start."""
        return list(items)

    def take_placed(self, items: Iterable[tuple[str, T]]) -> list[T]:
        """Resumed items that no id tells apart, each with a text to be its `last_id`."""
        return self.take((item for _, item in items), resumed=True)

    def remember(self, last_ids: list[str]) -> None:
        """Of the previous page's last item and of those that follow, for the next pages."""

    def recall(self) -> list[str]:
        """What is remembered from `last_id` on."""
        return []


@dataclass
class QueryContext:
    source: GraphSource
    model: ContentModel
    pager: Pager = field(default_factory=Pager)
    # None where nobody asks for cache tags.
    dependencies: Dependencies | None = None
    # Of some aggregates in a draft's stream. The graph itself knows no authors.
    edits_in: Callable[[int, Collection[str]], Edits] = lambda stream, ids: {}
    # The only ones that the caller keeps of each node, which then lacks its times of modification.
    properties: frozenset[str] | None = None
    # Whether its nodes have the columns of `graph/listed.py`.
    is_listed: bool = False

    def depend(self, workspace_name: str, kind: TagKind, subjects: Iterable[str] = ("",)) -> None:
        if self.dependencies is not None:
            self.dependencies.add(workspace_name, kind, subjects)

    def revoke(self, error: BaseException) -> None:
        """From any thread. Each further query raises the error."""
        self.source = _Revoked(error)


class _Revoked:
    def __init__(self, error: BaseException) -> None:
        self._error = error

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise self._error.with_traceback(None)

    workspace = workspaces = view = view_at_fork = changed_ids = _refuse


def detached(value: T) -> T:
    """A deep copy of a JSON value, so that a reader who changes it cannot reach the cache."""
    return msgspec.to_builtins(value)  # type: ignore[no-any-return]


def detached_links(links: tuple[Link, ...]) -> tuple[Link, ...]:
    return links and tuple(Link(x.name, x.target, detached(x.properties)) for x in links)


def to_node(workspace_name: str, visit: Visit, record: NodeRecord) -> Node:
    placement, above = visit.placement, visit.tags_above
    return Node(
        workspace_name=workspace_name,
        point=placement.point,
        id=placement.aggregate_id,
        origin=placement.origin,
        node_type_name=record.node_type_name,
        name=placement.name,
        classification=record.classification,
        parent_id=placement.parent_id or None,
        sort_key=placement.sort_key,
        properties=detached(record.properties),
        references=detached_links(record.links),
        tags=placement.tags,
        inherited_tags=tuple(sorted(above.difference(placement.tags))) if above else (),
        timestamps=record.timestamps,
    )
