"""What both services tell of their background tasks, and of calls that take long."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from treering._server.runtime.activity import slow_calls
from treering._server.runtime.vitals import Vitals
from treering._server.telemetry.metrics import Lookup, Sample
from treering.model.processes import Task

TASK_HEALTHY = Lookup(
    "treering_task_healthy",
    "0 if the task is dead, or keeps failing other than by an outage of the database.",
    ("repository", "task"),
)
CALL_SECONDS = Lookup(
    "treering_call_running_seconds",
    "How long a call of users' code has taken, once that is over a second.",
    ("repository", "kind", "subscription", "name"),
)


def vital_samples(vitals: Vitals) -> Iterator[Sample]:
    # A subscriber's couriers share a name.
    tasks: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for each in vitals.tasks.copy():
        tasks[each.scope.repository, each.name].append(each.report())
    for labels, alike in tasks.items():
        yield TASK_HEALTHY.of(not any(x.is_dead or x.keeps_failing for x in alike), *labels)
    for repository, call in slow_calls(vitals):
        labels_of_call = (repository, call.kind.value, call.subscription, call.hook or "")
        yield CALL_SECONDS.of(call.seconds, *labels_of_call)
