"""What a hook has changed in a command."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from treering.model.commands import Command
from treering.model.explanations import FieldChange, HookEffect
from treering.model.values import shortened

_MOST_CHANGES = 10
_VALUE_LENGTH = 200
# So much of what two long values have in common is shown before their first difference.
_LEAD = 30

Effects = tuple[HookEffect, ...]


class Snapshot(NamedTuple):
    """A command as it is now, whatever a hook does to its maps afterwards."""

    type: str
    json: bytes

    @classmethod
    def of(cls, command: Command) -> Snapshot:
        return cls(type(command).__name__, msgspec.json.encode(command))


def subject_of(command: Command) -> str | None:
    """The aggregate that it is about; for a copy, the source."""
    return getattr(command, "node_aggregate_id", getattr(command, "source_node_aggregate_id", None))


def effects_of(hook: str, before: Snapshot, after: Snapshot) -> Effects:
    """One, or none if the hook has changed nothing."""
    if before == after:
        return ()
    old, new = dict(_fields(before)), dict(_fields(after))
    if not (names := [name for name in old | new if old.get(name) != new.get(name)]):
        return ()
    changes = tuple(_change(name, old.get(name), new.get(name)) for name in names[:_MOST_CHANGES])
    return (HookEffect(hook=hook, changes=changes, change_count=len(names)),)


def _fields(command: Snapshot) -> Iterator[tuple[str, str]]:
    """Each entry of a map counts as a field."""
    yield "command", _as_json(command.type)
    for name, value in msgspec.json.decode(command.json).items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", _as_json(each)) for key, each in value.items())
        elif value not in (None, []):
            yield name, _as_json(value)


def _as_json(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()


def _change(name: str, before: str | None, after: str | None) -> FieldChange:
    start = 0
    if before and after and max(len(before), len(after)) > _VALUE_LENGTH:
        lengths = range(1, min(len(before), len(after)) + 1)
        shared = bisect_left(lengths, True, key=lambda n: before[:n] != after[:n])
        start = max(0, shared - _LEAD)
    return FieldChange(
        field=name,
        before=before and _excerpt(before, start),
        after=after and _excerpt(after, start),
    )


def _excerpt(text: str, start: int) -> str:
    text = f"…{text[start:]}" if start else text
    return shortened(text, _VALUE_LENGTH)
