"""Which code may write which copy, when replicas run different versions."""

from collections.abc import Mapping

from projection_worker.subscriptions.copies import PROJECTION

Versions = Mapping[str, int]


def is_older(own: Versions, stored: Versions) -> bool:
    return any(own[name] < stored[name] for name in own.keys() & stored.keys())


def is_newer(own: Versions, stored: Versions) -> bool:
    """Then a rebuild is due."""
    return not is_older(own, stored) and any(stored.get(name) != own[name] for name in own)


def can_serve(own: Versions, stored: Versions) -> bool:
    """New code keeps the old copy going during its rebuild, without the hooks that changed."""
    return not is_older(own, stored) and own[PROJECTION] == stored[PROJECTION]


def still_complete(own: Versions, stored: Versions) -> dict[str, int]:
    """After this code has written the copy: the tables of a hook that it left out have a hole."""
    return {name: version for name, version in stored.items() if own.get(name) == version}
