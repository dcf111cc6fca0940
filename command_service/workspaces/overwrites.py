"""Where a draft's edits would overwrite values that its editors have never seen.

What an editor has replaced is what the base had at the fork, so nothing need be stored during the
work. Only a partial publish or discard forks the draft anew with a clash still in it. It then
marks those edits as `Contested`, with the position of the event that gave the replaced value.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from command_service.log.event_log import content_event
from command_service.log.past import Past, Setting
from command_service.log.transaction import Transaction
from command_service.workspaces.recorded import Marks, RecordedCommand
from treering._server.graph.records import Aggregate, WorkspaceRecord
from treering._server.graph.traversal import chunks
from treering._server.graph.values import Slot, values_given
from treering.errors import BaseValueWouldBeOverwritten, Conflict, Overwrite
from treering.model import events as e
from treering.model.commands import RepairNodeAggregate
from treering.model.documents import ENVELOPE, METADATA
from treering.model.identifiers import DEFAULT_AUTHOR
from treering.model.points import Point
from treering.model.values import brief, is_same

_QUOTED = 80


class Target(NamedTuple):
    """One value of one node, by the origin that it has in the base."""

    id: str
    origin: Point
    slot: Slot

    def value_in(self, aggregate: Aggregate) -> Any:
        node = aggregate.nodes[self.origin]
        return self.slot.of(node.properties, node.links)


class Clash(NamedTuple):
    # The last that sets the value.
    edit: RecordedCommand
    value: Any
    base_value: Any


class Comparison:
    """Of one draft with its base. Ask for clashes and marks before the base is written to."""

    def __init__(
        self,
        transaction: Transaction,
        draft: WorkspaceRecord,
        base: WorkspaceRecord,
        migrations: Sequence[range],
    ) -> None:
        """`migrations` are the positions of those that the draft has missed."""
        graph, self._log = transaction.graph, transaction.log()
        self._base, self._at_fork = graph.view(base), graph.view_at_fork(draft)
        self._base_name, self._base_layers = base.name, base.layers(transaction.position)
        self._base_past = Past(self._log, self._base_layers)
        self._fork_past = Past(self._log, draft.inherited)
        self._migrations = migrations
        # By aggregate: its marks and, where a migration may rename them, the values that are set.
        self._marks: dict[str, set[e.Contested]] = defaultdict(set)
        self._slots: dict[str, set[Slot]] = defaultdict(set)

    def recalling(self, commands: Iterable[RecordedCommand]) -> Iterator[RecordedCommand]:
        """All of the draft's commands must pass through here before they run again."""
        for each in commands:
            id_ = each.node_aggregate_id or ""
            if each.origin.contested:
                self._marks[id_].update(each.origin.contested)
            if self._migrations and each.is_edit:
                self._slots[id_].update(x for event in each.events for x in values_given(event)[1])
            yield each

    # Comparing

    def clashes(self, played: Iterable[RecordedCommand]) -> dict[Target, Clash]:
        """Of commands as they have come out on the base. Only what they set last counts."""
        found: dict[Target, Clash] = {}
        for chunk in chunks(_settings(played, with_repairs=True), 256, 256):
            in_base = self._base.aggregates({target.id for _, target, _ in chunk})
            at_fork = self._at_fork.aggregates(in_base) if in_base else {}
            for edit, target, value in chunk:
                earlier = found.pop(target, None)
                if not edit.is_edit:
                    # A repair can settle a clash, as when both have dropped an old property.
                    if earlier and not _agree(target.slot, earlier.base_value, value):
                        found[target] = earlier
                elif (there := in_base.get(target.id)) and target.origin in there.nodes:
                    theirs = target.value_in(there)
                    if not (
                        _agree(target.slot, theirs, value)
                        or self._was_seen(target, there, at_fork.get(target.id))
                    ):
                        found[target] = Clash(edit, value, theirs)
        return found

    def _was_seen(self, target: Target, there: Aggregate, old: Aggregate | None) -> bool:
        """Whether the base has the value that the editor replaced."""
        if mark := self._mark_of(target):
            replaced = self._value_at(mark.replaced_at, target.slot)
        elif old:
            replaced = self._seen_in(old, target).value_in(old)
        else:
            # Both have made the node, as a repair of a missing child does.
            return there.nodes[target.origin].timestamps.last_modified is None
        return _agree(target.slot, target.value_in(there), replaced) or (
            old is not None and self._is_only_migrated(target, there, old)
        )

    def _seen_in(self, old: Aggregate, target: Target) -> Target:
        """A variant that the base has made since stands for the node that was shown there."""
        if target.origin in old.nodes:
            return target
        shown = (old.placements.get(each) for each in self._base_past.labels(target.origin))
        return target._replace(origin=next((x.origin for x in shown if x), old.origins[-1]))

    def _is_only_migrated(self, target: Target, there: Aggregate, old: Aggregate) -> bool:
        """Whether no editor has touched what a migration can have made the base's value of: the
        old one or, under a new name, any that the node has lost."""
        if not self._migrations:
            return False
        seen, slots = self._seen_in(old, target), {target.slot}
        if seen.value_in(old) is None:
            had = {*map(Slot, old.nodes[seen.origin].properties), *self._slots[target.id]}
            slots |= {x for x in had if target._replace(slot=x).value_in(there) is None}
        known = {_act(self._fork_past.setting(seen.id, seen.origin, x)) for x in slots}
        return all(
            not self._mark_of(each) and _act(self._by_editors.setting(*each)) in known
            for each in (target._replace(slot=x) for x in slots)
        )

    @cached_property
    def _by_editors(self) -> Past:
        return Past(self._log, self._base_layers, without=self._migrations)

    # Marks

    def _mark_of(self, target: Target) -> e.Contested | None:
        for each in self._marks.get(target.id, ()):
            is_here = each.origin in self._base_past.labels(target.origin)
            if is_here and Slot(each.name, each.is_reference) == target.slot:
                return each
        return None

    def _value_at(self, position: int, slot: Slot) -> Any:
        stored = self._log.event_at(position)
        return values_given(content_event(stored))[1].get(slot) if stored else None

    def marks(self, staying: Sequence[RecordedCommand], settled: Collection[Target]) -> Marks:
        """The `settled` are overwritten by the same request."""
        clashes, made = self.clashes(staying), dict[Target, e.Contested]()
        marks: dict[RecordedCommand, tuple[e.Contested, ...]] = defaultdict(tuple)
        for edit, target, _ in _settings(staying):
            if target not in settled and (target in clashes or self._is_dormant(target)):
                if target not in made:
                    made[target] = self._mark_for(target)
                marks[edit] += (made[target],)
        return marks

    def _is_dormant(self, target: Target) -> bool:
        """A marked node that the base has removed may be brought back."""
        if not self._mark_of(target):
            return False
        there = self._base.aggregate(target.id)
        return there is None or target.origin not in there.nodes

    def _mark_for(self, target: Target) -> e.Contested:
        if mark := self._mark_of(target):
            return replace(mark, origin=target.origin)
        old = self._at_fork.aggregate(target.id)
        given = self._fork_past.setting(*self._seen_in(old, target)).event if old else None
        return e.Contested(target.origin, *target.slot, given.position if given else 0)

    # Telling

    def conflicts(self, clashes: Mapping[Target, Clash]) -> list[Conflict]:
        """A value that several variants share is named once."""
        distinct: dict[object, Target] = {}
        for target, (edit, _, theirs) in clashes.items():
            key = edit, target.slot, msgspec.json.encode(theirs)
            if key not in distinct or target.origin == edit.point:
                distinct[key] = target
        return [self._conflict(each, clashes[each]) for each in distinct.values()]

    def _conflict(self, target: Target, clash: Clash) -> Conflict:
        stored = self._base_past.setting(*target).event
        author = stored and e.decode_metadata(stored.metadata).initiating_user_id
        overwrite = Overwrite(
            name=target.slot.name,
            is_reference=target.slot.is_reference,
            origin=dict(target.origin),
            value=clash.value,
            base_value=clash.base_value,
            base_author=author or DEFAULT_AUTHOR,
            base_position=stored.position if stored else 0,
        )
        conflict = clash.edit.as_conflict(BaseValueWouldBeOverwritten.__name__, "")
        message = (
            f"{conflict.author} has set {overwrite.name!r} of {target.id!r} to "
            f"{_quoted(clash.value)}, but in {self._base_name!r} {overwrite.base_author} has "
            f"set it to {_quoted(clash.base_value)} meanwhile."
        )
        return replace(conflict, message=message, overwrite=overwrite)


