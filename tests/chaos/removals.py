"""Each function takes one safeguard out of the service in whose process it runs."""

from unittest.mock import patch

from command_service.scheduling.scheduler import Scheduler
from command_service.scheduling.store import ScheduleStore
from command_service.writing.requests import RequestGroup
from projection_worker import service as worker
from projection_worker.content_graph.read_cache import ReadCache
from projection_worker.publishing.flush_feed import FlushFeed
from projection_worker.queue import lost_events
from projection_worker.queue.leases import Leases
from projection_worker.schemas import WORKER_SCHEMA
from projection_worker.subscriptions import missed
from projection_worker.subscriptions.batch import CatchUpBatch
from projection_worker.subscriptions.running import RunningSubscription
from treering._server.graph.unit_of_work import UnitOfWork
from treering._server.postgres import read_lanes, settings
from treering._server.postgres.connections import Database
from treering._server.postgres.watchdog import Watchdog
from treering.model.bookmarks import Bookmark


def _replace(owner, **replacements):
    """Raises if there is no such name, as after a safeguard has been renamed."""
    patch.multiple(owner, **replacements).start()


def _nothing(*_):
    pass


def _position_of(state):
    return state.position if isinstance(state, Bookmark) else state


def flush_after_the_commit():
    publish, write_reports, committed = (
        FlushFeed.publish,
        CatchUpBatch.write_reports,
        CatchUpBatch.committed,
    )

    def put_off_flushes(batch):
        batch._keep_tags(batch.copy.position)
        batch.put_off, batch._flushes = batch._flushes, []
        return write_reports(batch)

    def flush_now(batch):
        if batch.put_off:
            publish(FlushFeed(batch._copies.connection, batch.copy.repository), batch.put_off)
        committed(batch)

    _replace(CatchUpBatch, write_reports=put_off_flushes, committed=flush_now)


def acknowledge_when_handing_out():
    claim = Leases.claim

    def claim_for_good(leases, *arguments):
        with leases.settling():
            messages = claim(leases, *arguments)
            leases.acknowledge([each.receipt for each in messages])
        return messages

    _replace(Leases, claim=claim_for_good)


def answer_before_writing():
    _replace(settings, REQUIRED=settings.REQUIRED | {"synchronous_commit": "off"})


def trust_the_writers_cache_by_position():
    begin, committed = UnitOfWork.begin, UnitOfWork.committed
    _replace(
        UnitOfWork,
        begin=lambda graph, connection, state: begin(graph, connection, _position_of(state)),
        committed=lambda graph, state: committed(graph, _position_of(state)),
    )


def trust_the_read_cache_by_position():
    answer = ReadCache.answer

    def answer_by_position(cache, question, state, *arguments):
        return answer(cache, question, tuple(map(_position_of, state)), *arguments)

    _replace(ReadCache, answer=answer_by_position)


def wait_for_positions_alone():
    _replace(Bookmark, has_reached=lambda own, other: own.position >= other.position)


def use_lost_sequences_again():
    def go_on(feed):
        with feed._connection.transaction():
            feed._connection.execute(f"UPDATE {WORKER_SCHEMA}.flush_heads SET lineage = NULL")
            with patch.object(feed, "_begin_anew"):
                feed.set_up("")

    _replace(FlushFeed, _begin_anew=go_on)


def leave_the_rebuild_to_an_operator():
    _replace(RunningSubscription, _rebuild_up_to_the_fork=_nothing)


def wait_for_a_silent_server():
    _replace(settings, _TIMEOUTS={})
    _replace(Watchdog, _look=_nothing)


def keep_read_only_connections():
    options = settings.libpq_options
    _replace(settings, libpq_options=lambda url: options(url) | {"target_session_attrs": "any"})
    _replace(Database, can_use=lambda _, connection: not connection.closed)


def compare_configurations_only_at_the_start():
    compare = worker.ProjectionWorker._compare_configurations

    def compare_once(service):
        # The periodic task is given this one.
        service._compare_configurations = _nothing
        compare(service)

    _replace(worker, living_processes=lambda *_: {})
    _replace(worker.ProjectionWorker, _compare_configurations=compare_once)


def forget_what_a_new_hook_misses():
    _replace(missed, extended=lambda so_far, *_: so_far)


def leave_lost_changes_with_subscribers():
    _replace(lost_events, _undoing=lambda *_: ())


def end_scheduled_requests_after_the_commit():
    end, run, put_off = ScheduleStore.end, Scheduler._run, []

    def run_and_end(scheduler, group):
        put_off.clear()
        run(scheduler, group)
        with scheduler._database.borrow() as connection:
            for arguments in put_off:
                end(ScheduleStore(connection, scheduler.repository.id), *arguments)

    def touch_only(store, id_, *arguments):
        # By this write, an ambush knows the commit.
        store.run("cancel", id="", owner=None)
        put_off.append((id_, *arguments))

    _replace(ScheduleStore, end=touch_only)
    _replace(Scheduler, _run=run_and_end)


def finish_abandoned_requests():
    _replace(RequestGroup, abandon=_nothing)


def finish_abandoned_reads():
    _replace(read_lanes._Attempt, _cancel_statement=_nothing)
