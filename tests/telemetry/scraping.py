"""Reads a metrics port as Prometheus does."""

import httpx
from prometheus_client.parser import text_string_to_metric_families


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
