"""Lets a project have a `command_service` or `projection_worker` module of its own.

Python finds `a.b` in `sys.modules` without asking for `a`. So where a project has such a namesake,
all modules of Treering's package are imported at once, and the bare name is then left to the
project. For that, the services import their own modules only at the top of a file.
"""

from __future__ import annotations

import pkgutil
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path

from treering.errors import ConfigurationError

_PACKAGES = ("command_service", "projection_worker")
_HOME = Path(__file__).parents[2]


class _NamesakeFinder:
    """Finds the project's module even where Treering's comes first on the path."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return _namesake(name) if name in self.names else None


_finder = _NamesakeFinder()


def make_room_for_namesakes() -> None:
    """Call it before importing a service, and again whenever `sys.path` has grown."""
    for name in _PACKAGES:
        if name not in _finder.names and (namesake := _namesake(name)):
            _refuse_clashes(name, namesake)
            _import_whole(name)
            if not _finder.names:
                sys.meta_path.insert(0, _finder)
            _finder.names.add(name)


def folder_of(package: str) -> Path:
    """Of one of Treering's packages. Asking Python could give a namesake's."""
    return _HOME.joinpath(*package.split("."))


def _namesake(name: str) -> ModuleSpec | None:
    elsewhere = [each for each in sys.path if not Path(each, "treering/__init__.py").exists()]
    spec = PathFinder.find_spec(name, elsewhere)
    # Any folder of that name counts as a package to Python, but loses to Treering's.
    return spec if spec and spec.origin else None


def _refuse_clashes(name: str, namesake: ModuleSpec) -> None:
    ours = {each.name for each in pkgutil.iter_modules([str(folder_of(name))])}
    for theirs in pkgutil.iter_modules(namesake.submodule_search_locations or []):
        if theirs.name in ours:
            raise ConfigurationError(
                f"Both Treering and {Path(str(namesake.origin)).parent} have a module "
                f"{name}.{theirs.name}, and one process can hold only one. Rename yours."
            )


def _import_whole(name: str) -> None:
    spec = PathFinder.find_spec(name, [str(_HOME)])
    assert spec is not None
    imported = sys.modules.get(name)
    sys.modules[name] = package = module_from_spec(spec)
    try:
        for module in pkgutil.walk_packages(package.__path__, f"{name}."):
            import_module(module.name)
    finally:
        del sys.modules[name]
        if imported and imported.__file__ != spec.origin:
            sys.modules[name] = imported
