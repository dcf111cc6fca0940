"""Two replicas of each service and a PostgreSQL, with a proxy on every connection between them."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from functools import partial

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.chaos.ambush import Ambushes, DatabaseLink
from tests.chaos.proxy import Proxy
from tests.service_process import ROOT, Replica
from treering import Client
from treering.postgres.private import is_running, private_postgres
from treering.testing import eventually

_LOOK_SECONDS = 0.1


class Postgres:
    def __init__(self, folder, stack):
        self._folder = folder
        self.url = stack.enter_context(private_postgres(folder))

    def connect(self):
        return psycopg.connect(self.url, autocommit=True, connect_timeout=10)

    def sockets(self):
        return ["{host}/.s.PGSQL.{port}".format(**conninfo_to_dict(self.url))]

    def kill_server(self):
        postmaster = (self._folder / "postgres/postmaster.pid").read_text().split()[0]
        os.kill(int(postmaster), signal.SIGKILL)
        eventually(lambda: not is_running(self._folder))
        # It goes on running afterwards, because this process is still among its users.
        with private_postgres(self._folder) as self.url:
            pass

    def kill_backend(self):
        """The server then ends all others, and recovers from its write-ahead log."""
        with closing(self.connect()) as victim, closing(self.connect()) as witness:
            os.kill(victim.info.backend_pid, signal.SIGKILL)
            eventually(lambda: _fails(witness.execute, "SELECT"))
        eventually(lambda: not _fails(lambda: self.connect().close()), 60)


def _fails(function, *arguments):
    try:
        function(*arguments)
    except psycopg.OperationalError:
        return True
    return False


class KeptReplica(Replica):
    """Is started again whenever it ends, as a pod would be."""

    # Only while it is up.
    port = None

    def __init__(self, name, arguments, database, log):
        url = make_conninfo(
            host="127.0.0.1", port=database.port, user="treering", dbname="postgres"
        )
        super().__init__(
            arguments,
            {"TREERING_DATABASE_URL": url, "no_proxy": "127.0.0.1"},
            log,
            program=[sys.executable, "-m", "tests.chaos.service"],
            cwd=ROOT,
            stdin=subprocess.PIPE,
            # If the run is killed, the kernel then ends a replica that it has left frozen.
            process_group=0,
        )
        self.name = name
        self.database = database
        self.deaths = []
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_running, daemon=True)

    def __enter__(self):
        self.start()
        self._keeper.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._keeper.join()
        self.kill()

    def kill(self):
        with self._lock:
            self.port = None
            super().kill()
        self.database.cut()

    def _keep_running(self):
        while not self._stopping.wait(_LOOK_SECONDS):
            with self._lock:
                if (status := self.process.poll()) is None:
                    self.port = self.port or self.announced_port()
                    continue
                # One that cannot reach its database gives up before it has a port.
                if self.port:
                    self.deaths.append(f"{self.name} ended by itself, with status {status}.")
                self.port = None
                self.process.stdin.close()
                self.start()


class Cluster:
    def __init__(self, folder, config, logs, without=""):
        self.command_services, self.workers = [], []
        self._folder = folder
        self._options = [f"--config={config}", "--listen=127.0.0.1:0"]
        self._logs = logs
        self._without = without

    def __enter__(self):
        with ExitStack() as stack:
            self.postgres = Postgres(self._folder, stack)
            self.ambushes = Ambushes(self.postgres.connect)
            self.routes = {
                name: stack.enter_context(Proxy(partial(_ports, replicas)))
                for name, replicas in [
                    ("clients to command services", self.command_services),
                    ("clients to workers", self.workers),
                    ("workers to command services", self.command_services),
                ]
            }
            feed = f"--command-address={self.routes['workers to command services'].address}"
            for number in (1, 2):
                self.command_services.append(self._replica(stack, "command-service", number))
                self.workers.append(self._replica(stack, "projection-worker", number, feed))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def replicas(self):
        return self.command_services + self.workers

    def replica(self, name):
        return next(each for each in self.replicas if each.name == name)

    def is_up(self):
        return all(each.port for each in self.replicas)

    def client(self, **options):
        addresses = (
            self.routes[f"clients to {x}"].address for x in ("command services", "workers")
        )
        return Client(*addresses, **options)

    def _replica(self, stack, service, number, *options):
        name = f"{service}-{number}"
        arguments = [self._without, service, *self._options, *options]
        link = partial(DatabaseLink, self.ambushes, name)
        database = stack.enter_context(Proxy(self.postgres.sockets, link))
        replica = KeptReplica(name, arguments, database, self._logs / f"{name}.log")
        return stack.enter_context(replica)


def _ports(replicas):
    return [port for each in replicas if (port := each.port)]
