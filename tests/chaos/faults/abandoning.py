"""A caller leaves long before its call could be done."""

import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum

from projection_worker.schemas import serving_schema
from tests import site as s
from tests.chaos import site
from tests.chaos.crew import CALL_SECONDS
from tests.chaos.faults.fault import Fault
from tests.chaos.holdings import LOG_SCHEMA
from tests.chaos.hooks import SLOW_PAGE, SLOW_SECONDS
from tests.chaos.proxy import Proxy
from tests.chaos.waiting import AWAY, Stalled, wait_until

_STAY_SECONDS = 0.5
# For a service on a busy machine to learn that the caller has left.
_NOTICE_SECONDS = 1.5
_SLOW_REQUEST_SECONDS = 5
# A batch has a transaction id, and the statements that drop old versions have no caller.
_WAITING_READS = """
    SELECT pid, query_start, query FROM pg_stat_activity
    WHERE %s = ANY (pg_blocking_pids(pid)) AND backend_xid IS NULL AND query !~ 'DELETE|AS ended'
"""


class Work(StrEnum):
    WAITING_REQUEST = "a request that waits for the lock"
    RUNNING_REQUEST = "a request that is being decided"
    READ = "a read that waits for a table"


class Leaving(StrEnum):
    DEADLINE = "at its deadline"
    DISCONNECTION = "by losing its connection"


@dataclass(frozen=True)
class AbandonedCall(Fault):
    work: Work
    leaving: Leaving

    def inject(self, scene):
        cluster = scene.cluster
        cluster.wait_until_up()
        match self.work:
            case Work.WAITING_REQUEST:
                with _holding(cluster.log_database, f"SELECT FROM {LOG_SCHEMA}.head FOR UPDATE"):
                    self._send(scene, site.edit("scrap", title="Abandoned"))
                    time.sleep(_NOTICE_SECONDS)
            case Work.RUNNING_REQUEST:
                count = round(_SLOW_REQUEST_SECONDS / SLOW_SECONDS)
                self._send(scene, *(site.edit(SLOW_PAGE, title=str(x)) for x in range(count)))
            case Work.READ:
                self._read(scene)
        return f"abandon {self.work}, {self.leaving}"

    def _send(self, scene, *commands):
        request_id = f"abandoned-{len(scene.history.calls)}"
        with self._caller(scene.cluster, "command_service") as client:
            scene.crew.send_once(client, request_id, *commands)
        scene.history.calls[request_id].is_abandoned = True

    def _read(self, scene):
        """The other readers wait for the table too, and leave in their time."""
        postgres = scene.cluster.worker_database
        lock = f"LOCK TABLE {serving_schema('default', 'contentGraph')}.nodes"
        with _holding(postgres, lock) as holder, postgres.connect() as connection:

            def waiting():
                return set(connection.execute(_WAITING_READS, [holder]))

            with self._caller(scene.cluster, "worker") as client:
                # No cache knows it.
                client.subgraph(s.FR, site.LEDGER).find_node_by_id(f"absent-{time.time_ns()}")
            abandoned = waiting()
            try:
                wait_until(lambda: abandoned.isdisjoint(waiting()), "", CALL_SECONDS + 6)
            except Stalled:
                scene.history.lingering_reads += [query for *_, query in abandoned & waiting()]

    @contextmanager
    def _caller(self, cluster, service):
        replicas = cluster.workers if service == "worker" else cluster.command_services
        timeout = _STAY_SECONDS if self.leaving is Leaving.DEADLINE else CALL_SECONDS
        with (
            Proxy(lambda: [replicas[0].port]) as proxy,
            cluster.client(**{service: proxy}, timeout=timeout, retry_seconds=0) as client,
            suppress(*AWAY),
        ):
            if self.leaving is Leaving.DISCONNECTION:
                threading.Timer(_STAY_SECONDS, proxy.close).start()
            yield client


@contextmanager
def _holding(postgres, lock):
    """Yields the holder's process id."""
    with postgres.connect() as connection, connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        connection.execute(lock)
        yield connection.info.backend_pid


ABANDONED_CALLS = [AbandonedCall(work, leaving) for work in Work for leaving in Leaving]
