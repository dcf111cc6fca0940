-- name: sources
(
    SELECT name, (body ->> 'stream')::bigint AS stream FROM {schema}.workspaces
    WHERE valid_to = 9223372036854775807 AND body ->> 'baseName' IS NULL
) AS root,
unnest(ARRAY['enableAfterDateTime', 'disableAfterDateTime']) AS property (name)

-- name: dates_of_source
SELECT number, aggregate FROM {schema}.fields
WHERE stream = root.stream AND name = property.name AND kind = 3 AND text = ''
    AND era = 9223372036854775807 AND valid_to = 9223372036854775807

-- name: seconds_until_due
-- No row if the clock is yet to be made.
SELECT CASE WHEN surveyed_until < 'Infinity' THEN 0 ELSE coalesce((
    SELECT min(number) FROM {sources},
        LATERAL ({dates_of_source} AND number > passed_until ORDER BY number LIMIT 1) AS next
), 'Infinity') - extract(epoch FROM clock_timestamp())::double precision END
FROM {schema}.date_clocks WHERE node_types_digest = %(digest)s

-- name: next_dates
SELECT number, root.name, aggregate FROM {sources}, LATERAL (
    {dates_of_source} AND number > %(after)s AND number <= %(until)s
    ORDER BY number FETCH FIRST (%(limit)s) ROWS WITH TIES
) AS next
ORDER BY number FETCH FIRST (%(limit)s) ROWS WITH TIES

-- name: read_or_make
INSERT INTO {schema}.date_clocks AS clock (node_types_digest, passed_until)
VALUES (%(digest)s, %(now)s)
ON CONFLICT (node_types_digest) DO UPDATE SET passed_until = clock.passed_until
RETURNING surveyed_until, passed_until

-- name: advance
UPDATE {schema}.date_clocks SET surveyed_until = %(surveyed)s, passed_until = %(passed)s
WHERE node_types_digest = %(digest)s

-- name: forget_others
DELETE FROM {schema}.date_clocks WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM {schema}.date_clocks WHERE node_types_digest <> %(digest)s
    FOR UPDATE SKIP LOCKED
))
