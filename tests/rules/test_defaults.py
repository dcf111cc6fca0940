import time
from datetime import UTC, datetime

import pytest

from command_service.rules.date_defaults import resolve
from tests import site as s
from tests.rules.given import given
from treering import errors
from treering.model.events import PropertyValue
from treering.model.property_types import LINK

FRIDAY = datetime(2031, 1, 31, 15, 4, 5, tzinfo=UTC)


@pytest.fixture
def zone(monkeypatch):
    def use(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    use("UTC")
    yield use
    monkeypatch.undo()
    time.tzset()


def created(declaration, **values):
    scenario = given().configured({"Thing": {"properties": {"it": declaration}}})
    [event] = scenario.when(s.create("thing", "root", "Thing", **values))
    return event.initial_property_values["it"]


# As PHP 8.2 reads them.
DATES = {
    "now": "2031-01-31T15:04:05+00:00",
    "today midnight": "2031-01-31T00:00:00+00:00",
    "Tomorrow Noon": "2031-02-01T12:00:00+00:00",
    "+2 weeks": "2031-02-14T15:04:05+00:00",
    "+1 month": "2031-03-03T15:04:05+00:00",
    "2 months 5 days ago": "2030-11-26T15:04:05+00:00",
    "+90 minutes": "2031-01-31T16:34:05+00:00",
    "+3 weekdays": "2031-02-05T15:04:05+00:00",
    "friday": "2031-01-31T00:00:00+00:00",
    "next friday 9:00": "2031-02-07T09:00:00+00:00",
    "last monday": "2031-01-27T00:00:00+00:00",
    "sunday this week": "2031-02-02T00:00:00+00:00",
    "next week": "2031-02-03T15:04:05+00:00",
    "last day of next month": "2031-02-28T15:04:05+00:00",
    "second tuesday of march": "2031-03-11T00:00:00+00:00",
    "2031-05-04": "2031-05-04T00:00:00+00:00",
    "2031-05-04T09:30:00+02:00": "2031-05-04T09:30:00+02:00",
    "20310504T093000Z": "2031-05-04T09:30:00+00:00",
    "04.05.2031 5:30 pm": "2031-05-04T17:30:00+00:00",
    "5/4/2031": "2031-05-04T00:00:00+00:00",
    "May 4th, 2031 Europe/Berlin": "2031-05-04T00:00:00+02:00",
    "@1900000000": "2030-03-17T17:46:40+00:00",
}


def test_a_date_default_is_read_as_php_reads_it(zone):
    assert {text: resolve(text, FRIDAY).isoformat() for text in DATES} == DATES


def test_days_are_those_of_the_servers_zone_also_across_summer_time(zone):
    zone("Europe/Berlin")
    late = datetime(2031, 3, 28, 23, 30, tzinfo=UTC)
    assert resolve("today", late).isoformat() == "2031-03-29T00:00:00+01:00"
    assert resolve("+2 days", late).isoformat() == "2031-03-31T00:30:00+02:00"


@pytest.mark.parametrize(
    "text", ["someday", "+2 weaks", "2031-13-01", "25:00", "today Mars/Olympus", "+999999 years", 7]
)
def test_a_default_that_is_no_date_is_refused(text):
    with pytest.raises(errors.InvalidArgumentException, match="The default of 'it' in Thing"):
        created({"type": "DateTime", "defaultValue": text})


def test_a_relative_default_is_recorded_as_its_instant(zone):
    assert created({"type": "DateTime", "defaultValue": "tomorrow"}) == PropertyValue(
        "2030-01-02T00:00:00+00:00", "DateTimeImmutable"
    )


def test_an_untyped_property_has_any_default_and_takes_only_text():
    assert created({"defaultValue": False}) == PropertyValue(False, "string")
    with pytest.raises(errors.PropertyCannotBeSet):
        created({"defaultValue": False}, it=True)
    with pytest.raises(errors.InvalidArgumentException):
        created({"type": "string", "defaultValue": False})


def test_a_link_is_stored_with_its_five_keys_in_their_plain_form():
    given_link = {"href": "node://a#b", "target": " _Blank", "rel": ["NoOpener ", "noopener"]}
    stored = {"title": None, "target": "_blank", "rel": ["noopener"], "download": False}
    assert created({"type": LINK}, it=given_link) == PropertyValue(given_link | stored, LINK)
    assert created({"type": "Link"}, it={"href": "/", "target": ""}).value["target"] is None


@pytest.mark.parametrize("value", ["node://a", {"title": "A"}, {"href": "/", "titel": "A"}])
def test_what_is_no_link_is_refused(value):
    with pytest.raises(errors.PropertyCannotBeSet, match="must be a link"):
        created({"type": LINK}, it=value)
