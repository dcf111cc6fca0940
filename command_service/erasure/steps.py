"""One erasure, as a series of short requests between which editors go on writing.

A step catches up with the log under the lock. It then rewrites the events of a few nodes, and
appends the event that tells of those, so a node loses its values all at once. Nothing but the
assignment is stored: whoever takes over surveys anew, and finds what is left.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from command_service.erasure.documents import Columns
from command_service.erasure.events import SCAN_STEP, PlainEvent, StoredEvents
from command_service.erasure.stores import STORES
from command_service.erasure.survey import Survey
from command_service.erasure.trail import MOST_KEPT, Trail
from command_service.log.event_log import EventLog
from treering import limits
from treering._server.erasure.erased import Erased, Mend
from treering._server.graph.traversal import chunks
from treering._server.postgres.connections import Connection
from treering._server.postgres.statements import as_json
from treering.errors import EventLogMismatch
from treering.model.bookmarks import Bookmark
from treering.model.erasure import ERASED, ErasedAuthor, ErasedNode, ErasureReport, Loss
from treering.model.events import ValuesWereErased
from treering.model.record import Record

STEP_EVENTS = 200
STEP_NODES = 100


class Assignment(Record, frozen=True, kw_only=True):
    node_aggregate_ids: tuple[str, ...]
    properties: tuple[str, ...]
    author_name: str
    reason: str
    # Who has asked for it.
    author: str
    # If that was a subscriber.
    depth: int = 0


class Step(NamedTuple):
    assignment: Assignment
    # With this step.
    report: ErasureReport
    rewritten: Sequence[PlainEvent] = ()
    announcement: ValuesWereErased | None = None
    is_last: bool = False


# Works a step out, on the log as it is up to this head.
Plan = Callable[[StoredEvents, Bookmark], Step]


class Hand(Protocol):
    """Writes, or in a dry run does not."""

    connection: Connection

    def take(self, plan: Plan) -> Step:
        """Returns the step as it has committed. `plan` may be called more than once."""

    def mend(self, mend: Mend) -> None: ...


class Erasure:
    def __init__(
        self,
        repository: str,
        columns: Columns,
        hand: Hand,
        assignment: Assignment,
        report: ErasureReport,
    ) -> None:
        self._repository = repository
        self._columns = columns
        self._hand = hand
        self._assignment = assignment
        self._report = report
        self._events = StoredEvents(hand.connection, repository)
        self._log = EventLog(hand.connection, repository)
        self._author = ErasedAuthor.of(name) if (name := assignment.author_name) else None

    def carry_out(self, is_dry_run: bool = False) -> ErasureReport:
        survey = Survey(self._columns)
        survey.add(self._assignment.node_aggregate_ids, frozenset(self._assignment.properties))
        survey.advance(self._events, self._log.head_bookmark())
        erased = self._erased(survey)
        self._redact_reason(erased)
        # Before the nodes, whose values are needed to find them there.
        self._mend_stores(erased)
        self._erase_nodes(survey)
        scanned = self._erase_author(after=0)
        if not is_dry_run:
            self._mend_stores(self._erased(survey))
        while not self._take(partial(self._conclusion, scanned)).is_last:
            scanned = self._erase_author(after=scanned)
        return self._report

    def _take(self, plan: Plan) -> Step:
        step = self._hand.take(plan)
        self._report = step.report
        return step

    def _step(self, rewritten: Sequence[PlainEvent] = ()) -> Step:
        count = self._report.rewritten_events + len(rewritten)
        return Step(self._assignment, replace(self._report, rewritten_events=count), rewritten)

    def _redact_reason(self, erased: Erased) -> None:
        given = self._assignment
        reason = given.reason.replace(given.author_name, ERASED) if self._author else given.reason
        reason, author = erased.texts.redacted(reason), erased.author_as_left(given.author)
        self._assignment = replace(given, reason=reason, author=author)

    # Beside the log

    def _erased(self, survey: Survey) -> Erased:
        losing = [x for x in survey.trails.values() if x.extent or x.selection is not None]
        return Erased(
            repository=self._repository,
            nodes={each.id: each.as_erased() for each in losing},
            texts=survey.texts(self._events, losing),
            author=self._author,
            selections={x.id: x.selection for x in losing if x.selection is not None},
        )

    def _mend_stores(self, erased: Erased) -> None:
        for mend in (x for store in STORES for x in store(self._hand.connection, erased)):
            self._hand.mend(mend)
            notices = tuple(filter(None, [*self._report.notices, mend.notice]))
            count = self._report.other_records + 1
            self._report = replace(self._report, other_records=count, notices=notices)

    # Nodes

    def _erase_nodes(self, survey: Survey) -> None:
        while first := next(survey.due(), None):
            if len(first.unwritten) > STEP_EVENTS:
                self._thin_out(first)
            # So that little is left to read under the lock.
            self._catch_up(survey, self._events, self._log.head_bookmark())
            step = self._take(partial(self._next_nodes, survey))
            for node in step.announcement.nodes if step.announcement else ():
                trail = survey.trails[node.node_aggregate_id]
                trail.is_due, trail.is_reported = False, True
                trail.unwritten.clear()

    def _catch_up(self, survey: Survey, events: StoredEvents, head: Bookmark) -> None:
        position, stamp = survey.bookmark
        if EventLog(events.connection, self._repository).stamp_at(position) != stamp:
            raise EventLogMismatch("The log has lost events, so the erasure begins anew.")
        survey.advance(events, head)

    def _next_nodes(self, survey: Survey, events: StoredEvents, head: Bookmark) -> Step:
        self._catch_up(survey, events, head)
        taken: dict[Trail, ErasedNode] = {}
        event_count = digest_count = 0
        for trail in survey.due():
            node = trail.as_erased()
            event_count += len(trail.unwritten)
            digest_count += sum(len(each.kept) for each in node.parts)
            is_full = event_count > STEP_EVENTS or digest_count > MOST_KEPT
            if taken and (is_full or len(taken) == STEP_NODES):
                break
            taken[trail] = node
        changed = {
            each.position: each
            for trail, node in taken.items()
            for each in events.at(sorted(trail.unwritten))
            if each.erase(node)
        }
        trees = {x for each in taken for x in survey.copies.trees_with(each, events)}
        holders = (changed.get(each.position, each) for each in events.at(trees))
        changed |= {each.position: each for each in holders if each.drop_copied_tree()}
        step = self._step(list(changed.values()))
        announcement = ValuesWereErased(nodes=tuple(taken.values()), reason=self._assignment.reason)
        return step._replace(report=_with_losses(step.report, taken), announcement=announcement)

    def _thin_out(self, trail: Trail) -> None:
        """A long history is rewritten ahead, so that the node's own step is short too."""
        node = trail.as_erased()
        for positions in chunks(trail.spare_positions(), STEP_EVENTS, STEP_EVENTS):
            self._rewrite(positions, lambda each: each.erase(node))
            trail.unwritten.difference_update(positions)

    def _rewrite(self, positions: Sequence[int], change: Callable[[PlainEvent], bool]) -> None:
        self._take(lambda events, _: self._step(list(filter(change, events.at(positions)))))

    # An author

    def _erase_author(self, after: int) -> int:
        """Returns how far it has read. A publish repeats the name only in later events."""
        name, head = self._assignment.author_name, self._log.head()
        for start in range(after, head, SCAN_STEP) if name else ():
            found = self._events_with_author(self._events, start, min(head, start + SCAN_STEP))
            for ids in chunks(dict.fromkeys(filter(None, found.values())), STEP_NODES, STEP_NODES):
                survey = Survey(self._columns, stamped_by=name)
                survey.add(ids)
                survey.advance(self._events, self._log.head_bookmark())
                self._erase_nodes(survey)
            for positions in chunks(found, STEP_EVENTS, STEP_EVENTS):
                self._rewrite(positions, lambda each: each.erase_author(name))
        return head

    def _events_with_author(
        self, events: StoredEvents, after: int, until: int
    ) -> dict[int, str | None]:
        """By position, with the document's id where a flow may have stamped one with the name."""
        if not (name := self._assignment.author_name):
            return {}
        return dict(events.rows("with_author", name=as_json(name), after=after, until=until))

    def _conclusion(self, scanned: int, events: StoredEvents, head: Bookmark) -> Step:
        found = self._events_with_author(events, scanned, head.position)
        if len(found) > STEP_EVENTS or any(found.values()):
            return self._step()
        name, reason = self._assignment.author_name, self._assignment.reason
        step = self._step([each for each in events.at(found) if each.erase_author(name)])
        if self._author or not self._report.position:
            ids = () if self._report.position else self._assignment.node_aggregate_ids
            nodes = tuple(ErasedNode(node_aggregate_id=each) for each in ids)
            announcement = ValuesWereErased(nodes=nodes, erased_author=self._author, reason=reason)
            step = step._replace(announcement=announcement)
        return step._replace(is_last=True)


def _with_losses(report: ErasureReport, taken: dict[Trail, ErasedNode]) -> ErasureReport:
    new = [trail for trail in taken if not trail.is_reported]
    losses = (
        Loss(node_aggregate_id=x.id, properties=taken[x].names, reached_through=x.reached_through)
        for x in new
    )
    nodes = (*report.nodes, *losses)[: limits.PAGE_ITEMS]
    return replace(report, nodes=nodes, node_count=report.node_count + len(new))
