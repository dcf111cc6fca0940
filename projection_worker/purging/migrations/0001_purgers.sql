-- How far each purger has got in the flush feed. Every flush is purged twice.
CREATE TABLE purgers (
    repository text NOT NULL,
    name text NOT NULL,
    purged bigint NOT NULL,
    repeated bigint NOT NULL,
    -- The flushes up to this one are repeated at that time.
    repeat_until bigint NOT NULL,
    repeat_at timestamptz NOT NULL DEFAULT now(),
    -- The one process that purges, so that replicas do not multiply the requests.
    holder text NOT NULL DEFAULT '',
    held_until timestamptz NOT NULL DEFAULT now(),
    error text NOT NULL DEFAULT '',
    failures integer NOT NULL DEFAULT 0,
    retry_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repository, name)
) WITH (fillfactor = 20);
