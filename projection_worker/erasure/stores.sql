-- name: copy_errors
-- A batch that has its copy locked will replace the error anyway.
SELECT id, error::text FROM treering_worker.copies
WHERE repository = %s AND error IS NOT NULL FOR UPDATE SKIP LOCKED

-- name: rewrite_copy_error
UPDATE treering_worker.copies SET error = %s::jsonb WHERE id = %s

-- name: suspensions
SELECT subscription, hook, cause::text FROM treering_worker.suspensions WHERE repository = %s

-- name: rewrite_suspension
UPDATE treering_worker.suspensions SET cause = %s::jsonb
WHERE repository = %s AND subscription = %s AND hook = %s

-- name: held_notices
SELECT copy, kind, number, body FROM treering_worker.held_notices
WHERE copy IN (SELECT id FROM treering_worker.copies WHERE repository = %s)

-- name: rewrite_held_notice
UPDATE treering_worker.held_notices SET body = %s WHERE copy = %s AND kind = %s AND number = %s

-- name: flushes
SELECT sequence, position, tags FROM treering_worker.flushes
WHERE repository = %(repository)s AND (
    position <= %(known_after)s OR position IN (SELECT unnest(%(touched_at)s::bigint[]))
    OR %(all)s
)

-- name: rewrite_flush
UPDATE treering_worker.flushes SET tags = %s WHERE repository = %s AND sequence = %s

-- name: idle_copies
-- Locked, so that none is dropped meanwhile.
WITH retired AS (
    SELECT name, subscription FROM treering_worker.retired_schemas
    WHERE repository = %(repository)s FOR SHARE
)
SELECT name, subscription, true FROM retired
UNION ALL
SELECT concat('treering_', repository, '_urls__', id), subscription, false
FROM treering_worker.copies
WHERE repository = %(repository)s AND subscription = 'urls' AND %(lacks_urls)s

-- name: tables
SELECT relname FROM pg_class
WHERE relnamespace = to_regnamespace(quote_ident(%s)) AND relkind = 'r' ORDER BY relname

-- name: empty
DELETE FROM {schema}.{table}
