"""JSON values: what can be stored, and how records are parsed from them."""

import difflib
import math
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any, TypeVar

import msgspec

from treering import limits
from treering.errors import InvalidArgumentException, LimitExceeded
from treering.model.points import decode_point

T = TypeVar("T")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_NUMBERS, _LISTS = (int, float), (list, tuple)
# Room for the fields of a command or event around its deepest property value.
_RECORD_DEPTH = limits.VALUE_DEPTH + 10
_MOST_LISTED = 30
_Integer = Annotated[int, msgspec.Meta(ge=-limits.LARGEST_INTEGER, le=limits.LARGEST_INTEGER)]
_Simple = str | bool | _Integer | None
# For a list with items, msgspec would take a set too.
_NoItems = Annotated[list[None], msgspec.Meta(max_length=0)]


class _Flat(msgspec.Struct, array_like=True):
    """A Struct, because msgspec would work out any other type anew for each value."""

    fields: dict[str, _Simple | _NoItems | dict[str, _Simple]]


def storable(value: Any, levels: int = _RECORD_DEPTH) -> Any:
    """Copy a JSON value, with whole numbers as integers. Refuse what could not be kept."""
    if isinstance(value, str):
        # Far quicker than the search, and enough for most texts.
        is_plain = value.isascii() and "\0" not in value
        if not is_plain and (found := _UNSTORABLE.search(value)):
            kind = "a NUL character" if found.group() == "\0" else "a lone surrogate"
            raise InvalidArgumentException(f"The text {value[:40]!r} holds {kind}; remove it.")
        return value
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, _NUMBERS):
        return _storable_number(value)
    if levels == 0:
        raise LimitExceeded(f"A value may be nested {limits.VALUE_DEPTH} deep at most.")
    if isinstance(value, dict):
        return {storable(str(key)): storable(item, levels - 1) for key, item in value.items()}
    if isinstance(value, _LISTS):
        return [storable(item, levels - 1) for item in value]
    raise InvalidArgumentException(f"A {type(value).__name__} is not a JSON value.")


def storable_fields(fields: Any) -> Any:
    """As `storable`. Most commands are so flat that msgspec can check them, in far less time."""
    with suppress(msgspec.ValidationError, UnicodeError):
        copy = msgspec.convert([fields], _Flat).fields
        if b"\\u0000" not in msgspec.json.encode(copy):
            return copy
    return storable(fields)


def _storable_number(number: float) -> float:
    if isinstance(number, int):
        if abs(number) > limits.LARGEST_INTEGER:
            raise LimitExceeded("An integer must lie within ±(2^53 - 1); send it as text.")
        return number
    if not math.isfinite(number):
        raise InvalidArgumentException(f"{number} is not a number that JSON can hold.")
    return int(number) if number.is_integer() and abs(number) <= limits.LARGEST_INTEGER else number


def printable(text: str) -> str:
    """Make any text, such as an exception's message, fit to be stored and sent."""
    return _UNSTORABLE.sub("\ufffd", text)


def parse(value: Any, expected: type[T]) -> T:
    try:
        return msgspec.convert(value, expected, dec_hook=decode_point)
    except msgspec.ValidationError as error:
        raise InvalidArgumentException(f"{error}.") from None


def deep_merge(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """Maps merge key by key. Anything else, an empty map too, replaces the earlier value."""
    merged = dict(earlier)
    for key, value in later.items():
        both_maps = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = deep_merge(merged[key], value) if both_maps and value else value
    return merged


def suggestion(name: str, known: Any) -> str:
    """A sentence to append to a message about a name that was probably misspelt."""
    by_folded = {str(candidate).casefold(): candidate for candidate in known}
    close = difflib.get_close_matches(name[: limits.NAME_LENGTH].casefold(), by_folded, 1, 0.75)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def alternatives(name: str, known: Collection[str]) -> str:
    """As `suggestion`, but if nothing comes close, it lists what there is."""
    listed = ", ".join(islice(known, _MOST_LISTED)) + (", …" if len(known) > _MOST_LISTED else "")
    return suggestion(name, known) or (f" There are: {listed}." if known else " There are none.")


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def brief(value: Any, length: int = 60) -> str:
    return shortened(msgspec.json.encode(value).decode(), length)


def is_same(one: Any, other: Any) -> bool:
    """In Python, `True == 1`."""
    if isinstance(one, str) or one is None:
        return bool(one == other)
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")
