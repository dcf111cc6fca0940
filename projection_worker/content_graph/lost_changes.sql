-- name: hold_moment
-- Compaction drops a position before its rows, and so waits.
SELECT FROM {schema}.moments WHERE position = %s FOR SHARE

-- name: last_position_of_workspace
SELECT max(valid_to) - 1 FROM {schema}.workspaces WHERE name = %s
