"""A streaming standby takes the place of a primary. No service or client is started again."""

import time
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from tests.chaos import site
from tests.chaos.cluster import Route
from tests.chaos.crew import CALL_SECONDS
from tests.chaos.faults.fault import AT_COMMITS, Fault
from tests.chaos.holdings import loss_between, read_holdings
from tests.chaos.waiting import answer_of, wait_until
from tests.chaos.workload import wait_for

_READ_ONLY_SECONDS = 2
_CUT_OFF_SECONDS = 3


class OldAddress(StrEnum):
    FALLS_SILENT = "falls silent"
    # As when a name still leads to the old primary, which has come back as a standby.
    IS_READ_ONLY = "is read-only"


@dataclass(frozen=True, kw_only=True)
class Failover(Fault):
    # Otherwise the standby is a synchronous one, and nothing that was acknowledged may be missing.
    loses_commits: bool
    of_workers: bool = False
    # By default, it resets its connections.
    old_address: OldAddress | None = None
    # A route that is down for the first seconds afterwards, so that its users learn of it late.
    cut_off: Route | None = None

    def inject(self, scene):
        cluster = scene.cluster
        postgres = cluster.worker_database if self.of_workers else cluster.log_database
        cluster.wait_until_up()
        with postgres.standby() as (standby, replication):
            if not self.loses_commits:
                _make_synchronous(postgres.primary)
            with self._falling_behind(scene, replication) as moment:
                postgres.fence(silently=self.old_address is OldAddress.FALLS_SILENT)
                old = postgres.promote(standby)
        if self.loses_commits:
            _note_loss(scene, old, standby)
        else:
            scene.suspect(scene.visitors.notices_around([]))
        with closing(old):
            with cluster.routes[self.cut_off].outage() if self.cut_off else nullcontext():
                self._readdress(postgres, old)
                self._time_the_writes(scene)
                time.sleep(_CUT_OFF_SECONDS if self.cut_off else 0)
            if self.old_address is OldAddress.IS_READ_ONLY:
                # While the old primary runs, since its end would free whoever is stuck with it.
                scene.recover()
        kind = "a lagging" if self.loses_commits else "a synchronous"
        address = f", whose old address {self.old_address}" if self.old_address else ""
        route = f", with no way from {self.cut_off}" if self.cut_off else ""
        return f"fail over to {kind} standby: the {postgres.name}'s{address}{route}{moment}"

    @contextmanager
    def _falling_behind(self, scene, replication):
        with ExitStack() as stack:
            if self.loses_commits:
                stack.enter_context(replication.outage())
                time.sleep(self.seconds)
                with scene.cluster.client(timeout=CALL_SECONDS) as client:
                    _post_and_cache(scene, client)
            _, moment = stack.enter_context(self.ambush(scene.cluster))
            if not self.loses_commits:
                # Commits hang now. One that is answered all the same will be missing.
                stack.enter_context(replication.outage())
                time.sleep(self.seconds)
            yield moment

    def _readdress(self, postgres, old):
        if self.old_address is OldAddress.IS_READ_ONLY:
            old.set("default_transaction_read_only", "on")
            postgres.lead_to(old)
            time.sleep(_READ_ONLY_SECONDS)
        postgres.lead_to(postgres.primary)

    def _time_the_writes(self, scene):
        began = time.monotonic()
        for replica in scene.cluster.command_services:
            with scene.cluster.client(replica, timeout=CALL_SECONDS, retry_seconds=0) as client:
                _send(scene, client, *scene.visitors.new_notice())
        scene.history.resumptions.append(time.monotonic() - began)


@dataclass(frozen=True, kw_only=True)
class FailoverToTheSamePosition(Fault):
    """One replica writes last before the failover. The other then takes the log to exactly that
    position again, so that whoever goes by positions alone notices nothing."""

    def inject(self, scene):
        cluster, postgres = scene.cluster, scene.cluster.log_database
        cluster.wait_until_up()
        with ExitStack() as stack:
            first, second = (
                stack.enter_context(cluster.client(each, timeout=CALL_SECONDS))
                for each in cluster.command_services
            )
            with postgres.standby() as (standby, replication), scene.crew.paused():
                with replication.outage():
                    page, lost = _post_and_cache(scene, first)
                    postgres.fence()
                    old = stack.enter_context(closing(postgres.promote(standby)))
                positions = range(_note_loss(scene, old, standby).cut, lost.position)
                postgres.lead_to(standby)
                filling = (site.edit("scrap", title=f"{page} {each}") for each in positions)
                filled = _send(scene, second, f"instead-of-{page}", *filling)
                _send(scene, first, f"amendment-of-{page}", site.edit(page, title="Lost"))
                wait_for(scene.crew, second, f"instead-of-{page}", filled)
                scene.visitors.audit([page])
            scene.recover()
            wait_for(scene.crew, first, page, lost)
        return f"fail over to a lagging standby: the log's, which grows to {lost.position} again"


def _make_synchronous(primary):
    primary.set("synchronous_standby_names", "*")
    # A commit that began before the setting did not wait for the standby.
    time.sleep(0.2)
    written = primary.ask("SELECT pg_current_wal_flush_lsn()::text")
    has_all = f"SELECT bool_or(flush_lsn >= '{written}') FROM pg_stat_replication"
    wait_until(lambda: primary.ask(has_all), "The standby did not catch up.")


def _note_loss(scene, old, new):
    """While no service can reach either."""
    old.end_sessions()
    with old.connect() as before, new.connect() as after:
        loss = loss_between(read_holdings(before), read_holdings(after), at=time.time())
    scene.history.losses.append(loss)
    scene.suspect(scene.visitors.notices_around(loss.events))
    return loss


def _post_and_cache(scene, client):
    page, posting = scene.visitors.new_notice()
    sent = _send(scene, client, page, posting)
    wait_until(lambda: scene.visitors.shows(page), f"No cache showed {page}.")
    return page, sent


def _send(scene, client, request_id, *commands):
    send = partial(scene.crew.send_once, client, request_id, *commands)
    return answer_of(send, f"The request {request_id} was never answered.")


# The workers stay ahead of the log, while clients ask them for new writes.
UNNOTICED_BY_WORKERS = Failover(loses_commits=True, seconds=3, cut_off=Route.EVENT_FEED)
# The flush feed grows past the sequences that its followers hold.
UNNOTICED_BY_CLIENTS = Failover(
    loses_commits=True, of_workers=True, seconds=0.5, cut_off=Route.READS
)
FAILOVERS = [
    *(
        Failover(loses_commits=at["is_after_commit"], of_workers=at["commit"].is_a_workers, **at)
        for at in AT_COMMITS
    ),
    *(Failover(loses_commits=x, of_workers=y) for x in (False, True) for y in (False, True)),
    UNNOTICED_BY_WORKERS,
    UNNOTICED_BY_CLIENTS,
    *(
        Failover(loses_commits=True, of_workers=of_workers, old_address=how)
        for of_workers in (False, True)
        for how in (OldAddress.FALLS_SILENT, OldAddress.IS_READ_ONLY)
    ),
    *[FailoverToTheSamePosition()] * 2,
]
