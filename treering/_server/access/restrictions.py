"""Which aggregates are withheld from a caller: restricted documents, with all that lies below them.

Permissions are content, so the past and a fork have their own. Those of today hold there as well:
else a role that was taken away would live on in every older state.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import msgspec

from treering._server.access.rights import may_read
from treering._server.graph.records import Layer, Placement, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.stored import StoredGraph, StoredView, layer_parameters
from treering._server.graph.traversal import Visit, chunks, families_of
from treering._server.postgres.statements import Statements, as_json, integer_array
from treering.model.documents import PERMISSIONS
from treering.model.points import Point

_SQL = Statements(__package__, "restrictions.sql")


def has_restrictions(graph: StoredGraph) -> bool:
    """Whether any stored version, of any workspace or time, has permissions."""
    return bool(_rows(graph, "any_permissions"))


def is_any_used(graph: StoredGraph, ids: Collection[str], position: int) -> bool:
    """Whether any workspace had one of these ids at the position or before."""
    return bool(_rows(graph, "any_used", ids=as_json(ids), position=position))


class Present:
    """What today's workspaces withhold, of the content of one as it was at a position."""

    def __init__(
        self,
        roles: frozenset[str],
        today: StoredGraph,
        workspace: WorkspaceRecord,
        position: int,
        named: Callable[[str], WorkspaceRecord | None],
    ) -> None:
        """`named` finds a workspace of today."""
        self._roles = roles
        self._today = today
        own = workspace.layers(position)
        self._streams = {each.stream for each in own}
        root, self._since = own[-1].stream, own[-1].position
        # By its stream, since the names in between may have gone or lead elsewhere by now.
        judges: dict[int, tuple[Layer, ...]] = {root: (Layer(root, today.position),)}
        above = named(workspace.name) or named(workspace.base_name or "")
        seen: set[str] = set()
        while above and above.name not in seen:
            seen.add(above.name)
            judges[above.stream] = above.layers(today.position)
            above = named(above.base_name) if above.base_name else None
        if position == today.position:
            del judges[workspace.stream]
        self._judges = judges

    def withheld(self, ids: Collection[str]) -> set[str]:
        if not (ids and self._judges):
            return set()
        children: dict[str, list[str]] = defaultdict(list)
        for layers in self._judges.values():
            span = layer_parameters(layers)
            for parent, child in _rows(self._today, "ancestry", ids=as_json(list(ids)), **span):
                children[parent].append(child)
        rows = _rows(
            self._today,
            "last_permissions",
            ids=as_json([*{*ids, *children}]),
            streams=integer_array(self._judges),
            since=self._since,
            position=self._today.position,
        )
        return _with_descendants(self._closed(rows), children).intersection(ids)

    def suspects(self, view: View) -> Iterator[str]:
        """All that may be withheld from the view. It costs the subtrees of closed documents."""
        streams = integer_array({*self._streams, *self._judges})
        closed = self._closed(_rows(self._today, "all_permissions", streams=streams))
        yield from closed
        for each in (view, *(StoredView(self._today.rows, x) for x in self._judges.values())):
            for ids in chunks(closed, 256):
                found = each.aggregates(ids).values()
                yield from ids_below(each, (x for top in found for x in top.placements.values()))

    def _closed(self, rows: Iterable[tuple[str, str]]) -> set[str]:
        return {id_ for id_, text in rows if not may_read(self._roles, _as_properties(text))}


class Restrictions:
    """In one view. A verdict is kept, so an id that was free stays open whatever it becomes."""

    def __init__(
        self,
        roles: frozenset[str],
        view: View,
        withheld_today: Callable[[Collection[str]], set[str]],
    ) -> None:
        self._roles = roles
        self._view = view
        self._withheld_today = withheld_today
        self._is_withheld: dict[str, bool] = {}

    def allow(self, ids: Iterable[str]) -> None:
        self._is_withheld.update(dict.fromkeys(ids, False))

    def withheld(self, ids: Collection[str]) -> set[str]:
        """Those that are, or at any point lie below, a document that the roles may not read."""
        known = self._is_withheld
        closed: set[str] = set()
        existing: list[str] = []
        children: dict[str, list[str]] = defaultdict(list)
        level = {id_ for id_ in ids if id_ not in known}
        unjudged = set(level)
        while level:
            for each in self._view.aggregates(level).values():
                existing.append(each.id)
                if not all(may_read(self._roles, x.properties) for x in each.nodes.values()):
                    closed.add(each.id)
                for parent_id in each.parent_ids:
                    children[parent_id].append(each.id)
            level = {id_ for id_ in children if id_ not in known} - unjudged
            unjudged |= level
        closed |= self._withheld_today(existing)
        closed.update(id_ for id_ in children if known.get(id_))
        found = _with_descendants(closed, children)
        known.update((id_, id_ in found) for id_ in unjudged)
        return {id_ for id_ in ids if known[id_]}

    def among(self, ids: Iterable[str]) -> Iterator[str]:
        """For any number of ids, which are read as they are needed."""
        for chunk in chunks(ids, 256):
            yield from self.withheld(chunk)


def ids_below(view: View, tops: Iterable[Placement]) -> Iterator[str]:
    by_point: dict[Point, list[Placement]] = defaultdict(list)
    for top in tops:
        by_point[top.point].append(top)
    for level in by_point.values():
        while level := [x for _, family in families_of(view, map(Visit, level)) for x in family]:
            yield from (each.aggregate_id for each in level)


def _with_descendants(tops: set[str], children: dict[str, list[str]]) -> set[str]:
    found, level = set(tops), tops
    while level := {child for id_ in level for child in children.get(id_, ())} - found:
        found |= level
    return found


def _as_properties(permissions: str) -> dict[str, Any]:
    return {PERMISSIONS: msgspec.json.decode(permissions)}


def _rows(graph: StoredGraph, statement: str, **parameters: Any) -> list[Any]:
    return graph.connection.execute(_SQL(statement, graph.schema), parameters).fetchall()
