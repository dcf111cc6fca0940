-- name: bookmarks
SELECT position, {stamp} FROM {schema}.moments

-- name: latest
SELECT max(position) FROM {schema}.moments

-- name: at_position
{bookmarks} WHERE position <= %s ORDER BY position DESC LIMIT 1

-- name: at_time
{bookmarks} WHERE recorded_at <= %s ORDER BY recorded_at DESC, position DESC LIMIT 1

-- name: end_of_request
{bookmarks} WHERE position >= %s AND (SELECT min(position) FROM {schema}.moments) <= %s
ORDER BY position LIMIT 1

-- name: window_start
SELECT position FROM {schema}.moments WHERE recorded_at <= now() - %s::interval
ORDER BY recorded_at DESC, position DESC LIMIT 1

-- name: oldest
SELECT greatest(min(position), ({window_start})) FROM {schema}.moments

-- name: drop_before
DELETE FROM {schema}.moments WHERE position = ANY (ARRAY(
    SELECT position FROM {schema}.moments WHERE position < %s ORDER BY position LIMIT 1000
))
