"""A database that loses its last commits under running services, as in a failover."""

import uuid
from contextlib import contextmanager

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.operations.installation import sql


class Standby:
    """Has all that was committed before it was made, and nothing later."""

    def __init__(self, url):
        self._server = make_conninfo(url, dbname="postgres")
        self._name, self._own = conninfo_to_dict(url)["dbname"], f"standby_{uuid.uuid4().hex}"
        with self._closed():
            sql(self._server, f"CREATE DATABASE {self._own} TEMPLATE {self._name}")

    def take_over(self):
        with self._closed():
            sql(self._server, f"DROP DATABASE {self._name} WITH (FORCE)")
            sql(self._server, f"ALTER DATABASE {self._own} RENAME TO {self._name}")

    @contextmanager
    def _closed(self):
        sql(self._server, f"ALTER DATABASE {self._name} ALLOW_CONNECTIONS false")
        sessions = f"pg_stat_activity WHERE datname = '{self._name}'"
        while sql(self._server, f"SELECT pg_terminate_backend(pid) FROM {sessions}"):
            pass
        yield
        sql(self._server, f"ALTER DATABASE {self._name} ALLOW_CONNECTIONS true")
