"""Traces, as the services see them. A span is known to its children by its W3C `traceparent`.

Only sampled spans have one. So where there is none to hand on, nothing is stored or sent.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Literal, Protocol

HEADER = "traceparent"

Kind = Literal["server", "client", "consumer"]
Attributes = Mapping[str, str | int | bool]

_STAMP = re.compile(r'[{,]"traceparent":"(00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2})"\}')
_STAMP_LENGTH = len(',"traceparent":""}') + 55


class Span(Protocol):
    traceparent: str

    def annotate(self, attributes: Attributes) -> None: ...

    def fail(self, reason: str) -> None: ...

    def end(self) -> None:
        """A span that is never ended is never exported."""


class Tracer(Protocol):
    def start(
        self,
        name: str,
        kind: Kind,
        parent: str | None,
        attributes: Attributes,
        *,
        since_ns: int | None = None,
        link: str | None = None,
    ) -> Span | None:
        """None if it is not sampled. Without a valid parent, it begins a trace."""


# None while tracing is off.
tracer: Tracer | None = None

# The span on whose behalf this task or thread works.
current: ContextVar[str | None] = ContextVar("traceparent", default=None)


def headers() -> dict[str, str]:
    """For an outgoing call."""
    return {HEADER: traceparent} if (traceparent := current.get()) else {}


def with_traceparent(metadata_json: bytes, traceparent: str) -> bytes:
    """An event's metadata, with the traceparent as its last key.

    It is no field of `Metadata`, so that a publish, which copies events, leaves the old one behind.
    """
    if not metadata_json.endswith(b"}"):
        return metadata_json
    comma = b"" if metadata_json == b"{}" else b","
    return b'%s%s"traceparent":"%s"}' % (metadata_json[:-1], comma, traceparent.encode())


def traceparent_of(metadata_json: str) -> str | None:
    """Looks only at the end, since metadata can hold a command of megabytes."""
    found = _STAMP.fullmatch(metadata_json[-_STAMP_LENGTH:])
    return found[1] if found else None
