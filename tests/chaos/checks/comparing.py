"""Says how two lists differ."""

from collections import Counter


def up_to(last):
    return list(range(1, last + 1))


def differences(name, found, expected, optional=()):
    """In any order."""
    missing = Counter(expected) - Counter(found)
    surplus = Counter(found) - Counter(expected) - Counter(optional)
    if missing:
        yield f"{name} lacks {missing.total()}, beginning with {next(iter(missing))}."
    if surplus:
        yield f"{name} has {surplus.total()} too many, beginning with {next(iter(surplus))}."
