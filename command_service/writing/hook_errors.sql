-- name: store
INSERT INTO {schema}.hook_errors (repository, subscription, request_id, failure)
SELECT %s, %s, noted ->> 0, noted -> 1 FROM jsonb_array_elements(%s::jsonb) AS noted

-- name: of_request
SELECT failure::text FROM {schema}.hook_errors
WHERE request_id = %s AND request_id <> '' ORDER BY request_id, id LIMIT %s

-- name: drop_old
DELETE FROM {schema}.hook_errors
WHERE id <= (SELECT id FROM {schema}.hook_errors ORDER BY id DESC OFFSET %s LIMIT 1)
