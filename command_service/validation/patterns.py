"""JavaScript's regular expressions, which Neos's node types use, on an engine that can be stopped.

An editor's text must not hold up all writes because a pattern backtracks without end.
"""

from __future__ import annotations

from collections.abc import Callable

import regex

_SECONDS = 0.5
_LITERAL = regex.compile(r"/(?P<body>.+)/(?P<flags>[gimsuy]*)", regex.DOTALL)
_ESCAPE = r"\\(?:[pP]\{[^}]*\}|u\{\w+\}|u[\da-fA-F]{4}|x[\da-fA-F]{2}|k<\w+>|c[A-Za-z]|.)"
_SET, _COUNT = r"\[(?:\\.|[^\]\\])*\]", r"\{\d+(?:,\d*)?\}"
_TOKEN = regex.compile(rf"{_ESCAPE}|{_SET}|{_COUNT}|\(\?(?![<:=!])|.", regex.DOTALL)
_MEMBER = regex.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", regex.DOTALL)

_BREAKS = r"\n\r\u2028\u2029"
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": rf"\p{{Zs}}\t\v\f\ufeff{_BREAKS}"}


def matcher(literal: str) -> Callable[[str], bool]:
    """For `/pattern/flags`. Raises `ValueError`, and the result `TimeoutError`."""
    if not (parts := _LITERAL.fullmatch(literal)):
        raise ValueError("Write it as /pattern/flags, with flags of gimsuy")
    flags = parts["flags"]
    source = "".join(_translated(each, flags) for each in _TOKEN.findall(parts["body"]))
    try:
        pattern = regex.compile(f"(?V1){'(?i-f)' if 'i' in flags else ''}{source}")
    except regex.error as error:
        raise ValueError(f"This is no regular expression: {error}") from None
    find = pattern.match if "y" in flags else pattern.search
    return lambda text: find(text, timeout=_SECONDS) is not None


def _translated(token: str, flags: str) -> str:
    match token:
        case "^":
            return rf"(?<![^{_BREAKS}])" if "m" in flags else r"\A"
        case "$":
            return rf"(?![^{_BREAKS}])" if "m" in flags else r"\Z"
        case ".":
            return "(?s:.)" if "s" in flags else f"[^{_BREAKS}]"
        case "[]" | "[^]":
            return "(?s:.)" if "^" in token else "(?!)"
        case r"\b" | r"\B":
            return f"(?a:{token})"
        case "{":
            return r"\{"
        case "(?":
            raise ValueError("JavaScript has no such group")
    if token.startswith("[") and len(token) > 1:
        start = "[^" if token.startswith("[^") else "["
        members = _MEMBER.findall(token[len(start) : -1])
        return f"{start}{''.join(_member(*each) for each in members)}]"
    return _escape(token) if token.startswith("\\") else token


def _member(first: str, last: str) -> str:
    ends = [_escape(x) if len(x) > 1 else regex.escape(x) for x in (first, last) if x]
    # Beside a class, a hyphen is only a hyphen.
    return (r"\-" if any(x.startswith(("[", r"\p", r"\P")) for x in ends) else "-").join(ends)


def _escape(token: str) -> str:
    letter, rest = token[1:2], token[2:]
    if members := _CLASSES.get(letter.lower()):
        return f"[{'^' * letter.isupper()}{members}]"
    match letter:
        case "u" if rest.startswith("{"):
            return regex.escape(chr(int(rest[1:-1], 16)))
        case "c" if rest:
            return regex.escape(chr(ord(rest) % 32))
        case "k" if rest:
            return f"(?P={rest[1:-1]})"
    # Other letters stand for themselves, though Python gives some of them a meaning.
    return letter if letter.isalpha() and not rest and letter not in "bfnrtv" else token
