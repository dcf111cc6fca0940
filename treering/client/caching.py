"""The client's methods for flushes and caches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from treering._wire.convert import from_message, to_message
from treering.client.core import CoreClient
from treering.model.arguments import names
from treering.model.subscriptions import Flush
from treering.model.values import storable

if TYPE_CHECKING:
    from treering.client.cache import Cache
    from treering.v1.flush_service_pb2_grpc import FlushServiceStub


class Caching(CoreClient):
    @cached_property
    def _flushes(self) -> FlushServiceStub:
        from treering.v1.flush_service_pb2_grpc import FlushServiceStub

        return FlushServiceStub(self._worker.channel)

    def flushes(
        self,
        after_sequence: int | None = None,
        after_position: int | None = None,
        follow: bool = True,
    ) -> Iterator[Flush]:
        """Without a start, from the first flush after this call. Resumes by itself."""
        from treering.v1.flush_service_pb2 import StreamFlushesRequest

        request = StreamFlushesRequest(repository=self.repository, follow=follow)
        to_message({"afterPosition": after_position, "afterSequence": after_sequence}, request)
        responses = self._worker.resuming(self._flushes.StreamFlushes, lambda: request)
        # Now, or what is flushed before the caller begins to iterate would be missed.
        first = next(responses)

        def each_flush() -> Iterator[Flush]:
            with closing(responses):
                for response in chain([first], responses):
                    request.after_sequence = response.sequence
                    yield from (from_message(each, Flush) for each in response.flushes)

        return each_flush()

    def flush(
        self,
        *,
        tags: Sequence[str] = (),
        nodes: Sequence[str] = (),
        assets: Sequence[str] = (),
        workspace_name: str = "",
        everything: bool = False,
    ) -> int:
        """Tell caches of a change that is no event. Returns how many tags were flushed."""
        from treering.v1.flush_service_pb2 import PublishFlushRequest

        request = PublishFlushRequest(
            repository=self.repository,
            tags=names(tags),
            node_aggregate_ids=names(nodes),
            asset_ids=names(assets),
            workspace_name=storable(workspace_name),
            everything=everything,
        )
        return self._worker.call(self._flushes.PublishFlush, request).tag_count

    def cache(self, max_entries: int = 10_000) -> Cache:
        """A cache in this process that follows the flush stream. Close it when done."""
        from treering.client.cache import Cache

        return Cache(self.graph, max_entries)
