-- A subscription has a serving copy and, during a rebuild, a second one. A batch locks its
-- copy's row from before it reads the position until it commits.
CREATE TABLE copies (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    repository text NOT NULL,
    subscription text NOT NULL,
    is_serving boolean NOT NULL,
    -- Of the projection, under '', and of each hook whose tables are complete in this copy.
    versions jsonb NOT NULL,
    position bigint NOT NULL DEFAULT 0,
    last_event_id text NOT NULL DEFAULT '',
    -- The log's head when the subscription first saw it. Events up to there are old.
    boot_until bigint,
    error jsonb,
    failed_attempts integer NOT NULL DEFAULT 0,
    retry_at timestamptz,
    hook_error_count bigint NOT NULL DEFAULT 0,
    UNIQUE (repository, subscription, is_serving)
) WITH (fillfactor = 20);

CREATE TABLE hook_errors (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    repository text NOT NULL,
    subscription text NOT NULL,
    position bigint,
    failure jsonb NOT NULL
);
CREATE INDEX hook_errors_by_subscription ON hook_errors (repository, subscription, id);
CREATE INDEX hook_errors_by_position ON hook_errors (position) WHERE position IS NOT NULL;

-- Locked from when sequences are taken until the commit, so that they have no gaps.
CREATE TABLE flush_heads (
    repository text PRIMARY KEY,
    sequence bigint NOT NULL DEFAULT 0,
    -- The newest flush that is no longer kept.
    dropped_sequence bigint NOT NULL DEFAULT 0,
    dropped_position bigint NOT NULL DEFAULT 0,
    -- Of the configuration that cached answers rest on.
    fingerprint text NOT NULL,
    -- Names the server, its timeline and this very table. A restore brings the old name along.
    lineage text
) WITH (fillfactor = 20);

CREATE TABLE flushes (
    repository text NOT NULL,
    sequence bigint NOT NULL,
    position bigint NOT NULL,
    -- Separated by spaces.
    tags text NOT NULL,
    traceparent text,
    published_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repository, sequence)
);
