-- Who made each event of a draft, for its diff. The values are in the graph.
CREATE TABLE draft_edits (
    stream bigint NOT NULL,
    -- '' for a dimension event.
    aggregate text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    author text NOT NULL,
    initiated_at timestamptz NOT NULL,
    gist json NOT NULL
);
CREATE INDEX draft_edits_by_node ON draft_edits (stream, aggregate, position);
