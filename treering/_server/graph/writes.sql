-- name: close_workspaces
UPDATE {schema}.workspaces SET valid_to = ending.position
FROM (
    SELECT found.row_id, (key ->> 1)::bigint AS position
    FROM json_array_elements(%s::json) AS key, LATERAL (
        SELECT ctid AS row_id FROM {schema}.workspaces
        WHERE name = key ->> 0 AND valid_to = 9223372036854775807 OFFSET 0
    ) AS found
) AS ending
WHERE ctid = ending.row_id

-- name: close_nodes
UPDATE {schema}.nodes SET valid_to = ending.position
FROM (
    SELECT found.row_id, (key ->> 3)::bigint AS position
    FROM json_array_elements(%s::json) AS key, LATERAL (
        SELECT ctid AS row_id FROM {schema}.nodes
        WHERE stream = (key ->> 0)::bigint AND aggregate = key ->> 1 AND origin = key ->> 2
            AND era = 9223372036854775807 AND valid_to = 9223372036854775807 OFFSET 0
    ) AS found
) AS ending
WHERE ctid = ending.row_id

-- name: close_placements
UPDATE {schema}.placements SET valid_to = ending.position
FROM (
    SELECT found.row_id, (key ->> 3)::bigint AS position
    FROM json_array_elements(%s::json) AS key, LATERAL (
        SELECT ctid AS row_id FROM {schema}.placements
        WHERE stream = (key ->> 0)::bigint AND aggregate = key ->> 1 AND point = key ->> 2
            AND era = 9223372036854775807 AND valid_to = 9223372036854775807 OFFSET 0
    ) AS found
) AS ending
WHERE ctid = ending.row_id

-- name: close_fields
UPDATE {schema}.fields SET valid_to = ending.position
FROM (
    SELECT found.row_id, (key ->> 7)::bigint AS position
    FROM json_array_elements(%s::json) AS key, LATERAL (
        SELECT ctid AS row_id FROM {schema}.fields
        WHERE stream = (key ->> 0)::bigint AND aggregate = key ->> 1 AND origin = key ->> 2
            AND name = key ->> 3 AND kind = (key ->> 4)::smallint
            AND number = (key ->> 5)::double precision AND text = key ->> 6
            AND era = 9223372036854775807 AND valid_to = 9223372036854775807 OFFSET 0
    ) AS found
) AS ending
WHERE ctid = ending.row_id
