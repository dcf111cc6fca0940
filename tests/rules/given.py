"""`given(commands).when(command)` returns the events that the rules decide, without a database."""

from datetime import UTC, datetime
from itertools import count

from command_service.rules.decide import decide
from command_service.rules.situation import Situation
from tests import site as s
from treering._server.graph.apply import EventOccasion, apply_event
from treering._server.graph.gaps import Gaps
from treering._server.graph.records import WorkspaceRecord
from treering._server.graph.sort_keys import key_between
from treering._server.graph.stored import in_sibling_order
from treering._server.graph.traversal import children_of
from treering.model.commands import validated
from treering.model.content_model import ContentModel
from treering.model.dimensions import Dimensions
from treering.model.node_type_declarations import build_node_types

NOW = datetime(2030, 1, 1, tzinfo=UTC)
LIVE = WorkspaceRecord(name="live", content_stream_id="stream", stream=1)
# What every event begins with.
HERE = {"workspace_name": "live", "content_stream_id": "stream"}


class MemoryGraph:
    """One workspace: the view that rules read, and the graph that events are applied to."""

    def __init__(self):
        self._aggregates = {}
        self.gaps = Gaps()

    def aggregate(self, id_):
        return self._aggregates.get(id_)

    def aggregates(self, ids):
        return {id_: self._aggregates[id_] for id_ in ids if id_ in self._aggregates}

    def all_aggregates(self):
        return list(self._aggregates.values())

    def nodes(self, placements):
        return [self._aggregates[x.aggregate_id].nodes[x.origin] for x in placements]

    def lineages(self, point, ids):
        found, placed = {}, {x.aggregate_id: x for x in self._placements(point)}
        for id_ in ids:
            while id_ in placed:
                found[id_], id_ = placed[id_], placed[id_].parent_id
        return found

    def children(self, point, after, limit, backwards=False):
        placed = in_sibling_order(self._placements(point), backwards)
        return {
            parent: [
                x
                for x in placed
                if x.parent_id == parent
                if not key or (x.sort_key < key if backwards else x.sort_key > key)
            ][:limit]
            for parent, key in after.items()
        }

    def child_ids(self, parent_id):
        return [
            each.id
            for each in self.all_aggregates()
            if any(x.parent_id == parent_id for x in each.placements.values())
        ]

    def named_children(self, parent_id, name):
        return [x for x in self.all_aggregates() if x.name == name and parent_id in x.parent_ids]

    def count_placements(self, point):
        return len(self._placements(point))

    def _placements(self, point):
        return [x.placements[point] for x in self.all_aggregates() if point in x.placements]

    # For `apply_event`

    def workspace(self, name):
        return LIVE

    def view(self, workspace):
        return self

    def put(self, position, workspace, old, new):
        self._aggregates[new.id] = new
        self.gaps.note(new)
        if not new.placements:
            del self._aggregates[new.id]

    def take_sort_key(self, point, parent_id, before):
        previous = self.children(point, {parent_id: before}, 1, backwards=True)[parent_id]
        return key_between(previous[0].sort_key if previous else None, before or None)

    def _needs_nothing(self, *arguments, **options):
        pass

    put_workspace = weigh = trim = write_pending = forget = _needs_nothing


class Scenario:
    def __init__(self):
        self.graph = MemoryGraph()
        self._positions, self._numbers = count(1), count(1)
        self.configured()

    def configured(self, node_types=None, dimensions=s.DIMENSIONS):
        """The model of tests/site.py from here on, with more node types or other dimensions."""
        types = build_node_types([("site", s.NODE_TYPES), ("more", node_types or {})])
        self.model = ContentModel("default", types, Dimensions(dimensions))
        return self

    def after(self, *commands):
        for command in commands:
            self.having(*self.when(command))
        return self

    def having(self, *events):
        for event in events:
            apply_event(self.graph, event, EventOccasion(next(self._positions), NOW, NOW), "")
        return self

    def when(self, command):
        return list(self.decision(command).events)

    def decision(self, command, recorded=None):
        graph = self.graph
        situation = Situation(self.model, LIVE, graph, NOW, self._new_id, recorded, gaps=graph.gaps)
        return decide(situation, validated(command))

    def aggregate(self, id_):
        return self.graph.aggregate(id_)

    def children(self, parent_id, point=s.EN):
        return [each.aggregate_id for each in children_of(self.graph, point, parent_id)]

    def _new_id(self):
        return f"new-{next(self._numbers)}"


def given(*commands):
    """After the root."""
    return Scenario().after(s.ROOT, *commands)


def succeeding(siblings):
    """By point, the node before which an event puts its own. None is the end."""
    return {each.dimension_space_point: each.node_aggregate_id for each in siblings}


def outline(events):
    return [(type(each), each.node_aggregate_id) for each in events]
