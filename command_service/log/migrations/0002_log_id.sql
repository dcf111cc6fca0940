-- Tells a log that has lost its end from another log. A log with events is named after its first,
-- so that a backup from before this migration gets the same id when it is restored.
ALTER TABLE head ADD log_id text;
UPDATE head SET log_id = coalesce(
    (SELECT id || '/' || extract(epoch FROM recorded_at) FROM events WHERE position = 1),
    gen_random_uuid()::text
);
ALTER TABLE head ALTER log_id SET NOT NULL;
