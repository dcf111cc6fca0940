"""What both services tell of their hooks. Calls are too many for a histogram, and are summed."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from treering._server.runtime.activity import Activity
from treering._server.telemetry.metrics import Lookup, Sample

_HOOK = ("repository", "subscription", "hook")
_METHOD = (*_HOOK, "method")

CALLS = Lookup("treering_hook_calls_total", "Calls of a hook.", _METHOD, "counter")
SECONDS = Lookup("treering_hook_seconds_total", "Time spent in a hook.", _METHOD, "counter")
ERRORS = Lookup("treering_hook_errors_total", "Calls of a hook that failed.", _HOOK, "counter")
RUNNING = Lookup("treering_hook_running_seconds", "How long the present call has taken.", _HOOK)


def hook_samples(
    repository: str, subscription: str, hooks: Iterable[str], activities: Iterable[Activity]
) -> Iterator[Sample]:
    """Command hooks have the subscription "", and a projection's own calls the hook ""."""
    # From zero, or Prometheus would not see the first error as an increase.
    errors = Counter(dict.fromkeys(hooks, 0))
    running = dict.fromkeys(errors, 0.0)
    calls: Counter[tuple[str, str]] = Counter()
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    for activity in activities:
        # Copies, since their threads go on counting.
        errors.update({hook or "": count for hook, count in activity.errors.copy().items()})
        for (hook, call), tally in activity.tallies.copy().items():
            key = hook or "", call.partition("(")[0]
            calls[key] += tally.calls
            seconds[key] += tally.seconds
        if present := activity.present_call():
            name = present[0] or ""
            running[name] = max(running.get(name, 0), present[1])
    for key, count in calls.items():
        yield CALLS.of(count, repository, subscription, *key)
        yield SECONDS.of(seconds[key], repository, subscription, *key)
    yield from (ERRORS.of(n, repository, subscription, hook) for hook, n in errors.items())
    yield from (RUNNING.of(n, repository, subscription, hook) for hook, n in running.items())
