"""Keeps secrets out of logs and errors, where a library or a user's code has put them."""

from __future__ import annotations

import re

# Begins the tokens that Treering makes, so that they can be recognised anywhere.
TOKEN_PREFIX = "treering_token_"

_MASK = "***"
# Anything shorter may be an ordinary word, and masking that would give it away.
_SHORTEST = 10
_FORMS = re.compile(
    rf"""(?<=://)[^\s/?\#"'<>]+(?=@)
    | (?<=password=)(?:'(?:[^'\\]|\\.)*'|[^\s&'"]+)
    | (?<=Bearer\ )[\w.~+/=-]{{{_SHORTEST},}}
    | (?<={TOKEN_PREFIX})\w+""",
    re.VERBOSE,
)

_known: tuple[str, ...] = ()


def keep_secret(value: str) -> None:
    """From now on, this process masks it."""
    global _known
    if len(value) >= _SHORTEST and value not in _known:
        # Longest first, in case one holds another.
        _known = tuple(sorted((*_known, value), key=len, reverse=True))


def known_secrets() -> tuple[str, ...]:
    """To hand to a child process, which inherits the environment that they came from."""
    return _known


def masked(text: str) -> str:
    """Without known secrets, credentials in URLs, passwords in connection strings, and tokens."""
    for secret in _known:
        text = text.replace(secret, _MASK)
    return _FORMS.sub(_MASK, text)
