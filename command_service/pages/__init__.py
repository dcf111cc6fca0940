"""A page's history, read from the log."""
