"""What each step last gave to an entity, and who wins where editors have changed that since.

The entity's metadata has it by step, point and property, so it goes wherever the entity goes: into
a draft, through a publish, and back with a discard. It holds digests and never a value. They are
keys, because a search looks only at values.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any, Literal

import msgspec

from command_service.flows.documents.loads import loads_of
from command_service.flows.documents.nodes import values_by_point
from treering.flows import Content
from treering.model.comparing import Kind, classified
from treering.model.points import Point
from treering.model.record import Record

# The key in a document's metadata.
LAST_SOURCE = "lastSource"
_MOST_DIGESTS = 20
_SAVING = "/database"

Overwrite = Literal["changed", "always"]
_Digests = dict[str, None]


class Sourcing(Record, frozen=True, kw_only=True, omit_defaults=True):
    """How a step came by one value."""

    overwrite: Overwrite | None = None
    # A variant has it from the main point, for want of a value in its own language.
    inherited: bool = False
    # What the value was chosen by, such as a reference's keys. While these stay, the source has
    # not changed, even if the value has because its target was merged.
    keys: list[Any] | None = None


@dataclass(frozen=True, kw_only=True)
class Supplier:
    """A step in one job, as the source of entities' values."""

    name: str
    job_id: str
    overwrite: Overwrite = "changed"
    # It may give one entity several values in one job, each replacing the one before.
    repeats: bool = False
    # What it does not list, it has no value for.
    lists_all: bool = False

    def saving(self) -> Supplier:
        """What the step's code saves through `database` is a source beside the step's output."""
        return replace(self, name=self.name + _SAVING, lists_all=False)


class Verdict(Enum):
    WRITE = auto()
    # Another step has given the present value.
    LEAVE = auto()
    KEEP_EDITORS = auto()
    OVERWRITE_EDITORS = auto()


def same(one: Any, other: Any) -> bool:
    """Unlike `==`, which takes true for 1."""
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


class LastSource:
    """Of one entity, as it is stored."""

    def __init__(self, uri: str, metadata: Mapping[str, Any]) -> None:
        self._uri = uri
        self.by_step: dict[str, dict[str, dict[str, _Digests]]] = metadata.get(LAST_SOURCE, {})

    def digest(self, name: str, value: Any) -> str:
        """Equal values of two entities or properties have different ones."""
        kind, moment = classified(value, None)
        if kind is Kind.TIME:
            value = {"instant": moment.timestamp()}
        text = msgspec.json.encode([self._uri, name, value], order="sorted")
        return hashlib.blake2b(text, digest_size=8).hexdigest()

    def given(self, step: str, point: Point, name: str) -> Collection[str]:
        return self.by_step.get(step, {}).get(point.key, {}).get(name, ())

    def names_at(self, point: Point) -> set[str]:
        return {name for points in self.by_step.values() for name in points.get(point.key, ())}

    def givers(self, point: Point, name: str, value: Any) -> set[str]:
        """The steps that gave this value. A variant that a step does not know may be a copy."""
        digest = self.digest(name, value)
        return {
            step
            for step, points in self.by_step.items()
            for names in ([points[point.key]] if point.key in points else points.values())
            if digest in names.get(name, ())
        }


def corrections_of(entity: Content) -> dict[Point, set[str]]:
    """The properties that steps give, and in which editors have put something else."""
    last = LastSource(entity.uri, entity.context.metadata)
    given = {name for step in last.by_step.values() for names in step.values() for name in names}
    return {
        point: {name for name in given if not last.givers(point, name, values.get(name))}
        for point, values in values_by_point(entity).items()
    }


class Supply:
    """The values that one step gives to one entity now."""

    def __init__(
        self, supplier: Supplier, uri: str, metadata: Mapping[str, Any], has_read: bool
    ) -> None:
        """With `has_read`, the step has worked them out from the entity itself."""
        self._supplier = supplier
        self._last = LastSource(uri, metadata)
        self._has_read = has_read
        self._own = self._last.by_step.get(supplier.name, {})
        self._noted = {point: dict(names) for point, names in self._own.items()}
        last_writer = f"{metadata.get('createdInFlow')}/{metadata.get('createdByStep')}"
        self._is_changed_by_job = metadata.get("createdByJob") == supplier.job_id
        self._is_repeating = self._is_changed_by_job and last_writer == supplier.name
        # The step has written the entity before, but 0.1 kept nothing of what it gave.
        self._has_forgotten = supplier.name not in self._last.by_step and supplier.name in (
            last_writer,
            *(each.through for each in loads_of(metadata)),
        )

    def as_metadata(self) -> dict[str, Any]:
        own = {self._supplier.name: self._noted} if self._noted else {}
        return {LAST_SOURCE: steps} if (steps := self._last.by_step | own) else {}

    def note(self, point: Point, values: Mapping[str, Any], how: Mapping[str, Sourcing]) -> None:
        if not values and self._supplier.name.endswith(_SAVING):
            return
        names = self._noted.setdefault(point.key, {})
        for name, value in values.items():
            digests, old = self._digests(name, value, how.get(name)), names.get(name, {})
            if self._supplier.repeats and (self._is_repeating or len(old) > len(digests)):
                others = [each for each in old if each not in digests]
                digests += others[:_MOST_DIGESTS]
            names[name] = dict.fromkeys(digests)

    def _digests(self, name: str, value: Any, how: Sourcing | None) -> list[str]:
        forms = [value, {"keys": how.keys}] if how and how.keys is not None else [value]
        return [self._last.digest(name, each) for each in forms]

    def knows(self, point: Point) -> bool:
        return point.key in self._own

    def names_at(self, point: Point) -> set[str]:
        """Those that this step or any other gives there."""
        return {*self._noted.get(point.key, ()), *self._last.names_at(point)}

    def is_master(self, how: Sourcing) -> bool:
        return (how.overwrite or self._supplier.overwrite) == "always"

    def has_changed(self, point: Point, name: str, value: Any, how: Sourcing) -> bool:
        given = self._last.given(self._supplier.name, point, name)
        return not any(each in given for each in self._digests(name, value, how))

    def judge(
        self, point: Point, name: str, value: Any, how: Sourcing, present: Any, is_vacant: bool
    ) -> Verdict:
        """For a value that is not the present one. `is_vacant`: that is none, or the default."""
        step, givers = self._supplier.name, self._last.givers(point, name, present)
        is_new = self.has_changed(point, name, value, how)
        if givers:
            is_own = not givers.isdisjoint([step, step + _SAVING])
            wins = is_own or is_new or self.is_master(how) or self._comes_after(givers)
            return Verdict.WRITE if wins else Verdict.LEAVE
        is_first = not self._last.given(step, point, name)
        if is_first and is_vacant and not self._has_forgotten:
            return Verdict.WRITE
        if is_first and not (self._supplier.lists_all and self.knows(point)):
            is_new = False
        # A new text in the main language is no reason to drop its translation.
        wins = self.is_master(how) or (is_new and not how.inherited)
        return Verdict.OVERWRITE_EDITORS if wins else Verdict.KEEP_EDITORS

    def _comes_after(self, steps: Collection[str]) -> bool:
        """What an earlier step has just changed, a later one still has the last word on."""
        flow = self._supplier.name.partition("/")[0] + "/"
        is_in_flow = any(each.startswith(flow) for each in steps)
        return self._has_read or (self._is_changed_by_job and is_in_flow)
