"""A private PostgreSQL server in a folder, reachable only through a Unix socket."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from psycopg.conninfo import make_conninfo
from psycopg.pq import PGconn, Ping

from treering._server.postgres.programs import complaint, find_programs, run, server_user
from treering.errors import ConfigurationError

_SOCKET_PREFIX = "treering-socket-"
_START_SECONDS = 60


@contextmanager
def private_postgres(folder: Path) -> Iterator[str]:
    """Yields its URL. Processes can share a folder; the last one to leave stops the server."""
    try:
        server = _Server(folder.resolve())
        users = (folder / "users.lock").open("a")
    except OSError as error:
        raise ConfigurationError(f"{folder} cannot hold data: {error.strerror}.") from None
    with users:
        with server.exclusively() as lock:
            # If the process is killed, this lock goes with it and the next one adopts the server.
            fcntl.flock(users, fcntl.LOCK_SH)
            url = server.ensure_running(lock)
        try:
            yield url
        finally:
            with server.exclusively():
                try:
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    pass
                else:
                    server.stop()
                fcntl.flock(users, fcntl.LOCK_UN)


def is_running(folder: Path) -> bool:
    """Cheap enough to ask often."""
    try:
        os.kill(int((folder / "postgres/postmaster.pid").read_text().split()[0]), 0)
    except (OSError, IndexError, ValueError):
        return False
    return True


class _Server:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._cluster = folder / "postgres"
        self._log = self._cluster / "server.log"
        version = self._cluster / "PG_VERSION"
        self._programs = find_programs(version.read_text().strip() if version.exists() else None)
        self._owner = server_user()
        missing = [each for each in folder.parents if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        # The server's user must pass through; the cluster inside is closed to everyone else.
        for each in (folder, *missing) if self._owner else ():
            each.chmod(each.stat().st_mode | stat.S_IXOTH)

    @contextmanager
    def exclusively(self) -> Iterator[int]:
        with (self._folder / "control.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock.fileno()

    def ensure_running(self, lock: int) -> str:
        """A process that was killed may have left the server starting, stopping or dead."""
        if not (self._cluster / "PG_VERSION").exists():
            self._create(lock)
        deadline = time.monotonic() + _START_SECONDS
        while (state := self._ping()) != Ping.OK:
            if time.monotonic() > deadline:
                raise self._start_failure()
            if state != Ping.NO_RESPONSE or not self._start():
                time.sleep(0.2)
        return _url(self._lock_file()[4])

    def stop(self) -> None:
        lock_file = self._lock_file()
        if self._ping() != Ping.NO_RESPONSE:
            self._run("pg_ctl", "stop", "-D", self._cluster, "--mode=fast")
        _remove_socket_folder(lock_file)

    def _create(self, lock: int) -> None:
        # Renamed when complete, so that an interrupted start leaves nothing half made.
        draft = self._folder / "postgres.new"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        self._hand_over(draft)
        if self._owner and self._run("/usr/bin/test", "-w", draft, check=False):
            draft.rmdir()
            raise ConfigurationError(
                f"PostgreSQL does not run as root, and the user {self._owner.pw_name} cannot reach "
                f"{self._folder}. Pass a --data folder that it can, such as /var/lib/treering."
            )
        options = ("--username=treering", "--auth=trust", "--encoding=UTF8", "--locale=C")
        # It outlives a process that is killed, and keeps the next one out until it is done.
        self._run("initdb", "-D", draft, *options, holding=[lock])
        draft.rename(self._cluster)

    def _start(self) -> bool:
        """False while the rest of an earlier server is in the way."""
        if dead := self._lock_file():
            # PostgreSQL would believe it, if the process id has gone to another program. Its
            # shared memory still keeps a second server off the data.
            (self._cluster / "postmaster.pid").unlink(missing_ok=True)
            _remove_socket_folder(dead)
        # Not in the data folder, because a socket's path must be short. Only its owner can enter.
        socket_folder = Path(tempfile.mkdtemp(prefix=_SOCKET_PREFIX, dir="/tmp"))
        self._hand_over(socket_folder)
        options = f"-c listen_addresses='' -k {socket_folder} -p 5432"
        start = ("start", "-D", self._cluster, "-o", options, "-l", self._log)
        earlier = len(self._said())
        if self._run("pg_ctl", *start, check=False) == 0:
            return True
        if self._lock_file()[4:5] != [str(socket_folder)]:
            shutil.rmtree(socket_folder)
        if is_running(self._folder) or any("still in use" in x for x in self._said()[earlier:]):
            return False
        raise self._start_failure()

    def _said(self) -> list[str]:
        return self._log.read_text(errors="replace").splitlines() if self._log.exists() else []

    def _start_failure(self) -> ConfigurationError:
        said = " ".join(self._said()[-4:])
        return ConfigurationError(f"PostgreSQL did not start in {self._cluster}: {said}")

    def _ping(self) -> Ping:
        """`REJECT` means that it is starting or stopping."""
        lock_file = self._lock_file()
        # The eighth line is written once it listens.
        if len(lock_file) < 8:
            return Ping.REJECT if is_running(self._folder) else Ping.NO_RESPONSE
        return Ping(PGconn.ping(_url(lock_file[4]).encode()))

    def _lock_file(self) -> list[str]:
        try:
            return (self._cluster / "postmaster.pid").read_text(errors="replace").splitlines()
        except FileNotFoundError:
            return []

    def _hand_over(self, path: Path) -> None:
        if self._owner:
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def _run(
        self, program: str, *arguments: str | Path, check: bool = True, holding: Sequence[int] = ()
    ) -> int:
        done = run(self._programs / program, *arguments, holding=holding)
        if check and done.returncode:
            raise ConfigurationError(f"{program} failed: {complaint(done)}")
        return done.returncode


def _url(socket_folder: str) -> str:
    return make_conninfo(host=socket_folder, port=5432, user="treering", dbname="postgres")


def _remove_socket_folder(lock_file: list[str]) -> None:
    # Someone may have started the server by hand, with another folder.
    for folder in lock_file[4:5]:
        if re.fullmatch(rf"/tmp/{_SOCKET_PREFIX}\w+", folder):
            shutil.rmtree(folder, ignore_errors=True)
