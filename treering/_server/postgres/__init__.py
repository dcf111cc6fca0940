"""PostgreSQL plumbing that both services use."""
