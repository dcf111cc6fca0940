ALTER TABLE queue_items
    -- Of a content event: its node's workspace and point, and whether it removes or hides it there.
    ADD place jsonb,
    ADD is_takedown boolean NOT NULL DEFAULT false,
    -- It is an error, but stays in its line.
    ADD holds_key boolean NOT NULL DEFAULT false,
    -- It need not wait until it is the first of its line.
    ADD overtakes boolean NOT NULL DEFAULT false,
    -- A later event of its place has been handed out, or is to go instead, so this one never will.
    ADD is_outdated boolean NOT NULL DEFAULT false,
    -- It is an error from the time before errors held keys, and what overtook it may be gone.
    ADD may_be_outdated boolean NOT NULL DEFAULT false;

UPDATE queue_items
SET (place, is_takedown) = (
    SELECT jsonb_build_array(node -> 'workspaceName', node -> 'point'),
        change -> 'kinds' ?| '{removed,hidden}'
    FROM CAST(data AS jsonb) AS change,
        coalesce(nullif(change -> 'after', 'null'), change -> 'before') AS node
)
WHERE module = 'content' AND (repository, subscriber, key) IN (
    SELECT repository, subscriber, key FROM queue_items
    WHERE module = 'content' AND status <> 'done'
);

UPDATE queue_items AS item SET is_outdated = true
WHERE status <> 'done' AND EXISTS (
    SELECT FROM queue_items
    WHERE repository = item.repository AND subscriber = item.subscriber AND key = item.key
        AND place = item.place AND status IN ('busy', 'done')
        AND (position, number) > (item.position, item.number)
        -- A publish's second event has the same state.
        AND data <> item.data
);

-- These were retried after they had been overtaken.
UPDATE queue_items
SET status = 'done', due_at = NULL, finished_at = now(), reason = 'Superseded by a later event.'
WHERE is_outdated AND status <> 'error';

UPDATE queue_items
SET may_be_outdated = true, holds_key = attempts > 0 AND reason NOT LIKE 'QueueDepthExceeded:%'
WHERE module = 'content' AND status = 'error' AND NOT is_outdated;

-- What waited for one of those is looked at again, and so is each takedown.
UPDATE queue_items AS item SET due_at = created_at
WHERE module = 'content' AND status = 'queued' AND due_at IS NULL;

DROP INDEX queue_items_in_line;
CREATE INDEX queue_items_in_line ON queue_items (key, subscriber, module, repository, position, number)
WHERE key IS NOT NULL AND (finished_at IS NULL OR holds_key);
CREATE INDEX queue_items_taking_down ON queue_items (key, subscriber)
WHERE is_takedown AND status IN ('queued', 'busy');
CREATE INDEX queue_items_overtaking ON queue_items (key, subscriber)
WHERE overtakes AND status IN ('queued', 'busy');
CREATE INDEX queue_items_out_of_line ON queue_items (key, subscriber)
WHERE place IS NOT NULL AND status = 'error' AND NOT holds_key AND NOT is_outdated;
CREATE INDEX queue_items_outdated ON queue_items (key, subscriber) WHERE is_outdated;

-- The webhooks that get nothing until an operator resumes them.
CREATE TABLE queue_stops (
    repository text NOT NULL,
    subscriber text NOT NULL,
    stopped_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (repository, subscriber)
);
