"""Many requests on one stream, which goes on at another replica where that is safe."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator

from treering.client.peer import Peer
from treering.client.sending import MESSAGE_BYTES, Sent, outcome_of
from treering.client.waiting import Mailbox, Waiting
from treering.errors import ServiceUnavailable, TreeringError
from treering.v1 import command_service_pb2 as pb
from treering.v1.command_service_pb2_grpc import CommandServiceStub

_REQUESTS_PER_MESSAGE = 250


class Pipeline:
    """Sends requests without waiting for each answer, and yields the answers in order.

    A thread of its own reads the requests, so an answer never waits for a source that is slow to
    give the next one, such as a terminal.
    """

    def __init__(
        self, messages: Iterable[pb.SendRequest | TreeringError], keep_going: bool, waiting: Waiting
    ) -> None:
        self._source = messages
        self._keep_going = keep_going
        self._backlog = _Backlog(waiting)
        # For each request: True if the service answers it, otherwise what went wrong here.
        self._turns = Mailbox[bool | Exception](waiting)
        self._cancel_call: Callable[[], object] = lambda: None

    def outcomes(self, peer: Peer, stub: CommandServiceStub) -> Iterator[Sent | TreeringError]:
        peer.waiting.start(self._read_source, "send_all source")
        responses = self._responses(peer, stub)
        try:
            while turn := self._turns.get():
                outcome = outcome_of(next(responses)) if turn is True else turn
                if not isinstance(outcome, Sent | TreeringError):
                    raise outcome
                yield outcome
                if isinstance(outcome, ServiceUnavailable if self._keep_going else TreeringError):
                    return
            # Lets the service end the call, which it would otherwise count as cancelled.
            if self._backlog.finish():
                next(responses, None)
        finally:
            self._backlog.close()
            responses.close()

    def stop(self) -> None:
        """From any thread. Nothing further is sent, and `outcomes` ends, possibly with an error."""
        self._backlog.close()
        self._turns.put(False)
        self._cancel_call()

    def _read_source(self) -> None:
        try:
            for message in self._source:
                is_refused = isinstance(message, TreeringError)
                self._turns.put(message if isinstance(message, TreeringError) else True)
                if not isinstance(message, TreeringError):
                    self._backlog.add(message)
                if self._backlog.is_closed or (is_refused and not self._keep_going):
                    break
        except Exception as error:
            self._turns.put(error)
        finally:
            self._turns.put(False)

    def _responses(
        self, peer: Peer, stub: CommandServiceStub
    ) -> Generator[pb.SendResponse, None, None]:
        backlog, patience = self._backlog, peer.patience()

        def call(messages: Iterator[pb.SendStreamRequest]) -> Iterator[pb.SendStreamResponse]:
            responses = stub.SendStream(messages)
            self._cancel_call = responses.cancel
            return responses

        while True:
            try:
                for message in peer.stream(call, self._messages(backlog.attempt)):
                    backlog.note_answers(len(message.responses))
                    patience = peer.patience() if message.responses else patience
                    yield from message.responses
                raise ServiceUnavailable("The stream ended early.")
            except ServiceUnavailable as error:
                if backlog.is_closed:
                    return
                # A service that shuts down says that it has handled only what it has answered.
                is_safe = all(each.request_id or each.dry_run for each in backlog.rewind())
                if not (is_safe or error.details.get("resumable")):
                    raise
                patience.pause_or_raise(error)

    def _messages(self, attempt: int) -> Iterator[pb.SendStreamRequest]:
        # Nothing follows until this is answered, so a replica that is away leaves no doubt.
        yield pb.SendStreamRequest(keep_going=self._keep_going)
        while requests := self._backlog.take(attempt):
            yield pb.SendStreamRequest(requests=requests, keep_going=self._keep_going)


class _Backlog:
    """The requests that have no answer yet."""

    def __init__(self, waiting: Waiting) -> None:
        self.attempt = 0
        self.is_closed = False
        self._is_connected = False
        self._unsent: deque[pb.SendRequest] = deque()
        self._sent: deque[pb.SendRequest] = deque()
        self._changed = waiting.condition()

    def add(self, request: pb.SendRequest) -> None:
        with self._changed:
            while len(self._unsent) >= 2 * _REQUESTS_PER_MESSAGE and not self.is_closed:
                self._changed.wait()
            self._unsent.append(request)
            if len(self._unsent) in (1, _REQUESTS_PER_MESSAGE):
                self._changed.notify_all()

    def take(self, attempt: int) -> list[pb.SendRequest]:
        """Enough for one message, or none once the attempt is over."""
        with self._changed:
            while self._is_on(attempt) and not self._is_message_due():
                self._changed.wait()
            taken: list[pb.SendRequest] = []
            size = 0
            while self._is_on(attempt) and self._unsent and len(taken) < _REQUESTS_PER_MESSAGE:
                size += self._unsent[0].ByteSize() + 8
                if taken and size > MESSAGE_BYTES:
                    break
                taken.append(self._unsent.popleft())
            self._sent += taken
            self._changed.notify_all()
            return taken

    def _is_message_due(self) -> bool:
        """While the service has enough to do, only a full one: it commits those at less cost."""
        is_busy = len(self._sent) >= 2 * _REQUESTS_PER_MESSAGE
        return self._is_connected and len(self._unsent) >= (_REQUESTS_PER_MESSAGE if is_busy else 1)

    def _is_on(self, attempt: int) -> bool:
        return attempt == self.attempt and not self.is_closed

    def note_answers(self, count: int) -> None:
        with self._changed:
            for _ in range(count):
                self._sent.popleft()
            self._is_connected = True
            self._changed.notify_all()

    def rewind(self) -> list[pb.SendRequest]:
        """Ends the attempt. Returns what it had sent, which the next one will send again."""
        with self._changed:
            sent = list(self._sent)
            self._unsent.extendleft(reversed(sent))
            self._sent.clear()
            self.attempt, self._is_connected = self.attempt + 1, False
            self._changed.notify_all()
            return sent

    def finish(self) -> bool:
        """Closes it, and tells whether a stream was open."""
        was_connected = self._is_connected
        self.close()
        return was_connected

    def close(self) -> None:
        self.is_closed = True
        self.rewind()
