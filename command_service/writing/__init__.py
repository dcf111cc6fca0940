"""From a request to its commit: one writer for each repository."""
