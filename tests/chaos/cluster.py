"""Two replicas of each service and a PostgreSQL, with a proxy on every connection between them."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.chaos.ambush import Ambushes, DatabaseLink
from tests.chaos.proxy import Proxy
from treering import Client
from treering.postgres.private import is_running, private_postgres
from treering.testing import eventually

_PROJECT = Path(__file__).parents[2]
_RESTART_PAUSE_SECONDS = 0.2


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


class Replica:
    """Is started again whenever it ends, as a pod would be."""

    def __init__(self, name, arguments, log):
        self.name = name
        self.database = None
        # Only while it is up.
        self.port = None
        self.deaths = []
        self._arguments = arguments
        self._log = log
        self._process = None
        self._killed = None
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_running, daemon=True)

    def __enter__(self):
        self._keeper.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self.kill()
        self._keeper.join()

    def kill(self):
        with self._lock:
            if process := self._process:
                self._killed, self.port = process, None
                process.kill()
                process.wait()
        self.database.cut()

    @contextmanager
    def frozen(self):
        process = self._process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)

    def _keep_running(self):
        while not self._stopping.wait(_RESTART_PAUSE_SECONDS):
            with self._lock:
                if self._stopping.is_set():
                    return
                process = self._process = self._start()
            with process:
                # One that cannot reach its database gives up before it gets this far.
                if ready := process.stdout.readline():
                    with self._lock:
                        if process is not self._killed:
                            self.port = int(ready.rpartition(b":")[2])
                status, self.port = process.wait(), None
                if ready and process is not self._killed:
                    self.deaths.append(f"{self.name} ended by itself, with status {status}.")

    def _start(self):
        url = make_conninfo(
            host="127.0.0.1", port=self.database.port, user="treering", dbname="postgres"
        )
        # Settings that are meant for another installation must not reach this one.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TREERING", "OTEL"))}
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "tests.chaos.service", *self._arguments],
                cwd=_PROJECT,
                env=inherited | {"TREERING_DATABASE_URL": url, "no_proxy": "127.0.0.1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )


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
        replica = Replica(name, arguments, self._logs / f"{name}.log")
        link = partial(DatabaseLink, self.ambushes, replica)
        replica.database = stack.enter_context(Proxy(self.postgres.sockets, link))
        return stack.enter_context(replica)


def _ports(replicas):
    return [port for each in replicas if (port := each.port)]
