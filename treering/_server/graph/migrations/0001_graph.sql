-- Each row is one version, valid from one log position until before another. The present version
-- is valid until the largest bigint. A stream is numbered by the position that created it.

CREATE TABLE workspaces (
    name text COLLATE "C" NOT NULL,
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    body json NOT NULL
);
CREATE INDEX workspaces_by_name ON workspaces (name, valid_to);

INSERT INTO workspaces VALUES (
    'live', 0, 9223372036854775807, '{"name": "live", "contentStreamId": "live", "stream": 0}'
);

CREATE TABLE nodes (
    stream bigint NOT NULL,
    aggregate text COLLATE "C" NOT NULL,
    origin text COLLATE "C" NOT NULL,
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    -- The rest is null in a tombstone, which hides the node of a lower layer.
    node_type text COLLATE "C",
    reference_targets text[] COLLATE "C",
    body json
);
CREATE INDEX nodes_by_aggregate ON nodes (aggregate, stream, valid_to, origin);
CREATE INDEX nodes_by_type ON nodes (node_type, aggregate) WHERE node_type IS NOT NULL;
CREATE INDEX nodes_by_reference_target ON nodes USING gin (reference_targets)
    WITH (gin_pending_list_limit = 256) WHERE reference_targets IS NOT NULL;
CREATE INDEX nodes_by_property ON nodes USING gin (((body -> 'properties')::jsonb) jsonb_path_ops)
    WITH (gin_pending_list_limit = 512);

CREATE TABLE placements (
    stream bigint NOT NULL,
    aggregate text COLLATE "C" NOT NULL,
    point text COLLATE "C" NOT NULL,
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    -- The rest is null in a tombstone. A root's parent is ''.
    origin text COLLATE "C",
    parent text COLLATE "C",
    name text COLLATE "C",
    sort_key text COLLATE "C",
    tags text[]
);
CREATE INDEX placements_by_aggregate ON placements (aggregate, stream, valid_to, point);
-- A prefix, because sort keys have no upper length and index entries do.
CREATE INDEX placements_by_parent ON placements (parent, point, stream, left(sort_key, 256), valid_to)
    WHERE parent IS NOT NULL;
CREATE INDEX placements_by_name ON placements ((parent || '/' || name)) WHERE name IS NOT NULL;

-- `valid_from > 0` is always true. It keeps these indexes from statements that do not spell it
-- out: on a young table the planner would take them for lookups by id, and keep that plan.
CREATE INDEX nodes_by_stream ON nodes (stream, valid_from) WHERE valid_from > 0;
CREATE INDEX placements_by_stream ON placements (stream, valid_from) WHERE valid_from > 0;
CREATE INDEX nodes_by_end ON nodes (valid_to) WHERE valid_to < 9223372036854775807;
CREATE INDEX placements_by_end ON placements (valid_to) WHERE valid_to < 9223372036854775807;

-- Where requests end: the positions that can be read. Filled by the projection only.
CREATE TABLE moments (
    position bigint PRIMARY KEY,
    recorded_at timestamptz NOT NULL
);
CREATE INDEX moments_by_time ON moments (recorded_at, position);
INSERT INTO moments VALUES (0, '-infinity');
