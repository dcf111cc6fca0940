-- The versions that compaction has taken out of the command service's graph. No read at
-- `archived_at` or later can see one, so it goes when that position leaves the history window.

CREATE TABLE old_nodes (
    stream bigint NOT NULL,
    aggregate text COLLATE "C" NOT NULL,
    origin text COLLATE "C" NOT NULL,
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    node_type text COLLATE "C",
    reference_targets text[] COLLATE "C",
    body json,
    era bigint NOT NULL,
    archived_at bigint NOT NULL
);

CREATE TABLE old_placements (
    stream bigint NOT NULL,
    aggregate text COLLATE "C" NOT NULL,
    point text COLLATE "C" NOT NULL,
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    origin text COLLATE "C",
    parent text COLLATE "C",
    name text COLLATE "C",
    sort_key text COLLATE "C",
    tags text[],
    era bigint NOT NULL,
    archived_at bigint NOT NULL
);

-- As the graph has them, for the same statements.
CREATE INDEX old_nodes_by_aggregate
    ON old_nodes (aggregate, stream, era, origin, valid_to, valid_from);
CREATE INDEX old_nodes_by_end ON old_nodes (valid_to) WHERE valid_to < 9223372036854775807;
CREATE INDEX old_nodes_by_stream ON old_nodes (stream, valid_from) WHERE valid_from > 0;
CREATE INDEX old_placements_by_aggregate
    ON old_placements (aggregate, stream, era, point, valid_to, valid_from);
CREATE INDEX old_placements_by_parent
    ON old_placements (parent, stream, era, point, left(sort_key, 256), valid_to, valid_from)
    WHERE parent IS NOT NULL;
CREATE INDEX old_placements_by_stream ON old_placements (stream, valid_from) WHERE valid_from > 0;
CREATE INDEX old_placements_by_end ON old_placements (valid_to) WHERE valid_to < 9223372036854775807;

CREATE INDEX old_nodes_by_age ON old_nodes (archived_at);
CREATE INDEX old_placements_by_age ON old_placements (archived_at);

-- One row: the oldest position for which nothing is missing.
CREATE TABLE kept (position bigint NOT NULL);
INSERT INTO kept VALUES (0);
