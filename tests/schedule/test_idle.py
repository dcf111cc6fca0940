"""Waiting for dates and requests costs the same, however many there are."""

import pytest

from command_service.scheduling.clock import DateClock
from command_service.scheduling.store import ScheduleStore
from command_service.timed_visibility.tagging import apply_written_dates
from tests import site as s
from tests.schedule.helpers import LOG, NODE_TYPES, date, tomorrow
from tests.test_cost import rows_read
from treering.model.commands import validated
from treering.model.events import Metadata

MANY, FEW = 300, 30


@pytest.mark.slow
def test_an_idle_look_and_a_command_without_dates_read_next_to_nothing(start):
    site = start(node_types=NODE_TYPES)
    site.worker.stop()
    dates = {"enableAfterDateTime": date(days=-1), "disableAfterDateTime": date(days=1)}
    site.client.send(*(s.folder(f"n{n}", **dates) for n in range(MANY)))
    site.client.send(s.fork("draft"), *[s.discard("draft")] * MANY)
    tomorrow(site.client, s.edit("n1", rank=1))
    site.sql(
        f"""INSERT INTO {LOG}.scheduled_requests (id, due_at, status, token_name, author,
            request_id, commands, preconditions, reviews, created_at)
        SELECT n, due_at, (ARRAY['waiting', 'done'])[1 + mod(n, 2)], '', '', '', commands,
            preconditions, reviews, created_at
        FROM {LOG}.scheduled_requests, generate_series(1, {MANY}) AS n"""
    )

    def look(repository, transaction):
        assert ScheduleStore(transaction.connection, repository.id).seconds_until_due() > 0
        assert DateClock(transaction.model).seconds_until_due(transaction.connection) > 0

    def edit(repository, transaction):
        transaction.run(validated(s.edit("n1", title="New")), Metadata())

    def edit_and_apply(repository, transaction):
        edit(repository, transaction)
        apply_written_dates(transaction, transaction.position - 1)

    for _ in ("young", "analyzed"):
        assert rows_read(site, look) < FEW
        assert rows_read(site, edit_and_apply) <= rows_read(site, edit) + 2
        site.sql("ANALYZE")
