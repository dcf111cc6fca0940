-- name: columns
subscriber, module, event, is_configured, watch::text, after_position, existing_cursor, created_at

-- name: all
SELECT {columns} FROM treering_worker.queue_subscriptions
WHERE repository = %(repository)s ORDER BY module, event, subscriber

-- name: of_content
SELECT {columns} FROM treering_worker.queue_subscriptions
WHERE repository = %(repository)s AND module = 'content' ORDER BY event, subscriber

-- name: any_of_subscriber
SELECT 1 FROM treering_worker.queue_subscriptions
WHERE repository = %(repository)s AND subscriber = %(subscriber)s LIMIT 1

-- name: lock
SELECT pg_advisory_xact_lock(hashtextextended('queue subscriptions ' || %(repository)s, 0))

-- name: hold_catch_up
SELECT position FROM treering_worker.copies
WHERE repository = %(repository)s AND subscription = 'contentGraph' AND is_serving FOR SHARE

-- name: subscribe
INSERT INTO treering_worker.queue_subscriptions AS old (
    repository, module, event, subscriber, is_configured, watch, after_position, existing_cursor
) VALUES (
    %(repository)s, %(module)s, %(event)s, %(subscriber)s, %(is_configured)s, %(watch)s::jsonb,
    %(after_position)s, %(existing_cursor)s::text[]
)
ON CONFLICT (repository, module, event, subscriber) DO UPDATE
SET watch = excluded.watch, is_configured = excluded.is_configured

-- name: one
repository = %(repository)s AND module = %(module)s AND event = %(event)s
    AND subscriber = %(subscriber)s

-- name: unsubscribe
DELETE FROM treering_worker.queue_subscriptions WHERE {one}

-- name: awaiting_existing
SELECT {columns} FROM treering_worker.queue_subscriptions
WHERE repository || '' = %(repository)s AND existing_cursor IS NOT NULL

-- name: lock_awaiting_existing
SELECT {columns} FROM treering_worker.queue_subscriptions
WHERE {one} AND existing_cursor IS NOT NULL FOR UPDATE

-- name: move_existing_cursor
UPDATE treering_worker.queue_subscriptions SET existing_cursor = %(existing_cursor)s::text[]
WHERE {one}

-- name: drop_unsubscribed_items
DELETE FROM treering_worker.queue_items
WHERE repository = %(repository)s AND subscriber IN (
    SELECT subscriber FROM treering_worker.queue_items
    WHERE repository = %(repository)s AND created_at < %(before)s
    EXCEPT SELECT subscriber FROM treering_worker.queue_subscriptions
    WHERE repository = %(repository)s
)
