"""How property values compare, in filters, in orderings and in the index."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any

import msgspec

# The migration that fills the table `fields` spells out both of these.
_TIME_TYPE = re.compile(r"\\?DateTime(Immutable|Interface)?")
_STORED_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
    r"(Z|[+-]([01]\d|2[0-3])(:?[0-5]\d|:[0-5]\d:[0-5]\d)?)?)?",
    re.ASCII,
)
_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?")


class Kind(IntEnum):
    """In ascending order. The numbers are stored."""

    MISSING = 0
    BOOLEAN = 1
    NUMBER = 2
    TIME = 3
    TEXT = 4
    LIST_OR_OBJECT = 5


_KINDS = {
    type(None): Kind.MISSING,
    bool: Kind.BOOLEAN,
    int: Kind.NUMBER,
    float: Kind.NUMBER,
    str: Kind.TEXT,
}


def classified(value: Any, type_name: str | None) -> tuple[Kind, Any]:
    """The value's kind, and the value or its instant. Without a type, its form tells a time."""
    kind = _KINDS.get(type(value), Kind.LIST_OR_OBJECT)
    may_be_time = kind is Kind.TEXT and (type_name is None or _TIME_TYPE.fullmatch(type_name))
    if may_be_time and _STORED_TIME.fullmatch(value) and (moment := instant(value)):
        return Kind.TIME, moment
    return kind, value


def comparable(value: Any, type_name: str | None) -> tuple[Kind, Any]:
    """Any two of these can be sorted."""
    kind, value = classified(value, type_name)
    if kind is Kind.LIST_OR_OBJECT:
        return kind, msgspec.json.encode(value, order="sorted")
    return kind, value


def instant(text: str) -> datetime | None:
    """A year, month or day stands for its start, and a time without an offset is in UTC."""
    if _YEAR_OR_MONTH.fullmatch(text):
        text = f"{text}-01-01"[:10]
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
