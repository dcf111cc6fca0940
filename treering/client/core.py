"""Talks to both services of one repository: writing, reading and the log.

A feature's modules are imported when it is first used, so that a program starts quickly.
"""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakSet

from treering._wire.channels import COMMAND_ADDRESS, WORKER_ADDRESS, Credentials
from treering._wire.convert import envelope_of, from_message
from treering.client.bulk import BulkSend, Outcomes
from treering.client.lines import CommandLines
from treering.client.peer import Peer
from treering.client.pipeline import Pipeline
from treering.client.reads import Reads, RemoteGraph
from treering.client.seen import Seen
from treering.client.sending import (
    CatchUpHadErrors,
    DryRun,
    Request,
    Sent,
    is_cut_short,
    new_request_id,
    outcome_of,
    refuse_in_catch_up_hooks,
    to_request_message,
)
from treering.client.urls import RemoteUrls
from treering.client.waiting import BLOCKING
from treering.errors import RuleViolated, TreeringError
from treering.model.arguments import separate
from treering.model.bookmarks import Bookmark
from treering.model.commands import Command, UnchangedSince
from treering.model.events import Envelope, Event, decode_event
from treering.model.identifiers import DEFAULT_REPOSITORY, LIVE
from treering.model.queries import Subgraph
from treering.model.reading import Answers, Question
from treering.model.subscriptions import Failure
from treering.v1 import command_service_pb2 as commands_pb
from treering.v1 import event_service_pb2 as events_pb
from treering.v1 import subscription_service_pb2 as subscriptions_pb
from treering.v1.command_service_pb2_grpc import CommandServiceStub
from treering.v1.event_service_pb2_grpc import EventServiceStub
from treering.v1.subscription_service_pb2_grpc import SubscriptionServiceStub
from treering.v1.url_service_pb2_grpc import UrlServiceStub

if TYPE_CHECKING:
    from treering.client.assets import Assets
    from treering.client.queue import Queue

Progress = Callable[[int, int], object]


