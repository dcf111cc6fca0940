"""Flows: loading and curating records, in jobs that outlive their client and their process."""
