-- A request's row changes in the transaction that appends its events. So the two agree after any
-- crash, failover or restore.
CREATE TABLE scheduled_requests (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    -- The request id with its token's name, or null.
    own_id text COLLATE "C",
    due_at timestamptz NOT NULL,
    status text COLLATE "C" NOT NULL DEFAULT 'waiting',
    token_name text COLLATE "C" NOT NULL,
    author text NOT NULL,
    request_id text NOT NULL,
    commands json NOT NULL,
    preconditions json NOT NULL,
    -- Digests of what its publishes selected when it was scheduled.
    reviews json NOT NULL,
    -- Rises when an erasure rewrites the row.
    revision integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL,
    -- The mark of the safe copy on which it was scheduled, or null.
    copied_at timestamptz,
    ended_at timestamptz,
    position bigint,
    refusal json,
    is_dismissed boolean NOT NULL DEFAULT false
);
CREATE INDEX scheduled_by_status ON scheduled_requests (status, is_dismissed, due_at, number);
CREATE INDEX scheduled_by_own_id ON scheduled_requests (own_id) WHERE own_id IS NOT NULL;
CREATE INDEX scheduled_by_end ON scheduled_requests (ended_at) WHERE ended_at IS NOT NULL;

-- How far the dates in the table `fields` have been dealt with, in seconds since 1970. During a
-- rollout, replicas may differ in which types are timeable, and then each kind has its row.
CREATE TABLE date_clocks (
    node_types_digest text PRIMARY KEY,
    -- The nodes that were stored before the row was made are gone through once, by their dates.
    surveyed_until double precision NOT NULL DEFAULT '-Infinity',
    passed_until double precision NOT NULL
);

CREATE INDEX root_workspaces ON workspaces (valid_to) WHERE body ->> 'baseName' IS NULL;
