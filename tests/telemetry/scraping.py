"""Reads a metrics port as Prometheus does."""

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from projection_worker import metrics as worker_metrics
from treering._server.telemetry import database
from treering._server.telemetry.exposition import serving_metrics


class Scrape:
    def __init__(self, port):
        response = httpx.get(f"http://127.0.0.1:{port}/metrics", timeout=30, trust_env=False)
        self.text = response.raise_for_status().text
        families = text_string_to_metric_families(self.text)
        self.samples = [sample for family in families for sample in family.samples]

    def all(self, name, /, **labels):
        name = f"treering_{name}"
        return [x for x in self.samples if x.name == name and labels.items() <= x.labels.items()]

    def __call__(self, name, /, **labels):
        """The value of the one series with these labels, or None."""
        found = self.all(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None


@pytest.fixture
def scrape(monkeypatch):
    """Both services are in this process, and so on one port."""
    monkeypatch.setattr(database, "_FRESH_SECONDS", 0)
    monkeypatch.setattr(database, "_PATIENCE_SECONDS", 30)
    monkeypatch.setattr(worker_metrics, "_HEAD_SECONDS", 30)
    with serving_metrics("127.0.0.1:0") as port:
        yield lambda: Scrape(port)
