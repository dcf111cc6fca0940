"""Splits SQL into statements and tokens, at the places where PostgreSQL's own lexer does."""

from __future__ import annotations

import re
from collections.abc import Iterator

# A word is in lower case. A quoted name keeps its leading `"`, and a string its leading `'`.
Tokens = list[str]

_NAME_BYTES = 63
_PLAIN = rb"'[^']*+(?:''[^']*+)*+'"
_PART = rb"'(?:[^'\\]++|\\.|'')*+'"
# A string goes on after a line break, and then keeps its kind.
_ESCAPED = rb"%s(?:[ \t\f\v]*+(?:--[^\n\r]*+)?[\n\r](?:\s|--[^\n\r]*+)*+%s)*+" % (_PART, _PART)
_TOKEN = rb"""
    (?P<comment>--[^\n\r]*) | (?P<block>/\*)
    | [eE](?P<escaped>%s) | (?P<string>%s)
    | \$(?P<tag>(?:[A-Za-z_\x80-\xff][\w\x80-\xff]*)?)\$(?P<body>.*?)\$(?P=tag)\$
    | "(?P<name>(?:[^"]|"")*+)"
    | (?P<word>[A-Za-z_\x80-\xff][\w$\x80-\xff]*)
    | (?P<other>\d+|\S)
"""
_STANDARD = re.compile(_TOKEN % (_ESCAPED, _PLAIN), re.VERBOSE | re.DOTALL)
_WITH_BACKSLASHES = re.compile(_TOKEN % (_ESCAPED, _ESCAPED), re.VERBOSE | re.DOTALL)
_COMMENT_MARK = re.compile(rb"/\*|\*/")


def statements(text: bytes, standard_strings: bool = True) -> Iterator[Tokens]:
    """The body of a function stays with its CREATE."""
    statement: Tokens = []
    depth, in_body = 0, False
    # libpq sends nothing past a NUL.
    for token in _tokens(text.partition(b"\0")[0], standard_strings):
        if token == ";" and not in_body:
            if statement:
                yield statement
            statement, depth = [], 0
            continue
        depth += (token == "(") - (token == ")")
        if in_body:
            # Any other END closes a CASE.
            in_body = not (token == "end" and statement[-1] in (";", "atomic"))
        elif token == "atomic" and depth == 0 and statement[-1:] == ["begin"]:
            in_body = _creates_a_routine(statement)
        statement.append(token)
    if statement:
        yield statement


def _creates_a_routine(statement: Tokens) -> bool:
    first = [each for each in statement[:4] if each not in ("or", "replace")][:2]
    return first in (["create", "function"], ["create", "procedure"])


def _tokens(text: bytes, standard_strings: bool) -> Iterator[str]:
    pattern, at = _STANDARD if standard_strings else _WITH_BACKSLASHES, 0
    while found := pattern.search(text, at):
        at = found.end()
        match found.lastgroup:
            case "block":
                at = _end_of_comment(text, at)
            case "escaped" | "string" as kind:
                yield _decoded(found[kind][:-1])
            case "body":
                yield "'" + _decoded(found["body"])
            case "name":
                yield '"' + _decoded(found["name"].replace(b'""', b'"')[:_NAME_BYTES])
            case "word" | "other":
                yield _decoded(found[0].lower()[:_NAME_BYTES])


def _end_of_comment(text: bytes, at: int) -> int:
    depth = 1
    for mark in _COMMENT_MARK.finditer(text, at):
        depth += 1 if mark[0] == b"/*" else -1
        if depth == 0:
            return mark.end()
    return len(text)


def stored_name(name: str) -> str:
    """What the server keeps of a name."""
    return _decoded(name.encode()[:_NAME_BYTES])


def _decoded(text: bytes) -> str:
    return text.decode(errors="ignore")
