"""The command service's event stream, from one position on."""

from __future__ import annotations

from collections import deque

import grpc
import msgspec
from msgspec.structs import replace

from projection_worker.resources import Resources
from projection_worker.subscriptions.copies import ProjectionCopy
from treering._wire.convert import envelope_of
from treering._wire.status import from_rpc_error
from treering.errors import EventLogMismatch, ServiceUnavailable, TreeringError
from treering.model.events import (
    Envelope,
    Event,
    NodeAggregateWithNodeWasCreated,
    NodePropertiesWereSet,
    PropertyValue,
    decode_event,
)
from treering.v1.event_service_pb2 import GetStampRequest, StreamEventsRequest

_ASKING_SECONDS = 10


class Received(msgspec.Struct, gc=False):
    envelope: Envelope
    type: str
    payload: str
    # Decoded by the first batch that gets near it.
    event: Event | None = None

    def copy_of_event(self) -> Event:
        """For hooks, so that they cannot change the one that is applied."""
        event = self.event
        if type(event) is NodeAggregateWithNodeWasCreated:
            if not event.node_references and _are_immutable(event.initial_property_values):
                return replace(event, initial_property_values=event.initial_property_values.copy())
        elif type(event) is NodePropertiesWereSet and _are_immutable(event.property_values):
            return replace(event, property_values=event.property_values.copy())
        return decode_event(self.type, self.payload)


def _are_immutable(values: dict[str, PropertyValue]) -> bool:
    return {list, dict}.isdisjoint([type(each.value) for each in values.values()])


class FeedBroken(Exception):
    """Keeps a failure of the stream apart from those of projections and hooks."""

    def __init__(self, cause: TreeringError) -> None:
        super().__init__(cause.message)
        self.cause = cause


class EventFeed:
    """Holds one message at a time, so gRPC's flow control holds back the sender."""

    def __init__(self, resources: Resources, copy: ProjectionCopy) -> None:
        self.waiting: deque[Received] = deque()
        self.head = 0
        self.log_id = ""
        # Of the last event that has left `waiting`.
        self.position = copy.position
        self._last_event_id = copy.last_event_id
        self._replay = f"treering replay {copy.subscription} --repository {copy.repository}"
        self._peer = f"The command service at {resources.command_address}"
        request = StreamEventsRequest(
            repository=copy.repository,
            after_position=copy.position,
            after_event_id=copy.last_event_id,
            after_stamp=copy.last_stamp,
            log_id=copy.log_id,
        )
        self._events, self._repository = resources.events, copy.repository
        self._stream = resources.events.StreamEvents(request)

    def close(self) -> None:
        self._stream.cancel()

    def reaches(self, position: int) -> bool:
        """Whether the log has an event there. The last message may have had an earlier head."""
        while self.head < position and self.receive():
            pass
        return self.head >= position

    def stamp_at(self, position: int) -> int:
        """0 if the log has no event there."""
        request = GetStampRequest(repository=self._repository, position=position)
        try:
            return int(self._events.GetStamp(request, timeout=_ASKING_SECONDS).stamp)
        except grpc.RpcError as failure:
            raise FeedBroken(from_rpc_error(failure, self._peer)) from None

    def receive(self) -> bool:
        """Blocks for about a second at most: a quiet stream sends messages without events."""
        try:
            response = next(self._stream)
        except grpc.RpcError as failure:
            raise FeedBroken(self._explained(from_rpc_error(failure, self._peer))) from None
        except StopIteration:
            raise FeedBroken(ServiceUnavailable(f"{self._peer} ended the stream.")) from None
        self.head, self.log_id = response.head, response.log_id
        self.waiting += [Received(envelope_of(x), x.type, x.payload) for x in response.events]
        return bool(response.events)

    def _explained(self, error: TreeringError) -> TreeringError:
        if not isinstance(error, EventLogMismatch):
            return error
        if fork := error.details.get("fork_position"):
            return EventLogMismatch(
                f"The log has lost its events after position {fork}, in a failover or a restore. "
                "The projection is being rebuilt without them.",
                fork_position=fork,
            )
        return EventLogMismatch(
            f"{error.message} {self._peer} serves that log. If it is the right one, run "
            f"`{self._replay}`. If not, correct that address or that service's database."
        )

    def take(self) -> Received:
        received = self.waiting.popleft()
        assert received.envelope.position == self.position + 1, "the stream skipped an event"
        self.position += 1
        self._last_event_id = received.envelope.id
        return received

    def skip_until(self, copy: ProjectionCopy) -> bool:
        """Past what another replica has applied. False if that is not among the waiting events,
        as when the two follow different logs."""
        while self.waiting and self.position < copy.position:
            self.take()
        return self.position == copy.position and self._last_event_id == copy.last_event_id
