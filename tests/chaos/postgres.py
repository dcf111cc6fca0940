"""A database as the services see it: one address, and behind it a server that can be replaced."""

import itertools
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, closing, contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.chaos.proxy import Proxy
from tests.chaos.waiting import wait_until
from treering._server.postgres.private import is_running, private_postgres
from treering._server.postgres.programs import find_programs

# The services must not depend on what an operator has set.
_UNHELPFUL_DEFAULTS = {
    "synchronous_commit": "off",
    "default_transaction_isolation": "repeatable read",
}
_END_SESSIONS = """
    SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
    WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


def url_of(proxy):
    return make_conninfo(host="127.0.0.1", port=proxy.port, user="treering", dbname="postgres")


class Server:
    def __init__(self, folder, log):
        self._folder = folder
        self._data = folder / "postgres"
        self._log = log
        self._running = ExitStack()
        self.url = self._running.enter_context(private_postgres(folder))

    def close(self):
        self._running.close()
        if self._data.exists():
            with self._log.open("ab") as log:
                log.write((self._data / "server.log").read_bytes())
            shutil.rmtree(self._folder)

    def connect(self):
        return psycopg.connect(self.url, autocommit=True, connect_timeout=10)

    def ask(self, statement):
        with self.connect() as connection:
            return connection.execute(statement).fetchone()[0]

    def set(self, name, value):
        with self.connect() as connection:
            connection.execute(f"ALTER SYSTEM SET {name} = '{value}'")
            connection.execute("SELECT pg_reload_conf()")
        wait_until(lambda: self.ask(f"SHOW {name}") == value, f"PostgreSQL did not set {name}.")

    def sockets(self):
        return ["{host}/.s.PGSQL.{port}".format(**conninfo_to_dict(self.url))]

    def end_sessions(self):
        wait_until(lambda: not self.ask(_END_SESSIONS), "A session of PostgreSQL did not end.")

    def copy_as_standby(self, folder, replication):
        owner, data = self._data.stat(), folder / "postgres"
        data.mkdir(mode=0o700, parents=True)
        os.chown(data, owner.st_uid, owner.st_gid)
        options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"]
        subprocess.run(
            [find_programs() / "pg_basebackup", "-D", data, "-d", url_of(replication), *options],
            cwd="/",
            env={},
            **({"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}),
            check=True,
        )
        (data / "server.log").unlink()
        return Server(folder, self._log)

    def kill(self):
        postmaster = (self._data / "postmaster.pid").read_text().split()[0]
        os.kill(int(postmaster), signal.SIGKILL)
        wait_until(lambda: not is_running(self._folder), "PostgreSQL outlived SIGKILL.")
        # It goes on running afterwards, because this process is still among its users.
        with private_postgres(self._folder) as self.url:
            pass

    def kill_backend(self):
        """The server then ends all others, and recovers from its write-ahead log."""
        with closing(self.connect()) as victim, closing(self.connect()) as witness:
            os.kill(victim.info.backend_pid, signal.SIGKILL)
            wait_until(lambda: _fails(witness.execute, "SELECT"), "PostgreSQL did not crash.")
        wait_until(lambda: not _fails(self.ask, "SELECT 1"), "PostgreSQL did not recover.")


class Postgres:
    def __init__(self, name, folder, logs):
        self.name = name
        self._stack = ExitStack()
        self._folders = (folder / f"server-{name}-{number}" for number in itertools.count(1))
        self._proxies = []
        self.primary = self._kept(Server(next(self._folders), logs / f"postgres-{name}.log"))
        self._addressed = self.primary
        for setting, value in _UNHELPFUL_DEFAULTS.items():
            self.primary.set(setting, value)

    def close(self):
        self._stack.close()

    def connect(self):
        return self.primary.connect()

    def proxy(self, make_link):
        """The address for one replica."""
        self._proxies.append(self._stack.enter_context(Proxy(self._sockets, make_link)))
        return self._proxies[-1]

    def lead_to(self, server):
        """New connections only. Those that are open stay where they are."""
        self._addressed = server

    def fence(self, silently=False):
        """The address leads nowhere, and what was connected through it no longer is."""
        self.lead_to(None)
        for proxy in self._proxies:
            (proxy.fall_silent if silently else proxy.cut)()

    @contextmanager
    def standby(self):
        """Yields a server that streams from the primary, and the proxy that it does so through."""
        primary = self.primary
        with Proxy(primary.sockets) as replication:
            standby = self._kept(primary.copy_as_standby(next(self._folders), replication))
            streams = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'"
            wait_until(lambda: primary.ask(streams), "The standby did not begin to stream.")
            yield standby, replication

    def promote(self, standby):
        """Returns the old primary, which still runs."""
        assert standby.ask("SELECT pg_promote()")
        old, self.primary = self.primary, standby
        return old

    def _sockets(self):
        return server.sockets() if (server := self._addressed) else []

    def _kept(self, server):
        return self._stack.enter_context(closing(server))


def _fails(function, *arguments):
    try:
        function(*arguments)
    except psycopg.OperationalError:
        return True
    return False
