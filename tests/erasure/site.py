"""A site on two databases, and a search for a marker in all that they hold."""

import re
import subprocess
import unicodedata
from contextlib import contextmanager, suppress

import psycopg

from projection_worker.service import ProjectionWorker
from tests import site as s
from tests.flows import shop
from tests.urls.site import NODE_TYPES
from treering._server.postgres.programs import find_programs
from treering.testing import Sandbox

# Each of its words is a marker by itself, whatever becomes of the letters between them.
MARKER = 'Zorblaxé "Quuxwing"'
SLUG = "zorblaxe-quuxwing"
WORDS = ("zorblax", "quuxwing")
REASON = "Request 2031-17"
TABLES = """SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
    WHERE schemaname NOT IN ('pg_catalog', 'information_schema') AND schemaname !~ '^pg_temp'"""


class TwoDatabases(Sandbox):
    def __init__(self, sandboxes, folder):
        super().__init__(sandboxes.empty_database(), folder)
        self.worker_url = sandboxes.empty_database()

    def start_worker(self, address="127.0.0.1:0"):
        commands = self.command_service.address
        worker = ProjectionWorker(self.configuration, self.worker_url, commands, self.credentials)
        return self._run(worker, address)

    def in_worker(self, statement):
        with psycopg.connect(self.worker_url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []


@contextmanager
def two_databases(sandboxes, folder, **settings):
    site = TwoDatabases(sandboxes, folder)
    try:
        has_shop = "flows" in settings
        node_types = NODE_TYPES | (shop.NODE_TYPES if has_shop else {})
        site.configure(**(s.MODEL | {"node_types": node_types} | settings))
        site.start()
        site.send(s.ROOT, *[shop.ROOT] * has_shop)
        yield site
    finally:
        site.close()


def is_marked(text):
    """In any case, as JSON or Python escapes it, in a URL, or as the hex of a bytea."""
    plain = unicodedata.normalize("NFKD", text).lower()
    blobs = (bytes.fromhex(x[: len(x) // 2 * 2]) for x in re.findall(r"\\x([0-9a-f]{8,})", plain))
    unpacked = "".join(x.replace(b"\0", b"").decode("latin-1") for x in blobs).lower()
    return any(word in plain or word in unpacked for word in WORDS)


def dumps(site):
    command = [find_programs() / "pg_dump"]
    urls = (site.database_url, site.worker_url)
    return "".join(subprocess.check_output([*command, url], text=True) for url in urls)


def marked_tables(site):
    """Quicker than the dumps, and it says where. A copy's schema has lost its number."""
    found = set()
    for url in (site.database_url, site.worker_url):
        with psycopg.connect(url, autocommit=True) as connection:
            for (table,) in connection.execute(TABLES).fetchall():
                # A retired copy may be dropped meanwhile.
                with suppress(psycopg.errors.UndefinedTable, psycopg.errors.InvalidSchemaName):
                    rows = connection.execute(f"SELECT string_agg(x::text, '') FROM {table} AS x")
                    if is_marked(rows.fetchone()[0] or ""):
                        found.add(re.sub(r"^treering_(default_+)?|__\d+", "", table))
    return found


def values(client, id_, point=s.EN, ws="live"):
    return client.subgraph(point, ws, excluded_tags=()).find_node_by_id(id_).properties
