"""The `eventsourcing` library on PostgreSQL: saving texts, and projecting each event to a row."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from eventsourcing.application import Application
from eventsourcing.domain import Aggregate
from eventsourcing.postgres import PostgresTrackingRecorder
from eventsourcing.projection import Projection, ProjectionRunner
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL

from tests.benchmarks.meter import metered_postgres
from tests.benchmarks.site import TEXT
from treering.testing import eventually

EVENTS = 5_000
THREADS = 8
# As many as `send_all` puts into one message.
BATCH = 250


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


def environment(url):
    return {f"POSTGRES_{key.upper()}": x for key, x in conninfo_to_dict(url).items()} | {
        "PERSISTENCE_MODULE": "eventsourcing.postgres",
        "POSTGRES_PASSWORD": "unused",
        "POSTGRES_ENABLE_DB_FUNCTIONS": "y",
        "POSTGRES_POOL_SIZE": str(THREADS),
    }


def saving(meter, threads, batch, events):
    """The cost of one event."""
    application = Texts(environment(meter.url))

    def save(thread):
        for start in range(thread * batch, events, threads * batch):
            application.save(*(Text(f"{start + n} {TEXT}") for n in range(batch)))

    with ThreadPoolExecutor(threads) as pool, closing(application):
        return meter.cost(lambda: list(pool.map(save, range(threads)))) / events


def projecting(meter):
    with ProjectionRunner(
        application_class=Texts,
        projection_class=TextProjection,
        view_class=TextRows,
        env=environment(meter.url),
    ) as runner:

        def left():
            return EVENTS - (runner.view.max_tracking_id(Texts.name) or 0)

        # It is under way by now. Its own `wait` would look up to 0.8 s late.
        count = left()
        return meter.cost(lambda: eventually(lambda: not left(), 120)) / count


def costs():
    """Of one event: saved alone, projected, and saved in a batch."""
    with metered_postgres() as meter:
        saved, projected = saving(meter, THREADS, 1, EVENTS), projecting(meter)
        # One thread or two, whichever suits this machine.
        batched = [saving(meter, threads, BATCH, 2 * EVENTS) for threads in (1, 2)]
    return saved, projected, min(batched, key=lambda cost: cost.seconds)
