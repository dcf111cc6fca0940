"""Safeguards to take out, each with a fault that then does harm and the check that tells."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.chaos import checks, removals
from tests.chaos.ambush import Commit
from tests.chaos.cluster import Layout
from tests.chaos.faults.abandoning import AbandonedCall, Leaving, Work
from tests.chaos.faults.failovers import (
    UNNOTICED_BY_CLIENTS,
    UNNOTICED_BY_WORKERS,
    Failover,
    FailoverToTheSamePosition,
    OldAddress,
)
from tests.chaos.faults.fault import Fault
from tests.chaos.faults.outages import Kind, Outage
from tests.chaos.faults.rollouts import Change, Course, Rollout
from tests.chaos.holdings import LOG_SCHEMA


@dataclass(frozen=True)
class Safeguard:
    fault: Fault
    check: Callable
    # What takes it out. This runs in each service before it starts.
    in_code: Callable = lambda: None
    # These run on the log's database, once the services have made their tables.
    in_database: tuple[str, ...] = ()
    layout: Layout = Layout.ONE_DATABASE
    # How often the fault is injected. Some do their harm only with luck.
    tries: int = 1


_FORGET_REQUEST_IDS = (
    "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
    f"CREATE TRIGGER forget BEFORE INSERT ON {LOG_SCHEMA}.requests "
    "FOR EACH ROW EXECUTE FUNCTION skip()",
)


def _cut_after(commit):
    return Outage(Kind.CUT_DATABASE, commit=commit, is_after_commit=True)


SAFEGUARDS = {
    "request-ids": Safeguard(
        _cut_after(Commit.REQUEST),
        checks.nothing_is_doubled,
        in_database=_FORGET_REQUEST_IDS,
        tries=6,
    ),
    "schedule-in-commit": Safeguard(
        _cut_after(Commit.SCHEDULE),
        checks.scheduled_requests_run_once,
        removals.end_scheduled_requests_after_the_commit,
        tries=16,
    ),
    "flushes-in-batch": Safeguard(
        _cut_after(Commit.BATCH),
        checks.every_flush_arrives,
        removals.flush_after_the_commit,
        tries=3,
    ),
    "leases": Safeguard(
        _cut_after(Commit.LEASE),
        checks.every_message_arrives,
        removals.acknowledge_when_handing_out,
        tries=12,
    ),
    "durable-commits": Safeguard(
        Failover(loses_commits=False, seconds=2),
        checks.nothing_is_lost,
        removals.answer_before_writing,
    ),
    "stamped-writer": Safeguard(
        FailoverToTheSamePosition(),
        checks.decisions_are_right,
        removals.trust_the_writers_cache_by_position,
    ),
    "stamped-read-cache": Safeguard(
        FailoverToTheSamePosition(),
        checks.no_cache_stays_stale,
        removals.trust_the_read_cache_by_position,
        tries=3,
    ),
    "stamped-reads": Safeguard(
        UNNOTICED_BY_WORKERS,
        checks.reads_see_their_writes,
        removals.wait_for_positions_alone,
        layout=Layout.TWO_DATABASES,
        tries=3,
    ),
    "flush-lineage": Safeguard(
        UNNOTICED_BY_CLIENTS,
        checks.every_flush_arrives,
        removals.use_lost_sequences_again,
        tries=3,
    ),
    "rebuild-after-loss": Safeguard(
        Failover(loses_commits=True),
        checks.work_resumes_by_itself,
        removals.leave_the_rebuild_to_an_operator,
        layout=Layout.TWO_DATABASES,
    ),
    "taking-back": Safeguard(
        Failover(loses_commits=True, seconds=2),
        checks.every_message_arrives,
        removals.leave_lost_changes_with_subscribers,
        layout=Layout.TWO_DATABASES,
        tries=2,
    ),
    "silent-server": Safeguard(
        Failover(loses_commits=False, old_address=OldAddress.FALLS_SILENT),
        checks.work_resumes_by_itself,
        removals.wait_for_a_silent_server,
    ),
    "writable-server": Safeguard(
        Failover(loses_commits=False, old_address=OldAddress.IS_READ_ONLY),
        checks.work_resumes_by_itself,
        removals.keep_read_only_connections,
    ),
    "compared-configurations": Safeguard(
        Rollout(Change.NODE_TYPES, Course.ORDERLY),
        checks.no_cache_stays_stale,
        removals.compare_configurations_only_at_the_start,
    ),
    "missed-events": Safeguard(
        Rollout(Change.HOOK_VERSION, Course.ORDERLY),
        checks.every_message_arrives,
        removals.forget_what_a_new_hook_misses,
        tries=3,
    ),
    "stopped-requests": Safeguard(
        AbandonedCall(Work.RUNNING_REQUEST, Leaving.DEADLINE),
        checks.abandoned_calls_stop,
        removals.finish_abandoned_requests,
    ),
    "stopped-reads": Safeguard(
        AbandonedCall(Work.READ, Leaving.DEADLINE),
        checks.abandoned_calls_stop,
        removals.finish_abandoned_reads,
    ),
}
