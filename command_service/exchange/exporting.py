"""Writes events as the lines of events.jsonl."""

from __future__ import annotations

from typing import Any

import msgspec

from command_service.log.event_log import StoredEvent
from treering._server.telemetry import tracing


def export_line(event: StoredEvent) -> bytes:
    metadata = msgspec.json.decode(event.metadata)
    if isinstance(metadata, dict):
        # A trace belongs to this installation, not to the content.
        metadata.pop(tracing.HEADER, None)
    line = {
        "identifier": event.id,
        "type": event.type,
        "payload": _as_php_writes_it(msgspec.json.decode(event.payload)),
        "metadata": metadata or [],
    }
    return msgspec.json.encode(line) + b"\n"


def _as_php_writes_it(part: Any) -> Any:
    """The format has `[]` for an empty map. Users' own values stay as they are."""
    if isinstance(part, list):
        return [_as_php_writes_it(each) for each in part]
    if not isinstance(part, dict):
        return part
    if part.keys() == {"value", "type"} and isinstance(part["type"], str):
        return part
    return {key: _as_php_writes_it(value) for key, value in part.items()} or []
