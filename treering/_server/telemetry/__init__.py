"""Metrics and traces. Until either is switched on, its library is not even imported."""
