-- name: wake
-- Without a sender, so that this process is woken too, and only if the transaction commits.
pg_notify('treering_worker', ' queue ' || %(repository)s || ' ' || subscriber)

-- name: status_for_depth
CASE WHEN depth > %(deepest)s THEN 'error' ELSE 'queued' END,
CASE WHEN depth > %(deepest)s THEN %(too_deep)s ELSE '' END,
CASE WHEN depth > %(deepest)s THEN now() END,
CASE WHEN depth <= %(deepest)s THEN coalesce(%(due_at)s::timestamptz, now()) END

-- name: trigger
WITH subscribed AS (
    SELECT subscriber, %(depth)s::integer AS depth FROM treering_worker.queue_subscriptions
    WHERE repository = %(repository)s AND module = %(module)s AND event = %(event)s
), first_time AS (
    INSERT INTO treering_worker.queue_requests (repository, request_id)
    SELECT %(repository)s, %(request_id)s
    WHERE %(request_id)s <> '' AND EXISTS (SELECT FROM subscribed)
    ON CONFLICT DO NOTHING RETURNING 1
)
INSERT INTO treering_worker.queue_items (
    repository, subscriber, module, event, key, data, publisher, depth, traceparent, cause,
    status, reason, finished_at, due_at
)
SELECT %(repository)s, subscriber, %(module)s, %(event)s, %(key)s, %(data_json)s, %(publisher)s,
    depth, %(traceparent)s, %(cause)s::bigint, {status_for_depth}
FROM subscribed WHERE %(request_id)s = '' OR EXISTS (SELECT FROM first_time)
RETURNING {wake}

-- name: add_changes
WITH added AS (
    INSERT INTO treering_worker.queue_items (
        repository, subscriber, module, event, key, position, place, is_takedown, data, publisher,
        depth, traceparent, cause, status, reason, finished_at, due_at
    )
    SELECT %(repository)s, subscriber, 'content', event, key, position, place, is_takedown, data,
        publisher, depth, traceparent, CASE WHEN %(are_caused)s THEN position END,
        {status_for_depth}
    FROM ROWS FROM (
        json_to_recordset(%(items)s::json) AS (
            subscriber text, event text, key text, position bigint, place jsonb,
            is_takedown boolean, data json, publisher text, depth integer, traceparent text
        )
    ) WITH ORDINALITY
    ORDER BY ordinality
    RETURNING subscriber
)
SELECT {wake} FROM (SELECT DISTINCT subscriber FROM added) AS woken

-- name: wake_one
SELECT {wake} FROM (SELECT %(subscriber)s::text AS subscriber) AS woken
