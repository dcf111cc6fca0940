-- name: lock_name
hashtextextended('queue ' || %(repository)s || ' ' || %(subscriber)s, 0)

-- name: lock_for_claiming
-- A claim that a crash of the database undoes is simply made again, so it need not wait for disk.
SELECT pg_advisory_xact_lock_shared({lock_name}), set_config('synchronous_commit', 'off', true)

-- name: lock_for_settling
SELECT pg_advisory_xact_lock({lock_name})

-- name: in_line
key = item.key AND subscriber = %(subscriber)s AND module = item.module
    AND repository = %(repository)s AND (finished_at IS NULL OR holds_key)

-- name: first_in_line
SELECT number, status, due_at, reason, overtakes, attempts FROM treering_worker.queue_items
WHERE {in_line} ORDER BY position, number LIMIT 1

-- name: is_stuck
(SELECT status <> 'busy' AND reason <> '' FROM ({first_in_line}) AS first)

-- name: open_with_key
-- For the small indexes. It neither says `finished_at` nor compares the repository as it is, so
-- that it cannot be planned onto another.
key = item.key AND subscriber = %(subscriber)s AND module = item.module
    AND repository || '' = %(repository)s AND status IN ('queued', 'busy')

-- name: waiting_takedown
SELECT true FROM treering_worker.queue_items
WHERE is_takedown AND status = 'queued' AND {open_with_key} LIMIT 1

-- name: at_the_front
({first_in_line})
UNION ALL
SELECT number, status, due_at, reason, overtakes, attempts FROM treering_worker.queue_items
WHERE overtakes AND {open_with_key}

-- name: next_in_line
-- It does not depend on the time, so claims that run at once agree on it.
SELECT number FROM ({at_the_front}) AS front
ORDER BY status = 'busy' DESC, overtakes AND attempts = 0 AND status = 'queued' DESC, due_at, number
LIMIT 1

-- name: idle_lines
-- Most are empty, which one look tells.
SELECT module, key FROM (
    SELECT line ->> 0 AS module, line ->> 1 AS key FROM json_array_elements(%(lines)s::json) line
) AS item
WHERE CASE WHEN EXISTS (SELECT FROM treering_worker.queue_items WHERE {in_line} OFFSET 0)
    THEN (SELECT bool_and(status <> 'busy') FROM ({at_the_front}) AS front)
END

-- name: stuck_with_takedowns
SELECT json_agg(json_build_array(position, number, place::text, is_takedown, has_failed))::text
FROM (
    SELECT item.key, waiting.* FROM ({idle_lines}) AS item, LATERAL (
        SELECT number, place, position, is_takedown, reason <> '' AS has_failed
        FROM treering_worker.queue_items WHERE {in_line} OFFSET 0
    ) AS waiting
    WHERE ({waiting_takedown}) AND {is_stuck}
) AS waiting
GROUP BY key

-- name: supersede
UPDATE treering_worker.queue_items
SET status = 'done', due_at = NULL, finished_at = now(), holds_key = false, is_outdated = true,
    reason = 'Superseded by a later event.'
WHERE number = ANY (%(numbers)s::bigint[])
RETURNING module, key

-- name: let_overtake
UPDATE treering_worker.queue_items SET overtakes = true
WHERE number = ANY (%(numbers)s::bigint[]) AND NOT overtakes

-- name: outdated
-- Of these errors, those that a later event has overtaken, or is about to.
SELECT number FROM treering_worker.queue_items AS item
WHERE number = ANY (%(numbers)s::bigint[]) AND status = 'error' AND (is_outdated OR (
    SELECT true FROM treering_worker.queue_items
    WHERE overtakes AND {open_with_key} AND place = item.place AND data <> item.data
        AND (position, number) > (item.position, item.number)
    LIMIT 1
))

-- name: retry
-- An error that held nothing up goes back ahead of items that may be busy. They finish first.
WITH under_way AS (
    UPDATE treering_worker.queue_items SET overtakes = true WHERE number = ANY (ARRAY(
        SELECT first.number
        FROM treering_worker.queue_items AS item, LATERAL ({first_in_line}) AS first
        WHERE item.number = ANY (%(numbers)s::bigint[]) AND item.status = 'error'
            AND NOT item.holds_key AND first.status = 'busy'
    ))
)
UPDATE treering_worker.queue_items
SET status = 'queued', attempts = 0, due_at = created_at, finished_at = NULL, holds_key = false
WHERE number = ANY (%(numbers)s::bigint[]) AND status IN ('queued', 'error') AND reason <> ''
RETURNING module, key

-- name: drop
DELETE FROM treering_worker.queue_items
WHERE number = ANY (%(numbers)s::bigint[]) AND status = ANY (%(statuses)s::text[])
RETURNING module, key

-- name: advance
UPDATE treering_worker.queue_items SET due_at = created_at
WHERE due_at IS NULL AND status = 'queued' AND number = ANY (ARRAY(
    SELECT front.number FROM ({idle_lines}) AS item, LATERAL ({at_the_front}) AS front
))

-- name: of_subscriber
subscriber = %(subscriber)s AND repository = %(repository)s AND NOT EXISTS (
    SELECT FROM treering_worker.queue_subscriptions
    WHERE subscriber = %(subscriber)s AND repository || '' = %(repository)s
        AND existing_cursor IS NOT NULL
) AND NOT EXISTS (
    SELECT FROM treering_worker.queue_stops
    WHERE %(is_webhook)s AND subscriber = %(subscriber)s AND repository = %(repository)s
)

