-- One row for each living process. Unlogged, because it is rewritten every second.
CREATE UNLOGGED TABLE processes (
    id text PRIMARY KEY,
    seen_at timestamptz NOT NULL,
    -- What the process wants others to know, such as the hook that it is stuck in.
    report jsonb NOT NULL
);
