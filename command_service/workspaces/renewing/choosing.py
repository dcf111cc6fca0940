"""When a draft is renewed in place, and when all of its commands run again."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from command_service.log.transaction import Transaction
from command_service.workspaces.renewing.drafted import Drafted, TooWide
from command_service.workspaces.renewing.scope import Scope
from treering._server.graph.records import WorkspaceRecord
from treering.model.events import decode_metadata

# With no more events than this, a draft runs again as quickly as its scope is found.
SHORT = 64
# So many of the base's events are looked through in the time that one command takes.
_EVENTS_PER_COMMAND = 200
# How often it is asked whether a stream has more aggregates that were reset than events that count.
_RESETS_PER_CHECK = 256


def scope_in(
    transaction: Transaction,
    draft: WorkspaceRecord,
    base: WorkspaceRecord,
    node_ids: Collection[str] = (),
    page_ids: Collection[str] = (),
    may_share: bool = False,
    with_base: bool = True,
    all_stay: bool = False,
) -> Scope | None:
    """Of this selection and of the base's changes. None stands for the whole draft."""
    may_be_long = draft.has_changes and transaction.position - draft.stream > SHORT
    if not (may_be_long and _rests_on_same_streams(draft, base)):
        return None
    drafted = Drafted(transaction, draft)
    missed = transaction.position - draft.fork[0].position if draft.is_outdated(base) else 0
    is_long = drafted.has_more_events_than(max(SHORT, missed // _EVENTS_PER_COMMAND))
    if is_long and _has_same_model(transaction, draft):
        with suppress(TooWide):
            scope = Scope(transaction, draft, base, drafted, may_share)
            if with_base:
                scope.follow_base()
            scope.select(node_ids, page_ids)
            if all_stay:
                scope.stop_sharing_where_placed()
            scope.require_a_rest()
            resets = draft.resets + len(scope.ids)
            is_due = resets // _RESETS_PER_CHECK > draft.resets // _RESETS_PER_CHECK
            if not is_due or drafted.has_more_events_than(resets):
                return scope
    return None


def _rests_on_same_streams(draft: WorkspaceRecord, base: WorkspaceRecord) -> bool:
    fork, *below = draft.fork
    return (fork.stream, *below) == (base.stream, *base.inherited)


def _has_same_model(transaction: Transaction, draft: WorkspaceRecord) -> bool:
    """Under other node types or dimensions, any of its commands may fail."""
    fork = transaction.log().event_at(draft.stream)
    digest = fork and decode_metadata(fork.metadata).model_digest
    return digest == transaction.model.digest
