"""What a process says about itself with each heartbeat, for `treering status`."""

from __future__ import annotations

import os
import socket
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from treering.config.configuration import Configuration
from treering.model.processes import Process
from treering.model.values import parse

_THIS_PROCESS = {
    "host": socket.gethostname(),
    "pid": os.getpid(),
    "version": version("treering"),
    "startedAt": datetime.now(UTC),
}


def introduction(configuration: Configuration, address: str) -> dict[str, Any]:
    """A part of the heartbeat's report."""
    return {
        "process": _THIS_PROCESS | {"address": address},
        "configurations": {name: x.digests for name, x in configuration.repositories.items()},
    }


def introduced(reports: Mapping[str, Any], repository: str) -> list[Process]:
    """The processes behind the reports, oldest first, with nothing about other repositories."""
    processes = (
        parse(
            x["process"] | {"id": id_, "configuration": x["configurations"].get(repository, {})},
            Process,
        )
        for id_, x in reports.items()
        if "process" in x
    )
    return sorted(processes, key=lambda each: each.started_at)