class CoreClient:
    _waiting = BLOCKING

    def __init__(
        self,
        command_address: str | None = None,
        worker_address: str | None = None,
        *,
        repository: str = DEFAULT_REPOSITORY,
        author: str = "",
        credentials: Credentials | None = None,
        timeout: float = 300,
        retry_seconds: float = 10,
    ) -> None:
        command_address = (
            command_address or os.environ.get("TREERING_COMMAND_ADDRESS") or COMMAND_ADDRESS
        )
        worker_address = (
            worker_address or os.environ.get("TREERING_WORKER_ADDRESS") or WORKER_ADDRESS
        )
        credentials = credentials or Credentials.from_environment()
        self.repository = repository
        self._author = author
        self._seen = Seen()
        self._bulk_sends = WeakSet[BulkSend]()
        self._bulk_lock = threading.Lock()
        calling = credentials, timeout, retry_seconds, self._waiting
        self._writer = Peer("command service", command_address, *calling)
        self._worker = Peer("projection worker", worker_address, *calling)
        self._commands = CommandServiceStub(self._writer.channel)
        self._lines = CommandLines(self._commands, self._waiting)
        self._events = EventServiceStub(self._writer.channel)
        self._subscriptions = SubscriptionServiceStub(self._worker.channel)
        self.graph = RemoteGraph(self._worker, repository, self._seen)

    @cached_property
    def urls(self) -> RemoteUrls:
        stub = UrlServiceStub(self._worker.channel)
        return RemoteUrls(self._worker, stub, self.repository, self._seen)

    @cached_property
    def assets(self) -> Assets:
        from treering.client.assets import Assets

        return Assets(self.graph)

    @cached_property
    def queue(self) -> Queue:
        from treering.client.queue import Queue

        return Queue(self._worker, self.repository, self._author)

    def close(self) -> None:
        """Waits for each `send_all` whose answers nobody has begun to read."""
        self._close(BulkSend.finish_unless_read)

    def _close(self, end: Callable[[BulkSend], None]) -> None:
        with self._bulk_lock:
            bulk_sends = list(self._bulk_sends)
        try:
            for each in bulk_sends:
                end(each)
        finally:
            self._writer.close()
            self._worker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_class: object, *_: object) -> None:
        self._close(BulkSend.stop if error_class else BulkSend.finish_unless_read)

    # Writing

    def send(
        self,
        *commands: Command,
        request_id: str = "",
        author: str = "",
        preconditions: Sequence[UnchangedSince] = (),
        wait: bool = False,
    ) -> Sent:
        """All of the commands commit, or none. With `wait`, see `wait_for`."""
        horizon = self._seen.horizon
        sent, _ = self._send(
            Request(
                separate(commands, "commands"),
                request_id or new_request_id(),
                author,
                preconditions,
            )
        )
        self._note(sent, horizon)
        if wait:
            self.wait_for(sent)
        return sent

    def _note(self, sent: Sent, horizon: int) -> None:
        is_new = sent.event_count and not sent.repeated
        self._seen.note_write(Bookmark(sent.position, sent.stamp), horizon if is_new else -1)

    def _note_position(self, position: int) -> None:
        """Of a write whose answer has no stamp."""
        if position not in (0, self._seen.written.position):
            request = events_pb.GetStampRequest(repository=self.repository, position=position)
            stamp = self._writer.call(self._events.GetStamp, request).stamp
            self._seen.note_write(Bookmark(position, stamp))

    def dry_run(
        self, *commands: Command, author: str = "", preconditions: Sequence[UnchangedSince] = ()
    ) -> DryRun:
        """Returns the events or raises the refusal, and stores nothing."""
        commands = separate(commands, "commands")
        sent, response = self._send(Request(commands, "", author, preconditions, dry_run=True))
        events = tuple(decode_event(each.type, each.payload) for each in response.events)
        return DryRun(events, sent.event_count, sent.skipped)

    def _send(self, request: Request) -> tuple[Sent, commands_pb.SendResponse]:
        refuse_in_catch_up_hooks()
        message = to_request_message(request, self.repository, self._author, self._seen)
        try:
            response = self._writer.call(self._lines.send, message)
        except RuleViolated as refusal:
            # A status has little room. The answer to a dry run has all violations and values.
            message.dry_run = True
            if not is_cut_short(refusal) or not (
                response := self._writer.call(self._lines.send, message)
            ).HasField("refusal"):
                raise
        if isinstance(outcome := outcome_of(response), TreeringError):
            raise outcome
        return outcome, response

    def send_all(
        self, requests: Iterable[Command | Request | TreeringError], keep_going: bool = False
    ) -> Outcomes:
        """For bulk work: sends each as a request of its own. Iterate the result for the answers.

        Given a list or another collection, it returns when all is sent. Any other source may be
        endless or wait for answers, so it is sent in the background; dropping the result unread
        or closing the client waits for that. A refusal that nobody reads is logged as an error.

        Unless `keep_going`, nothing after the first refusal is handled. An error among the requests
        counts as a refusal. It goes on after a service's shutdown; after a crash, only if the
        requests in doubt have ids.
        """
        refuse_in_catch_up_hooks()

        def prepared(
            each: Command | Request | TreeringError,
        ) -> commands_pb.SendRequest | TreeringError:
            if isinstance(each, TreeringError):
                return each
            try:
                request = each if isinstance(each, Request) else Request([each])
                return to_request_message(request, self.repository, self._author, self._seen)
            except TreeringError as refusal:
                return refusal

        horizon = self._seen.horizon
        pipeline = Pipeline(map(prepared, requests), keep_going, self._waiting)

        def noted() -> Iterator[Sent | TreeringError]:
            for outcome in pipeline.outcomes(self._writer, self._commands):
                if isinstance(outcome, Sent):
                    self._note(outcome, min(horizon, self._seen.horizon))
                yield outcome

        sending = BulkSend(noted(), pipeline.stop, self._waiting)
        with self._bulk_lock:
            self._bulk_sends.add(sending)
        outcomes = Outcomes(sending)
        if isinstance(requests, Collection):
            sending.finish()
        return outcomes

    def wait_for(self, sent: Sent | int, subscriptions: Collection[str] = ()) -> None:
        """Until the active subscriptions, or the named ones, have handled a request or position.

        Raises `CatchUpHadErrors` if a hook failed on it, or a projection is parked before it, and
        `EventLogMismatch` if PostgreSQL has lost the request.
        """
        sent = sent if isinstance(sent, Sent) else Sent(sent, 0)
        request = subscriptions_pb.WaitForPositionRequest(
            repository=self.repository,
            position=sent.position,
            stamp=sent.stamp,
            event_count=sent.event_count,
            subscriptions=subscriptions,
        )
        if errors := self._worker.call(self._subscriptions.WaitForPosition, request).errors:
            raise CatchUpHadErrors(sent, [from_message(each, Failure) for each in errors])

    # Reading

    def subgraph(
        self,
        point: Mapping[str, str],
        workspace_name: str = LIVE,
        excluded_tags: Collection[str] | None = None,
    ) -> Subgraph:
        """Short for `client.graph.subgraph`."""
        return self.graph.subgraph(point, workspace_name, excluded_tags)

    def read(
        self,
        *questions: Question[Any],
        url: str = "",
        site: str = "",
        point: Mapping[str, str] | None = None,
        workspace_name: str = LIVE,
        excluded_tags: Collection[str] | None = None,
    ) -> Answers:
        """Short for `client.graph.read`, which answers the questions in one call."""
        return self.graph.read(
            *questions,
            url=url,
            site=site,
            point=point,
            workspace_name=workspace_name,
            excluded_tags=excluded_tags,
        )

    def reads(self, at: int | datetime | None = None) -> Reads:
        """A graph that stays at one position: the given one, or that of its first read."""
        return Reads(self.graph, at)

    # The log

    def head(self) -> int:
        request = events_pb.GetHeadRequest(repository=self.repository)
        return self._writer.call(self._events.GetHead, request).position

    def events(self, after: int = 0, follow: bool = False) -> Iterator[tuple[Event, Envelope]]:
        """Without `follow`, up to the head that the log has at this call."""
        request = events_pb.StreamEventsRequest(repository=self.repository, after_position=after)
        responses = self._writer.resuming(self._events.StreamEvents, lambda: request)
        first = next(responses)
        end = math.inf if follow else max([first.head, *(x.position for x in first.events)])

        def each_event() -> Iterator[tuple[Event, Envelope]]:
            with closing(responses):
                for response in chain([first], responses):
                    for each in response.events:
                        request.after_position, request.after_event_id = each.position, each.id
                        if each.position <= end:
                            yield _decoded(each)
                    if not follow and request.after_position >= min(end, response.head):
                        return

        return each_event()

    def history(
        self, node_aggregate_id: str, workspace_name: str = LIVE
    ) -> Iterator[tuple[Event, Envelope]]:
        """The events that name a node, oldest first."""
        request = events_pb.ListNodeEventsRequest(
            repository=self.repository,
            node_aggregate_id=node_aggregate_id,
            workspace_name=workspace_name,
        )
        for response in self._writer.pages(self._events.ListNodeEvents, request):
            yield from map(_decoded, response.events)


def _decoded(message: events_pb.Event) -> tuple[Event, Envelope]:
    return decode_event(message.type, message.payload), envelope_of(message)
