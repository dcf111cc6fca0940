-- One row for each registration. Rows are only added, and a variant's last one up to a position
-- holds there.
CREATE TABLE asset_variants (
    variant text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    original text COLLATE "C" NOT NULL,
    PRIMARY KEY (variant, position)
);
CREATE INDEX asset_variants_by_original ON asset_variants (original);
