"""The `eventsourcing` library on PostgreSQL: saving texts, and projecting each event to a row."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate
from eventsourcing.postgres import PostgresTrackingRecorder
from eventsourcing.projection import Projection, ProjectionRunner
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL

from tests.benchmarks.report import seconds
from tests.benchmarks.site import TEXT
from treering._server.postgres.private import private_postgres
from treering.testing import eventually, scratch_folder

EVENTS = 5_000
THREADS = 8


class Text(Aggregate):
    def __init__(self, text):
        self.text = text


class Texts(Application):
    pass


class TextRows(PostgresTrackingRecorder):
    def __init__(self, datastore, **options):
        super().__init__(datastore, **options)
        self.sql_create_statements.append(
            SQL("CREATE TABLE texts (id uuid PRIMARY KEY, text text)")
        )

    def add(self, id_, text, tracking):
        with self.datastore.transaction(commit=True) as cursor:
            self._insert_tracking(cursor, tracking)
            cursor.execute("INSERT INTO texts VALUES (%s, %s)", [id_, text], prepare=True)


class TextProjection(Projection):
    def process_event(self, event, tracking):
        self.view.add(event.originator_id, event.text, tracking)


@contextmanager
def environment():
    with scratch_folder() as folder, private_postgres(folder) as url:
        address = {f"POSTGRES_{key.upper()}": x for key, x in conninfo_to_dict(url).items()}
        yield address | {
            "PERSISTENCE_MODULE": "eventsourcing.postgres",
            "POSTGRES_PASSWORD": "unused",
            "POSTGRES_ENABLE_DB_FUNCTIONS": "y",
            "POSTGRES_POOL_SIZE": str(THREADS),
        }


def rates():
    """Saves a second, and then events projected a second."""
    with environment() as env:
        application = Texts(env)

        def save(thread):
            for number in range(thread, EVENTS, THREADS):
                application.save(Text(f"{number} {TEXT}"))

        with ThreadPoolExecutor(THREADS) as pool:
            saving = seconds(lambda: list(pool.map(save, range(THREADS))))
        last = application.recorder.max_notification_id()
        application.close()

        with ProjectionRunner(
            application_class=Texts, projection_class=TextProjection, view_class=TextRows, env=env
        ) as runner:

            def left():
                return last - (runner.view.max_tracking_id(Texts.name) or 0)

            # It is under way by now. Its own `wait` would look up to 0.8 s late.
            count = left()
            projecting = seconds(lambda: eventually(lambda: not left(), 120))
    return EVENTS / saving, count / projecting
