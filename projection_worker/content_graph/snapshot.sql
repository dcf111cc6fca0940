-- name: serving_copy
SELECT id FROM treering_worker.copies
WHERE repository = %(repository)s AND subscription = %(subscription)s AND is_serving

-- name: newest
SELECT ({serving_copy}), (SELECT max(position) FROM {schema}.moments)

-- name: newest_with_glance
SELECT ({serving_copy}), * FROM glance
