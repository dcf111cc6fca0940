"""What a process says about itself with each heartbeat, for `treering status`."""

from __future__ import annotations

import os
import socket
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from treering._server.config.configuration import Configuration
from treering._server.runtime.vitals import Vitals
from treering.model.processes import Process
from treering.model.values import parse

_THIS_PROCESS = {
    "host": socket.gethostname(),
    "pid": os.getpid(),
    "version": version("treering"),
    "startedAt": datetime.now(UTC),
}


def introduction(configuration: Configuration, address: str, vitals: Vitals) -> dict[str, Any]:
    """A part of the heartbeat's report."""
    tasks = sorted(vitals.tasks.copy(), key=lambda each: each.name)
    return {
        "process": _THIS_PROCESS
        | {"address": address, "abandonedThreads": vitals.abandoned_threads}
        | {"isOnSafeCopy": configuration.is_safe_copy},
        "configurations": {name: x.digests for name, x in configuration.repositories.items()},
        "tasks": [(each.scope.repository, each.report()) for each in tasks],
        "calls": vitals.slow_calls(),
    }


def introduced(reports: Mapping[str, Any], repository: str) -> list[Process]:
    """The processes behind the reports, oldest first, with nothing about other repositories."""
    processes = (_process(id_, x, repository) for id_, x in reports.items() if "process" in x)
    return sorted(processes, key=lambda each: each.started_at)


def _process(id_: str, report: Mapping[str, Any], repository: str) -> Process:
    own = {
        key: [each for concerns, each in report.get(key, ()) if concerns in ("", repository)]
        for key in ("tasks", "calls")
    }
    configuration = report["configurations"].get(repository, {})
    return parse(report["process"] | own | {"id": id_, "configuration": configuration}, Process)
