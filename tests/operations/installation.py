"""Replicas of both services as child processes, on the model of tests/site.py."""

import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from tests import site as s
from treering.client import Client
from treering.model.subscriptions import SubscriptionStatus
from treering.model.values import deep_merge
from treering.testing import eventually
from treering.testing.process import TREERING

ROOT = Path(__file__).parents[2]
HOOKS = "tests.operations.installed_hooks"
# For what takes seconds, on a machine that may be very busy.
PATIENCE = 90


def manual(language, beginning):
    """The block of the page on operating that begins so."""
    page = (ROOT / "docs/operating.md").read_text()
    (block,) = re.findall(rf"```{language}\n({beginning}.*?)```", page, re.DOTALL)
    return block


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return [] if cursor.description is None else cursor.fetchall()


def node_ids(graph):
    return [each.id for each in s.tree(graph)]


class Replica:
    def __init__(self, arguments, database_url, output):
        self._output = output
        with output.open("w") as file:
            self.process = subprocess.Popen(
                [*TREERING, *arguments],
                env=os.environ | {"TREERING_DATABASE_URL": database_url},
                stdout=file,
                stderr=file,
            )
        self.pid = self.process.pid

    @property
    def log(self):
        return self._output.read_text()

    @property
    def address(self):
        """Waits until it is ready."""

        def announced():
            found = re.search(r"^ready: .* at (\S+)\n", self.log, re.MULTILINE)
            assert found or self.process.poll() is None, self.log
            return found

        return eventually(announced, PATIENCE)[1]

    @property
    def port(self):
        return int(self.address.rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class Installation(ExitStack):
    """The keyword arguments are keys of the repository in treering.yaml."""

    def __init__(self, folder, log_url, worker_url=None, **settings):
        super().__init__()
        self.folder, self.log_url, self.worker_url = folder, log_url, worker_url or log_url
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
        (folder / "NodeTypes.yaml").write_text(json.dumps(node_types))
        model = {
            "nodeTypes": "NodeTypes.yaml",
            "dimensions": s.DIMENSIONS,
            "documentType": "Site:Document",
        }
        configuration = {
            "pythonPath": [str(ROOT)],
            "services": {
                "folder": {"factory": f"{HOOKS}:folder", "options": {"path": str(self.folder)}}
            },
            "repositories": {repository: deep_merge(model | self._settings, settings)},
        }
        (folder / "treering.yaml").write_text(json.dumps(configuration))
        options = [f"--config={folder / 'treering.yaml'}", f"--listen=127.0.0.1:{port}"]
        replica = Replica(arguments + options, url, folder / "output")
        self.callback(lambda: print(f"{arguments[0]} {replica.pid}:\n{replica.log}"))
        self.callback(replica.kill)
        return replica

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
