-- name: doubtful
SELECT number, data FROM treering_worker.queue_items
WHERE number = ANY (%(numbers)s::bigint[]) AND status = 'error' AND may_be_outdated
    AND NOT is_outdated

-- name: following
SELECT later.data FROM treering_worker.queue_items AS item, LATERAL (
    SELECT data FROM treering_worker.queue_items
    WHERE key = item.key AND subscriber = item.subscriber AND module = item.module
        AND repository = item.repository AND (finished_at IS NULL OR holds_key)
        AND place = item.place AND position > item.position
    ORDER BY position, number LIMIT 1
) AS later
WHERE item.number = %(number)s

-- name: settle_doubt
UPDATE treering_worker.queue_items
SET data = %(data)s, is_takedown = %(is_takedown)s, is_outdated = %(is_outdated)s,
    may_be_outdated = false
WHERE number = %(number)s
