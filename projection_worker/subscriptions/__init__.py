"""The catch-up engine."""
