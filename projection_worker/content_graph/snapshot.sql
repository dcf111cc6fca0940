-- name: stored
SELECT (SELECT max(position) FROM {schema}.moments), (
    SELECT id FROM treering_worker.copies WHERE repository = %s AND subscription = %s AND is_serving
)
