"""The queries of `treering.model.queries.Subgraph`, which documents them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, starmap

from msgspec.structs import replace

from treering._server.graph.queries.context import QueryContext
from treering._server.graph.queries.listing import count_nodes, list_nodes
from treering._server.graph.queries.matching import Matcher
from treering._server.graph.queries.references import Incoming, Outgoing
from treering._server.graph.queries.scopes import Children, Descendants
from treering._server.graph.queries.steps import foreign_token
from treering._server.graph.queries.visible_tree import VisibleTree
from treering._server.graph.records import NO_PARENT, NodeRecord
from treering._server.graph.traversal import Visit, chunks, pre_order
from treering.errors import InvalidArgumentException
from treering.model.filters import ALL_NODES, ALL_REFERENCES, NodeFilter, ReferenceFilter
from treering.model.nodes import Node, Reference, SubtreeEntry
from treering.model.points import Point

_ABSOLUTE_PATH = re.compile(r"/<([^>]+)>(/.*)?")
_RELATIVE_PATH = re.compile(r"/*([A-Za-z0-9-]+(/[A-Za-z0-9-]+)*/?)?")


class LocalSubgraph:
    def __init__(
        self,
        context: QueryContext,
        workspace_name: str,
        point: Point,
        excluded_tags: frozenset[str],
    ) -> None:
        self._context = context
        self._address = (workspace_name, point, excluded_tags)

    def _tree(self) -> VisibleTree:
        # One for each query: a hook may keep this object while its workspace is forked anew.
        return VisibleTree(self._context, *self._address)

    def find_node_by_id(self, node_aggregate_id: str) -> Node | None:
        tree = self._tree()
        return _first(tree, tree.line(node_aggregate_id))

    def find_nodes_by_ids(self, node_aggregate_ids: Sequence[str]) -> list[Node]:
        tree = self._tree()
        visits = list(tree.visits(dict.fromkeys(node_aggregate_ids)))
        return self._context.pager.take(tree.nodes(visits))

    def find_root_nodes(self) -> list[Node]:
        tree = self._tree()
        tree.notes.children(None)
        return self._context.pager.take(tree.nodes(tree.roots()))

    def find_root_node_by_type(self, node_type_name: str) -> Node | None:
        tree = self._tree()
        return _first(tree, _root_of_type(tree, node_type_name))

    def find_parent_node(self, node_aggregate_id: str) -> Node | None:
        tree = self._tree()
        return _first(tree, tree.line(node_aggregate_id)[1:])

    def find_node_by_path(self, node_aggregate_id: str, path: str) -> Node | None:
        tree = self._tree()
        return _descend(tree, tree.line(node_aggregate_id), path)

    def find_node_by_absolute_path(self, path: str) -> Node | None:
        if not (match := _ABSOLUTE_PATH.fullmatch(path)):
            raise InvalidArgumentException(f"{path!r} is no absolute path like /<Acme:Sites>/a/b.")
        tree = self._tree()
        return _descend(tree, _root_of_type(tree, match[1]), match[2] or "")

    def retrieve_node_path(self, node_aggregate_id: str) -> str:
        tree = self._tree()
        line = tree.line(node_aggregate_id)
        if not line or line[-1].placement.parent_id != NO_PARENT:
            raise InvalidArgumentException(f"{node_aggregate_id!r} is not in this subgraph.")
        path = f"/<{tree.view.nodes([line[-1].placement])[0].node_type_name}>"
        for visit in reversed(line[:-1]):
            if visit.placement.name is None:
                raise InvalidArgumentException(f"There is no path, for {visit.id!r} has no name.")
            path += f"/{visit.placement.name}"
        return path

    def find_child_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        tree = self._tree()
        if line := tree.line(node_aggregate_id):
            tree.notes.children(line[0], filter)
        return list_nodes(tree, Children(tree, line[0]) if line else None, filter)

    def count_child_nodes(self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES) -> int:
        tree = self._tree()
        if line := tree.line(node_aggregate_id):
            tree.notes.child_count(line[0], filter)
        return count_nodes(tree, Children(tree, line[0]) if line else None, filter)

    def find_preceding_sibling_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        return self._siblings(node_aggregate_id, filter, backwards=True)

    def find_succeeding_sibling_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        return self._siblings(node_aggregate_id, filter, backwards=False)

    def _siblings(self, aggregate_id: str, filter: NodeFilter, backwards: bool) -> list[Node]:
        if filter.ordering:
            raise InvalidArgumentException("Siblings come nearest first; leave out `ordering`.")
        tree = self._tree()
        if not (line := tree.line(aggregate_id)):
            return list_nodes(tree, None, filter)
        tree.notes.siblings(line[0], filter)
        siblings = Children(tree, line[0].parent, line[0].placement.sort_key, backwards)
        return list_nodes(tree, siblings, filter)

    def find_ancestor_nodes(self, node_aggregate_id: str, node_types: str = "") -> list[Node]:
        tree = self._tree()
        found = _upwards(tree, node_aggregate_id, node_types, skip=1)
        return self._context.pager.take(starmap(tree.node, found))

    def count_ancestor_nodes(self, node_aggregate_id: str, node_types: str = "") -> int:
        return sum(1 for _ in _upwards(self._tree(), node_aggregate_id, node_types, skip=1))

    def find_closest_node(self, node_aggregate_id: str, node_types: str = "") -> Node | None:
        tree = self._tree()
        return next(starmap(tree.node, _upwards(tree, node_aggregate_id, node_types, skip=0)), None)

    def find_descendant_nodes(
        self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES
    ) -> list[Node]:
        tree = self._tree()
        if line := tree.line(node_aggregate_id):
            tree.notes.descendants(line[0], filter)
        return list_nodes(tree, Descendants(tree, line[0]) if line else None, filter)

    def count_descendant_nodes(self, node_aggregate_id: str, filter: NodeFilter = ALL_NODES) -> int:
        tree = self._tree()
        if line := tree.line(node_aggregate_id):
            tree.notes.descendant_count(line[0], filter)
        return count_nodes(tree, Descendants(tree, line[0]) if line else None, filter)

    def find_subtree(
        self,
        node_aggregate_id: str,
        node_types: str = "",
        maximum_levels: int | None = None,
        only_present_references: bool = False,
    ) -> list[SubtreeEntry]:
        if maximum_levels is not None and maximum_levels < 0:
            raise InvalidArgumentException("`maximum_levels` must be at least 0.")
        tree, pager = self._tree(), self._context.pager
        matcher = Matcher(tree, NodeFilter(node_types=node_types))
        if not (line := tree.line(node_aggregate_id)):
            return []
        top = line[0]

        def admit(visits: list[Visit]) -> list[Visit]:
            shown = [visit for visit in visits if tree.shows(visit.placement)]
            return [visit for visit, _ in matcher.matches(shown)] if node_types else shown

        path = _path_to_last(tree, top, pager.last_id) if pager.last_id else [top]
        last_level = None if maximum_levels is None else top.level + maximum_levels
        visits = chain([] if pager.last_id else path, pre_order(tree.view, path, admit, last_level))
        members = tree.notes.subtree(top, node_types, maximum_levels, tree.with_records(visits))
        entries: Iterable[SubtreeEntry] = (
            SubtreeEntry(visit.level - top.level, tree.node(visit, record))
            for visit, record in members
        )
        if only_present_references:
            entries = _without_absent_targets(tree, entries)
        return pager.take(entries, resumed=True)

    def find_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> list[Reference]:
        return Outgoing(self._tree(), filter).listed(node_aggregate_id)

    def count_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> int:
        return Outgoing(self._tree(), filter).count(node_aggregate_id)

    def find_back_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> list[Reference]:
        return Incoming(self._tree(), filter, node_aggregate_id).listed()

    def count_back_references(
        self, node_aggregate_id: str, filter: ReferenceFilter = ALL_REFERENCES
    ) -> int:
        return Incoming(self._tree(), filter, node_aggregate_id).count()

    def count_nodes(self) -> int:
        tree = self._tree()
        tree.notes.node_count()
        return tree.view.count_placements(tree.point)


def _first(tree: VisibleTree, visits: list[Visit]) -> Node | None:
    return tree.node(visits[0], *tree.view.nodes([visits[0].placement])) if visits else None


def _root_of_type(tree: VisibleTree, node_type_name: str) -> list[Visit]:
    tree.spelling.check_node_types([node_type_name])
    tree.notes.child_count(None)
    roots = tree.with_records(tree.roots())
    return [visit for visit, record in roots if record.node_type_name == node_type_name]


def _upwards(
    tree: VisibleTree, aggregate_id: str, node_types: str, skip: int
) -> Iterator[tuple[Visit, NodeRecord]]:
    matcher = Matcher(tree, NodeFilter(node_types=node_types))
    return matcher.matches(tree.line(aggregate_id)[skip:])


def _descend(tree: VisibleTree, start: list[Visit], path: str) -> Node | None:
    if not _RELATIVE_PATH.fullmatch(path):
        raise InvalidArgumentException(f"{path!r} is no path of node names like a/b.")
    visit = start[0] if start else None
    for name in filter(None, path.lower().split("/")):
        visit = visit and tree.child_named(visit, name)
    return _first(tree, [visit] if visit else [])


def _path_to_last(tree: VisibleTree, top: Visit, last_id: str) -> list[Visit]:
    line = tree.lines([last_id], tracked=False).get(last_id, [])
    path = line[::-1][top.level :]
    if not path or path[0].id != top.id:
        raise foreign_token()
    return path


def _without_absent_targets(
    tree: VisibleTree, entries: Iterable[SubtreeEntry]
) -> Iterator[SubtreeEntry]:
    for chunk in chunks(entries, 32, 256):
        present = tree.lines({link.target for each in chunk for link in each.node.references})
        for entry in chunk:
            links = tuple(link for link in entry.node.references if link.target in present)
            yield SubtreeEntry(entry.level, replace(entry.node, references=links))
