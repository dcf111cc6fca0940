"""What readers saw, and what the projections hold."""

from collections import Counter

from tests.chaos.checks.comparing import differences
from tests.chaos.timeline import Timeline


def reads_see_their_writes(history, outcome):
    timeline = Timeline(history, outcome.log)
    for read in history.reads:
        for number in range(read.at_least, read.left, -1):
            if timeline.lost_at(f"{read.writer}-{number}") > read.ended:
                yield f"{read.writer} read its request {read.left} after {number} was answered."
                break


def reads_see_whole_requests(history, outcome):
    """Of the final log; or of a lost one, until the cluster has been seen to have left it."""
    timeline = Timeline(history, outcome.log)
    for read in history.reads:
        logs = (x for x in (timeline.final, *timeline.lost) if read.began < x.settled_at)
        if not any(each.shows(read) for each in logs):
            yield (
                f"At {read.position}, the pages of {read.writer} showed {read.left} and "
                f"{read.right}, which no whole request has left there."
            )


def only_lost_writes_are_reported_lost(history, outcome):
    timeline = Timeline(history, outcome.log)
    for wait in history.waits:
        lost_at = timeline.lost_at(wait.request_id)
        settled_at = next((x.settled_at for x in timeline.lost if x.lost_at == lost_at), lost_at)
        if wait.was_told_of_loss and wait.ended < lost_at:
            yield f"{wait.request_id} was reported lost while the log had it."
        if not wait.was_told_of_loss and wait.began > settled_at:
            yield f"{wait.request_id} was reported handled after the log had lost it."
    for doubt in history.doubts:
        if not any(x.at < doubt.ended and doubt.began < x.settled_at for x in history.log_losses):
            yield f"Without a loss of events, a reader got {doubt.error}"


def projections_equal_a_replay(history, outcome):
    yield from differences("The hook's table", outcome.witnessed, [x.id for x in outcome.log])
    for name in sorted(outcome.served.keys() | outcome.replayed.keys()):
        served, replayed = (each.get(name, {}) for each in (outcome.served, outcome.replayed))
        if served != replayed:
            yield f"{name} differs from a replay."
            if isinstance(served, Counter):
                yield from differences("It", served, replayed)


def no_cache_stays_stale(history, outcome):
    for cache, page, found, expected in history.sightings:
        if found != expected:
            yield f"{cache} went on showing {found} for {page}, instead of {expected}."
