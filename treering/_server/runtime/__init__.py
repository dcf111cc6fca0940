"""Runs users' code."""
