"""The cache tags of content reads that a request may have altered."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from itertools import islice

from projection_worker.content_graph.ancestry import Ancestry
from projection_worker.content_graph.change_tags import ChangeTags
from projection_worker.content_graph.journal import Journal, Touch
from treering._server.graph.records import Aggregate
from treering._server.graph.source import View
from treering.model.cache_tags import TagKind, WorkspaceTags, tags_of_workspace
from treering.model.content_model import ContentModel
from treering.model.events import Classification

# Beyond this, a cache is better off dropping all of the workspace.
_MOST_TAGS = 30_000
# Comparing a draft with what it was before a publish, a rebase or a discard takes statements. That
# is done up to this many aggregates, and early in a batch, so not by a worker that is behind.
_MOST_COMPARED = 500
_EARLY_REQUESTS = 4


class StaleTags:
    """For the requests of one batch, which share what is known about ancestors."""

    def __init__(self, journal: Journal, model: ContentModel) -> None:
        self._journal = journal
        self._model = model
        self._gatherers: dict[str, ChangeTags] = {}
        self._requests = 0
        # Of the last request that was asked about.
        self._position = -1

    def of_request(self) -> set[str]:
        journal = self._journal
        if journal.start != self._position:
            self._gatherers.clear()
        self._position, tags = -1, set[str]()
        self._requests += 1
        for name, touches in journal.touches.items():
            is_noted = name not in journal.wholly_changed
            found = self._of(name, touches) if is_noted else self._compared(name)
            if found is None or len(found) > _MOST_TAGS:
                found = {self._workspace(name).tag(TagKind.WORKSPACE)}
            tags |= found
        self._position = journal.last.position
        return tags

    def _of(self, name: str, touches: Mapping[str, Touch]) -> set[str]:
        if (gatherer := self._gatherers.get(name)) is None:
            graph = self._journal.graph
            workspace = graph.workspace(name)
            assert workspace is not None
            gatherer = self._gatherers[name] = self._gatherer(name, graph.view(workspace))
        gatherer.tags = set()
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
            if len(gatherer.tags) > _MOST_TAGS:
                break
        gatherer.before = gatherer.after
        return gatherer.tags

    def _compared(self, name: str) -> set[str] | None:
        self._gatherers.pop(name, None)
        if self._requests > _EARLY_REQUESTS or not is_forked_anew(self._journal, name):
            return None
        span = self._journal.span(name)
        assert span is not None
        ids = list(islice(span.ids, _MOST_COMPARED + 1))
        if len(ids) > _MOST_COMPARED:
            return None
        gatherer = self._gatherer(name, span.after)
        gatherer.before = self._ancestry(name, cache(span.before.aggregate))
        before, after = span.before.aggregates(ids), span.after.aggregates(ids)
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


def is_forked_anew(journal: Journal, workspace_name: str) -> bool:
    """For a workspace that has changed as a whole: whether it is still a draft of its base."""
    graph = journal.graph
    now = graph.workspace(workspace_name)
    if not (now and now.base_name) or len(journal.touches[workspace_name]) > _MOST_COMPARED:
        return False
    earlier = graph.as_of(journal.start).workspace(workspace_name)
    return earlier is not None and earlier.base_name == now.base_name


def _bears_on_descendants(touch: Touch) -> bool:
    old, new = touch.old, touch.new
    if old is None:
        # A root may find orphans waiting.
        return new is not None and new.classification is Classification.ROOT
    return (
        new is None
        or old.placements is not new.placements
        or old.node_type_name != new.node_type_name
    )


def _has_new_parent(new: Aggregate, touches: Mapping[str, Touch]) -> bool:
    return all(id_ in touches and touches[id_].old is None for id_ in new.parent_ids)
