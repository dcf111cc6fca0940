"""Who came first. Of the siblings that ask for one path, the one that has asked longest holds it.

A claim's rank is the position at which its node began to ask, and the lowest wins. At first that is
the node's creation. A later rank is kept as a tag of the placement, and so goes wherever the
placement goes: into forks, into the past, and to another point. Only the net change of a request
counts, so a page that a publish takes away and puts back has never left.

A draft's own claims rank after all of its base's, as they will once they are published. Positions
do not tell that, since a long draft keeps its events when it moves on to a later fork.
"""

from __future__ import annotations

from typing import NamedTuple

from msgspec.structs import replace

from projection_worker.urls.slim_events import CREATED_AT, CREATED_ON
from treering._server.graph.records import Aggregate, NodeRecord, Placement, WorkspaceRecord
from treering._server.graph.source import View
from treering._server.graph.unit_of_work import UnitOfWork
from treering.model.content_model import ContentModel
from treering.model.events import Classification
from treering.model.identifiers import DISABLED, REMOVED
from treering.model.points import Point
from treering.model.urls import SEGMENT_PROPERTY

# No tag of a user's has a colon.
_RANK_TAG = "rank:"

# More than any position.
_PER_LAYER = 2**56

Rank = tuple[int, ...]


def takes_part(model: ContentModel, node_type_name: str) -> bool:
    node_type = model.node_types.get(node_type_name)
    return node_type is None or node_type.is_root or node_type.is_of_type(model.document_type)


def segment_of(placement: Placement, node: NodeRecord) -> str:
    return str(node.properties.get(SEGMENT_PROPERTY, placement.aggregate_id))


def rank_of(placement: Placement, node: NodeRecord) -> Rank:
    for tag in placement.tags:
        if tag.startswith(_RANK_TAG):
            return tuple(map(int, tag.split(":")[1:]))
    return _rank_at(node.properties.get(CREATED_AT, 0), node.properties.get(CREATED_ON, 0))


def _rank_at(position: int, layers: int) -> Rank:
    """It ends with the position."""
    return (layers * _PER_LAYER + position, position) if layers else (position,)


def _ranked(placement: Placement, rank: Rank) -> Placement:
    others = (tag for tag in placement.tags if not tag.startswith(_RANK_TAG))
    return replace(placement, tags=tuple(sorted([*others, _RANK_TAG + ":".join(map(str, rank))])))


class _Claim(NamedTuple):
    # Parent and segment. A site asks for its name, below whichever root.
    place: tuple[str | None, str]
    is_disabled: bool
    rank: Rank

    def continues(self, other: _Claim) -> bool:
        return (self.place, self.is_disabled) == (other.place, other.is_disabled)


class Claims:
    def __init__(self, graph: UnitOfWork, model: ContentModel) -> None:
        self._graph = graph
        self._model = model
        # The position before the request, and the claims of that time which it has given up.
        self._start = 0
        self._given_up: dict[tuple[int, str, Point], _Claim] = {}

    def begin_request(self, start: int) -> None:
        self._start, self._given_up = start, {}

    def renew(self, workspace: WorkspaceRecord, old: Aggregate, position: int) -> None:
        """After an event has changed an aggregate."""
        view = self._graph.view(workspace)
        if (new := view.aggregate(old.id)) is None:
            return
        ranked, layers = {}, len(workspace.fork)
        for point in {**old.placements, **new.placements}:
            was, now = self._claim(view, old, point), self._claim(view, new, point)
            rank = self._rank((workspace.stream, old.id, point), was, now, position, layers)
            if now and now.rank != rank:
                ranked[point] = _ranked(new.placements[point], rank)
        if ranked:
            renewed = replace(new, placements=new.placements | ranked)
            self._graph.put(position, workspace, new, renewed)

    def _rank(
        self,
        key: tuple[int, str, Point],
        was: _Claim | None,
        now: _Claim | None,
        position: int,
        layers: int,
    ) -> Rank:
        if was and now and now.continues(was):
            return was.rank
        if was and was.rank[-1] <= self._start:
            self._given_up.setdefault(key, was)
        if now and (first := self._given_up.get(key)):
            if now.continues(first):
                return first.rank
            if now.place == first.place and now.is_disabled:
                # Among the disabled, the URL stays with the one that was online last.
                return (-_rank_at(self._start, layers)[0], *first.rank)
        return _rank_at(position, layers)

    def _claim(self, view: View, aggregate: Aggregate, point: Point) -> _Claim | None:
        placement = aggregate.placements.get(point)
        if placement is None or REMOVED in placement.tags:
            return None
        node = aggregate.nodes[placement.origin]
        if not takes_part(self._model, node.node_type_name):
            return None
        parent = view.aggregate(placement.parent_id)
        is_site = parent is not None and parent.classification is Classification.ROOT
        return _Claim(
            (None, placement.name or aggregate.id)
            if is_site
            else (placement.parent_id, segment_of(placement, node)),
            DISABLED in placement.tags,
            rank_of(placement, node),
        )
