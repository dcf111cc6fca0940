"""The cache tags of content reads that a request may have altered."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

from projection_worker.content_graph.ancestry import Ancestry
from projection_worker.content_graph.change_tags import ChangeTags
from projection_worker.content_graph.journal import Journal, Touch
from projection_worker.content_graph.requests import GraphRequest
from treering._server.graph.records import Aggregate
from treering._server.graph.source import View
from treering.model.cache_tags import MOST_FLUSHED, TagKind, WorkspaceTags, tags_of_workspace
from treering.model.content_model import ContentModel
from treering.model.node_types import NodeTypes
from treering.model.points import EMPTY_POINT


class StaleTags:
    """The requests of one batch share what is known about ancestors."""

    def __init__(self, journal: Journal, model: ContentModel) -> None:
        self._journal = journal
        self._model = model
        self._gatherers: dict[str, ChangeTags] = {}
        # Of the last request that was asked about.
        self._position = -1

    def of_request(self, put_off: set[str] | None = None) -> set[str]:
        journal = self._journal
        if journal.start != self._position or journal.start == journal.batch_start:
            self._gatherers.clear()
        self._position, tags = -1, set[str]()
        for name, touches in journal.touches.items():
            if put_off is None:
                tags |= self._in_workspace(name, touches)
                continue
            workspace = self._workspace(name)
            if workspace.whole in put_off:
                # The batch ends by dropping every read of it anyway.
                self._gatherers.pop(name, None)
            else:
                put_off |= self._in_workspace(name, touches)
            is_whole = name in journal.wholly_changed
            tags.update([workspace.whole] if is_whole else workspace.of_aggregates(touches))
        self._position = journal.last.position
        return tags

    def _in_workspace(self, name: str, touches: Mapping[str, Touch]) -> set[str]:
        is_noted = name not in self._journal.wholly_changed
        found = self._of(name, touches) if is_noted else self._compared(name)
        if found is None or len(found) > MOST_FLUSHED:
            return {self._workspace(name).whole}
        return found

    def _of(self, name: str, touches: Mapping[str, Touch]) -> set[str]:
        if (gatherer := self._gatherers.get(name)) is None:
            graph = self._journal.graph
            workspace = graph.workspace(name)
            assert workspace is not None
            gatherer = self._gatherers[name] = self._gatherer(name, graph.view(workspace))
        gatherer.tags, gatherer.has_time = set(), self._journal.is_keeping_up
        if any(map(_bears_on_descendants, touches.values())):
            now = gatherer.view.aggregate
            gatherer.before.aggregate = lambda id_: touches[id_].old if id_ in touches else now(id_)
            gatherer.after = self._ancestry(name, now)
        for touch in touches.values():
            old, new = touch.old, touch.new
            if old is None:
                if new:
                    gatherer.created(new, len(touches) > 1 and _has_new_parent(new, touches))
            elif self._journal.erasure:
                gatherer.erased(old)
            else:
                gatherer.changed(old, new)
            if len(gatherer.tags) > MOST_FLUSHED:
                break
        gatherer.before = gatherer.after
        return gatherer.tags

    def _compared(self, name: str) -> set[str] | None:
        self._gatherers.pop(name, None)
        if (span := self._journal.short_span(name)) is None:
            return None
        ids, gatherer = list(span.ids), self._gatherer(name, span.after)
        gatherer.has_time = True
        before, after = span.before.aggregates(ids), span.after.aggregates(ids)
        gatherer.before = self._ancestry(name, _with_ancestors_at_hand(span.before, before))
        gatherer.after = self._ancestry(name, _with_ancestors_at_hand(span.after, after))
        for id_ in ids:
            if id_ in before:
                gatherer.changed(before[id_], after.get(id_))
            elif id_ in after:
                gatherer.created(after[id_])
        # Its unpublished changes are others now.
        return {*gatherer.tags, self._workspace(name).tag(TagKind.ANY_NODE)}

    def _workspace(self, name: str) -> WorkspaceTags:
        return tags_of_workspace(self._model.repository, name)

    def _gatherer(self, name: str, view: View) -> ChangeTags:
        return ChangeTags(self._workspace(name), self._model.sorts, view)

    def _ancestry(self, name: str, aggregate: Callable[[str], Aggregate | None]) -> Ancestry:
        return Ancestry(self._workspace(name).scope, self._model.sorts, aggregate)


class ContentGraphRequest(GraphRequest):
    """Is the `ContentRequest` that hooks get."""

    def __init__(self, journal: Journal, node_types: NodeTypes, stale_tags: StaleTags) -> None:
        super().__init__(journal, node_types)
        self.cache_tags = stale_tags.of_request


def _with_ancestors_at_hand(
    view: View, level: Mapping[str, Aggregate]
) -> Callable[[str], Aggregate | None]:
    """Looks aggregates up. The ancestors of these are read ahead, a level at a time."""
    known, others = dict(level), cache(view.aggregate)
    while ids := {x for each in level.values() for x in each.parent_ids if x not in known}:
        known.update(level := view.aggregates(ids))
    return lambda id_: known.get(id_) or others(id_)


def _bears_on_descendants(touch: Touch) -> bool:
    old, new = touch.old, touch.new
    if old is None:
        # A root may find orphans waiting.
        return bool(new and EMPTY_POINT in new.nodes and not new.parent_ids)
    return (
        new is None
        or old.placements is not new.placements
        or old.node_type_name != new.node_type_name
    )


def _has_new_parent(new: Aggregate, touches: Mapping[str, Touch]) -> bool:
    return all(id_ in touches and touches[id_].old is None for id_ in new.parent_ids)