def _settings(
    played: Iterable[RecordedCommand], with_repairs: bool = False
) -> Iterator[tuple[RecordedCommand, Target, Any]]:
    """What a variant, a copy, a retyping or a repair writes follows from the base as it is."""
    in_base: dict[Point, Point] = {}
    for recorded in played:
        is_repair = isinstance(recorded.command, RepairNodeAggregate)
        counts = recorded.is_edit or (with_repairs and is_repair)
        for event in recorded.events:
            if isinstance(event, e.DimensionSpacePointWasMoved):
                in_base[event.target] = in_base.get(event.source, event.source)
            elif counts and isinstance(event, e.NodePropertiesWereSet | e.NodeReferencesWereSet):
                origins, values = values_given(event)
                for origin in (in_base.get(each, each) for each in origins):
                    for slot, value in values.items():
                        yield recorded, Target(event.node_aggregate_id, origin, slot), value


def _agree(slot: Slot, one: Any, other: Any) -> bool:
    """Flows note their job and the time on all that they write, which is nobody's work."""
    if slot == Slot(ENVELOPE) and isinstance(one, dict) and isinstance(other, dict):
        return is_same(one | {"headers": None}, other | {"headers": None})
    return slot == Slot(METADATA) or is_same(one, other)


def _act(setting: Setting) -> object:
    """Tells one editor's command from another, however often it was run again."""
    metadata = setting.event and e.decode_metadata(setting.event.metadata)
    return metadata and (metadata.initiating_user_id, metadata.initiating_timestamp)


def _quoted(value: Any) -> str:
    return "nothing" if value is None else brief(value, _QUOTED)
