"""The read interface of `AsyncClient`."""

from __future__ import annotations

from treering.aio.mirror import Mirror
from treering.client.assets import Assets
from treering.client.reads import Reads, RemoteGraph
from treering.client.urls import RemoteUrls
from treering.model.queries import ContentGraph, Subgraph


class AsyncSubgraph(Mirror, of=Subgraph): ...


class AsyncContentGraph(Mirror, of=ContentGraph): ...


class AsyncUrls(Mirror, of=RemoteUrls): ...


class AsyncGraph(Mirror, of=RemoteGraph):
    repository: str


class AsyncReads(Mirror, of=Reads, plain=["add_tags"]):
    repository: str
    position: int | None
    stamp: int


class AsyncAssets(Mirror, of=Assets):
    def __init__(self, graph: AsyncGraph | AsyncReads) -> None:
        super().__init__(graph)
