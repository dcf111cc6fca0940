import threading
from datetime import timedelta

import pytest

from projection_worker.status import stalls
from tests.telemetry.scraping import scrape
from treering._server.postgres import heartbeat
from treering._server.runtime import vitals
from treering.cli import findings
from treering.model import processes

__all__ = ["scrape"]


@pytest.fixture
def impatient(monkeypatch):
    """What would need attention after seconds does so at once."""
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.1)
    monkeypatch.setattr(stalls, "_LOOK_SECONDS", 0.1)
    monkeypatch.setattr(vitals, "_NOTABLE_SECONDS", 0.1)
    monkeypatch.setattr(findings, "HANGING_SECONDS", 0.1)
    monkeypatch.setattr(findings, "PURGER_RETRIES", timedelta(0))
    monkeypatch.setattr(processes, "FAILING_SECONDS", 0.1)


@pytest.fixture
def gate(treering):
    """Opens before the services are stopped."""
    yield (gate := threading.Event())
    gate.set()
