"""Sibling order. There is always a key between two others, so nothing is ever renumbered.

A key is a fraction, written as digits of eight hex characters. At an open end a new key takes a
fixed step instead of halving the gap, so that inserting at one place over and over keeps keys
short.
"""

from functools import lru_cache

_WIDTH = 8
_BASE = 16**_WIDTH
_STEP = 1024
_LAST = "f" * _WIDTH


@lru_cache(maxsize=256)
def key_between(lower: str | None, upper: str | None) -> str:
    lower, prefix = lower or "", ""
    while True:
        here = slice(len(prefix), len(prefix) + _WIDTH)
        low = int(lower[here] or "0", 16)
        high = _BASE if upper is None else int(upper[here], 16)
        if high - low > 1:
            half = (high - low) // 2
            if lower[here] and upper is None:
                digit = low + min(half, _STEP)
            elif not lower[here] and upper is not None:
                digit = high - min(half, _STEP)
            else:
                digit = low + half
            return f"{prefix}{digit:0{_WIDTH}x}"
        prefix += f"{low:0{_WIDTH}x}"
        if low < high:
            upper = None


def keys_between(lower: str, upper: str | None, count: int) -> list[str]:
    """Spread over all the room, so that many further keys fit after each."""
    if count == 0:
        return []
    middle = key_between(lower, _LAST if upper is None and lower < _LAST else upper)
    before = keys_between(lower, middle, count // 2)
    return [*before, middle, *keys_between(middle, upper, count - len(before) - 1)]
