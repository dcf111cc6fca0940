"""Recent answers, kept in the worker."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

from cachetools import LRUCache
from google.protobuf.message import Message

M = TypeVar("M", bound=Message)

# Roughly what a key and its bookkeeping take.
_ENTRY_BYTES = 600


class _Answer(NamedTuple):
    state: Hashable
    packed: bytes


class ReadCache:
    """Nothing is ever invalidated. An answer is filed with the stored state that it was read
    from, and a read looks that state up first, so it does not matter which replica has written."""

    def __init__(self, size: int) -> None:
        self._answers = LRUCache[Hashable, _Answer](size, getsizeof=_weight)
        self._lock = threading.Lock()

    @property
    def size(self) -> int:
        return int(self._answers.currsize)

    def question(self, request: Message, *circumstances: Hashable) -> Hashable:
        if not self._answers.maxsize:
            return None
        return hashlib.sha256(request.SerializeToString(deterministic=True)).digest(), circumstances

    def __contains__(self, question: Hashable) -> bool:
        """Whether it has been answered, for whichever state."""
        return question in self._answers

    def answer(
        self, question: Hashable, state: Hashable, kind: type[M], read: Callable[[], M]
    ) -> M:
        if not self._answers.maxsize:
            return read()
        with self._lock:
            known = self._answers.get(question)
        if known and known.state == state:
            return kind.FromString(known.packed)
        response = read()
        new = _Answer(state, response.SerializeToString())
        # One long listing must not push out everything else.
        if _weight(new) <= self._answers.maxsize / 8:
            with self._lock:
                self._answers[question] = new
        return response


def _weight(answer: _Answer) -> int:
    return len(answer.packed) + _ENTRY_BYTES
