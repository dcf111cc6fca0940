-- name: of_subscription
repository = %(repository)s AND subscription = %(subscription)s

-- name: all
SELECT hook, after_position, cause::text FROM treering_worker.suspensions
WHERE {of_subscription} ORDER BY hook

-- name: add
INSERT INTO treering_worker.suspensions
SELECT repository, subscription, %(hook)s, coalesce(%(position)s::bigint, position), %(cause)s::jsonb
FROM treering_worker.copies WHERE {of_subscription} AND is_serving
ON CONFLICT DO NOTHING

-- name: end
DELETE FROM treering_worker.suspensions WHERE {of_subscription} AND hook = ANY (%(hooks)s::text[])

-- name: rewind
UPDATE treering_worker.suspensions SET after_position = %(position)s
WHERE {of_subscription} AND after_position > %(position)s
