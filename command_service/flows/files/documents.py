"""JSON, JSON Lines, XML and text."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import IO, Any, NoReturn
from xml.parsers import expat

import xmltodict

from command_service.flows.files.text import (
    RECORD_CHARACTERS,
    Row,
    Unreadable,
    lines_of,
    require_one_record,
    whole_text,
)
from treering import limits


def read_text(file: IO[bytes], encoding: str) -> Iterator[Row]:
    yield Row(0, whole_text(file, encoding))


def read_json(file: IO[bytes], encoding: str) -> Iterator[Row]:
    yield Row(0, _parse_json(whole_text(file, encoding)))


def read_json_lines(file: IO[bytes], encoding: str) -> Iterator[Row]:
    for number, line in enumerate(lines_of(file, encoding), start=1):
        if line.strip() == "[":
            raise Unreadable("This is a JSON array. Write one record on each line instead.", number)
        if line.strip():
            try:
                yield Row(number, _parse_json(line))
            except Unreadable as problem:
                yield Row(number, error=str(problem))


def _parse_json(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        problem = f"This is not valid JSON, at column {error.colno}: {error.msg}."
        if text[error.pos : error.pos + 1] in ("/", "#", "}", "]"):
            problem += " JSON has no comments, and no comma before a closing bracket."
        raise Unreadable(problem, error.lineno) from None
    except RecursionError:
        raise Unreadable(f"A value may be nested {limits.VALUE_DEPTH} deep at most.") from None
    except ValueError:
        raise Unreadable("A number has too many digits; send it as text.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Unreadable(f"An object has the key {key!r:.80} twice; keep one.")
        found[key] = value
    return found


def read_xml(file: IO[bytes], encoding: str | None) -> Iterator[Row]:
    """Without an encoding, the file's own declaration counts."""
    source = whole_text(file, encoding) if encoding else file.read(RECORD_CHARACTERS + 1)
    require_one_record(len(source))
    parser = expat.ParserCreate()

    def refuse(name: str, *_: object) -> NoReturn:
        problem = f"Entities such as {name!r:.80} are never expanded; write their text instead."
        raise Unreadable(problem, parser.CurrentLineNumber)

    # A pass of its own, because xmltodict silently drops entities from an external DTD.
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse
    try:
        parser.Parse(source, True)
    except expat.ExpatError as error:
        cause = expat.ErrorString(error.code)
        problem = f"This is not well-formed XML, or not in the `encoding` that is set: {cause}."
        raise Unreadable(problem, error.lineno) from None
    except (LookupError, ValueError):
        raise Unreadable("Its encoding is unknown; set the option `encoding`.", 1) from None
    yield Row(0, xmltodict.parse(source))
