"""Counts requests by what became of them."""

from __future__ import annotations

import collections
from concurrent.futures import Future
from functools import partial

from command_service.metrics import COMMANDS, REQUESTS
from command_service.writing.requests import Outcome, Request, RequestGroup
from treering.errors import ServiceUnavailable, TreeringError

OUTCOMES = ("accepted", "repeated", "dry_run", "refused", "abandoned", "failed")


def count_when_done(repository: str, group: RequestGroup) -> None:
    if REQUESTS.live:
        group.done.add_done_callback(partial(_count, repository, group))


def _count(repository: str, group: RequestGroup, done: Future[list[Outcome]]) -> None:
    outcomes: collections.Counter[str] = collections.Counter()
    commands: collections.Counter[str] = collections.Counter()
    # The outcomes end early where a stream broke off.
    for request, outcome in zip(
        group.requests, () if done.cancelled() else done.result(), strict=False
    ):
        outcomes[name := _name_of(request, outcome)] += 1
        if name == "accepted" and isinstance(request, Request):
            commands.update(type(each).__name__ for each in request.commands)
    for name, count in outcomes.items():
        REQUESTS.add(count, repository, name)
    for name, count in commands.items():
        COMMANDS.add(count, repository, name)


def _name_of(request: Request | TreeringError, outcome: Outcome) -> str:
    if isinstance(outcome, TreeringError):
        if "abandoned" in outcome.details:
            return "abandoned"
        is_ours = isinstance(outcome, ServiceUnavailable) or outcome.grpc_code == "INTERNAL"
        return "failed" if is_ours else "refused"
    if isinstance(request, Request) and request.dry_run:
        return "dry_run"
    if isinstance(request, Request) and request.counts_as:
        return request.counts_as()
    return "repeated" if outcome.repeated else "accepted"
