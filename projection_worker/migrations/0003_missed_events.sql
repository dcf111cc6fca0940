-- By hook: the spans of new events, as [after, until], that a serving copy has applied without it.
ALTER TABLE copies ADD missed jsonb NOT NULL DEFAULT '{}';

-- What hooks trigger and flush for such events in a rebuild. It waits here for the switch.
CREATE TABLE held_notices (
    copy bigint NOT NULL,
    kind text NOT NULL CHECK (kind IN ('trigger', 'flush')),
    number bigint GENERATED ALWAYS AS IDENTITY,
    body text NOT NULL,
    PRIMARY KEY (copy, kind, number)
);
