"""Recent answers, kept in the worker."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Hashable
from typing import TypeVar

from cachetools import LRUCache
from google.protobuf.message import Message

M = TypeVar("M", bound=Message)

# Roughly what a key and its bookkeeping take.
_ENTRY_BYTES = 600


class ReadCache:
    """Nothing is ever invalidated. An answer is filed under the stored state that it was read
    from, and a read looks that state up first, so it does not matter which replica has written."""

    def __init__(self, size: int) -> None:
        self._answers = LRUCache[Hashable, bytes](size, getsizeof=_weight)
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return int(self._answers.currsize)

    def answer(self, state: Hashable, request: Message, kind: type[M], read: Callable[[], M]) -> M:
        if not self._answers.maxsize:
            return read()
        key = state, hashlib.sha256(request.SerializeToString(deterministic=True)).digest()
        with self._lock:
            known = self._answers.get(key)
        if known is not None:
            return kind.FromString(known)
        response = read()
        # One long listing must not push out everything else.
        if _weight(packed := response.SerializeToString()) <= self._answers.maxsize / 8:
            with self._lock:
                self._answers[key] = packed
        return response


def _weight(answer: bytes) -> int:
    return len(answer) + _ENTRY_BYTES
