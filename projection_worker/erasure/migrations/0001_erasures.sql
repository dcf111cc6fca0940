CREATE TABLE erasures (
    repository text NOT NULL,
    event_id text NOT NULL,
    -- The copies that had not reached the event when the content graph did, and the digests by
    -- which they can still find the values. Null once they all have.
    awaited bigint[] NOT NULL,
    erased json,
    noted_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repository, event_id)
);
CREATE INDEX erasures_under_way ON erasures (repository) WHERE erased IS NOT NULL;
