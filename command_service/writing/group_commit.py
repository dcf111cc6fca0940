"""The requests of one transaction. A refused one leaves no trace, and harms no neighbour."""

from __future__ import annotations

import time
from contextlib import suppress

import msgspec

from command_service.log.event_log import REQUESTS, SQL, StoredEvent
from command_service.log.transaction import TakeBack, Transaction
from command_service.writing.handling import CommandHandler
from command_service.writing.requests import Accepted, Chain, Outcome, Request, RequestGroup
from treering import limits
from treering._server.graph.leaves import prefetch_leaves, removed_aggregates
from treering._server.graph.prefetching import named_aggregates, prefetch
from treering._server.postgres.statements import as_json
from treering.errors import CallerHasLeft, Conflict, ServiceUnavailable, TreeringError

# A transaction takes no further group after this, so that no request waits long for its commit.
_TRANSACTION_SECONDS = 0.1


class GroupCommit:
    def __init__(
        self, transaction: Transaction, handler: CommandHandler, groups: list[RequestGroup]
    ) -> None:
        self.broken_chains: set[Chain] = set()
        self._transaction = transaction
        self._handler = handler
        self._schema = transaction.graph.schema
        self._groups = groups
        self._start = transaction.position
        self._known: dict[str, Accepted] = {}
        self._new_ids: list[str] = []

    @property
    def position(self) -> int:
        return self._transaction.position

    def decide(self) -> list[list[Outcome]]:
        requests = [
            each for group in self._groups for each in group.requests if isinstance(each, Request)
        ]
        self._recall([each.id for each in requests if each.id])
        commands = [command for each in requests for command in each.commands]
        prefetch(self._transaction.graph, named_aggregates(commands))
        prefetch_leaves(self._transaction.graph, removed_aggregates(commands))
        deadline, outcomes = time.monotonic() + _TRANSACTION_SECONDS, []
        for group in self._groups:
            outcomes.append(self._decide_group(group))
            if time.monotonic() > deadline:
                break
        return outcomes

    def _recall(self, ids: list[str]) -> None:
        if ids:
            statement = SQL("known_requests", self._schema)
            for id_, position, count, skipped, stamp in self._transaction.connection.execute(
                statement, [as_json(ids)]
            ):
                conflicts = msgspec.json.decode(skipped, type=list[Conflict])
                self._known[id_] = Accepted(position, stamp, count, conflicts, repeated=True)

    def _decide_group(self, group: RequestGroup) -> list[Outcome]:
        outcomes: list[Outcome] = []
        self._transaction.require_caller = group.require_caller
        for request in group.requests:
            if group.chain and (group.chain.is_broken or group.chain in self.broken_chains):
                break
            try:
                outcomes.append(self._decide(request) if isinstance(request, Request) else request)
            except TreeringError as refusal:
                outcomes.append(refusal.with_traceback(None))
            except CallerHasLeft:
                outcomes.append(ServiceUnavailable("The caller has left.", abandoned="true"))
            if group.chain and group.chain.ends_with(outcomes[-1]):
                self.broken_chains.add(group.chain)
        return outcomes

    def _decide(self, request: Request) -> Accepted:
        transaction = self._transaction
        start = transaction.position
        transaction.require_caller()
        transaction.begin_request(request.id, request.traceparent)
        self._handler.begin_request(request.hangs)
        if request.dry_run:
            return self._try_out(request)
        if request.id in self._known:
            return self._known[request.id]
        with transaction.attempt():
            skipped = request.run(transaction)
            transaction.require_caller()
        if count := transaction.position - start:
            transaction.notebook.end_request(transaction.position)
            transaction.end_request()
        accepted = Accepted(transaction.position, transaction.stamp, count, skipped)
        if request.id:
            self._known[request.id] = msgspec.structs.replace(accepted, repeated=True)
            self._new_ids.append(request.id)
        return accepted

    def _try_out(self, request: Request) -> Accepted:
        transaction, start = self._transaction, self.position
        with suppress(TakeBack), transaction.attempt():
            skipped, count = request.run(transaction), self.position - start
            events: list[StoredEvent] = []
            size = 0
            while len(events) < count and size < limits.PAGE_BYTES:
                for event in transaction.log().events_after(start + len(events)):
                    size += len(event.payload.encode()) + len(event.metadata.encode()) + 200
                    if size < limits.PAGE_BYTES:
                        events.append(event._replace(position=0))
            raise TakeBack
        return Accepted(*transaction.bookmark, count, skipped, dry_run_events=events)

    def write(self, notification: dict[str, str]) -> None:
        writes, now = self._transaction.graph.writes(), self._transaction.now
        results = ((id_, self._known[id_]) for id_ in self._new_ids)
        stamp = now.isoformat()
        rows = [(id_, x.position, x.event_count, as_json(x.skipped), stamp) for id_, x in results]
        writes.insert(REQUESTS, rows)
        self._transaction.notebook.write(writes)
        if self.position > self._start:
            wake_up = notification["channel"], notification["notification"], notification["sender"]
            writes.change(SQL("advance_head", self._schema), self.position, now, *wake_up)
        self._transaction.write_pending(along=writes)
