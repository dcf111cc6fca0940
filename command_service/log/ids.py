"""Random UUIDs, made many at a time.

`uuid4` asks the system for each one, and every such call lets another thread take the interpreter.
"""

import os

_unused: list[str] = []


def new_id() -> str:
    while True:
        try:
            return _unused.pop()
        except IndexError:
            digits = os.urandom(4096).hex()
            _unused.extend([_uuid(digits[x : x + 32]) for x in range(0, len(digits), 32)])


def _uuid(x: str) -> str:
    variant = "89ab"[int(x[16], 16) % 4]
    return f"{x[:8]}-{x[8:12]}-4{x[13:16]}-{variant}{x[17:20]}-{x[20:]}"
