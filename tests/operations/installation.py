"""Replicas of both services as child processes, on the model of tests/site.py."""

import os
import re
import subprocess
from contextlib import ExitStack

import psycopg

from tests import site as s
from tests.manual import snippets
from tests.service_process import PATIENCE, Replica, write_configuration
from treering.client import Client
from treering.model.subscriptions import SubscriptionStatus
from treering.model.values import deep_merge
from treering.testing import eventually
from treering.testing.process import TREERING

HOOKS = "tests.operations.installed_hooks"


def manual(language, beginning):
    """The block of the page on operating that begins so."""
    (block,) = (x for x in snippets("docs/operating.md", language) if re.match(beginning, x))
    return block


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return [] if cursor.description is None else cursor.fetchall()


def node_ids(graph):
    return [each.id for each in s.tree(graph)]


class Installation(ExitStack):
    """The keyword arguments are keys of the repository in treering.yaml."""

    def __init__(self, folder, log_url, worker_url=None, **settings):
        super().__init__()
        self.folder, self.log_url, self.worker_url = folder, log_url, worker_url or log_url
        # For the replicas that are started from now on.
        self.environment = {}
        self._settings = settings
        self._count = 0

    def start(self, command_services=1, workers=1):
        """Returns a client of the first of each, when all are ready."""
        self.commands = [self.add_command_service() for _ in range(command_services)]
        self.workers = [self.add_worker() for _ in range(workers)]
        assert all(each.address for each in self.commands + self.workers)
        client = self.connect()
        eventually(
            lambda: all(x.status is not SubscriptionStatus.BOOTING for x in client.subscriptions()),
            PATIENCE,
        )
        return client

    def add_command_service(self, port=0, **settings):
        return self._add(["command-service"], port, self.log_url, **settings)

    def add_worker(self, port=0, commands=None, **settings):
        address = (commands or self.commands[0]).address
        arguments = ["projection-worker", f"--command-address={address}"]
        return self._add(arguments, port, self.worker_url, **settings)

    def _add(self, arguments, port, url, node_types=s.NODE_TYPES, repository="default", **settings):
        # Each has files of its own, as on separate machines.
        self._count += 1
        folder = self.folder / f"replica-{self._count}"
        folder.mkdir()
        services = {"folder": {"factory": f"{HOOKS}:folder", "options": {"path": str(self.folder)}}}
        settings = deep_merge(self._settings, settings)
        config = write_configuration(folder, settings, node_types, repository, services=services)
        options = [f"--config={config}", f"--listen=127.0.0.1:{port}"]
        environment = self.environment | {"TREERING_DATABASE_URL": url}
        replica = Replica(arguments + options, environment, folder / "log")
        self.callback(lambda: print(f"{arguments[0]} {replica.pid}:\n{replica.output}"))
        return self.enter_context(replica)

    def connect(self, commands=None, worker=None):
        commands, worker = commands or self.commands[0], worker or self.workers[0]
        return self.enter_context(Client(commands.address, worker.address, timeout=PATIENCE))

    def run(self, *arguments, worker=None):
        """A client command."""
        addresses = {
            "TREERING_COMMAND_ADDRESS": self.commands[0].address,
            "TREERING_WORKER_ADDRESS": (worker or self.workers[0]).address,
        }
        return subprocess.run(
            [*TREERING, *arguments],
            env=os.environ | addresses,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def held(self):
        """The replica that a hook holds up, once there is one."""
        marker = self.folder / "held"
        pid = int(eventually(lambda: marker.exists() and marker.read_text(), PATIENCE))
        return next(each for each in self.commands + self.workers if each.pid == pid)

    def release(self):
        (self.folder / "released").touch()

    def purged(self):
        file = self.folder / "purged"
        return file.read_text().split() if file.exists() else []
