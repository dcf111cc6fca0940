-- name: tables
CREATE TABLE asset_mentions (
    asset text COLLATE "C" NOT NULL,
    aggregate text COLLATE "C" NOT NULL,
    PRIMARY KEY (asset, aggregate)
)

-- name: add
INSERT INTO asset_mentions SELECT pair ->> 0, pair ->> 1 FROM jsonb_array_elements(%s::jsonb) AS pair
ON CONFLICT DO NOTHING

-- name: of_all_assets
SELECT asset, aggregate FROM {schema}.asset_mentions
WHERE (asset, aggregate) >= (%(asset)s, %(aggregate)s) ORDER BY asset, aggregate LIMIT %(limit)s

-- name: of_one_asset
SELECT asset, aggregate FROM {schema}.asset_mentions
WHERE asset = %(asset)s AND aggregate >= %(aggregate)s ORDER BY aggregate LIMIT %(limit)s
