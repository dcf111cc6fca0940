"""What both services tell of their background tasks, and of their calls of users' code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from treering._server.runtime.vitals import Vitals
from treering._server.telemetry.metrics import Lookup, Sample
from treering.model.processes import Task
from treering.model.subscriptions import CodeKind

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
ABANDONED_THREADS = Lookup(
    "treering_abandoned_threads", "Threads whose calls have timed out, and have not returned yet."
)

_HOOK = ("repository", "subscription", "hook")
_METHOD = (*_HOOK, "method")
_HOOK_KINDS = (CodeKind.COMMAND_HOOK, CodeKind.CATCH_UP_HOOK, CodeKind.PROJECTION)
HOOK_CALLS = Lookup("treering_hook_calls_total", "Calls of a hook.", _METHOD, "counter")
HOOK_SECONDS = Lookup("treering_hook_seconds_total", "Time spent in a hook.", _METHOD, "counter")
HOOK_ERRORS = Lookup("treering_hook_errors_total", "Calls of a hook that failed.", _HOOK, "counter")
UNCLEARED_ERRORS = Lookup("treering_hook_uncleared_errors", "Stored errors of a hook.", _HOOK)
HOOK_RUNNING = Lookup(
    "treering_hook_running_seconds", "How long the present call has taken.", _HOOK
)

_CODE = ("repository", "kind", "name")
CALLS = Lookup(
    "treering_code_calls_total", "Calls of other kinds of users' code.", _CODE, "counter"
)
SECONDS = Lookup("treering_code_seconds_total", "Time spent in them.", _CODE, "counter")
ERRORS = Lookup("treering_code_errors_total", "Those that failed.", _CODE, "counter")


def vital_samples(vitals: Vitals) -> Iterator[Sample]:
    # A subscriber's couriers share a name.
    tasks: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for each in vitals.tasks.copy():
        tasks[each.scope.repository, each.name].append(each.report())
    for labels, alike in tasks.items():
        yield TASK_HEALTHY.of(not any(x.is_dead or x.keeps_failing for x in alike), *labels)
    for repository, call in vitals.slow_calls():
        labels_of_call = (repository, call.kind.value, call.subscription, call.hook or "")
        yield CALL_SECONDS.of(call.seconds, *labels_of_call)
    yield ABANDONED_THREADS.of(vitals.abandoned_threads)
    yield from _tallies(vitals)


def _tallies(vitals: Vitals) -> Iterator[Sample]:
    """Command hooks have the subscription "", and a projection's own calls the hook ""."""
    calls = sorted(vitals.calls.copy(), key=lambda each: each.seconds)
    running = {each.name: each.seconds for each in calls}
    for code, tally in vitals.tallies.copy().items():
        totals: dict[str, tuple[int, float]] = {}
        for method, (count, seconds) in tally.methods.copy().items():
            # A command hook's is followed by the command's name.
            earlier = totals.get(method := method.partition("(")[0], (0, 0))
            totals[method] = earlier[0] + count, earlier[1] + seconds
        if code.kind in _HOOK_KINDS:
            labels = code.repository, code.subscription, code.name
            for method, (count, seconds) in totals.items():
                yield HOOK_CALLS.of(count, *labels, method)
                yield HOOK_SECONDS.of(seconds, *labels, method)
            yield HOOK_ERRORS.of(tally.errors, *labels)
            yield HOOK_RUNNING.of(running.get(code, 0), *labels)
        elif code.kind is not CodeKind.SET_UP:
            labels = code.repository, code.kind.value, code.name
            yield CALLS.of(sum(count for count, _ in totals.values()), *labels)
            yield SECONDS.of(sum(seconds for _, seconds in totals.values()), *labels)
            yield ERRORS.of(tally.errors, *labels)
