-- name: tables
CREATE TABLE asset_mentions (
    asset text COLLATE "C" NOT NULL,
    aggregate text COLLATE "C" NOT NULL,
    PRIMARY KEY (asset, aggregate)
)

-- name: add
INSERT INTO asset_mentions SELECT pair ->> 0, pair ->> 1 FROM jsonb_array_elements(%s::jsonb) AS pair
ON CONFLICT DO NOTHING

-- name: forget
-- What no version of these aggregates has any longer.
DELETE FROM asset_mentions AS mention
WHERE aggregate IN (SELECT json_array_elements_text(%s::json)) AND NOT EXISTS (
    SELECT FROM nodes WHERE aggregate = mention.aggregate
        AND strpos(body::text, trim('"' FROM to_json(asset)::text)) > 0
    OFFSET 0
)

-- name: of_all_assets
SELECT asset, aggregate FROM {schema}.asset_mentions
WHERE (asset, aggregate) >= (%(asset)s, %(aggregate)s) ORDER BY asset, aggregate LIMIT %(limit)s

-- name: of_families
-- A family is an asset and its variants. Any member's mention counts as one of the asset.
SELECT DISTINCT (pair ->> 0) COLLATE "C", found.aggregate
FROM jsonb_array_elements(%(members)s::jsonb) AS pair, LATERAL (
    SELECT aggregate FROM {schema}.asset_mentions
    WHERE asset = pair ->> 1
        AND aggregate >= CASE WHEN pair ->> 0 = %(asset)s THEN %(aggregate)s ELSE '' END
    ORDER BY aggregate LIMIT %(limit)s
) AS found
WHERE (pair ->> 0) COLLATE "C" >= %(asset)s
ORDER BY 1, 2 LIMIT %(limit)s
