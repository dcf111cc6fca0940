"""Pages, their sizes and tokens. A token fits only the request that it came from."""

from __future__ import annotations

import base64
import copy
import hashlib
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec

from treering import limits
from treering._wire.convert import M, to_message
from treering._wire.nodes import item_adder
from treering.errors import InvalidArgumentException

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class Cursor(msgspec.Struct, frozen=True, array_like=True):
    position: _Count
    offset: _Count = 0
    last_id: str | None = None
    stamp: _Count = 0

    def past(self, offset: int, last_id: str | None = None) -> Cursor:
        return Cursor(self.position, offset, last_id, self.stamp)


def page_size(request: Any) -> int:
    if request.page_size < 0:
        raise InvalidArgumentException("`page_size` must not be negative.")
    return int(min(request.page_size or limits.PAGE_ITEMS, limits.PAGE_ITEMS))


def fill_page(request: Any, response: M, field: str, items: Iterable[tuple[Any, Cursor]]) -> M:
    """Stops reading when the response is full. Each item comes with the cursor past it."""
    taken, add = getattr(response, field), item_adder(response, field)
    size, room = page_size(request), limits.PAGE_BYTES
    last: Cursor | None = None
    for item, cursor in items:
        room -= add(item)
        if last and (len(taken) > size or room < 0):
            del taken[-1]
            to_message({"nextPageToken": to_token(last, request)}, response)
            break
        last = cursor
    return response


def to_token(cursor: Cursor, request: Any) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode((_digest(request), cursor))).decode()


def from_token(request: Any) -> Cursor | None:
    if not request.page_token:
        return None
    try:
        packed = base64.urlsafe_b64decode(request.page_token)
        digest, cursor = msgspec.msgpack.decode(packed, type=tuple[bytes, Cursor])
    except (ValueError, msgspec.DecodeError):
        digest, cursor = None, None
    if digest != _digest(request):
        raise InvalidArgumentException("The page token does not belong to this request.")
    return cursor


def _digest(request: Any) -> bytes:
    rest = copy.copy(request)
    rest.ClearField("page_token")
    rest.ClearField("page_size")
    # The token has the position. A caller's later write, or its loss, changes nothing.
    if "scope" in rest.DESCRIPTOR.fields_by_name:
        rest.scope.min_position = rest.scope.min_stamp = 0
    content = rest.DESCRIPTOR.name.encode() + rest.SerializeToString(deterministic=True)
    return hashlib.blake2b(content, digest_size=8).digest()
