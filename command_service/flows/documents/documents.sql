-- These give candidates: a higher layer may have replaced a row, so the reader checks each.

-- name: layer
layer AS (
    SELECT * FROM unnest(%(streams)s::bigint[], %(positions)s::bigint[]) AS _ (stream, position)
)

-- name: candidates
WITH {layer}
SELECT asked.number - 1, found.aggregate, max(found.size)
FROM jsonb_array_elements(%(patterns)s::jsonb) WITH ORDINALITY AS asked (patterns, number),
jsonb_array_elements(asked.patterns) AS alternative (pattern), LATERAL (
    SELECT aggregate, (body ->> 'born')::bigint AS born, octet_length(body::text) AS size
    FROM {schema}.nodes AS version
    WHERE (body -> 'properties')::jsonb @> alternative.pattern AND EXISTS (
        SELECT FROM layer
        WHERE version.stream = layer.stream
            AND version.valid_to > layer.position AND version.valid_from <= layer.position
        OFFSET 0
    )
    OFFSET 0
) AS found
GROUP BY asked.number, found.aggregate
ORDER BY min(found.born)

-- name: one_snapshot
-- Compaction drops old versions at any time, and other requests commit between two statements.
SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY
