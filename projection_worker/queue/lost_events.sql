-- name: rewind_subscriptions
UPDATE treering_worker.queue_subscriptions SET after_position = %(position)s
WHERE repository = %(repository)s AND after_position > %(position)s

-- name: rewind_subscription
{rewind_subscriptions} AND (subscriber, module, event) = (%(subscriber)s, 'content', %(event)s)

-- name: rewind_items
UPDATE treering_worker.queue_items SET position = %(position)s
WHERE repository = %(repository)s AND position > %(position)s AND status <> 'done'

-- name: forget_causes
WITH of_flushes AS (
    UPDATE treering_worker.flushes SET cause = NULL
    WHERE repository = %(repository)s AND cause > %(position)s
)
UPDATE treering_worker.queue_items SET cause = NULL
WHERE repository = %(repository)s AND cause > %(position)s

-- name: queued_position
SELECT position FROM treering_worker.queue_items WHERE number = %s
