import threading
from datetime import timedelta

import pytest

from projection_worker import metrics as worker_metrics
from projection_worker.subscriptions import stalls
from tests.telemetry.scraping import Scrape
from treering.cli import findings
from treering.hooks import activity
from treering.model import processes
from treering.postgres import heartbeat
from treering.telemetry import database
from treering.telemetry.exposition import serving_metrics


@pytest.fixture
def impatient(monkeypatch):
    """What would need attention after seconds does so at once."""
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0.1)
    monkeypatch.setattr(stalls, "_LOOK_SECONDS", 0.1)
    monkeypatch.setattr(activity, "_NOTABLE_SECONDS", 0.1)
    monkeypatch.setattr(findings, "HANGING_SECONDS", 0.1)
    monkeypatch.setattr(findings, "PURGER_RETRIES", timedelta(0))
    monkeypatch.setattr(processes, "FAILING_SECONDS", 0.1)


@pytest.fixture
def scrape(monkeypatch):
    monkeypatch.setattr(database, "_FRESH_SECONDS", 0)
    monkeypatch.setattr(database, "_PATIENCE_SECONDS", 30)
    monkeypatch.setattr(worker_metrics, "_HEAD_SECONDS", 30)
    with serving_metrics("127.0.0.1:0") as port:
        yield lambda: Scrape(port)


@pytest.fixture
def gate(treering):
    """Opens before the services are stopped."""
    yield (gate := threading.Event())
    gate.set()
