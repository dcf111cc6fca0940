"""The running processes of both services, and how their configurations differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from treering.model.record import Record


class Process(Record, frozen=True, kw_only=True):
    id: str
    host: str
    pid: int
    address: str
    version: str
    started_at: datetime
    # A digest for each key of the repository's configuration. Empty if it lacks the repository.
    configuration: dict[str, str]


def differences(processes: Sequence[Process]) -> dict[str, list[list[Process]]]:
    """For each key on which they disagree, the groups that agree, the largest first."""
    configured = [each for each in processes if each.configuration]
    found = {}
    for key in sorted({key for each in configured for key in each.configuration}):
        groups = defaultdict(list)
        for each in configured:
            # Another version of Treering may not know the key.
            if key in each.configuration:
                groups[each.configuration[key]].append(each)
        if len(groups) > 1:
            found[key] = sorted(groups.values(), key=len, reverse=True)
    return found
