"""A real PgBouncer in transaction mode, on loopback."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from treering.testing import eventually, scratch_folder
from treering.testing.process import free_port_pair

# Round robin hands a client another session each time, so that whatever relies on one fails.
SETTINGS = """
[databases]
* = {server}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
server_round_robin = 1
application_name_add_host = 1
log_connections = 0
log_disconnections = 0
"""


@contextmanager
def pgbouncer(url):
    """Yields the URL of the same database through it."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "PgBouncer is missing; run scripts/install-pgbouncer."
    target, port = conninfo_to_dict(url), free_port_pair()
    server = " ".join(
        f"{x}={target[x]}" for x in ("host", "port", "user", "password") if x in target
    )
    pooled = make_conninfo(url, host="127.0.0.1", port=port)
    with scratch_folder() as folder:
        settings = folder / "pgbouncer.ini"
        settings.write_text(SETTINGS.format(server=server, port=port))
        settings.chmod(0o644)
        process = subprocess.Popen([program, *_user_option(target["host"]), settings])
        try:
            eventually(lambda: _answers(pooled))
            yield pooled
        finally:
            process.kill()
            process.wait()


def _user_option(host):
    """It refuses to run as root, and only the private server's user can reach that one's socket."""
    if os.geteuid() != 0:
        return []
    return ["--user", Path(host).owner() if host[0] == "/" else "nobody"]


def _answers(url):
    with suppress(psycopg.OperationalError), psycopg.connect(url):
        return True
    return False
