"""Recognizing erased values in free text, such as an error or a message.

Texts are compared word by word, so case, accents, escapes and punctuation make no difference, and a
slug is its title. Only digests are kept, because the worker has to store them for a while.
"""

from __future__ import annotations

import hashlib
import html
import re
import unicodedata
from collections.abc import Iterator
from enum import IntEnum
from typing import Any
from urllib.parse import unquote

from msgspec import Struct, field

from treering.model.erasure import ERASED

# In bytes. A shorter text turns up anywhere by chance, and a long one hardly.
SHORTEST, LONG = 4, 8
# A quotation is often cut, so a text is known by its beginning.
_FIRST_WORDS, _FIRST_LETTERS = 8, 32

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|[nrt])")
_ACCENTS = re.compile("[\u0300-\u036f]")
# In these scripts, nothing shows where a word ends.
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


class Weight(IntEnum):
    """How surely a text that turns up somewhere stems from the erased node."""

    NONE = 0
    # Other nodes hold it too.
    COMMON = 1
    RARE = 2
    # Rare and long.
    TELLING = 3


def words(text: str) -> list[str]:
    unescaped = _ESCAPE.sub(lambda x: chr(int(x[1] or x[2] or "20", 16)), text)
    plain = unicodedata.normalize("NFKD", html.unescape(unquote(unescaped)))
    return _WORD.findall(_ACCENTS.sub("", plain).casefold())


def folded(text: str) -> str:
    """With a space at each end, so that `in` finds whole words only."""
    return f" {' '.join(words(text))} "


def size_of(folded_text: str) -> int:
    return len(folded_text.strip().encode())


def texts_in(value: Any) -> Iterator[tuple[str, Any]]:
    """Each text and number in a value, with the pattern that finds it there in PostgreSQL."""
    if isinstance(value, list):
        yield from ((text, [pattern]) for each in value for text, pattern in texts_in(each))
    elif isinstance(value, dict):
        for key, each in value.items():
            # The class of an asset, in Neos's form.
            if key != "__flow_object_type":
                yield from ((text, {key: pattern}) for text, pattern in texts_in(each))
    elif isinstance(value, str) or type(value) in (int, float):
        yield str(value), value


class Texts(Struct):
    weights: dict[str, Weight] = field(default_factory=dict)

    def add(self, text: str, is_rare: bool) -> None:
        found = words(text)
        if (size := size_of(" ".join(found))) < SHORTEST:
            return
        weight = (Weight.TELLING if size >= LONG else Weight.RARE) if is_rare else Weight.COMMON
        self.weights.setdefault(_digest(found[:1]), Weight.NONE)
        key = _digest(found[:_FIRST_WORDS])
        self.weights[key] = max(weight, self.weights.get(key, weight))

    def weight_in(self, text: str) -> Weight:
        """That of the weightiest one that it quotes."""
        found = words(text) if self.weights else []
        return max((weight for _, weight in self._quotations(found)), default=Weight.NONE)

    def redacted(self, text: str) -> str:
        """Without the words of the telling ones, for a text whose rest matters."""
        quotations = self._quotations(words(text))
        telling = {x for quoted, weight in quotations if weight is Weight.TELLING for x in quoted}
        return re.sub(r"\S+", lambda x: x[0] if telling.isdisjoint(words(x[0])) else ERASED, text)

    def _quotations(self, found: list[str]) -> Iterator[tuple[list[str], Weight]]:
        first_words = {each for each in set(found) if _digest([each]) in self.weights}
        for start in (n for n, each in enumerate(found) if each in first_words):
            for end in range(start + 1, min(start + _FIRST_WORDS, len(found)) + 1):
                if weight := self.weights.get(_digest(quoted := found[start:end])):
                    yield quoted, weight


def _digest(found: list[str]) -> str:
    text = " ".join(each[:_FIRST_LETTERS] for each in found)
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()
