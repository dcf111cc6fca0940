"""Lets a package offer names without importing their modules before someone asks.

Every pytest run imports the packages around Treering's plugin, which must cost it nothing.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec


def on_first_use(
    package: str, names_by_module: Mapping[str, Sequence[str]]
) -> tuple[Callable[[str], object], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`. Its own modules are found without being listed."""
    homes = {name: module for module, names in names_by_module.items() for name in names}
    known = vars(sys.modules[package])

    def get(name: str) -> object:
        if name in homes:
            # As `from module import name`, where the name may be a further module.
            known[name] = getattr(__import__(homes[name], fromlist=[name]), name)
            return known[name]
        if name.isidentifier() and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get, lambda: sorted({*known, *known["__all__"]})
