"""JSON: a whole file, each line, or each value at a path."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import ijson

from command_service.flows.files.text import (
    RECORD_CHARACTERS,
    TOO_LARGE,
    Row,
    Unreadable,
    lines_of,
    pieces_of,
    whole_text,
)
from treering import limits

# The line, what ijson has found there, and its value.
_Event = tuple[int, str, Any]

_NESTING = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
_DEEPEST = 200
_TOO_DEEP = f"A value may be nested {limits.VALUE_DEPTH} deep at most."
_SLIPS = " JSON has no comments, no NaN, and no comma before a closing bracket."
# ijson would turn half of a surrogate pair into another character. So the half passes it in
# disguise, and then fails its record as in any other file.
_ESCAPES = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)
_DISGUISE = "\0half"


def read_json(file: IO[bytes], encoding: str) -> Iterator[Row]:
    yield Row(0, _parse_json(whole_text(file, encoding)))


def read_json_lines(file: IO[bytes], encoding: str) -> Iterator[Row]:
    for number, line in enumerate(lines_of(file, encoding), start=1):
        if line.strip() == "[":
            problem = "This is a JSON array. Read it as `json`, with `recordPath: $`."
            raise Unreadable(problem, number)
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
            problem += _SLIPS
        raise Unreadable(problem, error.lineno) from None
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except ValueError:
        raise Unreadable("A number has too many digits; send it as text.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Unreadable(_repeated(key))
        found[key] = value
    return found


def _repeated(key: str) -> str:
    return f"An object has the key {key!r:.80} twice; keep one."


def read_json_records(file: IO[bytes], encoding: str, path: Sequence[str]) -> Iterator[Row]:
    """The items of the list at the path. A list on the way there is entered item by item."""
    events = _events(file, encoding)
    wanted = list(path)
    # For each open object its present key, and None for each open list.
    keys: list[str | None] = []
    # By depth, the open objects on the way that have yet to show the path's next key.
    awaited: dict[int, tuple[str, int]] = {}
    is_found = False
    for event in events:
        line, kind, value = event
        if kind == "map_key":
            keys[-1] = value
            if awaited.get(len(keys), [None])[0] == value:
                del awaited[len(keys)]
        elif kind in ("end_map", "end_array"):
            # Such as the error that an API gave for one of its pages.
            if (lacking := awaited.pop(len(keys), None)) and None in keys:
                yield Row(lacking[1], None, f"This part lacks {lacking[0]!r} of the `recordPath`.")
            keys.pop()
        elif (way := [each for each in keys if each is not None]) == wanted:
            is_item = keys[-1:] == [None]
            is_found = is_found or kind != "null"
            if kind == "start_array" and not is_item:
                keys.append(None)
            elif is_item or kind != "null":
                yield _record(event, events)
        elif kind in _NESTING:
            keys.append("" if kind == "start_map" else None)
            if kind == "start_map" and way == wanted[: len(way)]:
                awaited[len(keys)] = wanted[len(way)], line
    if not is_found:
        raise Unreadable(f"It has nothing at the `recordPath` {'.'.join(path) or '$'!r}.")


def _record(first: _Event, events: Iterator[_Event]) -> Row:
    """Takes the events up to the value's end, also if it cannot be a record."""
    builder, error, size, depth = ijson.ObjectBuilder(), "", 0, 0
    # Of each open object.
    keys: list[set[str]] = []
    _, kind, value = first
    while True:
        depth += _NESTING.get(kind, 0)
        size += 2 + (len(value) if isinstance(value, str) else 0)
        if size > RECORD_CHARACTERS:
            error = error or TOO_LARGE
        else:
            builder.event(kind, value)
            if kind == "start_map":
                keys.append(set())
            elif kind == "end_map":
                keys.pop()
            elif kind == "map_key":
                error = error or (_repeated(value) if value in keys[-1] else "")
                keys[-1].add(value)
        if not depth:
            return Row(first[0], builder.value, error)
        _, kind, value = next(events)


def _events(file: IO[bytes], encoding: str) -> Iterator[_Event]:
    found = ijson.sendable_list()
    parser = ijson.basic_parse_coro(found, use_float=True)
    line, depth, unanswered = 1, 0, 0

    def taken() -> Iterator[_Event]:
        nonlocal depth
        for kind, value in found:
            if (depth := depth + _NESTING.get(kind, 0)) > _DEEPEST:
                raise Unreadable(_TOO_DEEP, line)
            yield line, kind, value.replace(_DISGUISE, "\ud800") if type(value) is str else value
        found.clear()

    try:
        for line, text in _with_whole_escapes(pieces_of(file, encoding)):
            text = _ESCAPES.sub(lambda x: json.dumps(_DISGUISE)[1:-1] if x[1] else x[0], text)
            parser.send(text.encode())
            unanswered = 0 if found else unanswered + len(text)
            if unanswered > RECORD_CHARACTERS:
                raise Unreadable(TOO_LARGE, line)
            yield from taken()
        parser.close()
        yield from taken()
    except ijson.JSONError as error:
        cause = re.split(r"\n|\\n", str(error))[0].partition("error: ")[2].rstrip(".")
        problem = f"This cannot be read as JSON: {cause or error}."
        is_slip = any(each in cause for each in ("invalid", "unallowed"))
        raise Unreadable(problem + _SLIPS * is_slip, line) from None


def _with_whole_escapes(pieces: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """What may be the beginning of an escape, or of a pair of them, goes to the next piece."""
    line, held = 1, ""
    for line, piece in pieces:
        text, held = held + piece, ""
        if not text.endswith("\n"):
            whole = text.rstrip("\\u0123456789abcdefABCDEF")
            if len(text) - len(whole) <= RECORD_CHARACTERS:
                text, held = whole, text[len(whole) :]
        if text:
            yield line, text
    if held:
        yield line, held
