"""Neos's property validators. Each is a record of its options that can find a value's fault."""

from __future__ import annotations

import math
from collections.abc import Callable
from datetime import datetime
from functools import cache
from html.parser import HTMLParser
from typing import Any, ClassVar

import msgspec
import regex

from command_service.validation.patterns import matcher
from treering.model.record import Record

_pattern = cache(matcher)


class Validator(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    validation_error_message: str = ""

    # Whether a value that is unset or "" is judged too.
    judges_blanks: ClassVar[bool] = False

    def fault(self, value: Any) -> str | None:
        """What an editor is told, if the value does not pass."""
        if value in (None, "") and not self.judges_blanks:
            return None
        return (problem := self._problem(value)) and (self.validation_error_message or problem)

    def _problem(self, value: Any) -> str | None:
        raise NotImplementedError


class NotEmpty(Validator, frozen=True, kw_only=True):
    judges_blanks = True

    def _problem(self, value: Any) -> str | None:
        return "It must not be empty." if value in (None, "", []) else None


class _Bounded(Validator, frozen=True, kw_only=True):
    minimum: int | float | None = None
    maximum: int | float | None = None

    def _outside(self, number: float, demand: str) -> str | None:
        if self.minimum is not None and number < self.minimum:
            return demand.format(f"at least {self.minimum}")
        if self.maximum is not None and number > self.maximum:
            return demand.format(f"at most {self.maximum}")
        return None


class StringLength(_Bounded, frozen=True, kw_only=True):
    ignore_html: bool = False

    def _problem(self, value: Any) -> str | None:
        text = _Markup(_as_text(value)).text if self.ignore_html else _as_text(value)
        # As a browser counts, so that a field's counter agrees.
        return self._outside(len(text.encode("utf-16-le")) // 2, "It must have {} characters.")


class NumberRange(_Bounded, frozen=True, kw_only=True):
    def _problem(self, value: Any) -> str | None:
        if isinstance(value, str) and (whole := regex.match(r"\s*[+-]?[0-9]+", value)):
            value = float(whole[0])
        if type(value) not in (int, float):
            return "It must be a number."
        return self._outside(value, "It must be {}.")


class Count(_Bounded, frozen=True, kw_only=True):
    judges_blanks = True

    def _problem(self, value: Any) -> str | None:
        if not isinstance(value, list | dict):
            return "It must be a list."
        return self._outside(len(value), "It must have {} entries.") if value else None


class RegularExpression(Validator, frozen=True, kw_only=True):
    regular_expression: str

    def __post_init__(self) -> None:
        _pattern(self.regular_expression)

    def _problem(self, value: Any) -> str | None:
        try:
            matches = _pattern(self.regular_expression)(_as_text(value))
        except TimeoutError:
            return f"It takes too long to compare it with {self.regular_expression}."
        return None if matches else f"It must match {self.regular_expression}."


class Unique(Validator, frozen=True, kw_only=True):
    """No value has this fault by itself. The hook looks for another node that has it."""

    def _problem(self, value: Any) -> str | None:
        return None


def _plain(name: str, demand: str, passes: Callable[[Any], object]) -> type[Validator]:
    """A validator without options of its own."""
    namespace = {"_problem": lambda _, value: None if passes(value) else f"It must {demand}."}
    return msgspec.defstruct(name, [], bases=(Validator,), namespace=namespace)  # type: ignore[return-value]


def _written_as(pattern: str) -> Callable[[Any], object]:
    compiled = regex.compile(pattern)
    return lambda value: compiled.fullmatch(_as_text(value))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


class _Markup(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self._parts: list[str] = []
        self.feed(html)
        self.close()
        self.text = "".join(self._parts)

    def handle_data(self, data: str) -> None:
        self._parts.append(data)


def _is_time(value: Any) -> bool:
    try:
        return (
            datetime.fromisoformat(value).isoformat(timespec="seconds") == value and len(value) > 19
        )
    except (TypeError, ValueError):
        return False


def _is_float(value: Any) -> bool:
    # A stored 2.0 cannot be told from 2.
    return (type(value) in (int, float) and math.isfinite(value)) or bool(_is_decimal(value))


_is_decimal = _written_as(r"[+-]?(?:[0-9]++\.[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_has_tag = regex.compile(r"<[/!?]?\p{L}[^<>]*+>|<!--").search
_has_uuid = regex.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").search
_ATOM, _LABEL = r"[\w!#$%&'*+/=?^`{|}~-]++", r"(?!-)[\p{L}\p{M}\p{N}-]{1,63}+(?<!-)"
_EMAIL = rf'(?:{_ATOM}(?:\.{_ATOM})*+|"[^"\\\r\n]++")@{_LABEL}(?:\.{_LABEL})++'

_NEOS: list[type[Validator]] = [
    NotEmpty,
    StringLength,
    NumberRange,
    Count,
    RegularExpression,
    _plain("Alphanumeric", "have only letters and digits", _written_as(r"[\p{L}\p{M}\p{Nd}]*+")),
    _plain(
        "Label",
        "have only letters, digits, spaces and plain punctuation",
        _written_as(r"""[\p{L}\p{M}\p{Sc}0-9 ,.:;?!%§&"'/+\-_=()#]*+"""),
    ),
    _plain("Text", "have no HTML or XML tag", lambda value: not _has_tag(_as_text(value))),
    _plain("String", "be text", lambda value: isinstance(value, str)),
    _plain("Integer", "be a whole number", _written_as(r"[+-]?[0-9]++")),
    _plain("Float", "be a number with a decimal point", _is_float),
    _plain("DateTime", "be a time such as 2031-05-04T09:30:00+02:00", _is_time),
    _plain("EmailAddress", "be an email address", _written_as(_EMAIL)),
    _plain("Uuid", "hold a UUID in lower case", lambda value: _has_uuid(_as_text(value))),
]
# By their keys under `validation`.
VALIDATORS = {f"Neos.Neos/Validation/{x.__name__}Validator": x for x in _NEOS} | {"unique": Unique}
