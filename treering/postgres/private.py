"""A private PostgreSQL server in a folder, reachable only through a Unix socket."""

from __future__ import annotations

import fcntl
import os
import pwd
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from psycopg.conninfo import make_conninfo

from treering.errors import ConfigurationError

_INSTALL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)
_NOT_INSTALLED = (
    "PostgreSQL is not installed. Run `sudo apt-get install postgresql`, "
    "`brew install postgresql@17` or `conda install -c conda-forge postgresql`, "
    "or set TREERING_DATABASE_URL."
)


@contextmanager
def private_postgres(folder: Path) -> Iterator[str]:
    """Yields its URL. Processes can share a folder; the last one to leave stops the server."""
    try:
        server = _Server(folder.resolve())
        users = (folder / "users.lock").open("a")
    except OSError as error:
        raise ConfigurationError(f"{folder} cannot hold data: {error.strerror}.") from None
    with users:
        with server.exclusively():
            # If the process is killed, this lock goes with it and the next one adopts the server.
            fcntl.flock(users, fcntl.LOCK_SH)
            url = server.ensure_running()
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
    except (OSError, IndexError):
        return False
    return True


class _Server:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._cluster = folder / "postgres"
        version = self._cluster / "PG_VERSION"
        self._programs = find_programs(version.read_text().strip() if version.exists() else None)
        self._owner = _unprivileged_user() if os.geteuid() == 0 else None
        missing = [each for each in folder.parents if not each.exists()]
        folder.mkdir(parents=True, exist_ok=True)
        # The server's user must pass through; the cluster inside is closed to everyone else.
        for each in (folder, *missing) if self._owner else ():
            each.chmod(each.stat().st_mode | stat.S_IXOTH)

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        with (self._folder / "control.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def ensure_running(self) -> str:
        if not (self._cluster / "PG_VERSION").exists():
            self._create()
        if not self._is_running():
            self._start()
        socket_folder = str(self._socket_folder())
        return make_conninfo(host=socket_folder, port=5432, user="treering", dbname="postgres")

    def stop(self) -> None:
        if self._is_running():
            socket_folder = self._socket_folder()
            self._run("pg_ctl", "stop", "-D", self._cluster, "--mode=fast")
            shutil.rmtree(socket_folder, ignore_errors=True)

    def _create(self) -> None:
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
        self._run("initdb", "-D", draft, *options)
        draft.rename(self._cluster)

    def _start(self) -> None:
        # Not in the data folder, because a socket's path must be short. Only its owner can enter.
        socket_folder = Path(tempfile.mkdtemp(prefix="treering-socket-", dir="/tmp"))
        self._hand_over(socket_folder)
        options = f"-c listen_addresses='' -k {socket_folder} -p 5432"
        log = self._cluster / "server.log"
        if self._run("pg_ctl", "start", "-D", self._cluster, "-o", options, "-l", log, check=False):
            shutil.rmtree(socket_folder)
            said = log.read_text(errors="replace").splitlines()[-3:] if log.exists() else []
            raise ConfigurationError(
                f"PostgreSQL did not start in {self._cluster}: {' '.join(said)}"
            )

    def _is_running(self) -> bool:
        return self._run("pg_ctl", "status", "-D", self._cluster, check=False) == 0

    def _socket_folder(self) -> Path:
        return Path((self._cluster / "postmaster.pid").read_text().splitlines()[4])

    def _hand_over(self, path: Path) -> None:
        if self._owner:
            os.chown(path, self._owner.pw_uid, self._owner.pw_gid)

    def _run(self, program: str, *arguments: str | Path, check: bool = True) -> int:
        owner = self._owner
        done = subprocess.run(
            [self._programs / program, *arguments],
            cwd="/",
            env={"LC_ALL": "C", "PATH": os.environ.get("PATH", os.defpath)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            user=owner.pw_uid if owner else None,
            group=owner.pw_gid if owner else None,
            extra_groups=[] if owner else None,
            # Ctrl-C must reach Treering alone, which then stops things in order.
            start_new_session=True,
            check=False,
        )
        if check and done.returncode:
            raise ConfigurationError(f"{program} failed: {done.stderr.strip()}")
        return done.returncode


def find_programs(major_version: str | None = None) -> Path:
    """The folder of `initdb` and `pg_ctl`: the newest install, or that of an existing cluster."""
    installed = [folder for place in _INSTALL_PLACES for folder in Path("/").glob(place)]
    installed.sort(key=lambda folder: [int(n) for n in re.findall(r"\d+", str(folder))])
    # Where `make setup` puts it when it comes from conda-forge.
    installed.append(Path(sys.prefix) / "postgresql" / "bin")
    if on_path := shutil.which("initdb"):
        installed.append(Path(on_path).resolve().parent)
    if chosen := os.environ.get("TREERING_POSTGRES_BIN"):
        installed = [Path(chosen).resolve()]
    usable = [folder for folder in reversed(installed) if (folder / "initdb").exists()]
    if not usable:
        raise ConfigurationError(_NOT_INSTALLED)
    return next(
        (each for each in usable if major_version in re.findall(r"\d+", str(each))), usable[0]
    )


def _unprivileged_user() -> pwd.struct_passwd:
    try:
        return pwd.getpwnam("postgres")
    except KeyError:
        return pwd.getpwnam("nobody")
