"""Serving gRPC: listening, admitting calls, health and shutdown."""
