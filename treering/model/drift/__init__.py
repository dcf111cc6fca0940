"""Judging an aggregate against a model. A client does it to report, and the rules to repair."""
