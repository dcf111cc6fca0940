"""The `node://` links in property values, at any depth."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

from projection_worker.urls.targets import Target

T = TypeVar("T")

_LINK = re.compile(r"""\bnode://([a-z0-9-]{1,64})(?![\w-])((?:[?#][^\s"'<>()]*)?)""", re.ASCII)
# A shortcut may lead to any text. In HTML, an entity could spell such a scheme too.
_RUNS_CODE = re.compile(r"(javascript|vbscript|data):|[^/?:]*&", re.IGNORECASE)
# Without quotes and brackets, which would end an attribute or a Markdown link.
_KEPT_IN_URLS = "%/:?#[]@!$&*+,;="


def linked_ids(value: Any) -> list[str]:
    return list(dict.fromkeys(link[1] for text in _texts(value) for link in _LINK.finditer(text)))


def _texts(value: Any) -> Iterator[str]:
    """Those that may have links."""
    if isinstance(value, str):
        if "node://" in value:
            yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def with_links(value: T, urls: Mapping[str, str], on_written: Callable[[int], object]) -> T:
    """A link to an id that is not among the `urls` becomes the empty text."""
    safe = {id_: quote(url, _KEPT_IN_URLS) for id_, url in urls.items()}
    safe = {id_: url for id_, url in safe.items() if not _RUNS_CODE.match(url)}

    def url_for(link: re.Match[str]) -> str:
        if (url := safe.get(link[1])) is None:
            return ""
        on_written(len(url))
        return str(Target.of(link[2]).leading_to(url)) if link[2] else url

    def resolved(value: Any) -> Any:
        if isinstance(value, str):
            return _LINK.sub(url_for, value) if "node://" in value else value
        if isinstance(value, dict):
            return {key: resolved(each) for key, each in value.items()}
        return list(map(resolved, value)) if isinstance(value, list) else value

    return resolved(value)  # type: ignore[no-any-return]
