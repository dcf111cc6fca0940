"""Keeps the tag `disabled` in root workspaces in line with the dates of timeable nodes."""
