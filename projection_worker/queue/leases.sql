-- name: lock_name
hashtextextended('queue ' || %(repository)s || ' ' || %(subscriber)s, 0)

-- name: lock_for_claiming
-- A claim that a crash of the database undoes is simply made again, so it need not wait for disk.
SELECT pg_advisory_xact_lock_shared({lock_name}), set_config('synchronous_commit', 'off', true)

-- name: lock_for_settling
SELECT pg_advisory_xact_lock({lock_name})

-- name: of_subscriber
subscriber = %(subscriber)s AND repository = %(repository)s AND NOT EXISTS (
    SELECT FROM treering_worker.queue_subscriptions
    WHERE subscriber = %(subscriber)s AND repository || '' = %(repository)s
        AND existing_cursor IS NOT NULL
)

-- name: seconds_until_due
SELECT extract(epoch FROM due_at - now())::float FROM treering_worker.queue_items
WHERE {of_subscriber} AND due_at IS NOT NULL ORDER BY due_at LIMIT 1

-- name: first_in_line
SELECT number FROM treering_worker.queue_items
WHERE key = item.key AND subscriber = %(subscriber)s AND module = item.module
    AND repository = %(repository)s AND finished_at IS NULL
ORDER BY position, number LIMIT 1

-- name: due
SELECT number, due_at, octet_length(data) + 2000 AS size,
    CASE WHEN key IS NULL THEN true ELSE number = ({first_in_line}) END AS is_first
FROM (
    SELECT number, due_at, data, key, module FROM treering_worker.queue_items
    WHERE {of_subscriber} AND due_at <= now()
    ORDER BY due_at, number LIMIT %(limit)s FOR UPDATE SKIP LOCKED
) AS item

-- name: claim
WITH claimed AS (
    UPDATE treering_worker.queue_items
    SET status = 'busy', due_at = now() + %(lease)s, attempts = attempts + 1, claims = claims + 1
    WHERE number = ANY (ARRAY(
        SELECT number FROM (
            SELECT number, size, sum(size) OVER (ORDER BY due_at, number) AS total
            FROM ({due}) AS due WHERE is_first
        ) AS measured
        WHERE total <= %(bytes)s OR total = size
    ))
    RETURNING *
)
SELECT coalesce(json_agg(json_build_object(
    'id', number || '-' || salt, 'subscriber', subscriber, 'module', module, 'event', event,
    'dataJson', data, 'key', key, 'publisher', publisher, 'depth', depth, 'createdAt', created_at,
    'attempt', attempts, 'receipt', number || '.' || claims, 'traceparent', traceparent
) ORDER BY number), '[]')::text
FROM claimed

-- name: set_aside
UPDATE treering_worker.queue_items SET status = 'queued', due_at = NULL
WHERE number = ANY (ARRAY(SELECT number FROM ({due}) AS due WHERE NOT is_first))

-- name: held
-- The receipts that are still valid.
number = ANY (%(numbers)s::bigint[]) AND (number, claims) IN (
    SELECT * FROM unnest(%(numbers)s::bigint[], %(claims)s::integer[])
) IS TRUE AND status = 'busy' AND subscriber || '' = %(subscriber)s
    AND repository || '' = %(repository)s

-- name: acknowledge
UPDATE treering_worker.queue_items SET status = 'done', due_at = NULL, finished_at = now()
WHERE {held} RETURNING module, key

-- name: fail
UPDATE treering_worker.queue_items
SET reason = %(reason)s, trace = %(trace)s,
    status = CASE WHEN attempts < %(attempts)s THEN 'queued' ELSE 'error' END,
    finished_at = CASE WHEN attempts >= %(attempts)s THEN now() END,
    due_at = CASE WHEN attempts < %(attempts)s THEN now() + interval '1 second' * least(
        %(longest_delay)s,
        greatest(%(retry_after)s, %(delay)s * 2 ^ least(attempts - 1, 30) * (1 + random() / 4))
    ) END
WHERE {held} RETURNING module, key

-- name: release
UPDATE treering_worker.queue_items
SET status = 'queued', due_at = created_at, attempts = attempts - 1
WHERE {held}

-- name: extend
UPDATE treering_worker.queue_items SET due_at = now() + %(lease)s WHERE {held}

-- name: abandoned
SELECT number || '.' || claims FROM (
    SELECT number, claims, status, attempts FROM treering_worker.queue_items
    WHERE {of_subscriber} AND due_at <= now() ORDER BY due_at, number LIMIT %(limit)s
) AS due
WHERE status = 'busy' AND attempts >= %(attempts)s

-- name: advance_lines
UPDATE treering_worker.queue_items SET due_at = created_at
WHERE due_at IS NULL AND number = ANY (ARRAY(
    SELECT ({first_in_line})
    FROM (
        SELECT line ->> 0 AS module, line ->> 1 AS key FROM json_array_elements(%(lines)s::json) line
    ) AS item
))
