-- name: has_columns
SELECT FROM pg_attribute
WHERE attrelid = to_regclass(quote_ident(%s) || '.' || quote_ident(%s)) AND attname = 'shape'

-- name: any_filled
SELECT FROM {schema}.nodes WHERE shape IS NOT NULL LIMIT 1

-- name: all_versions
SELECT ctid::text, body::text FROM {schema}.nodes WHERE body IS NOT NULL

-- name: relist
UPDATE {schema}.nodes SET
    search_text = given ->> 1,
    shape = (given ->> 2)::bigint,
    created = (given ->> 3)::double precision,
    original_created = (given ->> 4)::double precision,
    last_modified = (given ->> 5)::double precision,
    original_last_modified = (given ->> 6)::double precision
FROM jsonb_array_elements(%s::jsonb) AS given
WHERE ctid = (given ->> 0)::tid
