-- name: queue
-- Looks at the oldest items of each status only, so that a backlog cannot make it slow.
SELECT subscriber, status, count(*), extract(epoch FROM now() - min(created_at))::float,
    count(DISTINCT key) FILTER (WHERE holds_key)
FROM unnest(%(statuses)s::text[]) AS wanted, LATERAL (
    SELECT subscriber, status, created_at, key, holds_key FROM treering_worker.queue_items
    WHERE repository || ' ' || status = %(repository)s || ' ' || wanted
    ORDER BY repository || ' ' || status, number + 0 LIMIT %(limit)s
) AS oldest
GROUP BY subscriber, status

-- name: next_items
-- Finds a subscriber's wait even behind another's backlog.
SELECT wanted, extract(epoch FROM now() - created_at)::float
FROM unnest(%(subscribers)s::text[]) AS wanted, LATERAL (
    SELECT created_at FROM treering_worker.queue_items
    WHERE subscriber = wanted AND repository = %(repository)s AND due_at IS NOT NULL
    ORDER BY due_at LIMIT 1
) AS next

-- name: purgers
SELECT name, head.sequence - purged, coalesce((
    SELECT extract(epoch FROM now() - published_at)::float FROM treering_worker.flushes
    WHERE repository = %(repository)s AND sequence > purged ORDER BY sequence LIMIT 1
), 0), coalesce(extract(epoch FROM now() - failing_since)::float, 0), stopped_at IS NOT NULL
FROM treering_worker.purgers JOIN treering_worker.flush_heads AS head USING (repository)
WHERE repository = %(repository)s
