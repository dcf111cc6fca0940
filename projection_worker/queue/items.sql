-- name: fields
'id', number || '-' || salt, 'subscriber', subscriber, 'module', module, 'event', event,
'key', key, 'publisher', publisher, 'depth', depth, 'createdAt', created_at, 'attempt', attempts,
'receipt', '', 'traceparent', traceparent

-- name: state
'status', status, 'reason', reason, 'dueAt', due_at, 'finishedAt', finished_at

-- name: find
SELECT json_build_object(
    'message', json_build_object({fields}, 'dataJson', data), 'trace', trace, {state}
)::text
FROM treering_worker.queue_items
WHERE number = %(number)s AND salt = %(salt)s AND repository || '' = %(repository)s

-- name: next_with_status
SELECT * FROM treering_worker.queue_items
WHERE repository || ' ' || status = %(repository)s || ' ' || wanted AND number + 0 > %(after)s
    AND %(subscriber)s IN ('', subscriber)
ORDER BY repository || ' ' || status, number + 0 LIMIT %(limit)s

-- name: list
SELECT json_build_object(
    'message', json_build_object({fields}, 'dataJson', ''), 'trace', '', {state}
)::text
FROM (
    SELECT item.* FROM unnest(%(statuses)s::text[]) AS wanted, LATERAL ({next_with_status}) AS item
    ORDER BY number LIMIT %(limit)s
) AS item
ORDER BY number

-- name: caused_between
SELECT json_build_object(
    'message', json_build_object({fields}, 'dataJson', ''), 'trace', '', {state}
)::text
FROM (
    SELECT * FROM treering_worker.queue_items
    WHERE repository = %(repository)s AND cause BETWEEN %(first)s AND %(last)s
    ORDER BY cause LIMIT %(limit)s
) AS item
ORDER BY number

-- name: counts
SELECT subscriber, status, count(*), min(created_at) FILTER (WHERE finished_at IS NULL)
FROM treering_worker.queue_items
WHERE repository || ' ' || status = ANY (ARRAY(
    SELECT %(repository)s || ' ' || wanted FROM unnest(%(statuses)s::text[]) AS wanted
))
GROUP BY subscriber, status

-- name: held_keys
SELECT subscriber, count(*), (array_agg(key ORDER BY number))[:%(limit)s] FROM (
    SELECT subscriber, key, min(number) AS number FROM treering_worker.queue_items
    WHERE repository || ' ' || status = %(repository)s || ' error' AND holds_key
    GROUP BY subscriber, key
) AS held
GROUP BY subscriber

-- name: stops
SELECT subscriber, stopped_at FROM treering_worker.queue_stops WHERE repository = %(repository)s

-- name: drop_old
DELETE FROM treering_worker.queue_items
WHERE finished_at < now() - %(lifetime)s AND number = ANY (ARRAY(
    SELECT number FROM treering_worker.queue_items
    WHERE repository || ' ' || status = %(repository)s || ' done'
    ORDER BY repository || ' ' || status, number + 0 LIMIT 5000
))

-- name: drop_old_requests
DELETE FROM treering_worker.queue_requests WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM treering_worker.queue_requests WHERE created_at < now() - %(lifetime)s
    LIMIT 5000
))
