"""What a publish would change in its base, so that a later run can tell whether that still holds.

The publish is tried and taken back. It is known by its effect and not by its commands, because
rebases and other publishes rewrite those.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import msgspec

from command_service.document_guard import DocumentGuard
from command_service.log.event_log import StoredEvent
from command_service.log.transaction import TakeBack, Transaction
from command_service.rules.decide import decide
from command_service.workspaces.commands import handle_workspace_command
from command_service.workspaces.facts import GONE, Aspect, Fact, changed_facts, value_of
from command_service.workspaces.recorded import RecordedCommand, recorded_commands
from command_service.workspaces.sketch import Sketch, placement
from command_service.writing.shorthands import spelled_out
from treering._server.graph.apply import EventOccasion
from treering._server.graph.records import Layer, WorkspaceRecord
from treering._server.graph.source import View, require_workspace
from treering.errors import SelectionHasChanged
from treering.hooks.command import Caller
from treering.model import commands as c
from treering.model.events import Metadata, decode_metadata
from treering.model.identifiers import DISABLED
from treering.model.points import Point, point_from_key

_MOST_NAMED = 5


class Change(msgspec.Struct, frozen=True, array_like=True):
    """A fact, with digests of the value that it is to get and of the one that the base has."""

    aspect: str
    id: str
    point_key: str | None
    name: str
    new: str
    old: str

    @property
    def fact(self) -> Fact:
        point = None if self.point_key is None else point_from_key(self.point_key)
        return Fact(Aspect[self.aspect], self.id, point, self.name)


class Review(msgspec.Struct, frozen=True):
    """Empty if the publish could not be tried, since it needs what is scheduled before it."""

    base_name: str = ""
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True)
class Reviewer:
    """For one request. Of the hooks, it runs only the built-in ones that mark a command."""

    transaction: Transaction
    caller: Caller
    is_guarded: bool
    with_safe_defaults: Callable[[Caller, c.Command], c.Command]
    # The times that the caller's own scheduled edits bear. Those need no review.
    own_times: Collection[datetime]

    def review(self, publish: c.Command) -> Review:
        base, changes = self._effect_of(publish)
        return Review(base.name, tuple(filter(None, changes.values())))

    def require_as_reviewed(
        self, publish: c.Command, review: Review, others: Iterable[Review]
    ) -> None:
        """`others` are those of the caller's earlier publishes, which may have filled the draft."""
        base, changes = self._effect_of(publish)
        if review.base_name not in ("", base.name):
            raise SelectionHasChanged(f"{publish.workspace_name!r} has another base by now.")
        seen = {(x.fact, x.new) for each in (review, *others) for x in each.changes}
        ids = [fact.id for fact, x in changes.items() if x and (fact, x.new) not in seen]
        # A change that the draft has lost is not missed if it has been published in the meantime.
        view = self.transaction.graph.view(base)
        lost = (each for each in review.changes if each.fact not in changes)
        ids += (each.id for each in lost if each.old == _in_base(each.fact, view))
        if ids := list(dict.fromkeys(ids)):
            more = f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else ""
            raise SelectionHasChanged(
                f"What would be published from {publish.workspace_name!r} has changed since it "
                f"was scheduled, in {', '.join(map(repr, ids[:_MOST_NAMED]))}{more}. Review it, "
                "and publish or schedule it again.",
                node_aggregate_id=ids[0],
            )

    def run(self, command: c.Command) -> None:
        transaction, command = self.transaction, self.with_safe_defaults(self.caller, command)
        guard = DocumentGuard(transaction, self.caller) if self.is_guarded else None
        origin = Metadata(
            initiating_user_id=self.caller.author, initiating_timestamp=transaction.initiated_at
        )
        if guard:
            guard.require_named(command)
        if isinstance(command, c.TranslatePage):
            for each in spelled_out(transaction, command, guard):
                self.run(each)
        elif isinstance(command, c.RestoreNodes | c.UndoRequests):
            # What they bring is the caller's own scheduled work, and so needs no review.
            return
        elif isinstance(command, c.NodeCommand):
            transaction.run(command, origin, rules=guard.decide if guard else decide)
        else:
            handle_workspace_command(transaction, command, origin, guard)

    def _effect_of(self, publish: c.Command) -> tuple[WorkspaceRecord, dict[Fact, Change | None]]:
        """None stands for a change that needs no review."""
        transaction, graph, start = (
            self.transaction,
            self.transaction.graph,
            self.transaction.position,
        )
        base_name = require_workspace(graph, publish.workspace_name).base_name or ""
        with suppress(TakeBack), transaction.attempt():
            self.run(publish)
            published = list(recorded_commands(self._events(base_name, start)))
            raise TakeBack
        base = require_workspace(graph, base_name)
        before = graph.view(base)
        after, writers = Sketch(before, base), {}
        for each in published:
            for event in each.events:
                after.apply(event, EventOccasion(each.position, transaction.now, transaction.now))
            for change in after.commit():
                writers.update(dict.fromkeys(changed_facts(*change), each))
        return base, {
            fact: None if self._is_exempt(fact, writer) else _change(fact, writer, before, after)
            for fact, writer in writers.items()
            if _is_changed(fact, before, after)
        }

    def _events(self, workspace_name: str, after: int) -> Iterator[StoredEvent]:
        transaction = self.transaction
        stream = require_workspace(transaction.graph, workspace_name).stream
        while page := transaction.log().stream_page(Layer(stream, transaction.position), after):
            yield from (each for each in page if not decode_metadata(each.metadata).follows_date)
            after = page[-1].position

    def _is_exempt(self, fact: Fact, writer: RecordedCommand) -> bool:
        author, time = writer.origin.initiating_user_id, writer.origin.initiating_timestamp
        if author == self.caller.author and time in self.own_times:
            return True
        # A translation is hidden as long as its source is, whose embargo may end meanwhile.
        is_hiding = fact.aspect is Aspect.TAG and fact.name == DISABLED
        return is_hiding and isinstance(writer.command, c.CreateNodeVariant)


def _is_changed(fact: Fact, before: View, after: View) -> bool:
    """A node that keeps its parent may still have got another place among its siblings."""
    new = value_of(fact, after)
    return new != value_of(fact, before) or (fact.aspect is Aspect.PLACE and new is not GONE)


def _change(fact: Fact, writer: RecordedCommand, before: View, after: View) -> Change:
    # Siblings come and go, so a place among them is known by when it was chosen.
    chosen_at = writer.origin.initiating_timestamp if fact.aspect is Aspect.PLACE else None
    new = _digest(value_of(fact, after), chosen_at)
    point_key = None if fact.point is None else fact.point.key
    return Change(fact.aspect.name, fact.id, point_key, fact.name, new, _in_base(fact, before))


def _in_base(fact: Fact, base: View) -> str:
    is_place = fact.aspect is Aspect.PLACE
    own = placement(base, fact.id, fact.point) if is_place and fact.point is not None else None
    return _digest(value_of(fact, base), own and own.sort_key)


def _digest(value: object, detail: object) -> str:
    parts = [] if value is GONE else [value.key if isinstance(value, Point) else value, detail]
    return hashlib.blake2b(msgspec.json.encode(parts), digest_size=12).hexdigest()
