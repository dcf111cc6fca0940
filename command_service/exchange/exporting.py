"""Writes a root workspace's events as the lines of events.jsonl."""

from __future__ import annotations

import math
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import replace

from command_service.exchange.neos_values import NeosValues, in_whole_seconds, is_typed_value
from command_service.exchange.registry import Registry
from command_service.log.event_log import EventLog, StoredEvent
from treering._server.graph.records import Layer, WorkspaceRecord
from treering._server.telemetry import tracing
from treering._wire.export_format import NOTE, Note
from treering._wire.json_lines import LINE_LENGTH
from treering.errors import LimitExceeded
from treering.model.events import decode_metadata

_ASSETS_ON_A_LINE = 100


class Export:
    """The same workspace and position always give the same bytes."""

    def __init__(self, log: EventLog, workspace: WorkspaceRecord, position: int) -> None:
        self._layer = Layer(workspace.stream, position)
        self._after = 0
        registry, count = Registry.of(log, workspace, position), log.stream_length(self._layer)
        self._values = NeosValues(registry)
        self._opening = Note(events=count, sites=registry.sites, migrations=registry.migrations)
        self._assets = iter(registry.assets.values())
        self._variants = iter(registry.variants.values())
        most = max(len(registry.assets), len(registry.variants))
        self._share = max(_ASSETS_ON_A_LINE, math.ceil(most / (count or 1)))

    def next_lines(self, log: EventLog) -> bytes:
        """Empty at the end."""
        events = log.stream_page(self._layer, self._after)
        beginnings = log.request_beginnings(self._layer.stream, [x.position for x in events])
        return b"".join(self._line(each, each.position in beginnings) for each in events)

    def _line(self, event: StoredEvent, begins_request: bool) -> bytes:
        payload, metadata = msgspec.json.decode(event.payload), msgspec.json.decode(event.metadata)
        note = replace(
            Note() if self._after else self._opening,
            assets=tuple(islice(self._assets, self._share)),
            variants=tuple(islice(self._variants, self._share)),
            classless=tuple(self._values.rewrite(payload, metadata.get("commandPayload"))),
        )
        # A trace belongs to this installation, not to the content.
        metadata.pop(tracing.HEADER, None)
        if initiated_at := decode_metadata(event.metadata).initiating_timestamp:
            metadata["initiatingTimestamp"] = in_whole_seconds(initiated_at)
            note = replace(note, microsecond=initiated_at.microsecond)
        else:
            metadata.pop("initiatingTimestamp", None)
        if begins_request and self._after:
            # Redirects follow from the states between requests.
            metadata["beginsRequest"] = True
        if note != Note():
            metadata[NOTE] = note
        self._after = event.position
        line = {
            "identifier": event.id,
            "type": event.type,
            "payload": _as_php_writes_it(payload),
            "metadata": metadata or [],
        }
        if len(encoded := msgspec.json.encode(line)) >= LINE_LENGTH:
            raise LimitExceeded("There are too many assets for so few events to carry them.")
        return encoded + b"\n"


def _as_php_writes_it(part: Any) -> Any:
    """The format has `[]` for an empty map. Users' own values stay as they are."""
    if isinstance(part, list):
        return [_as_php_writes_it(each) for each in part]
    if not isinstance(part, dict) or is_typed_value(part):
        return part
    return {key: _as_php_writes_it(value) for key, value in part.items()} or []
