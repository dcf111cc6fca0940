-- name: of_subscription
repository = %(repository)s AND subscription = %(subscription)s

-- name: summary
SELECT hook, count, failure::text, id
FROM (
    SELECT coalesce(failure ->> 'hook', '') AS hook, count(*), max(id) AS id FROM errors GROUP BY 1
) AS newest
JOIN errors USING (id)
ORDER BY hook

-- name: by_hook
WITH errors AS (SELECT id, failure FROM {schema}.hook_errors WHERE {of_subscription})
{summary}

-- name: clear
WITH errors AS (
    DELETE FROM {schema}.hook_errors
    WHERE {of_subscription} AND id <= coalesce(%(through)s::bigint, id)
        AND (%(hook)s::text IS NULL OR failure ->> 'hook' = %(hook)s)
    RETURNING id, failure
)
{summary}
