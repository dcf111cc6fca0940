"""The promises. Each check yields a sentence for every breach that it finds."""

from tests.chaos.checks.deliveries import every_flush_arrives, every_message_arrives
from tests.chaos.checks.reads import (
    no_cache_stays_stale,
    only_lost_writes_are_reported_lost,
    projections_equal_a_replay,
    reads_see_their_writes,
    reads_see_whole_requests,
)
from tests.chaos.checks.requests import (
    abandoned_calls_stop,
    decisions_are_right,
    jobs_finish_with_their_documents,
    nothing_is_doubled,
    nothing_is_lost,
    positions_have_no_gaps,
    refusals_leave_nothing,
    scheduled_requests_run_once,
)

_RESUME_SECONDS = 30


def work_resumes_by_itself(history, outcome):
    yield from history.stalls
    for seconds in history.resumptions:
        if seconds > _RESUME_SECONDS:
            yield f"After a failover, writes took {seconds:.0f} s to resume."


def only_faults_cause_failures(history, outcome):
    yield from history.surprises


CHECKS = (
    nothing_is_lost,
    nothing_is_doubled,
    positions_have_no_gaps,
    decisions_are_right,
    refusals_leave_nothing,
    abandoned_calls_stop,
    jobs_finish_with_their_documents,
    scheduled_requests_run_once,
    reads_see_their_writes,
    reads_see_whole_requests,
    only_lost_writes_are_reported_lost,
    projections_equal_a_replay,
    no_cache_stays_stale,
    every_flush_arrives,
    every_message_arrives,
    work_resumes_by_itself,
    only_faults_cause_failures,
)
_ONLY_AT_REST = (
    jobs_finish_with_their_documents,
    scheduled_requests_run_once,
    projections_equal_a_replay,
    every_flush_arrives,
    every_message_arrives,
)


def breaches(history, outcome):
    """By check, for all that can be made."""
    possible = (x for x in CHECKS if outcome.is_at_rest or x not in _ONLY_AT_REST)
    return {check: list(check(history, outcome)) for check in possible}
