-- One row. A writer locks it from before it reads until it commits, and takes the next positions
-- from it. So positions follow commit order without gaps, however many processes write.
CREATE TABLE head (
    position bigint NOT NULL,
    recorded_at timestamptz NOT NULL
) WITH (fillfactor = 10);
CREATE UNIQUE INDEX head_is_single ON head ((true));
INSERT INTO head VALUES (0, '-infinity');

CREATE TABLE events (
    position bigint PRIMARY KEY,
    id text NOT NULL,
    type text NOT NULL,
    payload json NOT NULL,
    metadata json NOT NULL,
    recorded_at timestamptz NOT NULL,
    request_id text NOT NULL,
    ends_request boolean NOT NULL,
    -- Of payload and metadata, so that a read can be bounded before it fetches them.
    size integer NOT NULL,
    -- Both null for a workspace event. A dimension event has the aggregate ''.
    stream bigint,
    aggregate text COLLATE "C"
);
CREATE INDEX events_by_stream ON events (stream, position) WHERE stream IS NOT NULL;
CREATE INDEX events_by_aggregate ON events (aggregate, position) WHERE aggregate IS NOT NULL;

-- The first result of each request that had an id.
CREATE TABLE requests (
    id text COLLATE "C" PRIMARY KEY,
    position bigint NOT NULL,
    event_count bigint NOT NULL,
    skipped json NOT NULL,
    recorded_at timestamptz NOT NULL
);
CREATE INDEX requests_by_time ON requests (recorded_at);
