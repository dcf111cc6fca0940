-- name: workspace_names
-- Deleted ones too, whose last flush is still due.
SELECT DISTINCT name FROM {schema}.workspaces
