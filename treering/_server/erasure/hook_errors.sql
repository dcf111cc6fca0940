-- name: next
SELECT id, failure::text FROM {schema}.hook_errors
WHERE id > %s AND repository || '' = %s ORDER BY id LIMIT 500

-- name: rewrite
UPDATE {schema}.hook_errors SET failure = %s::jsonb WHERE id = %s
