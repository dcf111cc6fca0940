from zoneinfo import ZoneInfo

import pytest

from command_service.flows.steps.conversion import Spelling, convert
from treering.model.property_types import PropertyTypes

MAY_4 = "2031-05-04T00:00:00+00:00"
OSLO = {"time_zone": ZoneInfo("Europe/Oslo")}


def converted(text, type_name, **spelling):
    return convert(text, PropertyTypes().find(type_name), Spelling(**spelling))


@pytest.mark.parametrize(
    ("text", "type_name", "spelling", "expected"),
    [
        ("12,5", "float", {}, 12.5),
        ("0,125", "float", {}, 0.125),
        ("0.125", "float", {}, 0.125),
        ("1234,567", "float", {}, 1234.567),
        ("1.234,56 €", "float", {}, 1234.56),
        ("$1,234.56", "float", {}, 1234.56),
        ("-1\u00a0234,5", "float", {}, -1234.5),
        ("1.234", "float", {"decimal_separator": ","}, 1234),
        ("1.234", "float", {"decimal_separator": "."}, 1.234),
        ("1 234,567", "float", {}, 1234.567),
        ("1'234,500", "float", {}, 1234.5),
        ("-$5", "float", {}, -5),
        ("€ -5", "float", {}, -5),
        ("1,234,567", "integer", {}, 1234567),
        (" ", "integer", {}, None),
        ("TRUE", "boolean", {}, True),
        (7, "string", {}, "7"),
        ("1; 2", "array<int>", {"list_separator": ";"}, [1, 2]),
        ("2031-05-04", "DateTime", {}, MAY_4),
        ("2031/5/4", "DateTime", {}, MAY_4),
        ("04.05.2031", "DateTime", {}, MAY_4),
        ("May 4, 2031", "DateTime", {}, MAY_4),
        ("4 May 2031", "DateTime", {}, MAY_4),
        ("5/4/2031", "DateTime", {"date_order": "mdy"}, MAY_4),
        ("04/05/31", "DateTime", {"date_order": "dmy", "earliest_year": 1950}, MAY_4),
        ("4 May 50", "DateTime", {"earliest_year": 1950}, "1950-05-04T00:00:00+00:00"),
        (
            "040555",
            "DateTime",
            {"date_format": "%d%m%y", "earliest_year": 1950},
            "1955-05-04T00:00:00+00:00",
        ),
        ("04052031", "DateTime", {"date_format": "%d%m%Y"}, MAY_4),
        ("25/05/2031", "DateTime", {}, "2031-05-25T00:00:00+00:00"),
        ("2031-05-04 09:30 GMT+2", "DateTime", {}, "2031-05-04T09:30:00+02:00"),
        ("2031-05-04 09:30 UTC -05:00", "DateTime", {}, "2031-05-04T09:30:00-05:00"),
        ("May 4, 2031 9pm", "DateTime", {}, "2031-05-04T21:00:00+00:00"),
        ("20310504T0930", "DateTime", {}, "2031-05-04T09:30:00+00:00"),
        ("2031-05-04T09:30Z", "DateTime", {}, "2031-05-04T09:30:00+00:00"),
        ("2031-05-04 9:30", "DateTime", OSLO, "2031-05-04T09:30:00+02:00"),
        ("Sun, 04 May 2031 09:30:01 -0500", "DateTime", {}, "2031-05-04T09:30:01-05:00"),
        ("Sunday, May 4th, 2031 at 12:05 a.m.", "DateTime", {}, "2031-05-04T00:05:00+00:00"),
        ("2031-05-04 09:30:00.000+02", "DateTime", {}, "2031-05-04T09:30:00+02:00"),
        ("04MAY2031", "DateTime", {}, MAY_4),
        ("05.04.2031", "DateTime", {"date_order": "mdy"}, MAY_4),
        ("2031-05-04", "DateTime", {"date_order": "dmy"}, MAY_4),
        ("2031-05-04", "DateTime", {"date_format": "%d.%m.%Y"}, MAY_4),
        ("4.5.2031 UTC", "DateTime", OSLO | {"date_format": "%d.%m.%Y %Z"}, MAY_4),
        ("2031-05-04T00Z", "DateTime", OSLO | {"date_format": "%Y-%m-%dT%HZ"}, MAY_4),
    ],
)
def test_text_becomes_the_declared_type(text, type_name, spelling, expected):
    assert converted(text, type_name, **spelling) == expected


@pytest.mark.parametrize(
    ("text", "type_name", "spelling", "cause"),
    [
        ("1.234", "float", {}, "`decimalSeparator`"),
        ("12.5", "float", {"decimal_separator": ","}, "not a number"),
        ("0.125", "float", {"decimal_separator": ","}, "not a number"),
        ("1,5", "integer", {}, "whole number"),
        ("n/a", "float", {}, "not a number"),
        ("12€50", "float", {}, "not a number"),
        ("£5 £100", "float", {}, "not a number"),
        ("May 4-6, 2031", "DateTime", {}, "not a whole date"),
        ("2031-05-04 - 2031-05-06", "DateTime", {}, "not a whole date"),
        ("04/05/2031", "DateTime", {}, "`dateOrder`"),
        ("25/05/2031", "DateTime", {"date_order": "mdy"}, "not a whole date"),
        ("04/05/31", "DateTime", {"date_order": "dmy"}, "`earliestYear`"),
        ("4-May-55", "DateTime", {}, "`earliestYear`"),
        ("550504", "DateTime", {}, "`dateFormat`"),
        ("Sun 05/25/2031", "DateTime", {"date_order": "dmy"}, "not a whole date"),
        ("Mon, 4 May 2031", "DateTime", {}, "is a Sunday"),
        ("2031-05-04-05:00", "DateTime", {}, "not a whole date"),
        ("2031-05-04 09:30 EST-0500", "DateTime", {}, "not a whole date"),
        ("2031-05-04 09:00-17:00", "DateTime", {}, "not a whole date"),
        ("2031-05-04 13:00 am", "DateTime", {}, "not a whole date"),
        ("2031-05-04 09", "DateTime", {}, "not a whole date"),
        ("2031-25-05", "DateTime", {}, "not a whole date"),
        ("04/05/2031", "DateTime", {"date_order": "ymd"}, "not a whole date"),
        ("2031-05", "DateTime", {"date_format": "%Y-%m"}, "year, month and day"),
        ("2031-05-04", "DateTime", {"date_format": "%Y-%M-%d"}, "year, month and day"),
        ("4.5.2031 9 PM", "DateTime", {"date_format": "%d.%m.%Y %H %p"}, "%I"),
        ("2031-03-30 02:30", "DateTime", OSLO, "clocks change"),
        ("2031-10-26 02:30", "DateTime", OSLO, "clocks change"),
        ("040555", "DateTime", {"date_format": "%d%m%y"}, "`earliestYear`"),
        ("May 2031", "DateTime", {}, "not a whole date"),
        ("48000", "DateTime", {}, "not a whole date"),
        ("2031-05-04 09:30 CST", "DateTime", {}, "not a whole date"),
        ("perhaps", "boolean", {}, "true or false"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_refused(text, type_name, spelling, cause):
    with pytest.raises(ValueError, match=cause):
        converted(text, type_name, **spelling)


def test_a_long_number_that_a_spreadsheet_has_shortened_is_no_integer():
    assert converted("1.23457E+12", "float") == 1_234_570_000_000
    with pytest.raises(ValueError, match="its last digits are lost"):
        converted("1,23457E+12", "integer")
