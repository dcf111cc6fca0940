"""Import and export, which begin again at another replica."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Iterator, Mapping
from typing import IO

from treering.client.peer import Peer
from treering.errors import EventLogMismatch
from treering.limits import MIB
from treering.v1 import event_service_pb2 as pb
from treering.v1.event_service_pb2_grpc import EventServiceStub


def upload(
    peer: Peer,
    stub: EventServiceStub,
    first: pb.ImportEventsRequest,
    file: IO[bytes],
    others: Mapping[str, bytes],
) -> Iterator[pb.ImportEventsResponse]:
    """A pipe cannot be read twice, so it gets one attempt."""
    start, lock = file.tell() if file.seekable() else None, threading.Lock()

    def read(offset: int) -> bytes:
        # The thread of an attempt that has failed may still be reading.
        with lock:
            if start is not None:
                file.seek(start + offset)
            return file.read(MIB)

    def messages() -> Iterator[pb.ImportEventsRequest]:
        yield first
        yield from _in_messages(others)
        offset = 0
        while data := peer.waiting.on_disk(read, offset):
            offset += len(data)
            yield pb.ImportEventsRequest(data=data)
        yield pb.ImportEventsRequest(last=True)

    if start is None:
        peer.call(stub.GetHead, pb.GetHeadRequest(repository=first.repository))
        return peer.stream(stub.ImportEvents, messages())
    return peer.resuming(stub.ImportEvents, messages, for_ever=False)


def _in_messages(files: Mapping[str, bytes]) -> Iterator[pb.ImportEventsRequest]:
    message, size = pb.ImportEventsRequest(), 0
    for path, content in files.items():
        size += message.files.add(path=path, content=content).ByteSize()
        if size > MIB:
            yield message
            message, size = pb.ImportEventsRequest(), 0
    yield message


def download(
    peer: Peer, stub: EventServiceStub, request: pb.ExportEventsRequest
) -> Iterator[bytes]:
    """A further attempt asks for the same position, and skips what has been given already."""
    given, received = _Prefix(), _Prefix()

    def again() -> pb.ExportEventsRequest:
        nonlocal received
        received = _Prefix()
        return request

    for response in peer.resuming(stub.ExportEvents, again, for_ever=False):
        request.position = response.position
        repeated = given.size - received.size
        received.add(response.data[:repeated])
        if data := response.data[repeated:]:
            received.require_same(given)
            received.add(data)
            given.add(data)
            yield data
    received.require_same(given)


class _Prefix:
    def __init__(self) -> None:
        self.size = 0
        self.hash = hashlib.sha256()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self.hash.update(data)

    def require_same(self, other: _Prefix) -> None:
        if self.hash.digest() != other.hash.digest():
            raise EventLogMismatch("The workspace was replaced during the export. Export it again.")
