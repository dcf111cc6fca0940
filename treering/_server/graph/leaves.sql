-- name: leaves
-- In no stream and at no time has anything been below these.
SELECT id FROM json_array_elements_text(%s::json) AS asked (id)
WHERE NOT EXISTS (SELECT FROM {schema}.placements WHERE parent = asked.id OFFSET 0)
