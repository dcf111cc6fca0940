-- name: originals_from
SELECT DISTINCT original FROM {schema}.asset_variants
WHERE original >= %(first)s ORDER BY original LIMIT %(limit)s

-- name: variants_of
-- With those that have since been given another original: they only add candidates.
WITH RECURSIVE family (asset, member) AS (
    SELECT id, id COLLATE "C" FROM json_array_elements_text(%(ids)s::json) AS id
    UNION
    SELECT asset, variant FROM family, LATERAL (
        SELECT variant FROM {schema}.asset_variants
        WHERE original = member AND position <= %(position)s OFFSET 0
    ) AS below
)
TABLE family

-- name: originals_of
WITH RECURSIVE line (asset, member) AS (
    SELECT id, id COLLATE "C" FROM json_array_elements_text(%(ids)s::json) AS id
    UNION
    SELECT asset, original FROM line, LATERAL (
        SELECT original FROM {schema}.asset_variants
        WHERE variant = member AND position <= %(position)s ORDER BY position DESC LIMIT 1
    ) AS above
)
TABLE line
