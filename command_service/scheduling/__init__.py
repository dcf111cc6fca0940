"""Requests that run at a given time, and the clock that makes nodes' dates take effect."""
