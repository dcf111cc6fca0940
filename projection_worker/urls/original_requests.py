"""An import is one request, but redirects follow from the requests that it was exported from."""

from __future__ import annotations

from projection_worker.content_graph.journal import Journal
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.graph.versions import AggregateChange
from treering.model.events import Envelope, Event, decode_metadata


def begins_original_request(envelope: Envelope) -> bool:
    metadata = envelope.metadata_json
    return '"beginsRequest"' in metadata and decode_metadata(metadata).begins_request


class PartedJournal(Journal):
    """Beside the whole request, it notes the present part of it."""

    def __init__(self, graph: UnitOfWork) -> None:
        super().__init__(graph)
        self._later_part: Journal | None = None

    @property
    def is_in_request(self) -> bool:
        return self._is_open

    @property
    def part(self) -> Journal:
        return self._later_part or self

    def begin_part(self) -> None:
        self._later_part = Journal(self.graph)
        self.graph.on_change = self._note_change

    def note_event(self, event: Event, envelope: Envelope) -> None:
        if not self.is_in_request:
            self._later_part = None
        super().note_event(event, envelope)
        if self._later_part:
            self._later_part.note_event(event, envelope)

    def _note_change(self, change: AggregateChange) -> None:
        super()._note_change(change)
        if self._later_part:
            self._later_part._note_change(change)
