-- Versions are sorted into eras, so that a read at any position passes few that it cannot see.
--
-- Positions fall into blocks of 64, those into blocks of 4,096, and so on. A version's era is the
-- last position of the smallest block that holds its whole span, and the largest bigint for a
-- present version. So all that is valid at a position lies in at most six eras, one for each size
-- of block. A version crosses a border between the smaller blocks in its era, so at most 63 of one
-- key share a block of that size, however often the key has changed.

DROP INDEX nodes_by_aggregate, nodes_by_type, nodes_by_reference_target,
    placements_by_aggregate, placements_by_parent, placements_by_name;

DO $$
DECLARE
    versioned text;
BEGIN
    FOREACH versioned IN ARRAY ARRAY['nodes', 'placements', 'fields'] LOOP
        EXECUTE format('ALTER TABLE %I ADD era bigint GENERATED ALWAYS AS (valid_from | CASE
            WHEN valid_from # (valid_to - 1) > 1073741823 THEN 9223372036854775807
            WHEN valid_from # (valid_to - 1) > 16777215 THEN 1073741823
            WHEN valid_from # (valid_to - 1) > 262143 THEN 16777215
            WHEN valid_from # (valid_to - 1) > 4095 THEN 262143
            WHEN valid_from # (valid_to - 1) > 63 THEN 4095
            ELSE 63
        END) STORED', versioned);
    END LOOP;
END $$;

-- Each index ends in the span, so that the other versions of an era are passed without their rows.
CREATE INDEX nodes_by_aggregate ON nodes (aggregate, stream, era, origin, valid_to, valid_from);
-- `valid_to > 0` keeps it from other statements, as `valid_from > 0` does for `nodes_by_stream`.
CREATE INDEX nodes_by_type ON nodes (stream, era, node_type, aggregate, valid_to, valid_from)
    WHERE node_type IS NOT NULL AND valid_to > 0;

CREATE INDEX placements_by_aggregate
    ON placements (aggregate, stream, era, point, valid_to, valid_from);
-- Prefixes, because sort keys and sets of tags have no upper size, and index entries do.
CREATE INDEX placements_by_parent
    ON placements (parent, stream, era, point, left(sort_key, 256), valid_to, valid_from)
    WHERE parent IS NOT NULL;
CREATE INDEX placements_by_tags
    ON placements (stream, era, (tags[1:16]), aggregate, valid_to, valid_from) WHERE tags <> '{}';
CREATE INDEX placements_by_name
    ON placements ((parent || '/' || name), stream, era, valid_to, valid_from)
    WHERE name IS NOT NULL;

CREATE INDEX fields_by_value
    ON fields (stream, name, era, kind, number, text, aggregate, valid_to, valid_from);
CREATE INDEX fields_by_end ON fields (valid_to) WHERE valid_to < 9223372036854775807;
