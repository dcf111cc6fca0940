ALTER TABLE purgers
    -- The first of the failures since its last success.
    ADD failing_since timestamptz,
    -- It sends nothing until an operator resumes it.
    ADD stopped_at timestamptz;

UPDATE purgers SET failing_since = now() WHERE failures > 0;
