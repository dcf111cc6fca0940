"""Notices copies that have work to do and do not get on, whatever the reason."""

from __future__ import annotations

import time
from collections.abc import Iterator

import grpc

from projection_worker.resources import Resources
from projection_worker.subscriptions.copies import ProjectionCopy, all_copies
from treering._server.runtime.tasks import SupervisedTask

_LOOK_SECONDS = 15.0


class Stalls:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        # By a copy's id and position: when it was first seen there with work to do.
        self._since: dict[tuple[int, int], float] = {}
        self._thread = SupervisedTask("stalls", _LOOK_SECONDS, self._look)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._thread.stop()

    def seconds(self, copy: ProjectionCopy) -> float:
        since = self._since.get((copy.id, copy.position))
        return 0 if since is None else time.monotonic() - since

    def _look(self) -> None:
        now, repositories = time.monotonic(), self._resources.configuration.repositories
        places = [(x.id, x.position) for name in repositories for x in self._with_work(name)]
        self._since = {each: self._since.get(each, now) for each in places}

    def _with_work(self, repository: str) -> Iterator[ProjectionCopy]:
        try:
            head = self._resources.head(repository)
        except grpc.RpcError:
            # No copy can get on then, which the runners report.
            return
        with self._resources.database.borrow() as connection:
            copies = all_copies(connection, repository)
        yield from (each for each in copies if not each.is_serving or each.position != head)
