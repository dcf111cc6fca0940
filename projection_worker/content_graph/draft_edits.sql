-- name: of_aggregates
SELECT asked.id, found.* FROM json_array_elements_text(%(ids)s::json) AS asked (id), LATERAL (
    SELECT position, author, initiated_at, gist::text FROM {schema}.draft_edits
    WHERE stream = %(stream)s AND aggregate = asked.id AND position <= %(position)s
    OFFSET 0
) AS found
ORDER BY found.position

-- name: authors
SELECT DISTINCT author FROM {schema}.draft_edits

-- name: rename_author
UPDATE {schema}.draft_edits SET author = %s WHERE author = %s

-- name: ended_streams
SELECT stream FROM (
    SELECT (body ->> 'stream')::bigint AS stream FROM {schema}.workspaces
    GROUP BY 1 HAVING max(valid_to) <= %s
) AS ended
WHERE EXISTS (SELECT FROM {schema}.draft_edits WHERE stream = ended.stream OFFSET 0)

-- name: drop_from_stream
DELETE FROM {schema}.draft_edits WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM {schema}.draft_edits WHERE stream = %s LIMIT 1000
))
