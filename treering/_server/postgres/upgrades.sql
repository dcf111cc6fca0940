-- name: format
SELECT number FROM {schema}.format

-- name: set_format
UPDATE {schema}.format SET number = %s

-- name: older
SELECT format(
    '%%s at %%s/%%s', report #>> '{process,version}', report #>> '{process,host}',
    report #>> '{process,pid}'
)
FROM {schema}.processes
WHERE coalesce((report ->> 'format')::integer, 1) < %(format)s AND (
    seen_at >= now() - %(silence)s
    -- A frozen process does not beat, but may wake. A pooler's sessions outlive their clients.
    OR NOT %(is_pooled)s
        AND EXISTS (SELECT FROM pg_stat_activity WHERE starts_with(application_name, id))
)
ORDER BY id
