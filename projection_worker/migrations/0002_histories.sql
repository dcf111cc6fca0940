ALTER TABLE copies
    -- The stamp of the last event, and the log that it came from. Unknown until the next event.
    ADD last_stamp bigint NOT NULL DEFAULT 0,
    ADD log_id text NOT NULL DEFAULT '',
    -- While the log has lost events that this copy has applied: the last one that it still has.
    ADD fork_position bigint;
