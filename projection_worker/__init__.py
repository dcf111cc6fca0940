"""The projection worker: catches up with the log, runs hooks, answers queries, flushes caches."""
