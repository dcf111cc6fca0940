-- name: span
valid_from > 0 AND stream = %(stream)s AND valid_from > %(after)s AND valid_from <= %(until)s

-- name: changes
-- One statement, so that compaction cannot take rows between the stamp and the changes. A node
-- that ends without a successor takes its placements along.
SELECT (
    SELECT {stamp} FROM {schema}.moments WHERE position = %(after)s
), (
    SELECT body::text FROM {schema}.workspaces WHERE name = %(name)s AND valid_to > %(until)s
    ORDER BY valid_to LIMIT 1
), (
    SELECT coalesce(json_agg(json_build_array(aggregate, is_place, parent, position)), '[]')::text
    FROM (
        SELECT aggregate, false, NULL, valid_from FROM {schema}.nodes WHERE {span}
        UNION ALL
        SELECT aggregate, true, parent, valid_from FROM {schema}.placements WHERE {span}
        UNION ALL
        SELECT aggregate, true, parent, valid_to FROM {schema}.placements
        WHERE valid_to < 9223372036854775807 AND valid_to > %(after)s AND valid_to <= %(until)s
        LIMIT %(limit)s
    ) AS change (aggregate, is_place, parent, position)
)
