"""Events that the log has lost may have happened below a restriction that is lost with them."""

import pytest

from tests import site as s
from tests.access import reports
from tests.operations.losing import Standby
from tests.operations.test_lost_commits import PATIENT, with_worker_apart
from tests.queue.helpers import ALL_CONTENT, drain
from tests.urls import site as u


@pytest.mark.slow
def test_a_lost_event_that_is_still_queued_has_no_lost_values(treering, tmp_path):
    site = reports.start(treering, tmp_path)
    client = with_worker_apart(site, treering)
    client.send(reports.report("memo", {}), u.page("annex", "memo", title="Kept"), wait=True)
    clerk = site.connect_as("clerk", **PATIENT)
    clerk.queue.subscribe("clerk", "content", *ALL_CONTENT)
    standby = Standby(site.log_url)
    client.send(reports.restrict("memo"))
    client.send(s.edit("annex", title="secret"), u.page("new", "memo", title="secret"), wait=True)
    standby.take_over()
    client.send(s.edit("news", title="New"), wait=True)

    messages = drain(clerk.queue, "clerk")
    assert not [x for x in messages if "secret" in x.data_json]
    assert {x.change.after.properties["title"] for x in messages if x.key == "annex"} == {"Kept"}
    assert {x.change.takes_back for x in messages if x.key == "new"} == {True}
