"""Finds PostgreSQL's programs, and runs them as the private server's user."""

from __future__ import annotations

import os
import pwd
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from treering.errors import ConfigurationError

OLDEST_VERSION = 15

_CHOICE = "TREERING_POSTGRES_BIN"
_INSTALL_PLACES = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)
_ANSWER_SECONDS = 10
_INSTALL = (
    "Run `sudo apt-get install postgresql`, `brew install postgresql@17` or "
    "`conda install -c conda-forge postgresql`, or set TREERING_DATABASE_URL."
)


class _Unfit(Exception):
    """Says what is wrong with a folder's programs."""


def find_programs(major_version: str | None = None) -> Path:
    """The folder of the first install that works: of an existing cluster's version, if given."""
    chosen, passed_over = os.environ.get(_CHOICE), []
    for folder in [Path(chosen).resolve()] if chosen else _installed():
        try:
            # With no other to try, a chosen `initdb` can speak for itself when it is needed.
            _require_fit(folder, major_version, tries_initdb=not chosen)
        except _Unfit as unfit:
            passed_over.append(f"in {folder}, {unfit}")
        else:
            return folder
    if not passed_over:
        raise ConfigurationError(f"PostgreSQL is not installed. {_INSTALL}")
    if major_version:
        wanted = f"PostgreSQL {major_version}, which made the data folder,"
        remedy = f"Name its programs in {_CHOICE}, or choose another --data folder."
    else:
        wanted = f"A working PostgreSQL {OLDEST_VERSION} or later"
        remedy = f"Correct or unset {_CHOICE}." if chosen else _INSTALL
    raise ConfigurationError(f"{wanted} was not found: {'; '.join(passed_over)}. {remedy}")


def _installed() -> list[Path]:
    """Those on the PATH, the one that `make setup` fetches, and then the newest first."""
    usual = [folder for place in _INSTALL_PLACES for folder in Path("/").glob(place)]
    usual.sort(key=lambda folder: [int(n) for n in re.findall(r"\d+", str(folder))], reverse=True)
    folders = [*map(Path, os.get_exec_path()), Path(sys.prefix) / "postgresql" / "bin", *usual]
    # Unlike `Path.exists`, this does not mind a folder that may not be entered.
    found = (each / "initdb" for each in folders if os.access(each / "initdb", os.F_OK))
    return list(dict.fromkeys(each.resolve().parent for each in found))


def _require_fit(folder: Path, major_version: str | None, tries_initdb: bool) -> None:
    """Some packages have only the client's programs, and an upgrade can take a library away."""
    if not os.access(folder / "initdb", os.X_OK):
        raise _Unfit("there is no initdb that can be run")
    version = _version_of(folder / "pg_ctl")
    others = [(folder / "pg_ctl").resolve().with_name("postgres")]
    if tries_initdb:
        others.append(folder / "initdb")
    if any(_version_of(each) != version for each in others):
        raise _Unfit("the programs are of different versions")
    if version < OLDEST_VERSION or major_version not in (None, str(version)):
        raise _Unfit(f"it is version {version}")


def _version_of(program: Path) -> int:
    try:
        done = run(program, "--version", timeout=_ANSWER_SECONDS)
    except subprocess.TimeoutExpired:
        raise _Unfit(f"{program.name} does not answer") from None
    except OSError as error:
        user = f" by the user {owner.pw_name}" if (owner := server_user()) else ""
        raise _Unfit(f"{program.name} cannot be run{user} ({error.strerror})") from None
    if done.returncode == 0 and (found := re.search(r"\(PostgreSQL\) (\d+)", done.stdout)):
        return int(found[1])
    raise _Unfit(f"{program.name} does not work ({complaint(done)[:200]})")


def run(
    *command: str | Path, holding: Sequence[int] = (), timeout: float | None = None
) -> subprocess.CompletedProcess[str]:
    owner = server_user()
    return subprocess.run(
        command,
        cwd="/",
        env={"LC_ALL": "C", "PATH": os.environ.get("PATH", os.defpath)},
        stdin=subprocess.DEVNULL,
        pass_fds=holding,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        user=owner.pw_uid if owner else None,
        group=owner.pw_gid if owner else None,
        extra_groups=[] if owner else None,
        # Ctrl-C must reach Treering alone, which then stops things in order.
        start_new_session=True,
        timeout=timeout,
        check=False,
    )


def complaint(done: subprocess.CompletedProcess[str]) -> str:
    return " ".join(done.stderr.split()) or f"status {done.returncode}"


def server_user() -> pwd.struct_passwd | None:
    """PostgreSQL does not run as root. None if this process's own user will do."""
    if os.geteuid() != 0:
        return None
    for name in ("postgres", "nobody"):
        try:
            return pwd.getpwnam(name)
        except KeyError:
            continue
    raise ConfigurationError(
        "PostgreSQL does not run as root, and there is no user postgres or nobody. Run Treering as "
        "another user, or set TREERING_DATABASE_URL."
    )
