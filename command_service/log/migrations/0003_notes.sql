-- The commands that events do not tell of: those that a hook has changed or added, workspace
-- commands, and those without an event. Kept for the history window.
CREATE TABLE command_notes (
    -- The position of its request's first event.
    request bigint NOT NULL,
    -- The log's position when it had run.
    until bigint NOT NULL,
    number integer NOT NULL,
    command json NOT NULL,
    PRIMARY KEY (request, until, number)
);

-- One row. Requests that began up to these positions never had notes, or may have lost them.
CREATE TABLE notes_kept (
    began_after bigint NOT NULL,
    dropped_until bigint NOT NULL
);
CREATE UNIQUE INDEX notes_kept_is_single ON notes_kept ((true));
INSERT INTO notes_kept SELECT position, 0 FROM head;

-- Of each long request.
CREATE TABLE request_summaries (
    first bigint NOT NULL,
    last bigint PRIMARY KEY,
    summary json NOT NULL
);

INSERT INTO request_summaries
SELECT first, last, json_build_object(
    'workspaceNames', ARRAY(
        SELECT DISTINCT coalesce(payload ->> 'workspaceName', payload ->> 'sourceWorkspaceName')
        FROM events WHERE position BETWEEN first AND last ORDER BY 1
    ),
    'eventCounts', ARRAY(
        SELECT json_build_object('type', type, 'count', count(*))
        FROM events WHERE position BETWEEN first AND last GROUP BY type ORDER BY min(position)
    )
)
FROM (
    SELECT coalesce(lag(position) OVER (ORDER BY position), 0) + 1 AS first, position AS last
    FROM events WHERE ends_request
) AS requests
WHERE last - first >= 200;

-- Crashes and timeouts of command hooks. It has the worker's columns, so that they share statements.
CREATE TABLE hook_errors (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    repository text NOT NULL,
    subscription text NOT NULL,
    request_id text NOT NULL,
    failure jsonb NOT NULL
);
CREATE INDEX hook_errors_by_request ON hook_errors (request_id, id) WHERE request_id <> '';
