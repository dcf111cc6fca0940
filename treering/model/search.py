"""Finding text as an editor sees it: in any case and Unicode form, and without markup or ids."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

# Soft hyphens and the like, the dot that folding leaves of İ, and the accent that Greek drops in
# capitals.
_IGNORED = re.compile(
    "[\u00ad\u200b\u2060\ufeff]|(?<=i)\u0307|(?<=[\u03b1-\u03c9])\u0301|(?<=[\u03b9\u03c5]\u0308)\u0301"
)
_DOTLESS_I = "\u0131"

# No pattern looks past the next "<" and then fails, so the time grows with the text and no faster.
_ATTRIBUTES = r"""(?:\s(?:[^<>"']|"[^<"]*"|'[^<']*')*+|/)?"""
_TAG = rf"</?([a-z][\w:-]*+){_ATTRIBUTES}>"
_MARKUP = re.compile(rf"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1>|\Z)|{_TAG}", re.I | re.S)
# What plain text, such as "a<b and c>d" or "List<Page>", does not have.
_SIGN_OF_HTML = re.compile(rf"</[a-z][\w:-]*+>|<(?:br|hr|img|wbr|p){_ATTRIBUTES}>", re.I)
_DESCRIPTION = re.compile(r"""\s(?:alt|title)=(?:"([^"]*)"|'([^']*)')""", re.I)
_INLINE_ELEMENT = re.compile(
    "a|abbr|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|nobr|q|s|samp|small|span"
    "|strike|strong|sub|sup|time|tt|u|var|wbr",
    re.I,
)
# Only with the semicolon, or "?a=1&copy=2" would lose its second name.
_ENTITY = re.compile(r"&(?:#\d{1,7}|#x[0-9a-f]{1,6}|[a-z][a-z0-9]{1,31});", re.I | re.A)
_SOURCE_CODE = re.compile(rf"{_TAG}|{_ENTITY.pattern}|://", re.I)
_WHITE_SPACE = re.compile(r"\s\s+|[^\S ]")

_INTERNAL_URI = re.compile(r"(?:node|asset)://\S*")
_LINK_KEYS = frozenset({"href", "title", "target", "rel", "download"})


def fold(text: str) -> str:
    """The same for all spellings that differ only in letter case or Unicode form.

    The language is not known, so the dotted and the dotless i count as one letter.
    """
    if text.isascii():
        return text.lower()
    lower = unicodedata.normalize("NFKD", text).casefold().replace(_DOTLESS_I, "i")
    # Composed again, so that "cafe" is no part of "café".
    return unicodedata.normalize("NFKC", _IGNORED.sub("", lower))


def text_finder(term: str) -> Callable[[Iterable[Any]], bool]:
    """Says whether any of some property values has the term."""
    wanted = _plain(term)
    # Whoever types a tag, an entity or a URL means the stored text too.
    is_source_code = bool(_SOURCE_CODE.search(term))

    def has_term(text: str) -> bool:
        if is_source_code and wanted in _plain(text):
            return True
        return any(wanted in _plain(each) for each in _as_read(text))

    return lambda values: any(map(has_term, _texts(values)))


def search_text(values: Iterable[Any]) -> str:
    """All that a search looks at in some property values. No term has the line breaks between."""
    return "\n".join([_plain(each) for text in _texts(values) for each in _as_read(text)])


def in_search_text(term: str) -> str:
    """What the `search_text` of each match has, which may be nothing."""
    return "" if _SOURCE_CODE.search(term) else _plain(term)


def _plain(text: str) -> str:
    folded = fold(text)
    # Far quicker than the pattern, and enough for most texts.
    has_only_single_spaces = folded.isprintable() and "  " not in folded
    return folded if has_only_single_spaces else _WHITE_SPACE.sub(" ", folded)


def _texts(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            yield from _texts(value)
        elif isinstance(value, dict):
            yield from _texts(_written_parts(value))
        elif value is not None:
            yield msgspec.json.encode(value).decode()


def _written_parts(value: dict[str, Any]) -> Iterable[Any]:
    """Nothing of an asset, and of a link only its title and an external address."""
    if "__identifier" in value:
        return ()
    if isinstance(href := value.get("href"), str) and value.keys() <= _LINK_KEYS:
        return value.get("title"), None if _INTERNAL_URI.fullmatch(href) else href
    return value.values()


def _as_read(text: str) -> list[str]:
    """What a browser shows of the text, and the descriptions of its images and links."""
    if _INTERNAL_URI.fullmatch(text):
        return []
    if "<" not in text and "&" not in text:
        return [text]
    parts = _without_markup(text) if _SIGN_OF_HTML.search(text) else [text]
    return [_ENTITY.sub(lambda entity: html.unescape(entity[0]), each) for each in parts]


def _without_markup(text: str) -> list[str]:
    descriptions: list[str] = []

    def replacement(markup: re.Match[str]) -> str:
        if (element := markup[2]) is None:
            return ""
        descriptions.extend(map("".join, _DESCRIPTION.findall(markup[0])))
        return "" if _INLINE_ELEMENT.fullmatch(element) else " "

    return [_MARKUP.sub(replacement, text), *descriptions]
