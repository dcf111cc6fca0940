"""This machine's PostgreSQL, standing for the trial's image or for an external database."""

import os
import pwd
import subprocess

import psycopg

from tests.operations.services import free_port
from treering._server.postgres.private import find_programs


class Postgres:
    """Listens on loopback, and asks for the password."""

    def __init__(self, folder, user, password, database):
        self.port = free_port()
        self.url = f"postgresql://{user}:{password}@127.0.0.1:{self.port}/{database}"
        self._folder = folder
        self._owner = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        folder.mkdir()
        os.chown(folder, self._owner or -1, -1)
        (folder / "password").write_text(password)
        options = ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--no-sync"]
        self.run("initdb", f"--username={user}", *options)
        self.start()
        with psycopg.connect(self.url, dbname="postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {database}")

    def start(self):
        options = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        self.run("pg_ctl", "start", "--log=log", "-o", options)

    def stop(self):
        self.run("pg_ctl", "stop", "--mode=fast")

    def run(self, program, *arguments):
        subprocess.run(
            [find_programs() / program, *arguments],
            cwd=self._folder,
            env={"PGDATA": "data", "PGPORT": str(self.port), "PATH": os.defpath},
            stdout=subprocess.DEVNULL,
            user=self._owner,
            check=True,
        )
