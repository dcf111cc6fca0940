"""The RPC of EffectService."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from projection_worker.content_graph.positions import ReadablePositions
from projection_worker.explaining.past_changes import SQL, PastChanges
from projection_worker.freshness import lost
from projection_worker.queue.items import Items
from projection_worker.resources import Resources
from projection_worker.subscriptions.copies import ProjectionCopy, all_copies, hook_errors_between
from projection_worker.subscriptions.suspensions import Suspensions, still_suspended
from treering import limits
from treering._server.config.configuration import RepositoryConfiguration
from treering._server.config.settings import CONTENT_GRAPH
from treering._server.graph.stored import StoredGraph
from treering._server.postgres.connections import Connection
from treering._server.postgres.hook_errors import without_secrets
from treering._server.rpc.server import Call
from treering._wire.convert import to_message, to_plain
from treering.errors import InvalidArgumentException, PositionNoLongerKept
from treering.model import point_tags
from treering.model.bookmarks import Bookmark, stamp_at
from treering.model.explanations import Effects, MessageCount, checked_limit
from treering.model.subscriptions import Failure
from treering.v1 import explain_service_pb2 as pb

EFFECT_SERVICE = pb.DESCRIPTOR.services_by_name["EffectService"]

_WAIT_SECONDS = 2
_COUNTED_MESSAGES = 1_000
# So many take the room of one entry in another list.
_TAGS_PER_ENTRY = 3


class EffectServicer:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    async def explain_effects(
        self, request: pb.ExplainEffectsRequest, call: Call
    ) -> pb.ExplainEffectsResponse:
        resources, repository = self._resources, self._resources.repository(request.repository)
        is_admin = call.identity.access(repository.id).is_admin
        inquiry, deadline = (
            Inquiry(repository, request, is_admin),
            time.monotonic() + _WAIT_SECONDS,
        )
        with resources.wakeups.alarm(repository.id) as alarm:
            while await resources.query(inquiry.is_worth_waiting):
                if (left := deadline - time.monotonic()) <= 0:
                    break
                await alarm.wait_async(left)
        effects = await resources.reads.run(inquiry.effects)
        return to_message({"effects": effects}, pb.ExplainEffectsResponse())


class Inquiry:
    """Into the effects of one request."""

    def __init__(
        self, repository: RepositoryConfiguration, request: pb.ExplainEffectsRequest, is_admin: bool
    ) -> None:
        if not (
            0 < request.first_position <= request.last_position and request.HasField("recorded_at")
        ):
            raise InvalidArgumentException("Give the positions and the time of a `RequestStory`.")
        self._repository = repository
        self._is_admin = is_admin
        self._limit = checked_limit(request.limit)
        self._first, self._last = request.first_position, request.last_position
        self._recorded_at: datetime = to_plain(request)["recordedAt"]
        self._end = Bookmark(self._last, stamp_at(self._recorded_at))
        self._workspace_names = request.workspace_names

    def _behind(self, connection: Connection) -> list[ProjectionCopy]:
        return [
            each
            for each in all_copies(connection, self._repository.id)
            if each.is_serving
            and each.subscription in self._repository.projections
            and not each.has_reached(self._end)
        ]

    def is_worth_waiting(self, connection: Connection) -> bool:
        return not all(each.is_parked for each in self._behind(connection))

    def effects(self, connection: Connection) -> Effects:
        behind = self._behind(connection)
        errors = list(map(without_secrets, self._errors(connection, behind)))
        effects = Effects(
            errors=tuple(errors[: self._limit]),
            has_more_errors=len(errors) > self._limit,
            gaps=tuple(
                f"{each.subscription} has not reached this request, so its effects are missing."
                for each in behind
            ),
        )
        if all(each.subscription != CONTENT_GRAPH for each in behind):
            effects = self._with_changes(connection, effects)
        return self._with_messages(connection, self._with_tags(connection, effects))

    def _errors(self, connection: Connection, behind: list[ProjectionCopy]) -> Iterator[Failure]:
        yield from (each.error for each in behind if each.error)
        for name in self._repository.projections:
            for each in Suspensions(connection, self._repository.id, name).all():
                if each.after_position < self._last:
                    yield still_suspended(each, self._last)
        yield from hook_errors_between(
            connection, self._repository.id, self._first - 1, self._last, self._limit + 1
        )

    def _with_changes(self, connection: Connection, effects: Effects) -> Effects:
        positions = ReadablePositions(connection, self._repository.id)
        if not positions.agree_with(self._end):
            raise lost(self._last)
        before, after = (
            StoredGraph(connection, positions.schema, each)
            for each in (self._first - 1, self._last)
        )
        past = PastChanges(before, after, self._limit)
        require_kept = partial(positions.at, before.position, self._repository.history_window)
        try:
            require_kept()
            changes = past.first(self._workspace_names)
            # Compaction may have overtaken the reads.
            require_kept()
        except PositionNoLongerKept:
            return _with_gap(effects, "Node changes are not kept beyond the history window.")
        return replace(effects, changes=changes, has_more_changes=past.has_more)

    def _with_tags(self, connection: Connection, effects: Effects) -> Effects:
        span = {"repository": self._repository.id, "first": self._first, "last": self._last}
        rows = connection.execute(SQL("flushed_tags"), span | {"limit": self._limit + 1}).fetchall()
        tags = sorted({tag for (text,) in rows for tag in text.split()})
        # Those of parts of the tree are many, and name nothing that a person can read.
        tags.sort(key=lambda tag: tag.partition("_")[0] in point_tags.KINDS)
        shown = tuple(tags[: self._limit * _TAGS_PER_ENTRY])
        has_more = len(tags) > len(shown) or len(rows) > self._limit
        effects = replace(effects, tags=shown, has_more_tags=has_more)
        if connection.execute(SQL("has_dropped_flushes"), span).fetchone() == (True,):
            return _with_gap(effects, "Its flushes are no longer kept.")
        return effects

    def _with_messages(self, connection: Connection, effects: Effects) -> Effects:
        if not self._is_admin:
            return _with_gap(effects, "Messages are shown only with the right `admin`.")
        items = Items(connection, self._repository.id)
        found = items.caused_between(self._first, self._last, _COUNTED_MESSAGES + 1)
        counts = Counter((x.message.subscriber, x.status) for x in found[:_COUNTED_MESSAGES])
        effects = replace(
            effects,
            messages=tuple(sorted(found, key=lambda item: not item.reason)[: self._limit]),
            message_counts=tuple(
                MessageCount(subscriber=name, status=status, count=count)
                for (name, status), count in sorted(counts.items())
            ),
            has_uncounted_messages=len(found) > _COUNTED_MESSAGES,
        )
        if datetime.now(UTC) - self._recorded_at > limits.DONE_ITEM_LIFETIME:
            return _with_gap(effects, "Messages that were delivered over a day ago are not kept.")
        return effects


def _with_gap(effects: Effects, gap: str) -> Effects:
    return replace(effects, gaps=(*effects.gaps, gap))
