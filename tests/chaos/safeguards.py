"""Safeguards to take out, each with a fault that then does harm and the check that tells."""

from collections.abc import Callable
from dataclasses import dataclass
from unittest.mock import patch

from command_service.log.event_log import schema_of
from projection_worker.flushes.feed import FlushFeed
from projection_worker.queue.leases import Leases
from projection_worker.subscriptions.batch import Batch
from tests.chaos import checks
from tests.chaos.ambush import Commit
from tests.chaos.faults import Fault, Kind


@dataclass(frozen=True)
class Safeguard:
    fault: Fault
    check: Callable
    # Runs in each service before it starts.
    remove_from_code: Callable = lambda: None
    # Run once the services have made their tables.
    remove_from_database: tuple[str, ...] = ()


_FORGET_REQUEST_IDS = (
    "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'",
    f"CREATE TRIGGER forget BEFORE INSERT ON {schema_of('default')}.requests "
    "FOR EACH ROW EXECUTE FUNCTION skip()",
)
_ANSWER_BEFORE_WRITING = (
    "ALTER SYSTEM SET synchronous_commit = off",
    "ALTER SYSTEM SET wal_writer_delay = '10s'",
    "SELECT pg_reload_conf()",
)


def _flush_after_the_commit():
    publish, write_reports, committed = FlushFeed.publish, Batch.write_reports, Batch.committed

    def put_off_flushes(batch):
        batch._keep_tags()
        batch.put_off, batch._flushes = batch._flushes, []
        return write_reports(batch)

    def flush_now(batch):
        if batch.put_off:
            publish(FlushFeed(batch._copies.connection, batch.copy.repository), batch.put_off)
        committed(batch)

    patch.multiple(Batch, write_reports=put_off_flushes, committed=flush_now).start()


def _acknowledge_when_handing_out():
    claim = Leases.claim

    def claim_for_good(leases, *arguments):
        with leases.settling():
            messages = claim(leases, *arguments)
            leases.acknowledge([each.receipt for each in messages])
        return messages

    patch.object(Leases, "claim", claim_for_good).start()


def _cut_after(commit):
    return Fault(Kind.CUT_DATABASE, commit=commit, is_after_commit=True)


SAFEGUARDS = {
    "request-ids": Safeguard(
        _cut_after(Commit.REQUEST),
        checks.nothing_is_doubled,
        remove_from_database=_FORGET_REQUEST_IDS,
    ),
    "flushes-in-batch": Safeguard(
        _cut_after(Commit.BATCH), checks.every_flush_arrives, _flush_after_the_commit
    ),
    "leases": Safeguard(
        _cut_after(Commit.LEASE), checks.every_message_arrives, _acknowledge_when_handing_out
    ),
    "durable-commits": Safeguard(
        Fault(Kind.KILL_BACKEND),
        checks.nothing_is_lost,
        remove_from_database=_ANSWER_BEFORE_WRITING,
    ),
}
