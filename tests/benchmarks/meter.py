"""What a piece of work costs besides its time: CPU time and SQL statements. On Linux only."""

import os
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psycopg
from psycopg import sql

from treering._server.postgres.private import private_postgres
from treering.testing import scratch_folder

SHARED_BUFFERS = os.environ.get("SHARED_BUFFERS") or "128MB"
STATEMENTS = """SELECT coalesce(sum(calls), 0)::bigint FROM pg_stat_statements(false)"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    # CPU time in seconds.
    client: float
    services: float
    postgres: float
    statements: float

    def __sub__(self, other):
        return Cost(
            *(a - b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __truediv__(self, units):
        return Cost(*(each / units for each in vars(self).values()))

    @property
    def rate(self):
        return 1 / self.seconds


def median_cost(costs):
    return Cost(*map(median, zip(*(vars(each).values() for each in costs), strict=True)))


def cpu_seconds(pid):
    """Of a process and all its descendants, living or ended."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        children = [x.read_text() for x in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    own = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return own + sum(map(cpu_seconds, " ".join(children).split()))


class Meter:
    def __init__(self, url, database, postmaster):
        self.url = url
        self.database = database
        # The ids of the processes that count as services.
        self.services = []
        self._postmaster = postmaster

    def reading(self):
        return Cost(
            time.perf_counter(),
            time.process_time(),
            sum(map(cpu_seconds, self.services)),
            cpu_seconds(self._postmaster),
            self.database.execute(STATEMENTS).fetchone()[0],
        )

    def cost(self, work):
        before = self.reading()
        work()
        return self.reading() - before


@contextmanager
def metered_postgres():
    """A server at default durability that counts its statements."""
    with scratch_folder() as folder:
        with private_postgres(folder) as url, psycopg.connect(url, autocommit=True) as database:
            database.execute("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements")
            database.execute(sql.SQL("ALTER SYSTEM SET shared_buffers = {}").format(SHARED_BUFFERS))
            database.execute("CREATE EXTENSION pg_stat_statements")
        with private_postgres(folder) as url, psycopg.connect(url, autocommit=True) as database:
            postmaster = (folder / "postgres/postmaster.pid").read_text().split()[0]
            yield Meter(url, database, postmaster)
