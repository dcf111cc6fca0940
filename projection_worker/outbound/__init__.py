"""Calls to other systems, which subscribers and purgers share."""
