-- What lists are sorted and searched by. `treering/_server/graph/listed.py` says what the columns
-- mean, and fills them for the rows that are there already.
ALTER TABLE nodes
    ADD search_text text COLLATE "C",
    ADD shape bigint,
    ADD created double precision,
    ADD original_created double precision,
    ADD last_modified double precision,
    ADD original_last_modified double precision;

-- The nodes of one shape come in the order in which they were written, which makes a search quick.
CREATE INDEX nodes_by_shape ON nodes (stream, era, node_type, shape, valid_to, valid_from)
    WHERE shape IS NOT NULL;
CREATE INDEX nodes_by_created
    ON nodes (stream, era, node_type, created, valid_to, valid_from)
    WHERE created IS NOT NULL;
CREATE INDEX nodes_by_original_created
    ON nodes (stream, era, node_type, original_created, valid_to, valid_from)
    WHERE original_created IS NOT NULL;
CREATE INDEX nodes_by_last_modified
    ON nodes (stream, era, node_type, last_modified, valid_to, valid_from)
    WHERE last_modified IS NOT NULL;
CREATE INDEX nodes_by_original_last_modified
    ON nodes (stream, era, node_type, original_last_modified, valid_to, valid_from)
    WHERE original_last_modified IS NOT NULL;
