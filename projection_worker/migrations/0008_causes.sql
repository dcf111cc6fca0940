-- The position of the request that a hook flushed for. Null for a flush by hand, or of everything.
ALTER TABLE flushes ADD cause bigint;
CREATE INDEX flushes_by_cause ON flushes (repository, cause) WHERE cause IS NOT NULL;
