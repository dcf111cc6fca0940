"""The Python client for asyncio."""

from treering.aio.cache import AsyncCache
from treering.aio.client import (
    AsyncClient,
    AsyncDrift,
    AsyncFlows,
    AsyncPages,
    AsyncQueue,
    AsyncSchedule,
    AsyncTrash,
)
from treering.aio.reads import (
    AsyncAssets,
    AsyncContentGraph,
    AsyncGraph,
    AsyncReads,
    AsyncSubgraph,
    AsyncUrls,
)
from treering.aio.streams import AsyncOutcomes, AsyncStream

__all__ = [
    "AsyncAssets",
    "AsyncCache",
    "AsyncClient",
    "AsyncContentGraph",
    "AsyncDrift",
    "AsyncFlows",
    "AsyncGraph",
    "AsyncOutcomes",
    "AsyncPages",
    "AsyncQueue",
    "AsyncReads",
    "AsyncSchedule",
    "AsyncStream",
    "AsyncSubgraph",
    "AsyncTrash",
    "AsyncUrls",
]
