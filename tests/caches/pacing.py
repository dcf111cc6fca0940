"""Decides by a seed where the worker's batches end, and what it remembers when they begin."""

import random
import threading
from contextlib import contextmanager

from projection_worker.subscriptions.runner import Runner
from treering._server.graph.unit_of_work import CACHE_BYTES


class Pacing:
    def __init__(self, site, monkeypatch, seed):
        self._site = site
        self.seed, self._head = seed, 0
        self._is_free = threading.Event()
        self._is_free.set()
        monkeypatch.setattr(
            Runner, "_apply", lambda runner, batch, until: self._apply(batch, until)
        )

    @contextmanager
    def holding(self):
        """The worker falls behind by all that is sent meanwhile."""
        # Otherwise only a slow run would meet a compaction.
        if random.Random(self.seed + self._head).random() < 0.25:
            self._site.command_service.service._tidy()
        self._is_free.clear()
        try:
            yield
            self._head = self._site.client.head()
        finally:
            self._is_free.set()

    def _apply(self, batch, until):
        self._is_free.wait()
        start, graph = batch.copy.position, batch._projection.graph
        chance = random.Random(f"{self.seed} {batch.copy.subscription} {start}")
        # As if another replica had written last, or the cache were about to run over.
        if chance.random() < 0.1:
            graph.forget()
        graph._cache_bytes = graph._cached_weight + chance.choice((*[CACHE_BYTES] * 8, 0, 20_000))
        batch.apply(max(until, self._head), chance.choice((1, 5, 1_000, 1_000)))
