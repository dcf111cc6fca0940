"""How `AsyncClient` waits, against a service that answers as the test says."""

import asyncio
import io
import itertools
import threading
from contextlib import asynccontextmanager

import grpc
import pytest

from tests import site as s
from treering import errors
from treering._wire.status import to_status
from treering.aio import AsyncClient
from treering.aio.fibers import on_fiber
from treering.aio.mirror import blocking
from treering.v1 import event_service_pb2 as pb
from treering.v1.command_service_pb2_grpc import (
    CommandServiceServicer,
    add_CommandServiceServicer_to_server,
)
from treering.v1.event_service_pb2_grpc import (
    EventServiceServicer,
    add_EventServiceServicer_to_server,
)


class Silent(EventServiceServicer, CommandServiceServicer):
    """It runs on the test's own loop, so a client that blocked would never be answered."""

    def __init__(self):
        self.arrivals, self.departures = asyncio.Queue(), asyncio.Queue()

    async def hang(self):
        self.arrivals.put_nowait(None)
        try:
            await asyncio.Event().wait()
        finally:
            self.departures.put_nowait(None)

    async def GetHead(self, request, context):
        await self.hang()

    async def StreamEvents(self, request, context):
        yield pb.StreamEventsResponse()
        await self.hang()

    async def ImportEvents(self, requests, context):
        await self.hang()

    SendStream = ImportEvents


@asynccontextmanager
async def client_of(service, **options):
    server = grpc.aio.server()
    add_EventServiceServicer_to_server(service, server)
    add_CommandServiceServicer_to_server(service, server)
    address = f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    await server.start()
    try:
        async with AsyncClient(address, address, **options) as client:
            yield client
    finally:
        await server.stop(0)


CALLS = {
    "call": lambda client: client.head(),
    "stream": lambda client: anext(client.events(follow=True)),
    "bulk": lambda client: client.send_all([s.ROOT]),
    "upload": lambda client: client.import_events(io.BytesIO()),
}


@pytest.mark.parametrize("kind", CALLS)
async def test_waiting_takes_no_thread_and_cancelling_reaches_the_service(kind, caplog):
    async with client_of(service := Silent()) as client:
        before = threading.active_count()
        calls = [asyncio.ensure_future(CALLS[kind](client)) for _ in range(40)]
        for _ in calls:
            await service.arrivals.get()
        # Files are read by the loop's pool.
        own = [x for x in threading.enumerate() if not x.name.startswith("asyncio_")]
        assert len(own) <= before + 1
        for each in calls:
            each.cancel()
        for _ in calls:
            await service.departures.get()
        assert all(each.cancelled() for each in calls)
    # Older versions of gRPC complain that the service has a loop of its own.
    logged = [each.getMessage() for each in caplog.records if each.name == "asyncio"]
    assert [each for each in logged if "PollerCompletionQueue" not in each] == []


async def test_a_stream_ends_when_it_is_dropped_and_tells_of_a_cancelled_reader():
    async with client_of(service := Silent()) as client:
        events = await client.events(follow=True)
        await service.arrivals.get()
        del events
        await service.departures.get()

        events = await client.events(follow=True)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(events), 0.01)
        with pytest.raises(RuntimeError, match="cancelled"):
            await anext(events)


@pytest.mark.parametrize("kind", ["call", "stream", "upload"])
async def test_closing_ends_the_calls_under_way(kind):
    async with client_of(service := Silent(), retry_seconds=0) as client:
        call = asyncio.ensure_future(CALLS[kind](client))
        await service.arrivals.get()
        await client.close()
        await service.departures.get()
    with pytest.raises((errors.ServiceUnavailable, ValueError), match=r"reached|closed"):
        await call
    with pytest.raises(ValueError, match="closed"):
        await client.head()


async def test_a_call_is_tried_again():
    class Flaky(Silent):
        async def GetHead(self, request, context):
            self.arrivals.put_nowait(None)
            if self.arrivals.qsize() < 2:
                await context.abort(grpc.StatusCode.UNAVAILABLE)
            return pb.GetHeadResponse(position=7)

    async with client_of(Flaky()) as client:
        assert await client.head() == 7


async def test_a_refusal_in_the_middle_of_an_upload_keeps_its_cause():
    class Refusing(Silent):
        async def ImportEvents(self, requests, context):
            await context.read()
            await context.abort_with_status(to_status(errors.PermissionDenied("No.")))

    async with client_of(Refusing()) as client:
        peer, stub = blocking(client)._writer, blocking(client)._events
        # With grpc.aio's own `write`, about one in twenty ends as INTERNAL.
        for _ in range(100):
            responses = peer.stream(stub.ImportEvents, itertools.repeat(pb.ImportEventsRequest()))
            with pytest.raises(errors.PermissionDenied):
                await on_fiber(next, responses)
