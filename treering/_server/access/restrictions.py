"""Which aggregates are withheld from a caller: restricted documents, with all that lies below them.

Permissions are content, so the past and a fork have their own. Those of today hold there as well:
else a role that was taken away would live on in every older state. What no longer exists is
judged by how it ended, so neither a removal nor a later node with the same id uncovers anything.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import msgspec

from treering._server.access.rights import may_read
from treering._server.graph.records import Layer, Placement, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.stored import StoredGraph, layer_parameters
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
        named: Callable[[str], WorkspaceRecord | None] | None = None,
    ) -> None:
        """`named` finds a workspace of today, where some may have no rows yet."""
        self._roles = roles
        self._today = today
        self._named = named or today.workspace
        # The streams that have a say, each with the position after which it has.
        self._since: dict[int, int] = {}
        # The workspaces of today among them.
        self._judges: dict[int, tuple[Layer, ...]] = {}
        self._follow(workspace, position)
        self._since |= {each.stream: each.position for each in workspace.layers(position)}
        self._streams = {*self._since, *(x.stream for each in self._judges.values() for x in each)}
        if position == today.position:
            del self._since[workspace.stream]
            self._judges.pop(workspace.stream, None)

    def _follow(self, workspace: WorkspaceRecord, position: int) -> None:
        """Through each rebase, publish and discard since, of the workspace and of its bases."""
        followed: dict[str, int] = {}
        waiting = [(workspace.name, position), *_fork_of(workspace)]
        while waiting:
            name, since = waiting.pop()
            if name in followed and followed[name] <= since:
                continue
            followed[name] = since
            for each in self._streams_of(name, since):
                self._since[each.stream] = since
                waiting += _fork_of(each)

    def _streams_of(self, name: str, since: int) -> Iterator[WorkspaceRecord]:
        if newest := self._named(name):
            if newest.inherited:
                self._judges[newest.stream] = newest.layers(self._today.position)
            yield newest
        if newest is None or newest.stream > since:
            span = {"since": since, "position": self._today.position}
            for (body,) in _rows(self._today, "streams_of_workspace", name=name, **span):
                yield msgspec.json.decode(body, type=WorkspaceRecord)

    def withheld(self, ids: Collection[str]) -> set[str]:
        if not (ids and self._since):
            return set()
        children: dict[str, list[str]] = defaultdict(list)

        def about_all(statement: str, span: dict[str, Any]) -> list[Any]:
            return _rows(self._today, statement, ids=as_json([*{*ids, *children}]), **span)

        for layers in self._judges.values():
            for parent, child in about_all("ancestry", layer_parameters(layers)):
                children[parent].append(child)
        later = {
            "streams": integer_array(self._since),
            "positions": integer_array(self._since.values()),
            "position": self._today.position,
        }
        for parent, child in about_all("last_ancestry", later):
            children[parent].append(child)
        closed = self._closed(about_all("last_permissions", later))
        return _with_descendants(closed, children).intersection(ids)

    def suspects(self) -> Iterator[str]:
        """All that may be withheld. It costs the subtrees of closed documents."""
        streams = integer_array(self._streams)
        level = self._closed(_rows(self._today, "all_permissions", streams=streams))
        found: set[str] = set()
        while level:
            yield from level
            found |= level
            level = {
                id_
                for ids in chunks(level, 256)
                for (id_,) in _rows(self._today, "all_children", ids=as_json(ids), streams=streams)
            } - found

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


def _fork_of(workspace: WorkspaceRecord) -> list[tuple[str, int]]:
    """Its base's name, and the position at which it left that."""
    return [(workspace.base_name, workspace.fork[0].position)] if workspace.base_name else []


def _with_descendants(tops: set[str], children: dict[str, list[str]]) -> set[str]:
    found, level = set(tops), tops
    while level := {child for id_ in level for child in children.get(id_, ())} - found:
        found |= level
    return found


def _as_properties(permissions: str) -> dict[str, Any]:
    return {PERMISSIONS: msgspec.json.decode(permissions)}


def _rows(graph: StoredGraph, statement: str, **parameters: Any) -> list[Any]:
    return graph.connection.execute(_SQL(statement, graph.schema), parameters).fetchall()
