"""The SQL of users' hooks and projections, which runs in the worker's own transaction."""
