-- Routing finds no node by what it holds, other than by its segment.
TRUNCATE fields;
DROP INDEX nodes_by_property;
