"""Two replicas of each service and their databases, with a proxy on every connection."""

import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from enum import StrEnum
from functools import partial

from tests.chaos.ambush import Ambushes, DatabaseLink
from tests.chaos.postgres import Postgres, url_of
from tests.chaos.proxy import Proxy
from tests.chaos.waiting import wait_until
from tests.service_process import ROOT, Replica
from treering import Client

_LOOK_SECONDS = 0.1


class Layout(StrEnum):
    ONE_DATABASE = "one-database"
    # A failover then leaves the worker ahead of the log, or far behind what it has told others.
    TWO_DATABASES = "two-databases"


class Route(StrEnum):
    WRITES = "clients to command services"
    READS = "clients to workers"
    EVENT_FEED = "workers to command services"


class KeptReplica(Replica):
    """Is started again whenever it ends, as a pod would be."""

    # Only while it is up.
    port = None

    def __init__(self, name, arguments, postgres, proxy, log):
        super().__init__(
            arguments,
            {"TREERING_DATABASE_URL": url_of(proxy), "no_proxy": "127.0.0.1"},
            log,
            program=[sys.executable, "-m", "tests.chaos.service"],
            cwd=ROOT,
            stdin=subprocess.PIPE,
            # If the run is killed, the kernel then ends a replica that it has left frozen.
            process_group=0,
        )
        self.name = name
        self.postgres = postgres
        self.proxy = proxy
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
        self.proxy.cut()

    def stop(self):
        with self._lock:
            self.port = None
            super().stop()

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
    def __init__(self, layout, release, folder, logs, without=""):
        self.command_services, self.workers = [], []
        self.ambushes = Ambushes()
        self._layout = layout
        self._folder = folder
        self._logs = logs
        self._without = without
        self.configure(release)

    def __enter__(self):
        with ExitStack() as stack:
            self.log_database = self.worker_database = self._database(stack, "log")
            if self._layout is Layout.TWO_DATABASES:
                self.worker_database = self._database(stack, "worker")
            self.routes = {
                route: stack.enter_context(Proxy(partial(self._ports_behind, route)))
                for route in Route
            }
            feed = f"--command-address={self.routes[Route.EVENT_FEED].address}"
            for number in (1, 2):
                self.command_services.append(
                    self._replica(stack, "command-service", number, self.log_database)
                )
                self.workers.append(
                    self._replica(stack, "projection-worker", number, self.worker_database, feed)
                )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @property
    def replicas(self):
        return self.command_services + self.workers

    def replica(self, name):
        return next(each for each in self.replicas if each.name == name)

    def configure(self, release):
        """For each replica that starts from now on."""
        self.release, self.config = release, release.write(self._folder)

    def wait_until_up(self):
        wait_until(lambda: all(each.port for each in self.replicas), "A service did not start.")

    def client(self, command_service=None, worker=None, **options):
        """Of the given replicas, or else of whichever ones the proxies choose."""
        return Client(
            (command_service or self.routes[Route.WRITES]).address,
            (worker or self.routes[Route.READS]).address,
            **options,
        )

    def _database(self, stack, name):
        return stack.enter_context(closing(Postgres(name, self._folder, self._logs)))

    def _replica(self, stack, service, number, postgres, *options):
        name = f"{service}-{number}"
        usual = [self._without, service, f"--config={self.config}", "--listen=127.0.0.1:0"]
        proxy = postgres.proxy(partial(DatabaseLink, self.ambushes, postgres, name))
        log = self._logs / f"{name}.log"
        return stack.enter_context(KeptReplica(name, [*usual, *options], postgres, proxy, log))

    def _ports_behind(self, route):
        replicas = self.workers if route is Route.READS else self.command_services
        return [port for each in replicas if (port := each.port)]
