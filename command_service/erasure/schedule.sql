-- name: columns
number, commands::text, reviews::text, refusal::text, author, token_name, status = 'waiting', id

-- name: next
SELECT {columns} FROM {schema}.scheduled_requests WHERE number > %s ORDER BY number LIMIT 32

-- name: lock
SELECT {columns} FROM {schema}.scheduled_requests WHERE number = %s FOR UPDATE

-- name: rewrite
UPDATE {schema}.scheduled_requests
SET commands = %(commands)s::json, reviews = %(reviews)s::json, refusal = %(refusal)s::json,
    author = %(author)s, token_name = %(token_name)s, revision = revision + 1,
    own_id = CASE WHEN token_name = %(token_name)s THEN own_id END
WHERE number = %(number)s

-- name: naming
SELECT FROM {schema}.scheduled_requests WHERE commands::jsonb @> %s::jsonb LIMIT 1
