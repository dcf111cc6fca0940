"""A list of nodes: filtered, ordered, cut, and taken up where its last page ended."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from operator import attrgetter
from typing import TypeVar

from treering._server.graph.queries.context import Pager
from treering._server.graph.queries.matching import Match, Matcher
from treering._server.graph.queries.scopes import Scope
from treering._server.graph.queries.sorting import Sorting
from treering._server.graph.queries.steps import Steps, continued, foreign_token, items_of
from treering._server.graph.queries.visible_tree import VisibleTree
from treering._server.graph.records import NodeRecord
from treering._server.graph.traversal import Visit, chunks
from treering.model.filters import Listing, NodeFilter
from treering.model.nodes import Node

T = TypeVar("T")


def count_nodes(tree: VisibleTree, scope: Scope | None, filter: NodeFilter) -> int:
    matcher = Matcher(tree, filter)
    visits = items_of(matcher.candidates(scope, in_order=False)) if scope else ()
    return sum(1 for _ in (visits if matcher.accepts_all else matcher.matches(visits)))


def list_nodes(tree: VisibleTree, scope: Scope | None, filter: NodeFilter) -> list[Node]:
    """Without a scope it is empty, but the filter is still checked."""
    matcher, pager = Matcher(tree, filter), tree.context.pager
    if scope is None:
        return []
    found: list[Visit] | None = None

    def to_the_end(matches: Iterable[Match]) -> Iterator[Match]:
        nonlocal found
        visits = []
        for each in matches:
            visits.append(each.visit)
            yield each
        found = visits

    def in_order(start: tuple[Visit, NodeRecord] | None) -> Steps[Match]:
        if filter.ordering:
            return Sorting(matcher, scope, start and start[1]).steps()
        rest = scope.past(start[0]) if start else scope
        return matcher.matches_in(matcher.candidates(rest, in_order=True))

    def load(ids: Sequence[str]) -> Iterator[Match]:
        scope.note_order()
        return (Match(visit) for chunk in chunks(ids) for visit in scope.among(chunk))

    if pager.last_id is None:
        matches: Iterable[Match] = to_the_end(items_of(in_order(None)))
    else:
        matches = continued(
            pager, lambda id_: in_order(last_match(matcher, scope, id_)), attrgetter("id"), load
        )
    nodes = pager.take(nodes_of(tree, cut(matches, filter, pager)), resumed=True)
    if not filter.ordering:
        scope.note_order(found)
    return nodes


def last_match(matcher: Matcher, scope: Scope, last_id: str) -> tuple[Visit, NodeRecord]:
    for found in matcher.matches(scope.among([last_id])):
        return found
    raise foreign_token()


def cut(items: Iterable[T], listing: Listing, pager: Pager | None = None) -> Iterator[T]:
    """With a pager, the items begin after its previous page."""
    if pager is None or pager.last_id is None:
        return islice(islice(items, listing.offset, None), listing.limit)
    return islice(items, listing.limit and max(0, listing.limit - pager.offset))


def nodes_of(tree: VisibleTree, matches: Iterable[Match]) -> Iterator[Node]:
    """Reads ahead only where records are missing."""
    remaining, size = iter(matches), 32
    for match in remaining:
        if match.record:
            yield tree.node(match.visit, match.record)
        else:
            yield from tree.nodes(each.visit for each in (match, *islice(remaining, size - 1)))
            size = min(2 * size, 256)
