-- One row: the format of the service's schemas, events and cache tags. See upgrades.py.
CREATE TABLE format (number integer NOT NULL);
CREATE UNIQUE INDEX format_is_single ON format ((true));
INSERT INTO format VALUES (1);
