-- The position of the event or request for which a hook queued it. It plays no part in delivery.
ALTER TABLE queue_items ADD cause bigint;
CREATE INDEX queue_items_by_cause ON queue_items (repository, cause) WHERE cause IS NOT NULL;
