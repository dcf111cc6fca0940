"""Follows values from the named nodes to all that have taken them. It only reads."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from command_service.erasure import documents
from command_service.erasure.copies import Copies, lose_what_was_copied
from command_service.erasure.documents import Columns
from command_service.erasure.events import StoredEvents
from command_service.erasure.trail import Relation, Trail
from treering._server.erasure.erased import texts_of
from treering._server.erasure.texts import Texts, Weight, texts_in
from treering._server.graph.erasing import values_of, versions_of
from treering.model.bookmarks import Bookmark
from treering.model.documents import RECORD_TYPE


class Survey:
    def __init__(self, columns: Columns, stamped_by: str = "") -> None:
        """With `stamped_by`, the nodes lose that author's name from flows' stamps, and no more."""
        self.trails: dict[str, Trail] = {}
        self.bookmark = Bookmark()
        self.copies = Copies()
        self._columns = columns
        self._author = stamped_by
        self._waiting: dict[Trail, None] = {}
        # For each text that documents are searched for: who asks, and what the finds are to them.
        self._searches: dict[tuple[str, Trail, Relation], int] = {}

    def add(self, ids: Iterable[str], selection: frozenset[str] | None = None) -> None:
        for id_ in ids:
            self._trail(id_).selection = selection

    def _trail(self, id_: str, reached_through: str = "") -> Trail:
        if id_ not in self.trails:
            self.trails[id_] = Trail(id_, reached_through)
            self._waiting[self.trails[id_]] = None
        return self.trails[id_]

    def advance(self, events: StoredEvents, head: Bookmark) -> None:
        """After the first time, this costs what has been written since."""
        if self.bookmark.position:
            self._note_news(events, head.position)
        self.bookmark = head
        while True:
            while self._waiting:
                self._visit(self._waiting.popitem()[0], events)
            self._search(events)
            if not self._waiting:
                return

    def _note_news(self, events: StoredEvents, head: int) -> None:
        news = dict(events.rows("news", after=self.bookmark.position, until=head))
        has_copies = any(news.values())
        self.copies.note_news(news, has_copies)
        changed = self.trails if has_copies else news.keys() & self.trails.keys()
        self._waiting.update(dict.fromkeys(self.trails[each] for each in changed))

    def _visit(self, trail: Trail, events: StoredEvents) -> None:
        extent = trail.extent
        self._read(trail, events)
        if self._author:
            return documents.lose_stamps_of(trail, self._author)
        selected = filter(trail.is_selected, trail.property_names)
        trail.lose(wholly=(each for each in selected if each not in documents.NEVER_WHOLLY))
        lose_what_was_copied(trail)
        trail.lose_what_was_moved()
        if trail.has_flow_properties:
            documents.lose_what_flows_took(trail, self._columns)
        if trail.extent > extent:
            self._waiting.update(trail.dependents)
        if trail.lost:
            self._relate(trail, Relation.COPY, self.copies.of(trail, events))
        if documents.is_document(trail):
            self._follow_flows(trail, events)
        return None

    def _read(self, trail: Trail, events: StoredEvents) -> None:
        for event in events.of_node(trail.id, trail.read_until, self.bookmark.position):
            trail.read(event)
        if not trail.read_until:
            # After a crash, the graph may have values that the events have lost already.
            with events.connection.transaction():
                for version in versions_of(events.connection, events.schema, [trail.id]):
                    for name, value in values_of(version.node):
                        trail.hold(name, value)
        trail.read_until = self.bookmark.position

    def _relate(self, source: Trail, relation: Relation, ids: Iterable[str]) -> None:
        for id_ in ids:
            trail = self._trail(id_, source.id)
            if trail is not source and (source, relation) not in trail.sources:
                trail.sources[source, relation] = source.dependents[trail] = None
                self._waiting[trail] = None

    def _follow_flows(self, trail: Trail, events: StoredEvents) -> None:
        if trail.lost:
            self._relate(trail, Relation.MERGED, documents.merged_entities_of(trail))
        if trail.selection is None:
            return
        # Mastering would bring the values back from the sources.
        for source in (self._trail(each, trail.id) for each in documents.sources_of(trail)):
            trail.dependents[source] = None
            if source.selection is None:
                source.selection, self._waiting[source] = trail.selection, None
        self._relate(trail, Relation.RECORD, documents.records_of(trail))
        for uri in documents.uris_of(trail):
            self._searches.setdefault((uri, trail, Relation.MENTION), 0)
        if documents.has_unknown_record(trail):
            texts = self.texts(events, [trail])
            lost = (x for each in trail.lost.values() for x, _ in texts_in(each.value))
            for text in (each for each in lost if texts.weight_in(each) is Weight.TELLING):
                self._searches.setdefault((text, trail, Relation.RECORD), 0)

    def _search(self, events: StoredEvents) -> None:
        """No index leads from a text to the documents that once had it, so the log is read."""
        head = self.bookmark.position
        if not (due := {x: after for x, after in self._searches.items() if after < head}):
            return
        self._searches.update(dict.fromkeys(due, head))
        for id_ in events.documents_with({text for text, _, _ in due}, min(due.values()), head):
            self._read(found := self.trails.get(id_) or Trail(id_), events)
            held = {text for each in found.atoms.values() for text, _ in texts_in(each.value)}
            for text, source, relation in due:
                is_fit = relation is Relation.MENTION or RECORD_TYPE in found.node_types
                if text in held and is_fit:
                    self._relate(source, relation, [id_])

    def texts(self, events: StoredEvents, trails: Collection[Trail]) -> Texts:
        lost = ((x.path[0], x.in_place, None) for each in trails for x in each.lost.values())
        ids = [id_ for id_, each in self.trails.items() if each.extent]
        return texts_of(events.connection, events.schema, lost, ids)

    def due(self) -> Iterator[Trail]:
        """Each after those that it leads to, so that it still leads to them after a crash."""
        seen: set[Trail] = set()
        path: list[tuple[Trail | None, Iterator[Trail]]] = [(None, iter(self.trails.values()))]
        while path:
            if following := next((x for x in path[-1][1] if x not in seen), None):
                seen.add(following)
                path.append((following, iter(following.dependents)))
            elif (finished := path.pop()[0]) and finished.is_due:
                yield finished
