CREATE TABLE queue_subscriptions (
    repository text NOT NULL,
    module text NOT NULL,
    event text NOT NULL,
    subscriber text NOT NULL,
    is_configured boolean NOT NULL,
    -- For content events: which changes, and only those after this log position.
    watch jsonb NOT NULL,
    after_position bigint NOT NULL,
    -- While existing content is being queued: the last workspace and aggregate that are done.
    existing_cursor text[],
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repository, module, event, subscriber)
);
CREATE INDEX queue_subscriptions_awaiting_existing ON queue_subscriptions (subscriber)
WHERE existing_cursor IS NOT NULL;

CREATE TABLE queue_items (
    -- An item's id is both. The salt keeps ids apart between installations and after a restore.
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    salt text NOT NULL DEFAULT left(gen_random_uuid()::text, 8),
    repository text NOT NULL,
    subscriber text NOT NULL,
    module text NOT NULL,
    event text NOT NULL,
    -- The items of one subscriber, module and key form a line, ordered by position and number.
    key text,
    position bigint NOT NULL DEFAULT 0,
    data text NOT NULL,
    publisher text NOT NULL,
    depth integer NOT NULL,
    traceparent text,
    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'busy', 'error', 'done')),
    -- When it can be claimed; for a busy item, that is when its lease ends. Null once it is
    -- finished, or has been found to wait for another in its line.
    due_at timestamptz DEFAULT now(),
    attempts integer NOT NULL DEFAULT 0,
    -- Only ever rises, so that whoever has lost a lease can no longer settle the item.
    claims integer NOT NULL DEFAULT 0,
    reason text NOT NULL DEFAULT '',
    trace text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 10000);
CREATE INDEX queue_items_due ON queue_items (subscriber, repository, due_at, number)
WHERE due_at IS NOT NULL;
CREATE INDEX queue_items_in_line ON queue_items (key, subscriber, module, repository, position, number)
WHERE key IS NOT NULL AND finished_at IS NULL;
-- Expressions, so that only the statements meant for this index can be planned onto it, and onto no
-- other. While the table is empty, any index looks as good as the right one.
CREATE INDEX queue_items_by_status ON queue_items ((repository || ' ' || status), (number + 0));

CREATE TABLE queue_requests (
    repository text NOT NULL,
    request_id text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repository, request_id)
);
CREATE INDEX queue_requests_by_age ON queue_requests (created_at);
