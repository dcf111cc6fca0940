"""Which events belong to a page.

The graph keeps no past, and no event names its page. But few events say where a node is, and two
indexes find just those. They give the spans of positions in which each node was on the page, and
the index of aggregates then gives the newest events within these.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from heapq import merge
from operator import itemgetter
from typing import Any

from command_service.log.event_log import EventLog, StoredEvent
from command_service.log.past import Past
from command_service.pages.outline import Outline, Span
from treering._server.graph.pages import has_documents, is_document
from treering._server.graph.records import LATEST, WorkspaceRecord
from treering._server.graph.stored import StoredGraph, layer_parameters
from treering._server.graph.traversal import chunks
from treering._server.postgres.statements import Statements, as_json, integer_array
from treering.model import events as e
from treering.model.content_model import ContentModel

# By aggregate. An aggregate's spans do not overlap.
Spans = Mapping[str, Sequence[Span]]

_SQL = Statements(__package__, "outlines.sql")


class Chronicle:
    def __init__(
        self,
        graph: StoredGraph,
        model: ContentModel,
        workspace: WorkspaceRecord,
        roles: frozenset[str],
    ) -> None:
        layers = workspace.layers(graph.position)
        self.past = Past(EventLog(graph.connection, model.repository), layers)
        self.outlines: dict[str, Outline] = {}
        self._graph = graph
        self._model = model
        self._roles = roles
        self._layers = layer_parameters(layers)

    def _rows(self, statement: str, **parameters: Any) -> list[tuple[Any, ...]]:
        query = _SQL(statement, self._graph.schema)
        return self._graph.connection.execute(query, self._layers | parameters).fetchall()

    def _load(self, ids: Iterable[str]) -> None:
        for chunk in chunks(set(ids) - self.outlines.keys(), 128, 128):
            events: dict[str, list[tuple[int, e.Event]]] = defaultdict(list)
            for position, id_, *stored in self._rows("outline_events", ids=as_json(chunk)):
                events[id_].append((position, e.decode_event(*stored)))
            for id_ in chunk:
                in_order = merge(events[id_], self.past.dimension_events[::-1], key=itemgetter(0))
                self.outlines[id_] = Outline(in_order, self._roles)

    # Where nodes were

    def spans_on(self, page_id: str) -> Spans:
        self._load([page_id])
        level = {page_id: [Span()]}
        found: dict[str, set[Span]] = defaultdict(set, {page_id: {Span()}})
        only_tethered = not has_documents(self._model)
        while level:
            self._load(arrivals := self._arrivals(level, only_tethered))
            parents, level, only_tethered = level, {}, False
            for id_ in arrivals:
                if new := set(self._as_content(self.outlines[id_], parents)) - found[id_]:
                    found[id_] |= new
                    level[id_] = list(new)
        return {id_: _joined(spans) for id_, spans in found.items()}

    def _arrivals(self, parent_ids: Iterable[str], only_tethered: bool) -> list[str]:
        documents = [each for each in self._model.node_types if is_document(self._model, each)]
        asked = {"ids": as_json(list(parent_ids)), "documents": as_json(documents)}
        return [id_ for (id_,) in self._rows("arrivals", **asked, only_tethered=only_tethered)]

    def _as_content(self, outline: Outline, parents: Spans) -> Iterator[Span]:
        types = outline.types.items()
        as_content = [
            x for name, spans in types if not is_document(self._model, name) for x in spans
        ]
        for parent_id, stays in outline.stays.items():
            there = (z for x in stays for y in parents.get(parent_id, ()) for z in x.within(y))
            yield from (z for x in there for y in as_content for z in x.within(y))

    # Who could read them

    def readable(self, spans: Spans, withheld: Callable[[Collection[str]], set[str]]) -> Spans:
        """What has happened since a node, or one that it lay below, was last closed to the roles.

        That goes by whole requests, since nobody could read the states within one.
        """
        level: Collection[str] = list(spans)
        while (
            level := {x for id_ in level for x in self.outlines[id_].stays} - self.outlines.keys()
        ):
            self._load(level)
        opened = self._opened(withheld(list(self.outlines)))
        ends = self.request_ends({x for x in opened.values() if 0 < x < LATEST}) | {0: 0}
        return {
            id_: [y for x in each for y in x.within(Span(ends[opened[id_]] + 1))]
            for id_, each in spans.items()
            if opened[id_] < LATEST
        }

    def _opened(self, withheld: set[str]) -> dict[str, int]:
        outlines = self.outlines.items()
        opened = {id_: LATEST if id_ in withheld else x.open_since for id_, x in outlines}
        children: dict[str, list[tuple[str, Span]]] = defaultdict(list)
        for id_, outline in outlines:
            for parent_id, stays in outline.stays.items():
                children[parent_id] += [(id_, each) for each in stays]
        waiting = [id_ for id_ in opened if opened[id_]]
        while waiting:
            for id_, stay in children[parent_id := waiting.pop()]:
                until = min(opened[parent_id], stay.until)
                if stay.since < opened[parent_id] and until > opened[id_]:
                    opened[id_] = until
                    waiting.append(id_)
        return opened

    # Events

    def events(self, spans: Spans, until: int, limit: int) -> list[StoredEvent]:
        """The newest up to a position, newest first."""
        asked = [
            {"id": id_, **span._asdict()}
            for id_, each in spans.items()
            for whole in each
            for span in whole.within(Span(until=until))
        ]
        rows = self._rows("newest_events", spans=as_json(asked), limit=limit)
        return list(map(StoredEvent._make, rows))

    def request_ends(self, positions: Collection[int]) -> dict[int, int]:
        return dict(self._rows("request_ends", asked=integer_array(positions)))

    def publisher(self, published: int, request_end: int) -> str | None:
        """An imported event may have been published in another log."""
        rows = self._rows("publish_after", since=published, until=request_end)
        return e.decode_metadata(rows[0][0]).initiating_user_id if rows else None


def _joined(spans: Iterable[Span]) -> list[Span]:
    joined: list[Span] = []
    for each in sorted(spans):
        if joined and each.since <= joined[-1].until:
            joined[-1] = Span(joined[-1].since, max(joined[-1].until, each.until))
        else:
            joined.append(each)
    return joined