-- name: seconds_until_due
SELECT extract(epoch FROM due_at - now())::float FROM treering_worker.queue_items
WHERE {of_subscriber} AND due_at IS NOT NULL ORDER BY due_at LIMIT 1

-- name: is_alone
NOT EXISTS (SELECT FROM treering_worker.queue_items WHERE {in_line} AND number <> item.number OFFSET 0)

-- name: due
SELECT number, due_at, octet_length(data) + 2000 AS size, key, module, is_takedown,
    CASE WHEN key IS NULL OR {is_alone} THEN true ELSE number = ({next_in_line}) END AS is_next
FROM (
    SELECT number, due_at, data, key, module, is_takedown FROM treering_worker.queue_items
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
            FROM ({due}) AS due WHERE is_next
        ) AS measured
        WHERE total <= %(bytes)s OR total = size
    ))
    RETURNING *
), overtaken AS (
    UPDATE treering_worker.queue_items SET is_outdated = true WHERE number = ANY (ARRAY(
        SELECT unnest(ARRAY(
            SELECT number FROM treering_worker.queue_items
            WHERE key = item.key AND subscriber = %(subscriber)s AND place = item.place
                AND repository || '' = %(repository)s
                AND status = 'error' AND NOT holds_key AND NOT is_outdated
                AND (position, number) < (item.position, item.number) AND data <> item.data
        ))
        FROM claimed AS item WHERE item.place IS NOT NULL
    ))
)
SELECT coalesce(json_agg(json_build_object(
    'id', number || '-' || salt, 'subscriber', subscriber, 'module', module, 'event', event,
    'dataJson', data, 'key', key, 'publisher', publisher, 'depth', depth, 'createdAt', created_at,
    'attempt', attempts, 'receipt', number || '.' || claims, 'traceparent', traceparent
) ORDER BY number), '[]')::text
FROM claimed

-- name: set_aside
-- A takedown that has yet to get past a failure stays due, for whoever can hold the lock alone.
WITH waiting AS (
    SELECT number, is_takedown AND {is_stuck}
        AND number NOT IN (SELECT number FROM ({at_the_front}) AS front) AS is_held_up
    FROM ({due}) AS item WHERE NOT is_next
), aside AS (
    UPDATE treering_worker.queue_items SET status = 'queued', due_at = NULL
    WHERE number = ANY (ARRAY(SELECT number FROM waiting WHERE NOT is_held_up))
)
SELECT number, is_held_up FROM waiting

-- name: set_takedowns_aside
UPDATE treering_worker.queue_items SET status = 'queued', due_at = NULL
WHERE number = ANY (%(numbers)s::bigint[]) AND (due_at <= now()) IS TRUE
RETURNING module, key

-- name: superseded_before
SELECT earlier.data FROM treering_worker.queue_items AS item, LATERAL (
    SELECT data, position, number FROM treering_worker.queue_items
    WHERE is_outdated AND key = item.key AND subscriber = %(subscriber)s AND place = item.place
        AND repository || '' = %(repository)s
    OFFSET 0
) AS earlier
WHERE item.number = %(number)s ORDER BY earlier.position DESC, earlier.number DESC

-- name: held
-- The receipts that are still valid.
number = ANY (%(numbers)s::bigint[]) AND (number, claims) IN (
    SELECT * FROM unnest(%(numbers)s::bigint[], %(claims)s::integer[])
) IS TRUE AND status = 'busy' AND subscriber || '' = %(subscriber)s
    AND repository || '' = %(repository)s

-- name: acknowledge
UPDATE treering_worker.queue_items SET status = 'done', due_at = NULL, finished_at = now()
WHERE {held} RETURNING module, key

-- name: attempts
SELECT number, attempts FROM treering_worker.queue_items WHERE {held}

-- name: fail
-- If the item was erased during this attempt, its subscriber may be quoting what it held before.
UPDATE treering_worker.queue_items
SET reason = CASE WHEN erased_claim = claims THEN '[erased]' ELSE %(reason)s END,
    trace = CASE WHEN erased_claim = claims THEN '' ELSE %(trace)s END,
    status = CASE WHEN attempts < %(attempts)s THEN 'queued' ELSE 'error' END,
    finished_at = CASE WHEN attempts >= %(attempts)s THEN now() END,
    holds_key = attempts >= %(attempts)s AND module = 'content' AND NOT %(is_too_deep)s,
    due_at = CASE WHEN attempts < %(attempts)s
        THEN now() + interval '1 second' * (%(delays)s::jsonb ->> number::text)::float
    END
WHERE {held} RETURNING module, key

-- name: release
UPDATE treering_worker.queue_items
SET status = 'queued', due_at = created_at, attempts = attempts - 1
WHERE {held}

-- name: extend
UPDATE treering_worker.queue_items SET due_at = now() + %(lease)s WHERE {held}

-- name: abandoned
SELECT number || '.' || claims FROM (
    SELECT number, claims, status, attempts, key, module FROM treering_worker.queue_items
    WHERE {of_subscriber} AND due_at <= now() ORDER BY due_at, number LIMIT %(limit)s
) AS item
WHERE status = 'busy' AND (attempts >= %(attempts)s OR ({waiting_takedown}))

-- name: stop
INSERT INTO treering_worker.queue_stops (repository, subscriber)
VALUES (%(repository)s, %(subscriber)s) ON CONFLICT DO NOTHING

-- name: resume
DELETE FROM treering_worker.queue_stops
WHERE repository = %(repository)s AND subscriber = %(subscriber)s
