-- One row.
CREATE TABLE format (
    -- Of the service's schemas, events and cache tags. See upgrades.py.
    number integer NOT NULL,
    -- Names the run of the server on which they were last set up. See restores.py.
    set_up_on text
);
CREATE UNIQUE INDEX format_is_single ON format ((true));
INSERT INTO format VALUES (1);
