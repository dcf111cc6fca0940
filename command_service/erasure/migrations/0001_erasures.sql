CREATE TABLE erasures (
    id text COLLATE "C" PRIMARY KEY,
    number bigint GENERATED ALWAYS AS IDENTITY,
    -- It may hold an author's name, and is null once the erasure has ended.
    assignment json,
    report json NOT NULL,
    -- The process that carries it out, which may only take the step after its own last one.
    owner text,
    steps bigint NOT NULL DEFAULT 0,
    ended_at timestamptz
);

-- The first event of each copy command, by the node that was copied. The second form is Neos's.
CREATE INDEX events_by_copied_node ON events ((left(coalesce(
    metadata -> 'commandPayload' ->> 'sourceNodeAggregateId',
    metadata -> 'commandPayload' -> 'nodeTreeToInsert' ->> 'nodeAggregateId'
), 64)))
WHERE strpos(metadata::text, 'CopyNodesRecursively"') > 0;

-- What migrations have made of the nodes in drafts, by node.
CREATE INDEX events_by_amended_node ON events (split_part(aggregate, ':', 6), position)
WHERE starts_with(aggregate, ':migration:amendment:');
