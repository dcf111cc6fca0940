SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA treering_command;
CREATE SCHEMA treering_default__log;
CREATE SCHEMA treering_default_contentgraph;
CREATE SCHEMA treering_default_contentgraph__durable;
CREATE SCHEMA treering_default_urls;
CREATE SCHEMA treering_default_urls__durable;
CREATE SCHEMA treering_worker;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE treering_command.migrations (
    package text NOT NULL,
    number integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE UNLOGGED TABLE treering_command.processes (
    id text NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    report jsonb NOT NULL
);
CREATE TABLE treering_default__log.events (
    "position" bigint NOT NULL,
    id text NOT NULL,
    type text NOT NULL,
    payload json NOT NULL,
    metadata json NOT NULL,
    recorded_at timestamp with time zone NOT NULL,
    request_id text NOT NULL,
    ends_request boolean NOT NULL,
    size integer NOT NULL,
    stream bigint,
    aggregate text COLLATE pg_catalog."C"
);
CREATE TABLE treering_default__log.head (
    "position" bigint NOT NULL,
    recorded_at timestamp with time zone NOT NULL
)
WITH (fillfactor='10');
CREATE TABLE treering_default__log.job_items (
    job text NOT NULL COLLATE pg_catalog."C",
    plan bigint NOT NULL,
    turn bigint NOT NULL,
    body json NOT NULL
);
CREATE TABLE treering_default__log.job_keys (
    job text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C",
    item bigint NOT NULL,
    body json NOT NULL
);
CREATE TABLE treering_default__log.job_marks (
    job text NOT NULL COLLATE pg_catalog."C",
    key text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE treering_default__log.job_records (
    job text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    body json NOT NULL
);
ALTER TABLE treering_default__log.job_records ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME treering_default__log.job_records_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE treering_default__log.job_uploads (
    job text NOT NULL COLLATE pg_catalog."C",
    file integer NOT NULL,
    piece integer NOT NULL,
    data bytea NOT NULL,
    stored_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE treering_default__log.jobs (
    id text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    flow text NOT NULL,
    is_listed boolean NOT NULL,
    file_names json NOT NULL,
    state json NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    owner text,
    ended_at timestamp with time zone,
    has_scratch boolean DEFAULT true NOT NULL
)
WITH (fillfactor='50');
ALTER TABLE treering_default__log.jobs ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME treering_default__log.jobs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE treering_default__log.migrations (
    package text NOT NULL,
    number integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE treering_default__log.moments (
    "position" bigint NOT NULL,
    recorded_at timestamp with time zone NOT NULL
);
CREATE TABLE treering_default__log.nodes (
    stream bigint NOT NULL,
    aggregate text NOT NULL COLLATE pg_catalog."C",
    origin text NOT NULL COLLATE pg_catalog."C",
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    node_type text COLLATE pg_catalog."C",
    reference_targets text[] COLLATE pg_catalog."C",
    body json
);
CREATE TABLE treering_default__log.placements (
    stream bigint NOT NULL,
    aggregate text NOT NULL COLLATE pg_catalog."C",
    point text NOT NULL COLLATE pg_catalog."C",
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    origin text COLLATE pg_catalog."C",
    parent text COLLATE pg_catalog."C",
    name text COLLATE pg_catalog."C",
    sort_key text COLLATE pg_catalog."C",
    tags text[]
);
CREATE TABLE treering_default__log.requests (
    id text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    event_count bigint NOT NULL,
    skipped json NOT NULL,
    recorded_at timestamp with time zone NOT NULL
);
CREATE TABLE treering_default__log.workspaces (
    name text NOT NULL COLLATE pg_catalog."C",
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    body json NOT NULL
);
CREATE TABLE treering_default_contentgraph.asset_mentions (
    asset text NOT NULL COLLATE pg_catalog."C",
    aggregate text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE treering_default_contentgraph.audit (
    "position" bigint,
    author text,
    node text,
    point text,
    kinds text
);
CREATE TABLE treering_default_contentgraph.migrations (
    package text NOT NULL,
    number integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE treering_default_contentgraph.moments (
    "position" bigint NOT NULL,
    recorded_at timestamp with time zone NOT NULL
);
CREATE TABLE treering_default_contentgraph.nodes (
    stream bigint NOT NULL,
    aggregate text NOT NULL COLLATE pg_catalog."C",
    origin text NOT NULL COLLATE pg_catalog."C",
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    node_type text COLLATE pg_catalog."C",
    reference_targets text[] COLLATE pg_catalog."C",
    body json
);
CREATE TABLE treering_default_contentgraph.placements (
    stream bigint NOT NULL,
    aggregate text NOT NULL COLLATE pg_catalog."C",
    point text NOT NULL COLLATE pg_catalog."C",
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    origin text COLLATE pg_catalog."C",
    parent text COLLATE pg_catalog."C",
    name text COLLATE pg_catalog."C",
    sort_key text COLLATE pg_catalog."C",
    tags text[]
);
CREATE TABLE treering_default_contentgraph.workspaces (
    name text NOT NULL COLLATE pg_catalog."C",
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    body json NOT NULL
);
CREATE TABLE treering_default_urls.departures (
    point text NOT NULL COLLATE pg_catalog."C",
    digest bytea NOT NULL,
    "position" bigint NOT NULL,
    aggregate text NOT NULL COLLATE pg_catalog."C",
    was_hidden boolean NOT NULL
);
CREATE TABLE treering_default_urls.migrations (
    package text NOT NULL,
    number integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE treering_default_urls.moments (
    "position" bigint NOT NULL,
    recorded_at timestamp with time zone NOT NULL
);
CREATE TABLE treering_default_urls.nodes (
    stream bigint NOT NULL,
    aggregate text NOT NULL COLLATE pg_catalog."C",
    origin text NOT NULL COLLATE pg_catalog."C",
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    node_type text COLLATE pg_catalog."C",
    reference_targets text[] COLLATE pg_catalog."C",
    body json
);
CREATE TABLE treering_default_urls.placements (
    stream bigint NOT NULL,
    aggregate text NOT NULL COLLATE pg_catalog."C",
    point text NOT NULL COLLATE pg_catalog."C",
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    origin text COLLATE pg_catalog."C",
    parent text COLLATE pg_catalog."C",
    name text COLLATE pg_catalog."C",
    sort_key text COLLATE pg_catalog."C",
    tags text[]
);
CREATE TABLE treering_default_urls.workspaces (
    name text NOT NULL COLLATE pg_catalog."C",
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL,
    body json NOT NULL
);
CREATE TABLE treering_worker.copies (
    id bigint NOT NULL,
    repository text NOT NULL,
    subscription text NOT NULL,
    is_serving boolean NOT NULL,
    versions jsonb NOT NULL,
    "position" bigint DEFAULT 0 NOT NULL,
    last_event_id text DEFAULT ''::text NOT NULL,
    boot_until bigint,
    error jsonb,
    failed_attempts integer DEFAULT 0 NOT NULL,
    retry_at timestamp with time zone,
    hook_error_count bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='20');
ALTER TABLE treering_worker.copies ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME treering_worker.copies_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE treering_worker.flush_heads (
    repository text NOT NULL,
    sequence bigint DEFAULT 0 NOT NULL,
    dropped_sequence bigint DEFAULT 0 NOT NULL,
    dropped_position bigint DEFAULT 0 NOT NULL,
    fingerprint text NOT NULL,
    lineage text
)
WITH (fillfactor='20');
CREATE TABLE treering_worker.flushes (
    repository text NOT NULL,
    sequence bigint NOT NULL,
    "position" bigint NOT NULL,
    tags text NOT NULL,
    traceparent text,
    published_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE treering_worker.hook_errors (
    id bigint NOT NULL,
    repository text NOT NULL,
    subscription text NOT NULL,
    "position" bigint,
    failure jsonb NOT NULL
);
ALTER TABLE treering_worker.hook_errors ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME treering_worker.hook_errors_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE treering_worker.migrations (
    package text NOT NULL,
    number integer NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE UNLOGGED TABLE treering_worker.processes (
    id text NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    report jsonb NOT NULL
);
CREATE TABLE treering_worker.purgers (
    repository text NOT NULL,
    name text NOT NULL,
    purged bigint NOT NULL,
    repeated bigint NOT NULL,
    repeat_until bigint NOT NULL,
    repeat_at timestamp with time zone DEFAULT now() NOT NULL,
    holder text DEFAULT ''::text NOT NULL,
    held_until timestamp with time zone DEFAULT now() NOT NULL,
    error text DEFAULT ''::text NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    retry_at timestamp with time zone DEFAULT now() NOT NULL
)
WITH (fillfactor='20');
CREATE TABLE treering_worker.queue_items (
    number bigint NOT NULL,
    salt text DEFAULT "left"((gen_random_uuid())::text, 8) NOT NULL,
    repository text NOT NULL,
    subscriber text NOT NULL,
    module text NOT NULL,
    event text NOT NULL,
    key text,
    "position" bigint DEFAULT 0 NOT NULL,
    data text NOT NULL,
    publisher text NOT NULL,
    depth integer NOT NULL,
    traceparent text,
    status text DEFAULT 'queued'::text NOT NULL,
    due_at timestamp with time zone DEFAULT now(),
    attempts integer DEFAULT 0 NOT NULL,
    claims integer DEFAULT 0 NOT NULL,
    reason text DEFAULT ''::text NOT NULL,
    trace text DEFAULT ''::text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    finished_at timestamp with time zone,
    CONSTRAINT queue_items_status_check CHECK ((status = ANY (ARRAY['queued'::text, 'busy'::text, 'error'::text, 'done'::text])))
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='10000');
ALTER TABLE treering_worker.queue_items ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME treering_worker.queue_items_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE treering_worker.queue_requests (
    repository text NOT NULL,
    request_id text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE treering_worker.queue_subscriptions (
    repository text NOT NULL,
    module text NOT NULL,
    event text NOT NULL,
    subscriber text NOT NULL,
    is_configured boolean NOT NULL,
    watch jsonb NOT NULL,
    after_position bigint NOT NULL,
    existing_cursor text[],
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
INSERT INTO treering_command.migrations VALUES ('treering.postgres', 1, '2026-12-26 08:24:45.564911+00');
INSERT INTO treering_default__log.events VALUES (1, '4ee8ed12-0647-44d5-9969-65a5fe75db1a', 'RootNodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"root","nodeTypeName":"Site:Root","coveredDimensionSpacePoints":[{"language":"en"},{"language":"de"},{"language":"fr"}],"nodeAggregateClassification":"root"}', '{"commandClass":"CreateRootNodeAggregateWithNode","commandPayload":{"workspaceName":"live","nodeAggregateId":"root","nodeTypeName":"Site:Root","tetheredDescendantNodeAggregateIds":{}},"initiatingUserId":"editor","initiatingTimestamp":"2026-12-26T08:24:45.916278Z"}', '2026-12-26 08:24:45.916278+00', '8f519bbfda1f42b9a15a9d8c4ae668c8', false, 488, 0, 'root');
INSERT INTO treering_default__log.events VALUES (2, '8cf28fee-71bf-4618-8d00-5ef257c545c2', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"home","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"root","nodeName":"home","initialPropertyValues":{"title":{"value":"Home","type":"string"},"uriPathSegment":{"value":"home","type":"string"}},"nodeAggregateClassification":"regular","nodeReferences":[]}', '{"commandClass":"CreateNodeAggregateWithNode","commandPayload":{"workspaceName":"live","nodeAggregateId":"home","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"parentNodeAggregateId":"root","succeedingSiblingNodeAggregateId":null,"nodeName":"home","initialPropertyValues":{"title":{"value":"Home","type":"string"},"uriPathSegment":{"value":"home","type":"string"}},"tetheredDescendantNodeAggregateIds":{"main":"home-main"}},"initiatingUserId":"editor","initiatingTimestamp":"2026-12-26T08:24:45.916278Z"}', '2026-12-26 08:24:45.916278+00', '8f519bbfda1f42b9a15a9d8c4ae668c8', false, 1067, 0, 'home');
INSERT INTO treering_default__log.events VALUES (3, '4fbd7e62-ebca-4610-b4f8-eb6349f56824', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"home-main","nodeTypeName":"Site:Area","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"home","nodeName":"main","initialPropertyValues":{},"nodeAggregateClassification":"tethered","nodeReferences":[]}', '{"initiatingUserId":"editor","initiatingTimestamp":"2026-12-26T08:24:45.916278Z"}', '2026-12-26 08:24:45.916278+00', '8f519bbfda1f42b9a15a9d8c4ae668c8', false, 534, 0, 'home-main');
INSERT INTO treering_default__log.events VALUES (4, '991a3a96-6f91-4b68-9e66-ca028c670c18', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"ferries","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"home","nodeName":null,"initialPropertyValues":{"data":{"value":{"a":[1,2.5,null]},"type":"array"},"title":{"value":"Fähren","type":"string"},"uriPathSegment":{"value":"ferries","type":"string"}},"nodeAggregateClassification":"regular","nodeReferences":[]}', '{"commandClass":"CreateNodeAggregateWithNode","commandPayload":{"workspaceName":"live","nodeAggregateId":"ferries","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"parentNodeAggregateId":"home","succeedingSiblingNodeAggregateId":null,"nodeName":null,"initialPropertyValues":{"data":{"value":{"a":[1,2.5,null]},"type":"array"},"title":{"value":"Fähren","type":"string"},"uriPathSegment":{"value":"ferries","type":"string"}},"tetheredDescendantNodeAggregateIds":{"main":"ferries-main"}},"initiatingUserId":"editor","initiatingTimestamp":"2026-12-26T08:24:45.916278Z"}', '2026-12-26 08:24:45.916278+00', '8f519bbfda1f42b9a15a9d8c4ae668c8', false, 1186, 0, 'ferries');
INSERT INTO treering_default__log.events VALUES (5, 'ffcbc71e-cb1a-442d-b90a-7fa3f4ecb0d3', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"ferries-main","nodeTypeName":"Site:Area","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"ferries","nodeName":"main","initialPropertyValues":{},"nodeAggregateClassification":"tethered","nodeReferences":[]}', '{"initiatingUserId":"editor","initiatingTimestamp":"2026-12-26T08:24:45.916278Z"}', '2026-12-26 08:24:45.916278+00', '8f519bbfda1f42b9a15a9d8c4ae668c8', false, 540, 0, 'ferries-main');
INSERT INTO treering_default__log.events VALUES (6, '42520e7b-b852-4a5d-93de-4239fbd4b010', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"market","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":"ferries"},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":"ferries"}],"parentNodeAggregateId":"home","nodeName":null,"initialPropertyValues":{"image":{"value":{"__identifier":"logo"},"type":"Asset"},"uriPathSegment":{"value":"market","type":"string"}},"nodeAggregateClassification":"regular","nodeReferences":[]}', '{"commandClass":"CreateNodeAggregateWithNode","commandPayload":{"workspaceName":"live","nodeAggregateId":"market","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"parentNodeAggregateId":"home","succeedingSiblingNodeAggregateId":"ferries","nodeName":null,"initialPropertyValues":{"image":{"value":{"__identifier":"logo"},"type":"Asset"},"uriPathSegment":{"value":"market","type":"string"}},"tetheredDescendantNodeAggregateIds":{"main":"market-main"}},"initiatingUserId":"editor","initiatingTimestamp":"2026-12-26T08:24:45.916278Z"}', '2026-12-26 08:24:45.916278+00', '8f519bbfda1f42b9a15a9d8c4ae668c8', false, 1120, 0, 'market');
INSERT INTO treering_default__log.events VALUES (7, '8310ec3a-e939-4f8a-9fb2-964b441e77fa', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"market-main","nodeTypeName":"Site:Area","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"market","nodeName":"main","initialPropertyValues":{},"nodeAggregateClassification":"tethered","nodeReferences":[]}', '{"initiatingUserId":"editor","initiatingTimestamp":"2026-12-26T08:24:45.916278Z"}', '2026-12-26 08:24:45.916278+00', '8f519bbfda1f42b9a15a9d8c4ae668c8', false, 538, 0, 'market-main');
INSERT INTO treering_default__log.events VALUES (8, 'ec3f05a1-5ef3-40d3-a901-e8a7d77a654c', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"hours","nodeTypeName":"Site:Text","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"market-main","nodeName":null,"initialPropertyValues":{"text":{"value":"From seven.","type":"string"}},"nodeAggregateClassification":"regular","nodeReferences":[]}', '{"commandClass":"CreateNodeAggregateWithNode","commandPayload":{"workspaceName":"live","nodeAggregateId":"hours","nodeTypeName":"Site:Text","originDimensionSpacePoint":{"language":"en"},"parentNodeAggregateId":"market-main","succeedingSiblingNodeAggregateId":null,"nodeName":null,"initialPropertyValues":{"text":{"value":"From seven.","type":"string"}},"tetheredDescendantNodeAggregateIds":{}},"initiatingUserId":"editor","initiatingTimestamp":"2026-12-26T08:24:45.916278Z"}', '2026-12-26 08:24:45.916278+00', '8f519bbfda1f42b9a15a9d8c4ae668c8', false, 973, 0, 'hours');
INSERT INTO treering_default__log.events VALUES (9, '7de4dbf8-a334-41ed-a19d-aac4d898789d', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"gone","nodeTypeName":"Site:Text","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"market-main","nodeName":null,"initialPropertyValues":{},"nodeAggregateClassification":"regular","nodeReferences":[]}', '{"commandClass":"CreateNodeAggregateWithNode","commandPayload":{"workspaceName":"live","nodeAggregateId":"gone","nodeTypeName":"Site:Text","originDimensionSpacePoint":{"language":"en"},"parentNodeAggregateId":"market-main","succeedingSiblingNodeAggregateId":null,"nodeName":null,"initialPropertyValues":{},"tetheredDescendantNodeAggregateIds":{}},"initiatingUserId":"editor","initiatingTimestamp":"2026-12-26T08:24:45.916278Z"}', '2026-12-26 08:24:45.916278+00', '8f519bbfda1f42b9a15a9d8c4ae668c8', true, 879, 0, 'gone');
INSERT INTO treering_default__log.events VALUES (10, 'c5d3f5bf-8375-461b-b4e0-8e0d6e0ff364', 'NodePeerVariantWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"home","sourceOrigin":{"language":"en"},"peerOrigin":{"language":"fr"},"peerSucceedingSiblings":[{"dimensionSpacePoint":{"language":"fr"},"nodeAggregateId":null}]}', '{"commandClass":"CreateNodeVariant","commandPayload":{"workspaceName":"live","nodeAggregateId":"home","sourceOrigin":{"language":"en"},"targetOrigin":{"language":"fr"}},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.035724Z"}', '2026-12-26 08:24:46.035724+00', 'e0f2e75cf09044c9a770d7e845393d65', false, 479, 0, 'home');
INSERT INTO treering_default__log.events VALUES (11, 'f3687ec5-d709-40f4-9c21-358778e36c5e', 'NodePeerVariantWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"home-main","sourceOrigin":{"language":"en"},"peerOrigin":{"language":"fr"},"peerSucceedingSiblings":[{"dimensionSpacePoint":{"language":"fr"},"nodeAggregateId":null}]}', '{"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.035724Z"}', '2026-12-26 08:24:46.035724+00', 'e0f2e75cf09044c9a770d7e845393d65', false, 316, 0, 'home-main');
INSERT INTO treering_default__log.events VALUES (12, '23653738-fe5c-42c6-9ccb-baeb980fb24b', 'NodeSpecializationVariantWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"ferries","sourceOrigin":{"language":"en"},"specializationOrigin":{"language":"de"},"specializationSiblings":[{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}]}', '{"commandClass":"CreateNodeVariant","commandPayload":{"workspaceName":"live","nodeAggregateId":"ferries","sourceOrigin":{"language":"en"},"targetOrigin":{"language":"de"}},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.035724Z"}', '2026-12-26 08:24:46.035724+00', 'e0f2e75cf09044c9a770d7e845393d65', false, 495, 0, 'ferries');
INSERT INTO treering_default__log.events VALUES (13, 'c57cf240-14bf-410c-a423-b9d8ddcd32f9', 'NodeSpecializationVariantWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"ferries-main","sourceOrigin":{"language":"en"},"specializationOrigin":{"language":"de"},"specializationSiblings":[{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}]}', '{"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.035724Z"}', '2026-12-26 08:24:46.035724+00', 'e0f2e75cf09044c9a770d7e845393d65', false, 329, 0, 'ferries-main');
INSERT INTO treering_default__log.events VALUES (14, 'a977cd17-3010-4f0e-886a-c7848b6aa499', 'NodeReferencesWereSet', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"home","affectedSourceOriginDimensionSpacePoints":[{"language":"en"}],"references":[{"referenceName":"related","references":[{"target":"market","properties":{"note":{"value":"!","type":"string"}}}]}]}', '{"commandClass":"SetNodeReferences","commandPayload":{"workspaceName":"live","sourceNodeAggregateId":"home","sourceOriginDimensionSpacePoint":{"language":"en"},"referenceName":"related","references":[{"target":"market","properties":{"note":{"value":"!","type":"string"}}}]},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.035724Z"}', '2026-12-26 08:24:46.035724+00', 'e0f2e75cf09044c9a770d7e845393d65', true, 621, 0, 'home');
INSERT INTO treering_default__log.events VALUES (15, '9e5174c1-282f-4c70-bb59-c912b07f47c1', 'NodePropertiesWereSet', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"ferries","originDimensionSpacePoint":{"language":"en"},"affectedDimensionSpacePoints":[{"language":"en"}],"propertyValues":{"uriPathSegment":{"value":"boats","type":"string"}},"propertiesToUnset":[]}', '{"commandClass":"SetNodeProperties","commandPayload":{"workspaceName":"live","nodeAggregateId":"ferries","originDimensionSpacePoint":{"language":"en"},"propertyValues":{"uriPathSegment":{"value":"boats","type":"string"}}},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.095434Z"}', '2026-12-26 08:24:46.095434+00', '856fe4c80cba4bd8a0281a98f80d123f', false, 569, 0, 'ferries');
INSERT INTO treering_default__log.events VALUES (16, 'bbf538ea-f6f1-4ccc-8a21-698e4b8472df', 'SubtreeWasTagged', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"home","affectedDimensionSpacePoints":[{"language":"de"},{"language":"en"},{"language":"fr"}],"tag":"new"}', '{"commandClass":"TagSubtree","commandPayload":{"workspaceName":"live","nodeAggregateId":"home","coveredDimensionSpacePoint":{"language":"en"},"nodeVariantSelectionStrategy":"allVariants","tag":"new"},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.095434Z"}', '2026-12-26 08:24:46.095434+00', '856fe4c80cba4bd8a0281a98f80d123f', true, 453, 0, 'home');
INSERT INTO treering_default__log.events VALUES (17, '792f8e1e-d1f7-4689-8b03-ad9483176f1f', 'NodeAggregateWasRemoved', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"gone","affectedOccupiedDimensionSpacePoints":[{"language":"en"}],"affectedCoveredDimensionSpacePoints":[{"language":"de"},{"language":"en"}],"removalAttachmentPoint":null}', '{"commandClass":"RemoveNodeAggregate","commandPayload":{"workspaceName":"live","nodeAggregateId":"gone","coveredDimensionSpacePoint":{"language":"en"},"nodeVariantSelectionStrategy":"allVariants","removalAttachmentPoint":null},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.140387Z"}', '2026-12-26 08:24:46.140387+00', 'f7e87038e33f4d49b34a3a722379f415', false, 546, 0, 'gone');
INSERT INTO treering_default__log.events VALUES (18, 'f9d05035-ceb3-4837-a377-86fbbf8a3dcb', 'SubtreeWasTagged', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"hours","affectedDimensionSpacePoints":[{"language":"de"},{"language":"en"}],"tag":"disabled"}', '{"commandClass":"DisableNodeAggregate","commandPayload":{"workspaceName":"live","nodeAggregateId":"hours","coveredDimensionSpacePoint":{"language":"en"},"nodeVariantSelectionStrategy":"allVariants"},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.140387Z"}', '2026-12-26 08:24:46.140387+00', 'f7e87038e33f4d49b34a3a722379f415', true, 440, 0, 'hours');
INSERT INTO treering_default__log.events VALUES (19, 'a151b2c8-8ed9-4312-8c44-f06b0f5b450c', 'WorkspaceWasCreated', '{"workspaceName":"draft","baseWorkspaceName":"live","newContentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3"}', '{"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.175804Z"}', '2026-12-26 08:24:46.175804+00', '3c4a78d966be40a0ba9b53ba7100b23c', false, 193, NULL, NULL);
INSERT INTO treering_default__log.events VALUES (20, '21177229-38c5-4c92-9b77-a8da8a3bda6e', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"draft","contentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3","nodeAggregateId":"fish","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"home","nodeName":null,"initialPropertyValues":{"uriPathSegment":{"value":"fish","type":"string"}},"nodeAggregateClassification":"regular","nodeReferences":[]}', '{"commandClass":"CreateNodeAggregateWithNode","commandPayload":{"workspaceName":"draft","nodeAggregateId":"fish","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"parentNodeAggregateId":"home","succeedingSiblingNodeAggregateId":null,"nodeName":null,"initialPropertyValues":{"uriPathSegment":{"value":"fish","type":"string"}},"tetheredDescendantNodeAggregateIds":{"main":"fish-main"}},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.175804Z"}', '2026-12-26 08:24:46.175804+00', '3c4a78d966be40a0ba9b53ba7100b23c', false, 1015, 19, 'fish');
INSERT INTO treering_default__log.events VALUES (21, '20e786c9-053a-43ae-baba-13a9f69a8db0', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"draft","contentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3","nodeAggregateId":"fish-main","nodeTypeName":"Site:Area","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"fish","nodeName":"main","initialPropertyValues":{},"nodeAggregateClassification":"tethered","nodeReferences":[]}', '{"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.175804Z"}', '2026-12-26 08:24:46.175804+00', '3c4a78d966be40a0ba9b53ba7100b23c', false, 567, 19, 'fish-main');
INSERT INTO treering_default__log.events VALUES (22, '054757f4-67de-4a90-8576-65d24538e1ea', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"fish","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"home","nodeName":null,"initialPropertyValues":{"uriPathSegment":{"value":"fish","type":"string"}},"nodeAggregateClassification":"regular","nodeReferences":[]}', '{"commandClass":"CreateNodeAggregateWithNode","commandPayload":{"workspaceName":"draft","nodeAggregateId":"fish","nodeTypeName":"Site:Page","originDimensionSpacePoint":{"language":"en"},"parentNodeAggregateId":"home","succeedingSiblingNodeAggregateId":null,"nodeName":null,"initialPropertyValues":{"uriPathSegment":{"value":"fish","type":"string"}},"tetheredDescendantNodeAggregateIds":{"main":"fish-main"}},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.175804Z","publishedFrom":"draft"}', '2026-12-26 08:24:46.175804+00', '3c4a78d966be40a0ba9b53ba7100b23c', false, 1006, 0, 'fish');
INSERT INTO treering_default__log.events VALUES (23, '66f8511c-dd45-488f-9f1f-b5af63d0672e', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"live","contentStreamId":"live","nodeAggregateId":"fish-main","nodeTypeName":"Site:Area","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"fish","nodeName":"main","initialPropertyValues":{},"nodeAggregateClassification":"tethered","nodeReferences":[]}', '{"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.175804Z","publishedFrom":"draft"}', '2026-12-26 08:24:46.175804+00', '3c4a78d966be40a0ba9b53ba7100b23c', false, 558, 0, 'fish-main');
INSERT INTO treering_default__log.events VALUES (24, '95786b4d-3ba0-4ab4-86f2-5c6dd5485f57', 'WorkspaceWasPublished', '{"sourceWorkspaceName":"draft","newSourceContentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","previousSourceContentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3","targetWorkspaceName":"live"}', '{"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.175804Z"}', '2026-12-26 08:24:46.175804+00', '3c4a78d966be40a0ba9b53ba7100b23c', true, 278, NULL, NULL);
INSERT INTO treering_default__log.events VALUES (25, 'cf84a508-2441-49ba-b070-e76ed8e7b4d5', 'NodeAggregateWasMoved', '{"workspaceName":"draft","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","nodeAggregateId":"fish","newParentNodeAggregateId":"market","succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null}]}', '{"commandClass":"MoveNodeAggregate","commandPayload":{"workspaceName":"draft","nodeAggregateId":"fish","dimensionSpacePoint":{"language":"en"},"relationDistributionStrategy":"gatherAll","newParentNodeAggregateId":"market","newPrecedingSiblingNodeAggregateId":null,"newSucceedingSiblingNodeAggregateId":null},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.239079Z"}', '2026-12-26 08:24:46.239079+00', '3b770675590d4a4189b9cb2dcb89194a', false, 695, 24, 'fish');
INSERT INTO treering_default__log.events VALUES (26, 'a27736d9-c8a6-4c95-bb02-6d7843c9fa9a', 'NodePropertiesWereSet', '{"workspaceName":"draft","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","nodeAggregateId":"home","originDimensionSpacePoint":{"language":"en"},"affectedDimensionSpacePoints":[{"language":"en"},{"language":"de"}],"propertyValues":{"title":{"value":"Draft","type":"string"}},"propertiesToUnset":[]}', '{"commandClass":"SetNodeProperties","commandPayload":{"workspaceName":"draft","nodeAggregateId":"home","originDimensionSpacePoint":{"language":"en"},"propertyValues":{"title":{"value":"Draft","type":"string"}}},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.239079Z"}', '2026-12-26 08:24:46.239079+00', '3b770675590d4a4189b9cb2dcb89194a', true, 597, 24, 'home');
INSERT INTO treering_default__log.events VALUES (27, '4c758bfa-3e61-4b2c-a170-c00cd733655c', 'WorkspaceWasCreated', '{"workspaceName":"nested","baseWorkspaceName":"draft","newContentStreamId":"7e97111a-4600-42ca-80f4-ef3667bcec06"}', '{"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.297587Z"}', '2026-12-26 08:24:46.297587+00', '0b928110912c4714a04c70df4c6cedfc', false, 195, NULL, NULL);
INSERT INTO treering_default__log.events VALUES (28, 'cfcd8d7c-62e6-40d1-a186-d7808933a4ce', 'NodeAggregateNameWasChanged', '{"workspaceName":"nested","contentStreamId":"7e97111a-4600-42ca-80f4-ef3667bcec06","nodeAggregateId":"fish","newNodeName":"fish"}', '{"commandClass":"ChangeNodeAggregateName","commandPayload":{"workspaceName":"nested","nodeAggregateId":"fish","newNodeName":"fish"},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.297587Z"}', '2026-12-26 08:24:46.297587+00', '0b928110912c4714a04c70df4c6cedfc', true, 341, 27, 'fish');
INSERT INTO treering_default__log.events VALUES (29, '3c3bf102-116e-4bf6-8744-b91e0b689835', 'RootWorkspaceWasCreated', '{"workspaceName":"staging","newContentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf"}', '{"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.354019Z"}', '2026-12-26 08:24:46.354019+00', '', true, 168, NULL, NULL);
INSERT INTO treering_default__log.events VALUES (30, 'd1a747ea-1466-4764-b118-2ea0b19a99e0', 'RootNodeAggregateWithNodeWasCreated', '{"workspaceName":"staging","contentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf","nodeAggregateId":"treering-records","nodeTypeName":"Treering:Records","coveredDimensionSpacePoints":[{"language":"en"},{"language":"de"},{"language":"fr"}],"nodeAggregateClassification":"root"}', '{"commandClass":"CreateRootNodeAggregateWithNode","commandPayload":{"workspaceName":"staging","nodeAggregateId":"treering-records","nodeTypeName":"Treering:Records","tetheredDescendantNodeAggregateIds":{}},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.389590Z"}', '2026-12-26 08:24:46.38959+00', '', false, 564, 29, 'treering-records');
INSERT INTO treering_default__log.events VALUES (31, '721a19f6-6b2c-4cb2-a84b-dc60e3dd729f', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"staging","contentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf","nodeAggregateId":"doc-57e9e9e84cef96fb501413ad1fd7bc28","nodeTypeName":"Treering:Record","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"treering-records","nodeName":null,"initialPropertyValues":{"flowUri":{"value":"/ingest/1.json","type":"string"},"flowCollections":{"value":["Orders"],"type":"array"},"flowPermissions":{"value":{"clerk":["read"]},"type":"array"},"flowMetadata":{"value":{"loads":[{"name":"orders/ingest","uri":"/ingest/1.json"}],"createdOn":"2026-12-26T08:24:46.388230+00:00","createdBy":"system","createdInFlow":"orders","createdByStep":"ingest","createdByJob":"f324482c-62b1-5854-bda6-5c137150ba94"},"type":"array"},"flowEnvelope":{"value":{"headers":{},"triples":[],"instance":{"id":"1","price":"9.50"},"attachments":null},"type":"array"}},"nodeAggregateClassification":"regular","nodeReferences":[]}', '{"commandClass":"CreateNodeAggregateWithNode","commandPayload":{"workspaceName":"staging","nodeAggregateId":"doc-57e9e9e84cef96fb501413ad1fd7bc28","nodeTypeName":"Treering:Record","originDimensionSpacePoint":{"language":"en"},"parentNodeAggregateId":"treering-records","succeedingSiblingNodeAggregateId":null,"nodeName":null,"initialPropertyValues":{"flowUri":{"value":"/ingest/1.json","type":"string"},"flowCollections":{"value":["Orders"],"type":"array"},"flowPermissions":{"value":{"clerk":["read"]},"type":"array"},"flowMetadata":{"value":{"loads":[{"name":"orders/ingest","uri":"/ingest/1.json"}],"createdOn":"2026-12-26T08:24:46.388230+00:00","createdBy":"system","createdInFlow":"orders","createdByStep":"ingest","createdByJob":"f324482c-62b1-5854-bda6-5c137150ba94"},"type":"array"},"flowEnvelope":{"value":{"headers":{},"triples":[],"instance":{"id":"1","price":"9.50"},"attachments":null},"type":"array"}},"tetheredDescendantNodeAggregateIds":{}},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.389590Z"}', '2026-12-26 08:24:46.38959+00', '', false, 2131, 29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28');
INSERT INTO treering_default__log.events VALUES (32, '5c97b51f-99e7-4833-b065-b0873b9caf24', 'NodeAggregateWithNodeWasCreated', '{"workspaceName":"staging","contentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf","nodeAggregateId":"doc-18f424a62de42ffae33923409cde4372","nodeTypeName":"Treering:Record","originDimensionSpacePoint":{"language":"en"},"succeedingSiblingsForCoverage":[{"dimensionSpacePoint":{"language":"en"},"nodeAggregateId":null},{"dimensionSpacePoint":{"language":"de"},"nodeAggregateId":null}],"parentNodeAggregateId":"treering-records","nodeName":null,"initialPropertyValues":{"flowUri":{"value":"/ingest/2.json","type":"string"},"flowCollections":{"value":["Orders"],"type":"array"},"flowPermissions":{"value":{"clerk":["read"]},"type":"array"},"flowMetadata":{"value":{"loads":[{"name":"orders/ingest","uri":"/ingest/2.json"}],"createdOn":"2026-12-26T08:24:46.388318+00:00","createdBy":"system","createdInFlow":"orders","createdByStep":"ingest","createdByJob":"f324482c-62b1-5854-bda6-5c137150ba94"},"type":"array"},"flowEnvelope":{"value":{"headers":{},"triples":[],"instance":{"id":"2","price":"12"},"attachments":null},"type":"array"}},"nodeAggregateClassification":"regular","nodeReferences":[]}', '{"commandClass":"CreateNodeAggregateWithNode","commandPayload":{"workspaceName":"staging","nodeAggregateId":"doc-18f424a62de42ffae33923409cde4372","nodeTypeName":"Treering:Record","originDimensionSpacePoint":{"language":"en"},"parentNodeAggregateId":"treering-records","succeedingSiblingNodeAggregateId":null,"nodeName":null,"initialPropertyValues":{"flowUri":{"value":"/ingest/2.json","type":"string"},"flowCollections":{"value":["Orders"],"type":"array"},"flowPermissions":{"value":{"clerk":["read"]},"type":"array"},"flowMetadata":{"value":{"loads":[{"name":"orders/ingest","uri":"/ingest/2.json"}],"createdOn":"2026-12-26T08:24:46.388318+00:00","createdBy":"system","createdInFlow":"orders","createdByStep":"ingest","createdByJob":"f324482c-62b1-5854-bda6-5c137150ba94"},"type":"array"},"flowEnvelope":{"value":{"headers":{},"triples":[],"instance":{"id":"2","price":"12"},"attachments":null},"type":"array"}},"tetheredDescendantNodeAggregateIds":{}},"initiatingUserId":"system","initiatingTimestamp":"2026-12-26T08:24:46.389590Z"}', '2026-12-26 08:24:46.38959+00', '', true, 2127, 29, 'doc-18f424a62de42ffae33923409cde4372');
INSERT INTO treering_default__log.head VALUES (32, '2026-12-26 08:24:46.38959+00');
INSERT INTO treering_default__log.job_records OVERRIDING SYSTEM VALUE VALUES ('f324482c-62b1-5854-bda6-5c137150ba94', 'ItemError', 1, '{"stepNumber":1,"message":"This row has 3 cells, but the header has 2.","uri":"","file":"orders.csv","line":4}');
INSERT INTO treering_default__log.job_records OVERRIDING SYSTEM VALUE VALUES ('f324482c-62b1-5854-bda6-5c137150ba94', 'BatchRecord', 2, '{"stepNumber":1,"batchNumber":1,"status":"finishedWithErrors","uris":["/ingest/1.json","/ingest/2.json"],"timeStarted":"2026-12-26T08:24:46.384528Z","timeEnded":"2026-12-26T08:24:46.402002Z","error":"orders.csv, line 4: This row has 3 cells, but the header has 2."}');
INSERT INTO treering_default__log.jobs OVERRIDING SYSTEM VALUE VALUES ('f324482c-62b1-5854-bda6-5c137150ba94', 1, 'orders', true, '["orders.csv"]', '{"job":{"jobId":"f324482c-62b1-5854-bda6-5c137150ba94","flow":"orders","user":"system","workspaceName":"live","status":"finishedWithErrors","timeStarted":"2026-12-26T08:24:46.329534Z","timeEnded":"2026-12-26T08:24:46.413766Z","lastAttemptedStep":1,"lastCompletedStep":1,"stepResponses":[{"stepNumber":1,"name":"ingest","status":"completedWithErrors","timeStarted":"2026-12-26T08:24:46.346357Z","timeEnded":"2026-12-26T08:24:46.413738Z","totalItems":3,"successfulItems":2,"failedItems":1,"skippedItems":0,"successfulBatches":0,"failedBatches":1,"writtenDocuments":2,"retiredDocuments":0,"errorCount":1,"errors":[{"stepNumber":1,"message":"This row has 3 cells, but the header has 2.","uri":"","file":"orders.csv","line":4}]}],"position":32,"ignoredFiles":0},"stepNumbers":[1],"options":{},"caller":{"author":"system","requestId":"","dryRun":false,"tokenName":"","roles":[]},"callerSeesEverything":true,"stage":1,"progress":{"plan":0,"items":0,"afterTurn":0},"loadPlans":[3],"wholeLoads":{"1":3}}', 6, NULL, '2026-12-26 08:24:46.413766+00', false);
INSERT INTO treering_default__log.migrations VALUES ('command_service.log', 1, '2026-12-26 08:24:45.58824+00');
INSERT INTO treering_default__log.migrations VALUES ('treering.graph', 1, '2026-12-26 08:24:45.60013+00');
INSERT INTO treering_default__log.migrations VALUES ('command_service.flows.jobs', 1, '2026-12-26 08:24:45.626263+00');
INSERT INTO treering_default__log.moments VALUES (0, '-infinity');
INSERT INTO treering_default__log.nodes VALUES (0, 'root', '{}', 1, 9223372036854775807, 'Site:Root', NULL, '{"nodeTypeName":"Site:Root","classification":"root","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":1}');
INSERT INTO treering_default__log.nodes VALUES (0, 'home-main', '{"language":"en"}', 3, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":3}');
INSERT INTO treering_default__log.nodes VALUES (0, 'ferries-main', '{"language":"en"}', 5, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":5}');
INSERT INTO treering_default__log.nodes VALUES (0, 'market', '{"language":"en"}', 6, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"image":{"__identifier":"logo"},"uriPathSegment":"market"},"propertyTypes":{"image":"Asset","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":6}');
INSERT INTO treering_default__log.nodes VALUES (0, 'market-main', '{"language":"en"}', 7, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":7}');
INSERT INTO treering_default__log.nodes VALUES (0, 'hours', '{"language":"en"}', 8, 9223372036854775807, 'Site:Text', NULL, '{"nodeTypeName":"Site:Text","classification":"regular","properties":{"text":"From seven."},"propertyTypes":{"text":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":8}');
INSERT INTO treering_default__log.nodes VALUES (0, 'home', '{"language":"fr"}', 10, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"title":"Home","uriPathSegment":"home"},"propertyTypes":{"title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":10}');
INSERT INTO treering_default__log.nodes VALUES (0, 'home-main', '{"language":"fr"}', 11, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":11}');
INSERT INTO treering_default__log.nodes VALUES (0, 'ferries', '{"language":"de"}', 12, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"ferries"},"propertyTypes":{"data":"array","title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":12}');
INSERT INTO treering_default__log.nodes VALUES (0, 'ferries-main', '{"language":"de"}', 13, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":13}');
INSERT INTO treering_default__log.nodes VALUES (0, 'home', '{"language":"en"}', 14, 9223372036854775807, 'Site:Page', '{market}', '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"title":"Home","uriPathSegment":"home"},"propertyTypes":{"title":"string","uriPathSegment":"string"},"links":[{"name":"related","target":"market","properties":{"note":"!"}}],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.035724Z","originalLastModified":"2026-12-26T08:24:46.035724Z"},"born":2}');
INSERT INTO treering_default__log.nodes VALUES (0, 'home', '{"language":"en"}', 2, 14, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"title":"Home","uriPathSegment":"home"},"propertyTypes":{"title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":2}');
INSERT INTO treering_default__log.nodes VALUES (0, 'ferries', '{"language":"en"}', 15, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"boats"},"propertyTypes":{"data":"array","title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.095434Z","originalLastModified":"2026-12-26T08:24:46.095434Z"},"born":4}');
INSERT INTO treering_default__log.nodes VALUES (0, 'ferries', '{"language":"en"}', 4, 15, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"ferries"},"propertyTypes":{"data":"array","title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":4}');
INSERT INTO treering_default__log.nodes VALUES (0, 'gone', '{"language":"en"}', 9, 17, 'Site:Text', NULL, '{"nodeTypeName":"Site:Text","classification":"regular","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":9}');
INSERT INTO treering_default__log.nodes VALUES (19, 'fish', '{"language":"en"}', 20, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"fish"},"propertyTypes":{"uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":20}');
INSERT INTO treering_default__log.nodes VALUES (19, 'fish-main', '{"language":"en"}', 21, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":21}');
INSERT INTO treering_default__log.nodes VALUES (0, 'fish', '{"language":"en"}', 22, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"fish"},"propertyTypes":{"uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":22}');
INSERT INTO treering_default__log.nodes VALUES (0, 'fish-main', '{"language":"en"}', 23, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":23}');
INSERT INTO treering_default__log.nodes VALUES (24, 'home', '{"language":"en"}', 26, 9223372036854775807, 'Site:Page', '{market}', '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"title":"Draft","uriPathSegment":"home"},"propertyTypes":{"title":"string","uriPathSegment":"string"},"links":[{"name":"related","target":"market","properties":{"note":"!"}}],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.239079Z","originalLastModified":"2026-12-26T08:24:46.239079Z"},"born":2}');
INSERT INTO treering_default__log.nodes VALUES (27, 'fish', '{"language":"en"}', 28, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"fish"},"propertyTypes":{"uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z","lastModified":"2026-12-26T08:24:46.297587Z","originalLastModified":"2026-12-26T08:24:46.297587Z"},"born":22}');
INSERT INTO treering_default__log.nodes VALUES (29, 'treering-records', '{}', 30, 9223372036854775807, 'Treering:Records', NULL, '{"nodeTypeName":"Treering:Records","classification":"root","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.389590Z","originalCreated":"2026-12-26T08:24:46.389590Z"},"born":30}');
INSERT INTO treering_default__log.nodes VALUES (29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28', '{"language":"en"}', 31, 9223372036854775807, 'Treering:Record', NULL, '{"nodeTypeName":"Treering:Record","classification":"regular","properties":{"flowUri":"/ingest/1.json","flowCollections":["Orders"],"flowPermissions":{"clerk":["read"]},"flowMetadata":{"loads":[{"name":"orders/ingest","uri":"/ingest/1.json"}],"createdOn":"2026-12-26T08:24:46.388230+00:00","createdBy":"system","createdInFlow":"orders","createdByStep":"ingest","createdByJob":"f324482c-62b1-5854-bda6-5c137150ba94"},"flowEnvelope":{"headers":{},"triples":[],"instance":{"id":"1","price":"9.50"},"attachments":null}},"propertyTypes":{"flowUri":"string","flowCollections":"array","flowPermissions":"array","flowMetadata":"array","flowEnvelope":"array"},"timestamps":{"created":"2026-12-26T08:24:46.389590Z","originalCreated":"2026-12-26T08:24:46.389590Z"},"born":31}');
INSERT INTO treering_default__log.nodes VALUES (29, 'doc-18f424a62de42ffae33923409cde4372', '{"language":"en"}', 32, 9223372036854775807, 'Treering:Record', NULL, '{"nodeTypeName":"Treering:Record","classification":"regular","properties":{"flowUri":"/ingest/2.json","flowCollections":["Orders"],"flowPermissions":{"clerk":["read"]},"flowMetadata":{"loads":[{"name":"orders/ingest","uri":"/ingest/2.json"}],"createdOn":"2026-12-26T08:24:46.388318+00:00","createdBy":"system","createdInFlow":"orders","createdByStep":"ingest","createdByJob":"f324482c-62b1-5854-bda6-5c137150ba94"},"flowEnvelope":{"headers":{},"triples":[],"instance":{"id":"2","price":"12"},"attachments":null}},"propertyTypes":{"flowUri":"string","flowCollections":"array","flowPermissions":"array","flowMetadata":"array","flowEnvelope":"array"},"timestamps":{"created":"2026-12-26T08:24:46.389590Z","originalCreated":"2026-12-26T08:24:46.389590Z"},"born":32}');
INSERT INTO treering_default__log.placements VALUES (0, 'root', '{"language":"fr"}', 1, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'root', '{"language":"de"}', 1, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'root', '{"language":"en"}', 1, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'home-main', '{"language":"en"}', 3, 9223372036854775807, '{"language":"en"}', 'home', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'home-main', '{"language":"de"}', 3, 9223372036854775807, '{"language":"en"}', 'home', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'ferries', '{"language":"en"}', 4, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'ferries-main', '{"language":"en"}', 5, 9223372036854775807, '{"language":"en"}', 'ferries', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'market', '{"language":"en"}', 6, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000200', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'market', '{"language":"de"}', 6, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000200', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'market-main', '{"language":"en"}', 7, 9223372036854775807, '{"language":"en"}', 'market', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'market-main', '{"language":"de"}', 7, 9223372036854775807, '{"language":"en"}', 'market', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'home-main', '{"language":"fr"}', 11, 9223372036854775807, '{"language":"fr"}', 'home', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'ferries', '{"language":"de"}', 12, 9223372036854775807, '{"language":"de"}', 'home', NULL, '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'ferries-main', '{"language":"de"}', 13, 9223372036854775807, '{"language":"de"}', 'ferries', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'ferries', '{"language":"de"}', 4, 12, '{"language":"en"}', 'home', NULL, '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'ferries-main', '{"language":"de"}', 5, 13, '{"language":"en"}', 'ferries', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'home', '{"language":"en"}', 16, 9223372036854775807, '{"language":"en"}', 'root', 'home', '80000000', '{new}');
INSERT INTO treering_default__log.placements VALUES (0, 'home', '{"language":"de"}', 16, 9223372036854775807, '{"language":"en"}', 'root', 'home', '80000000', '{new}');
INSERT INTO treering_default__log.placements VALUES (0, 'home', '{"language":"fr"}', 16, 9223372036854775807, '{"language":"fr"}', 'root', 'home', '80000000', '{new}');
INSERT INTO treering_default__log.placements VALUES (0, 'home', '{"language":"en"}', 2, 16, '{"language":"en"}', 'root', 'home', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'home', '{"language":"de"}', 2, 16, '{"language":"en"}', 'root', 'home', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'home', '{"language":"fr"}', 10, 16, '{"language":"fr"}', 'root', 'home', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'hours', '{"language":"en"}', 18, 9223372036854775807, '{"language":"en"}', 'market-main', NULL, '80000000', '{disabled}');
INSERT INTO treering_default__log.placements VALUES (0, 'hours', '{"language":"de"}', 18, 9223372036854775807, '{"language":"en"}', 'market-main', NULL, '80000000', '{disabled}');
INSERT INTO treering_default__log.placements VALUES (0, 'gone', '{"language":"en"}', 9, 17, '{"language":"en"}', 'market-main', NULL, '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'gone', '{"language":"de"}', 9, 17, '{"language":"en"}', 'market-main', NULL, '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'hours', '{"language":"en"}', 8, 18, '{"language":"en"}', 'market-main', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'hours', '{"language":"de"}', 8, 18, '{"language":"en"}', 'market-main', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (19, 'fish', '{"language":"en"}', 20, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default__log.placements VALUES (19, 'fish', '{"language":"de"}', 20, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default__log.placements VALUES (19, 'fish-main', '{"language":"en"}', 21, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (19, 'fish-main', '{"language":"de"}', 21, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'fish', '{"language":"en"}', 22, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'fish', '{"language":"de"}', 22, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'fish-main', '{"language":"en"}', 23, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (0, 'fish-main', '{"language":"de"}', 23, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (24, 'fish', '{"language":"en"}', 25, 9223372036854775807, '{"language":"en"}', 'market', NULL, '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (24, 'fish', '{"language":"de"}', 25, 9223372036854775807, '{"language":"en"}', 'market', NULL, '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (27, 'fish', '{"language":"de"}', 28, 9223372036854775807, '{"language":"en"}', 'market', 'fish', '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (27, 'fish', '{"language":"en"}', 28, 9223372036854775807, '{"language":"en"}', 'market', 'fish', '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (29, 'treering-records', '{"language":"fr"}', 30, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (29, 'treering-records', '{"language":"de"}', 30, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (29, 'treering-records', '{"language":"en"}', 30, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28', '{"language":"en"}', 31, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28', '{"language":"de"}', 31, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000000', '{}');
INSERT INTO treering_default__log.placements VALUES (29, 'doc-18f424a62de42ffae33923409cde4372', '{"language":"en"}', 32, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000400', '{}');
INSERT INTO treering_default__log.placements VALUES (29, 'doc-18f424a62de42ffae33923409cde4372', '{"language":"de"}', 32, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000400', '{}');
INSERT INTO treering_default__log.requests VALUES ('8f519bbfda1f42b9a15a9d8c4ae668c8', 9, 9, '[]', '2026-12-26 08:24:45.916278+00');
INSERT INTO treering_default__log.requests VALUES ('e0f2e75cf09044c9a770d7e845393d65', 14, 5, '[]', '2026-12-26 08:24:46.035724+00');
INSERT INTO treering_default__log.requests VALUES ('856fe4c80cba4bd8a0281a98f80d123f', 16, 2, '[]', '2026-12-26 08:24:46.095434+00');
INSERT INTO treering_default__log.requests VALUES ('f7e87038e33f4d49b34a3a722379f415', 18, 2, '[]', '2026-12-26 08:24:46.140387+00');
INSERT INTO treering_default__log.requests VALUES ('3c4a78d966be40a0ba9b53ba7100b23c', 24, 6, '[]', '2026-12-26 08:24:46.175804+00');
INSERT INTO treering_default__log.requests VALUES ('3b770675590d4a4189b9cb2dcb89194a', 26, 2, '[]', '2026-12-26 08:24:46.239079+00');
INSERT INTO treering_default__log.requests VALUES ('0b928110912c4714a04c70df4c6cedfc', 28, 2, '[]', '2026-12-26 08:24:46.297587+00');
INSERT INTO treering_default__log.workspaces VALUES ('live', 0, 1, '{"name": "live", "contentStreamId": "live", "stream": 0}');
INSERT INTO treering_default__log.workspaces VALUES ('live', 1, 19, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":1,"forkedSinceChange":false}');
INSERT INTO treering_default__log.workspaces VALUES ('draft', 20, 24, '{"name":"draft","baseName":"live","contentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3","stream":19,"inherited":[{"stream":0,"position":19}],"changedAt":20,"forkedSinceChange":false}');
INSERT INTO treering_default__log.workspaces VALUES ('live', 24, 9223372036854775807, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":22,"forkedSinceChange":true}');
INSERT INTO treering_default__log.workspaces VALUES ('live', 22, 24, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":22,"forkedSinceChange":false}');
INSERT INTO treering_default__log.workspaces VALUES ('draft', 19, 20, '{"name":"draft","baseName":"live","contentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3","stream":19,"inherited":[{"stream":0,"position":19}],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default__log.workspaces VALUES ('live', 19, 22, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":1,"forkedSinceChange":true}');
INSERT INTO treering_default__log.workspaces VALUES ('draft', 24, 25, '{"name":"draft","baseName":"live","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","stream":24,"inherited":[{"stream":0,"position":24}],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default__log.workspaces VALUES ('draft', 27, 9223372036854775807, '{"name":"draft","baseName":"live","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","stream":24,"inherited":[{"stream":0,"position":24}],"changedAt":25,"forkedSinceChange":true}');
INSERT INTO treering_default__log.workspaces VALUES ('draft', 25, 27, '{"name":"draft","baseName":"live","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","stream":24,"inherited":[{"stream":0,"position":24}],"changedAt":25,"forkedSinceChange":false}');
INSERT INTO treering_default__log.workspaces VALUES ('nested', 28, 9223372036854775807, '{"name":"nested","baseName":"draft","contentStreamId":"7e97111a-4600-42ca-80f4-ef3667bcec06","stream":27,"inherited":[{"stream":24,"position":27},{"stream":0,"position":24}],"changedAt":28,"forkedSinceChange":false}');
INSERT INTO treering_default__log.workspaces VALUES ('nested', 27, 28, '{"name":"nested","baseName":"draft","contentStreamId":"7e97111a-4600-42ca-80f4-ef3667bcec06","stream":27,"inherited":[{"stream":24,"position":27},{"stream":0,"position":24}],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default__log.workspaces VALUES ('staging', 30, 9223372036854775807, '{"name":"staging","baseName":null,"contentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf","stream":29,"inherited":[],"changedAt":30,"forkedSinceChange":false}');
INSERT INTO treering_default__log.workspaces VALUES ('staging', 29, 30, '{"name":"staging","baseName":null,"contentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf","stream":29,"inherited":[],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default_contentgraph.asset_mentions VALUES ('logo', 'market');
INSERT INTO treering_default_contentgraph.audit VALUES (9, 'editor', 'home', 'de', 'created');
INSERT INTO treering_default_contentgraph.audit VALUES (9, 'editor', 'home', 'en', 'created');
INSERT INTO treering_default_contentgraph.audit VALUES (9, 'editor', 'ferries', 'de', 'created');
INSERT INTO treering_default_contentgraph.audit VALUES (9, 'editor', 'ferries', 'en', 'created');
INSERT INTO treering_default_contentgraph.audit VALUES (9, 'editor', 'market', 'de', 'created');
INSERT INTO treering_default_contentgraph.audit VALUES (9, 'editor', 'market', 'en', 'created');
INSERT INTO treering_default_contentgraph.audit VALUES (14, 'system', 'home', 'de', 'updated');
INSERT INTO treering_default_contentgraph.audit VALUES (14, 'system', 'home', 'en', 'updated');
INSERT INTO treering_default_contentgraph.audit VALUES (14, 'system', 'home', 'fr', 'created');
INSERT INTO treering_default_contentgraph.audit VALUES (14, 'system', 'ferries', 'de', 'updated');
INSERT INTO treering_default_contentgraph.audit VALUES (16, 'system', 'ferries', 'en', 'updated');
INSERT INTO treering_default_contentgraph.audit VALUES (16, 'system', 'home', 'de', 'updated');
INSERT INTO treering_default_contentgraph.audit VALUES (16, 'system', 'home', 'en', 'updated');
INSERT INTO treering_default_contentgraph.audit VALUES (16, 'system', 'home', 'fr', 'updated');
INSERT INTO treering_default_contentgraph.audit VALUES (24, 'system', 'fish', 'de', 'created');
INSERT INTO treering_default_contentgraph.audit VALUES (24, 'system', 'fish', 'en', 'created');
INSERT INTO treering_default_contentgraph.migrations VALUES ('treering.graph', 1, '2026-12-26 08:24:45.747592+00');
INSERT INTO treering_default_contentgraph.moments VALUES (0, '-infinity');
INSERT INTO treering_default_contentgraph.moments VALUES (9, '2026-12-26 08:24:45.916278+00');
INSERT INTO treering_default_contentgraph.moments VALUES (14, '2026-12-26 08:24:46.035724+00');
INSERT INTO treering_default_contentgraph.moments VALUES (16, '2026-12-26 08:24:46.095434+00');
INSERT INTO treering_default_contentgraph.moments VALUES (18, '2026-12-26 08:24:46.140387+00');
INSERT INTO treering_default_contentgraph.moments VALUES (24, '2026-12-26 08:24:46.175804+00');
INSERT INTO treering_default_contentgraph.moments VALUES (26, '2026-12-26 08:24:46.239079+00');
INSERT INTO treering_default_contentgraph.moments VALUES (28, '2026-12-26 08:24:46.297587+00');
INSERT INTO treering_default_contentgraph.moments VALUES (29, '2026-12-26 08:24:46.354019+00');
INSERT INTO treering_default_contentgraph.moments VALUES (32, '2026-12-26 08:24:46.38959+00');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'root', '{}', 1, 9223372036854775807, 'Site:Root', NULL, '{"nodeTypeName":"Site:Root","classification":"root","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":1}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'home-main', '{"language":"en"}', 3, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":3}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'ferries-main', '{"language":"en"}', 5, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":5}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'market', '{"language":"en"}', 6, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"image":{"__identifier":"logo"},"uriPathSegment":"market"},"propertyTypes":{"image":"Asset","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":6}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'market-main', '{"language":"en"}', 7, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":7}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'hours', '{"language":"en"}', 8, 9223372036854775807, 'Site:Text', NULL, '{"nodeTypeName":"Site:Text","classification":"regular","properties":{"text":"From seven."},"propertyTypes":{"text":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":8}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'home', '{"language":"fr"}', 10, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"title":"Home","uriPathSegment":"home"},"propertyTypes":{"title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":10}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'home-main', '{"language":"fr"}', 11, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":11}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'ferries', '{"language":"de"}', 12, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"ferries"},"propertyTypes":{"data":"array","title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":12}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'ferries-main', '{"language":"de"}', 13, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":13}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'home', '{"language":"en"}', 14, 9223372036854775807, 'Site:Page', '{market}', '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"title":"Home","uriPathSegment":"home"},"propertyTypes":{"title":"string","uriPathSegment":"string"},"links":[{"name":"related","target":"market","properties":{"note":"!"}}],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.035724Z","originalLastModified":"2026-12-26T08:24:46.035724Z"},"born":2}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'home', '{"language":"en"}', 2, 14, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"title":"Home","uriPathSegment":"home"},"propertyTypes":{"title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":2}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'ferries', '{"language":"en"}', 15, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"boats"},"propertyTypes":{"data":"array","title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.095434Z","originalLastModified":"2026-12-26T08:24:46.095434Z"},"born":4}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'ferries', '{"language":"en"}', 4, 15, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"ferries"},"propertyTypes":{"data":"array","title":"string","uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":4}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'gone', '{"language":"en"}', 9, 17, 'Site:Text', NULL, '{"nodeTypeName":"Site:Text","classification":"regular","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":9}');
INSERT INTO treering_default_contentgraph.nodes VALUES (19, 'fish', '{"language":"en"}', 20, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"fish"},"propertyTypes":{"uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":20}');
INSERT INTO treering_default_contentgraph.nodes VALUES (19, 'fish-main', '{"language":"en"}', 21, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":21}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'fish', '{"language":"en"}', 22, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"fish"},"propertyTypes":{"uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":22}');
INSERT INTO treering_default_contentgraph.nodes VALUES (0, 'fish-main', '{"language":"en"}', 23, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":23}');
INSERT INTO treering_default_contentgraph.nodes VALUES (24, 'home', '{"language":"en"}', 26, 9223372036854775807, 'Site:Page', '{market}', '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"title":"Draft","uriPathSegment":"home"},"propertyTypes":{"title":"string","uriPathSegment":"string"},"links":[{"name":"related","target":"market","properties":{"note":"!"}}],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.239079Z","originalLastModified":"2026-12-26T08:24:46.239079Z"},"born":2}');
INSERT INTO treering_default_contentgraph.nodes VALUES (27, 'fish', '{"language":"en"}', 28, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"fish"},"propertyTypes":{"uriPathSegment":"string"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z","lastModified":"2026-12-26T08:24:46.297587Z","originalLastModified":"2026-12-26T08:24:46.297587Z"},"born":22}');
INSERT INTO treering_default_contentgraph.nodes VALUES (29, 'treering-records', '{}', 30, 9223372036854775807, 'Treering:Records', NULL, '{"nodeTypeName":"Treering:Records","classification":"root","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.389590Z","originalCreated":"2026-12-26T08:24:46.389590Z"},"born":30}');
INSERT INTO treering_default_contentgraph.nodes VALUES (29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28', '{"language":"en"}', 31, 9223372036854775807, 'Treering:Record', NULL, '{"nodeTypeName":"Treering:Record","classification":"regular","properties":{"flowUri":"/ingest/1.json","flowCollections":["Orders"],"flowPermissions":{"clerk":["read"]},"flowMetadata":{"loads":[{"name":"orders/ingest","uri":"/ingest/1.json"}],"createdOn":"2026-12-26T08:24:46.388230+00:00","createdBy":"system","createdInFlow":"orders","createdByStep":"ingest","createdByJob":"f324482c-62b1-5854-bda6-5c137150ba94"},"flowEnvelope":{"headers":{},"triples":[],"instance":{"id":"1","price":"9.50"},"attachments":null}},"propertyTypes":{"flowUri":"string","flowCollections":"array","flowPermissions":"array","flowMetadata":"array","flowEnvelope":"array"},"timestamps":{"created":"2026-12-26T08:24:46.389590Z","originalCreated":"2026-12-26T08:24:46.389590Z"},"born":31}');
INSERT INTO treering_default_contentgraph.nodes VALUES (29, 'doc-18f424a62de42ffae33923409cde4372', '{"language":"en"}', 32, 9223372036854775807, 'Treering:Record', NULL, '{"nodeTypeName":"Treering:Record","classification":"regular","properties":{"flowUri":"/ingest/2.json","flowCollections":["Orders"],"flowPermissions":{"clerk":["read"]},"flowMetadata":{"loads":[{"name":"orders/ingest","uri":"/ingest/2.json"}],"createdOn":"2026-12-26T08:24:46.388318+00:00","createdBy":"system","createdInFlow":"orders","createdByStep":"ingest","createdByJob":"f324482c-62b1-5854-bda6-5c137150ba94"},"flowEnvelope":{"headers":{},"triples":[],"instance":{"id":"2","price":"12"},"attachments":null}},"propertyTypes":{"flowUri":"string","flowCollections":"array","flowPermissions":"array","flowMetadata":"array","flowEnvelope":"array"},"timestamps":{"created":"2026-12-26T08:24:46.389590Z","originalCreated":"2026-12-26T08:24:46.389590Z"},"born":32}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'root', '{"language":"fr"}', 1, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'root', '{"language":"de"}', 1, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'root', '{"language":"en"}', 1, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'home-main', '{"language":"en"}', 3, 9223372036854775807, '{"language":"en"}', 'home', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'home-main', '{"language":"de"}', 3, 9223372036854775807, '{"language":"en"}', 'home', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'ferries', '{"language":"en"}', 4, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'ferries-main', '{"language":"en"}', 5, 9223372036854775807, '{"language":"en"}', 'ferries', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'market', '{"language":"en"}', 6, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000200', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'market', '{"language":"de"}', 6, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000200', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'market-main', '{"language":"en"}', 7, 9223372036854775807, '{"language":"en"}', 'market', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'market-main', '{"language":"de"}', 7, 9223372036854775807, '{"language":"en"}', 'market', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'home-main', '{"language":"fr"}', 11, 9223372036854775807, '{"language":"fr"}', 'home', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'ferries', '{"language":"de"}', 12, 9223372036854775807, '{"language":"de"}', 'home', NULL, '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'ferries-main', '{"language":"de"}', 13, 9223372036854775807, '{"language":"de"}', 'ferries', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'ferries', '{"language":"de"}', 4, 12, '{"language":"en"}', 'home', NULL, '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'ferries-main', '{"language":"de"}', 5, 13, '{"language":"en"}', 'ferries', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'home', '{"language":"en"}', 16, 9223372036854775807, '{"language":"en"}', 'root', 'home', '80000000', '{new}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'home', '{"language":"de"}', 16, 9223372036854775807, '{"language":"en"}', 'root', 'home', '80000000', '{new}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'home', '{"language":"fr"}', 16, 9223372036854775807, '{"language":"fr"}', 'root', 'home', '80000000', '{new}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'home', '{"language":"en"}', 2, 16, '{"language":"en"}', 'root', 'home', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'home', '{"language":"de"}', 2, 16, '{"language":"en"}', 'root', 'home', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'home', '{"language":"fr"}', 10, 16, '{"language":"fr"}', 'root', 'home', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'hours', '{"language":"en"}', 18, 9223372036854775807, '{"language":"en"}', 'market-main', NULL, '80000000', '{disabled}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'hours', '{"language":"de"}', 18, 9223372036854775807, '{"language":"en"}', 'market-main', NULL, '80000000', '{disabled}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'gone', '{"language":"en"}', 9, 17, '{"language":"en"}', 'market-main', NULL, '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'gone', '{"language":"de"}', 9, 17, '{"language":"en"}', 'market-main', NULL, '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'hours', '{"language":"en"}', 8, 18, '{"language":"en"}', 'market-main', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'hours', '{"language":"de"}', 8, 18, '{"language":"en"}', 'market-main', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (19, 'fish', '{"language":"en"}', 20, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (19, 'fish', '{"language":"de"}', 20, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (19, 'fish-main', '{"language":"en"}', 21, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (19, 'fish-main', '{"language":"de"}', 21, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'fish', '{"language":"en"}', 22, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'fish', '{"language":"de"}', 22, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'fish-main', '{"language":"en"}', 23, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (0, 'fish-main', '{"language":"de"}', 23, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (24, 'fish', '{"language":"en"}', 25, 9223372036854775807, '{"language":"en"}', 'market', NULL, '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (24, 'fish', '{"language":"de"}', 25, 9223372036854775807, '{"language":"en"}', 'market', NULL, '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (27, 'fish', '{"language":"de"}', 28, 9223372036854775807, '{"language":"en"}', 'market', 'fish', '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (27, 'fish', '{"language":"en"}', 28, 9223372036854775807, '{"language":"en"}', 'market', 'fish', '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (29, 'treering-records', '{"language":"fr"}', 30, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (29, 'treering-records', '{"language":"de"}', 30, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (29, 'treering-records', '{"language":"en"}', 30, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28', '{"language":"en"}', 31, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28', '{"language":"de"}', 31, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000000', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (29, 'doc-18f424a62de42ffae33923409cde4372', '{"language":"en"}', 32, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000400', '{}');
INSERT INTO treering_default_contentgraph.placements VALUES (29, 'doc-18f424a62de42ffae33923409cde4372', '{"language":"de"}', 32, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000400', '{}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('live', 0, 1, '{"name": "live", "contentStreamId": "live", "stream": 0}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('draft', 19, 20, '{"name":"draft","baseName":"live","contentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3","stream":19,"inherited":[{"stream":0,"position":19}],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('live', 1, 19, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":1,"forkedSinceChange":false}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('live', 24, 9223372036854775807, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":22,"forkedSinceChange":true}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('live', 22, 24, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":22,"forkedSinceChange":false}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('live', 19, 22, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":1,"forkedSinceChange":true}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('draft', 20, 24, '{"name":"draft","baseName":"live","contentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3","stream":19,"inherited":[{"stream":0,"position":19}],"changedAt":20,"forkedSinceChange":false}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('draft', 24, 25, '{"name":"draft","baseName":"live","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","stream":24,"inherited":[{"stream":0,"position":24}],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('draft', 27, 9223372036854775807, '{"name":"draft","baseName":"live","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","stream":24,"inherited":[{"stream":0,"position":24}],"changedAt":25,"forkedSinceChange":true}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('nested', 28, 9223372036854775807, '{"name":"nested","baseName":"draft","contentStreamId":"7e97111a-4600-42ca-80f4-ef3667bcec06","stream":27,"inherited":[{"stream":24,"position":27},{"stream":0,"position":24}],"changedAt":28,"forkedSinceChange":false}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('nested', 27, 28, '{"name":"nested","baseName":"draft","contentStreamId":"7e97111a-4600-42ca-80f4-ef3667bcec06","stream":27,"inherited":[{"stream":24,"position":27},{"stream":0,"position":24}],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('draft', 25, 27, '{"name":"draft","baseName":"live","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","stream":24,"inherited":[{"stream":0,"position":24}],"changedAt":25,"forkedSinceChange":false}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('staging', 30, 9223372036854775807, '{"name":"staging","baseName":null,"contentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf","stream":29,"inherited":[],"changedAt":30,"forkedSinceChange":false}');
INSERT INTO treering_default_contentgraph.workspaces VALUES ('staging', 29, 30, '{"name":"staging","baseName":null,"contentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf","stream":29,"inherited":[],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default_urls.departures VALUES ('{"language":"en"}', '\xf8838219da8030c2fd74c71de46d05f0', 16, 'ferries', false);
INSERT INTO treering_default_urls.migrations VALUES ('treering.graph', 1, '2026-12-26 08:24:45.776966+00');
INSERT INTO treering_default_urls.migrations VALUES ('projection_worker.urls', 1, '2026-12-26 08:24:45.776966+00');
INSERT INTO treering_default_urls.moments VALUES (0, '-infinity');
INSERT INTO treering_default_urls.moments VALUES (9, '2026-12-26 08:24:45.916278+00');
INSERT INTO treering_default_urls.moments VALUES (14, '2026-12-26 08:24:46.035724+00');
INSERT INTO treering_default_urls.moments VALUES (16, '2026-12-26 08:24:46.095434+00');
INSERT INTO treering_default_urls.moments VALUES (18, '2026-12-26 08:24:46.140387+00');
INSERT INTO treering_default_urls.moments VALUES (24, '2026-12-26 08:24:46.175804+00');
INSERT INTO treering_default_urls.moments VALUES (26, '2026-12-26 08:24:46.239079+00');
INSERT INTO treering_default_urls.moments VALUES (28, '2026-12-26 08:24:46.297587+00');
INSERT INTO treering_default_urls.moments VALUES (29, '2026-12-26 08:24:46.354019+00');
INSERT INTO treering_default_urls.moments VALUES (32, '2026-12-26 08:24:46.38959+00');
INSERT INTO treering_default_urls.nodes VALUES (0, 'root', '{}', 1, 9223372036854775807, 'Site:Root', NULL, '{"nodeTypeName":"Site:Root","classification":"root","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":1}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'home', '{"language":"en"}', 2, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"home","createdAtPosition":2},"propertyTypes":{"uriPathSegment":"string","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":2}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'home-main', '{"language":"en"}', 3, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{"createdAtPosition":3},"propertyTypes":{"createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":3}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'ferries-main', '{"language":"en"}', 5, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{"createdAtPosition":5},"propertyTypes":{"createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":5}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'market', '{"language":"en"}', 6, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"market","createdAtPosition":6},"propertyTypes":{"uriPathSegment":"string","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":6}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'market-main', '{"language":"en"}', 7, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{"createdAtPosition":7},"propertyTypes":{"createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":7}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'hours', '{"language":"en"}', 8, 9223372036854775807, 'Site:Text', NULL, '{"nodeTypeName":"Site:Text","classification":"regular","properties":{"createdAtPosition":8},"propertyTypes":{"createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":8}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'home', '{"language":"fr"}', 10, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"home","createdAtPosition":2},"propertyTypes":{"uriPathSegment":"string","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":10}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'home-main', '{"language":"fr"}', 11, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{"createdAtPosition":3},"propertyTypes":{"createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":11}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'ferries', '{"language":"de"}', 12, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"ferries","createdAtPosition":4},"propertyTypes":{"uriPathSegment":"string","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":12}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'ferries-main', '{"language":"de"}', 13, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{"createdAtPosition":5},"propertyTypes":{"createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"},"born":13}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'ferries', '{"language":"en"}', 15, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"boats","createdAtPosition":4},"propertyTypes":{"uriPathSegment":"string","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.095434Z","originalLastModified":"2026-12-26T08:24:46.095434Z"},"born":4}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'ferries', '{"language":"en"}', 4, 15, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"ferries","createdAtPosition":4},"propertyTypes":{"uriPathSegment":"string","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":4}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'gone', '{"language":"en"}', 9, 17, 'Site:Text', NULL, '{"nodeTypeName":"Site:Text","classification":"regular","properties":{"createdAtPosition":9},"propertyTypes":{"createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"},"born":9}');
INSERT INTO treering_default_urls.nodes VALUES (19, 'fish', '{"language":"en"}', 20, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"fish","createdAtPosition":20},"propertyTypes":{"uriPathSegment":"string","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":20}');
INSERT INTO treering_default_urls.nodes VALUES (19, 'fish-main', '{"language":"en"}', 21, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{"createdAtPosition":21},"propertyTypes":{"createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":21}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'fish', '{"language":"en"}', 22, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"fish","createdAtPosition":22},"propertyTypes":{"uriPathSegment":"string","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":22}');
INSERT INTO treering_default_urls.nodes VALUES (0, 'fish-main', '{"language":"en"}', 23, 9223372036854775807, 'Site:Area', NULL, '{"nodeTypeName":"Site:Area","classification":"tethered","properties":{"createdAtPosition":23},"propertyTypes":{"createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z"},"born":23}');
INSERT INTO treering_default_urls.nodes VALUES (27, 'fish', '{"language":"en"}', 28, 9223372036854775807, 'Site:Page', NULL, '{"nodeTypeName":"Site:Page","classification":"regular","properties":{"uriPathSegment":"fish","createdAtPosition":22},"propertyTypes":{"uriPathSegment":"string","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.175804Z","originalCreated":"2026-12-26T08:24:46.175804Z","lastModified":"2026-12-26T08:24:46.297587Z","originalLastModified":"2026-12-26T08:24:46.297587Z"},"born":22}');
INSERT INTO treering_default_urls.nodes VALUES (29, 'treering-records', '{}', 30, 9223372036854775807, 'Treering:Records', NULL, '{"nodeTypeName":"Treering:Records","classification":"root","properties":{},"propertyTypes":{},"timestamps":{"created":"2026-12-26T08:24:46.389590Z","originalCreated":"2026-12-26T08:24:46.389590Z"},"born":30}');
INSERT INTO treering_default_urls.nodes VALUES (29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28', '{"language":"en"}', 31, 9223372036854775807, 'Treering:Record', NULL, '{"nodeTypeName":"Treering:Record","classification":"regular","properties":{"flowPermissions":{"clerk":["read"]},"createdAtPosition":31},"propertyTypes":{"flowPermissions":"array","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.389590Z","originalCreated":"2026-12-26T08:24:46.389590Z"},"born":31}');
INSERT INTO treering_default_urls.nodes VALUES (29, 'doc-18f424a62de42ffae33923409cde4372', '{"language":"en"}', 32, 9223372036854775807, 'Treering:Record', NULL, '{"nodeTypeName":"Treering:Record","classification":"regular","properties":{"flowPermissions":{"clerk":["read"]},"createdAtPosition":32},"propertyTypes":{"flowPermissions":"array","createdAtPosition":"integer"},"timestamps":{"created":"2026-12-26T08:24:46.389590Z","originalCreated":"2026-12-26T08:24:46.389590Z"},"born":32}');
INSERT INTO treering_default_urls.placements VALUES (0, 'root', '{"language":"fr"}', 1, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'root', '{"language":"de"}', 1, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'root', '{"language":"en"}', 1, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'home-main', '{"language":"en"}', 3, 9223372036854775807, '{"language":"en"}', 'home', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'home-main', '{"language":"de"}', 3, 9223372036854775807, '{"language":"en"}', 'home', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'ferries', '{"language":"en"}', 4, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'ferries-main', '{"language":"en"}', 5, 9223372036854775807, '{"language":"en"}', 'ferries', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'market', '{"language":"en"}', 6, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000200', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'market', '{"language":"de"}', 6, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000200', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'market-main', '{"language":"en"}', 7, 9223372036854775807, '{"language":"en"}', 'market', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'market-main', '{"language":"de"}', 7, 9223372036854775807, '{"language":"en"}', 'market', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'home-main', '{"language":"fr"}', 11, 9223372036854775807, '{"language":"fr"}', 'home', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'ferries', '{"language":"de"}', 12, 9223372036854775807, '{"language":"de"}', 'home', NULL, '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'ferries-main', '{"language":"de"}', 13, 9223372036854775807, '{"language":"de"}', 'ferries', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'ferries', '{"language":"de"}', 4, 12, '{"language":"en"}', 'home', NULL, '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'ferries-main', '{"language":"de"}', 5, 13, '{"language":"en"}', 'ferries', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'home', '{"language":"en"}', 16, 9223372036854775807, '{"language":"en"}', 'root', 'home', '80000000', '{new}');
INSERT INTO treering_default_urls.placements VALUES (0, 'home', '{"language":"de"}', 16, 9223372036854775807, '{"language":"en"}', 'root', 'home', '80000000', '{new}');
INSERT INTO treering_default_urls.placements VALUES (0, 'home', '{"language":"fr"}', 16, 9223372036854775807, '{"language":"fr"}', 'root', 'home', '80000000', '{new}');
INSERT INTO treering_default_urls.placements VALUES (0, 'home', '{"language":"en"}', 2, 16, '{"language":"en"}', 'root', 'home', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'home', '{"language":"de"}', 2, 16, '{"language":"en"}', 'root', 'home', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'home', '{"language":"fr"}', 10, 16, '{"language":"fr"}', 'root', 'home', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'hours', '{"language":"en"}', 18, 9223372036854775807, '{"language":"en"}', 'market-main', NULL, '80000000', '{disabled}');
INSERT INTO treering_default_urls.placements VALUES (0, 'hours', '{"language":"de"}', 18, 9223372036854775807, '{"language":"en"}', 'market-main', NULL, '80000000', '{disabled}');
INSERT INTO treering_default_urls.placements VALUES (0, 'gone', '{"language":"en"}', 9, 17, '{"language":"en"}', 'market-main', NULL, '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'gone', '{"language":"de"}', 9, 17, '{"language":"en"}', 'market-main', NULL, '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'hours', '{"language":"en"}', 8, 18, '{"language":"en"}', 'market-main', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'hours', '{"language":"de"}', 8, 18, '{"language":"en"}', 'market-main', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (19, 'fish', '{"language":"en"}', 20, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default_urls.placements VALUES (19, 'fish', '{"language":"de"}', 20, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default_urls.placements VALUES (19, 'fish-main', '{"language":"en"}', 21, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (19, 'fish-main', '{"language":"de"}', 21, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'fish', '{"language":"en"}', 22, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'fish', '{"language":"de"}', 22, 9223372036854775807, '{"language":"en"}', 'home', NULL, '80000800', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'fish-main', '{"language":"en"}', 23, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (0, 'fish-main', '{"language":"de"}', 23, 9223372036854775807, '{"language":"en"}', 'fish', 'main', '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (24, 'fish', '{"language":"de"}', 25, 9223372036854775807, '{"language":"en"}', 'market', NULL, '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (24, 'fish', '{"language":"en"}', 25, 9223372036854775807, '{"language":"en"}', 'market', NULL, '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (27, 'fish', '{"language":"de"}', 28, 9223372036854775807, '{"language":"en"}', 'market', 'fish', '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (27, 'fish', '{"language":"en"}', 28, 9223372036854775807, '{"language":"en"}', 'market', 'fish', '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (29, 'treering-records', '{"language":"fr"}', 30, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (29, 'treering-records', '{"language":"de"}', 30, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (29, 'treering-records', '{"language":"en"}', 30, 9223372036854775807, '{}', '', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28', '{"language":"en"}', 31, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (29, 'doc-57e9e9e84cef96fb501413ad1fd7bc28', '{"language":"de"}', 31, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000000', '{}');
INSERT INTO treering_default_urls.placements VALUES (29, 'doc-18f424a62de42ffae33923409cde4372', '{"language":"en"}', 32, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000400', '{}');
INSERT INTO treering_default_urls.placements VALUES (29, 'doc-18f424a62de42ffae33923409cde4372', '{"language":"de"}', 32, 9223372036854775807, '{"language":"en"}', 'treering-records', NULL, '80000400', '{}');
INSERT INTO treering_default_urls.workspaces VALUES ('live', 0, 1, '{"name": "live", "contentStreamId": "live", "stream": 0}');
INSERT INTO treering_default_urls.workspaces VALUES ('draft', 19, 20, '{"name":"draft","baseName":"live","contentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3","stream":19,"inherited":[{"stream":0,"position":19}],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default_urls.workspaces VALUES ('live', 1, 19, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":1,"forkedSinceChange":false}');
INSERT INTO treering_default_urls.workspaces VALUES ('live', 24, 9223372036854775807, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":22,"forkedSinceChange":true}');
INSERT INTO treering_default_urls.workspaces VALUES ('live', 22, 24, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":22,"forkedSinceChange":false}');
INSERT INTO treering_default_urls.workspaces VALUES ('live', 19, 22, '{"name":"live","baseName":null,"contentStreamId":"live","stream":0,"inherited":[],"changedAt":1,"forkedSinceChange":true}');
INSERT INTO treering_default_urls.workspaces VALUES ('draft', 20, 24, '{"name":"draft","baseName":"live","contentStreamId":"03c60012-d80d-4c38-9683-fd80c0a3f0c3","stream":19,"inherited":[{"stream":0,"position":19}],"changedAt":20,"forkedSinceChange":false}');
INSERT INTO treering_default_urls.workspaces VALUES ('draft', 24, 25, '{"name":"draft","baseName":"live","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","stream":24,"inherited":[{"stream":0,"position":24}],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default_urls.workspaces VALUES ('draft', 27, 9223372036854775807, '{"name":"draft","baseName":"live","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","stream":24,"inherited":[{"stream":0,"position":24}],"changedAt":25,"forkedSinceChange":true}');
INSERT INTO treering_default_urls.workspaces VALUES ('nested', 28, 9223372036854775807, '{"name":"nested","baseName":"draft","contentStreamId":"7e97111a-4600-42ca-80f4-ef3667bcec06","stream":27,"inherited":[{"stream":24,"position":27},{"stream":0,"position":24}],"changedAt":28,"forkedSinceChange":false}');
INSERT INTO treering_default_urls.workspaces VALUES ('nested', 27, 28, '{"name":"nested","baseName":"draft","contentStreamId":"7e97111a-4600-42ca-80f4-ef3667bcec06","stream":27,"inherited":[{"stream":24,"position":27},{"stream":0,"position":24}],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_default_urls.workspaces VALUES ('draft', 25, 27, '{"name":"draft","baseName":"live","contentStreamId":"e7908c78-60fd-4cc8-8d27-b646fcf8072e","stream":24,"inherited":[{"stream":0,"position":24}],"changedAt":25,"forkedSinceChange":false}');
INSERT INTO treering_default_urls.workspaces VALUES ('staging', 30, 9223372036854775807, '{"name":"staging","baseName":null,"contentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf","stream":29,"inherited":[],"changedAt":30,"forkedSinceChange":false}');
INSERT INTO treering_default_urls.workspaces VALUES ('staging', 29, 30, '{"name":"staging","baseName":null,"contentStreamId":"f7a546f3-a34e-4f6d-a22f-e409123c40bf","stream":29,"inherited":[],"changedAt":0,"forkedSinceChange":true}');
INSERT INTO treering_worker.copies OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'contentGraph', true, '{"": 1, "audit": 1, "assetUsage": 1}', 32, '5c97b51f-99e7-4833-b065-b0873b9caf24', 0, NULL, 0, NULL, 1);
INSERT INTO treering_worker.copies OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'urls', true, '{"": 1}', 32, '5c97b51f-99e7-4833-b065-b0873b9caf24', 0, NULL, 0, NULL, 0);
INSERT INTO treering_worker.flush_heads VALUES ('default', 17, 0, 0, '1f77f0a07ad9c89f', '7723525804778586606/00000001/16560');
INSERT INTO treering_worker.flushes VALUES ('default', 1, 9, 'AnyUrl_4d254737bee37aed UrlConflicts_4d254737bee37aed UrlOf_4d254737bee37aed_2e7ba49304823a75 UrlOf_4d254737bee37aed_696b1a244afeb214 UrlOf_4d254737bee37aed_dcd436371f221489 UrlOf_4d254737bee37aed_e0bfd0f550aa8471 UrlOf_4d254737bee37aed_f34d2978b728b27a UrlOf_4d254737bee37aed_f486910d9c3274f5 Url_4d254737bee37aed_4f2edc13a5d4636c Url_4d254737bee37aed_8b672c8592c3ffaa Url_4d254737bee37aed_a6d6291e1520239c Url_4d254737bee37aed_aa2c6f0ba92d980f Url_4d254737bee37aed_d4d6e21046a5140d Url_4d254737bee37aed_ea1b5f37b8d6ebdf UrlsBelow_4d254737bee37aed_2e7ba49304823a75 UrlsBelow_4d254737bee37aed_a218df9369a87246 UrlsBelow_4d254737bee37aed_b044c7809df9cb05 UrlsBelow_4d254737bee37aed_f486910d9c3274f5 UrlsIn_4d254737bee37aed_2e7ba49304823a75 UrlsIn_4d254737bee37aed_f486910d9c3274f5 UrlsOf_4d254737bee37aed_3f0ce512da3617aa UrlsOf_4d254737bee37aed_45a1dc1c1f1248a0 UrlsOf_4d254737bee37aed_b12136c9d7e5c987', NULL, '2026-12-26 08:24:45.958624+00');
INSERT INTO treering_worker.flushes VALUES ('default', 2, 9, 'AnyNode_364cfc8e70b2 AnyPlace_364cfc8e70b2 AssetUsage_default_logo ChildOf_364cfc8e70b2 ChildOf_364cfc8e70b2_ferries ChildOf_364cfc8e70b2_home ChildOf_364cfc8e70b2_market ChildOf_364cfc8e70b2_market-main ChildOf_364cfc8e70b2_root DescendantOf_364cfc8e70b2_ferries DescendantOf_364cfc8e70b2_home DescendantOf_364cfc8e70b2_market DescendantOf_364cfc8e70b2_market-main DescendantOf_364cfc8e70b2_root NodeType_364cfc8e70b2_Neos_ContentRepository-Root NodeType_364cfc8e70b2_Site-Area NodeType_364cfc8e70b2_Site-Page NodeType_364cfc8e70b2_Site-Root NodeType_364cfc8e70b2_Site-Text Node_364cfc8e70b2_ferries Node_364cfc8e70b2_ferries-main Node_364cfc8e70b2_gone Node_364cfc8e70b2_home Node_364cfc8e70b2_home-main Node_364cfc8e70b2_hours Node_364cfc8e70b2_market Node_364cfc8e70b2_market-main Node_364cfc8e70b2_root Place_364cfc8e70b2_ferries Place_364cfc8e70b2_ferries-main Place_364cfc8e70b2_gone Place_364cfc8e70b2_home Place_364cfc8e70b2_home-main Place_364cfc8e70b2_hours Place_364cfc8e70b2_market Place_364cfc8e70b2_market-main Place_364cfc8e70b2_root Workspaces_default', NULL, '2026-12-26 08:24:45.957149+00');
INSERT INTO treering_worker.flushes VALUES ('default', 3, 14, 'AnyUrl_4d254737bee37aed UrlConflicts_4d254737bee37aed UrlOf_4d254737bee37aed_b4310d07aff54672 Url_4d254737bee37aed_5f422b2cc7692a1e UrlsBelow_4d254737bee37aed_3dfb42c1babc7a61 UrlsIn_4d254737bee37aed_b4310d07aff54672 UrlsOf_4d254737bee37aed_45a1dc1c1f1248a0', NULL, '2026-12-26 08:24:46.051649+00');
INSERT INTO treering_worker.flushes VALUES ('default', 4, 14, 'AnyNode_364cfc8e70b2 AnyPlace_364cfc8e70b2 ChildOf_364cfc8e70b2_ferries ChildOf_364cfc8e70b2_home ChildOf_364cfc8e70b2_root DescendantOf_364cfc8e70b2_ferries DescendantOf_364cfc8e70b2_home DescendantOf_364cfc8e70b2_root NodeType_364cfc8e70b2_Site-Area NodeType_364cfc8e70b2_Site-Page Node_364cfc8e70b2_ferries Node_364cfc8e70b2_ferries-main Node_364cfc8e70b2_home Node_364cfc8e70b2_home-main Place_364cfc8e70b2_ferries Place_364cfc8e70b2_ferries-main Place_364cfc8e70b2_home Place_364cfc8e70b2_home-main ReferrerOf_364cfc8e70b2_market Workspaces_default', NULL, '2026-12-26 08:24:46.051494+00');
INSERT INTO treering_worker.flushes VALUES ('default', 5, 16, 'AnyUrl_4d254737bee37aed UrlConflicts_4d254737bee37aed UrlOf_4d254737bee37aed_696b1a244afeb214 Url_4d254737bee37aed_7f73555b81ee7bb7 Url_4d254737bee37aed_aa2c6f0ba92d980f UrlsBelow_4d254737bee37aed_2e7ba49304823a75 UrlsIn_4d254737bee37aed_2e7ba49304823a75 UrlsOf_4d254737bee37aed_3f0ce512da3617aa', NULL, '2026-12-26 08:24:46.106719+00');
INSERT INTO treering_worker.flushes VALUES ('default', 6, 16, 'AnyNode_364cfc8e70b2 AnyPlace_364cfc8e70b2 ChildOf_364cfc8e70b2_home ChildOf_364cfc8e70b2_root DescendantOf_364cfc8e70b2_home DescendantOf_364cfc8e70b2_root NodeType_364cfc8e70b2_Site-Page Node_364cfc8e70b2_ferries Node_364cfc8e70b2_home Place_364cfc8e70b2_home ReferrerOf_364cfc8e70b2_market Workspaces_default', NULL, '2026-12-26 08:24:46.110853+00');
INSERT INTO treering_worker.flushes VALUES ('default', 7, 18, 'AnyNode_364cfc8e70b2 AnyPlace_364cfc8e70b2 ChildOf_364cfc8e70b2_market-main DescendantOf_364cfc8e70b2_home DescendantOf_364cfc8e70b2_market DescendantOf_364cfc8e70b2_market-main DescendantOf_364cfc8e70b2_root NodeType_364cfc8e70b2_Site-Text Node_364cfc8e70b2_gone Node_364cfc8e70b2_hours Place_364cfc8e70b2_gone Place_364cfc8e70b2_hours Workspaces_default', NULL, '2026-12-26 08:24:46.150111+00');
INSERT INTO treering_worker.flushes VALUES ('default', 8, 24, 'AnyNode_364cfc8e70b2 AnyPlace_364cfc8e70b2 AssetUsage_default ChildOf_364cfc8e70b2_fish ChildOf_364cfc8e70b2_home DescendantOf_364cfc8e70b2_fish DescendantOf_364cfc8e70b2_home DescendantOf_364cfc8e70b2_root NodeType_364cfc8e70b2_Site-Area NodeType_364cfc8e70b2_Site-Page Node_364cfc8e70b2_fish Node_364cfc8e70b2_fish-main Place_364cfc8e70b2_fish Place_364cfc8e70b2_fish-main Workspace_daac07af5d2b Workspaces_default', NULL, '2026-12-26 08:24:46.206748+00');
INSERT INTO treering_worker.flushes VALUES ('default', 9, 24, 'AnyUrl_4d254737bee37aed UrlConflicts_4d254737bee37aed UrlOf_4d254737bee37aed_0421941800dc5bdf UrlOf_4d254737bee37aed_cc3e063c263d061e Url_4d254737bee37aed_9388b058f08ecc1e Url_4d254737bee37aed_9584c1eb45ed231b UrlsBelow_4d254737bee37aed_2e7ba49304823a75 UrlsBelow_4d254737bee37aed_f486910d9c3274f5 UrlsIn_4d254737bee37aed_2e7ba49304823a75 UrlsIn_4d254737bee37aed_f486910d9c3274f5 UrlsOf_4d254737bee37aed_978983f158a322b9 Urls_b4c566cab8dffbd3', NULL, '2026-12-26 08:24:46.20534+00');
INSERT INTO treering_worker.flushes VALUES ('default', 10, 26, 'AnyNode_daac07af5d2b AnyPlace_daac07af5d2b ChildOf_daac07af5d2b_home ChildOf_daac07af5d2b_market ChildOf_daac07af5d2b_root DescendantOf_daac07af5d2b_home DescendantOf_daac07af5d2b_market DescendantOf_daac07af5d2b_root NodeType_daac07af5d2b_Site-Page Node_daac07af5d2b_fish Node_daac07af5d2b_home Place_daac07af5d2b_fish ReferrerOf_daac07af5d2b_market Workspaces_default', NULL, '2026-12-26 08:24:46.259182+00');
INSERT INTO treering_worker.flushes VALUES ('default', 11, 26, 'AnyUrl_b4c566cab8dffbd3 UrlConflicts_b4c566cab8dffbd3 UrlOf_b4c566cab8dffbd3_0421941800dc5bdf UrlOf_b4c566cab8dffbd3_cc3e063c263d061e Url_b4c566cab8dffbd3_4d424147b5f817c7 Url_b4c566cab8dffbd3_9388b058f08ecc1e Url_b4c566cab8dffbd3_9584c1eb45ed231b Url_b4c566cab8dffbd3_b034cae41e36875c UrlsBelow_b4c566cab8dffbd3_2e7ba49304823a75 UrlsBelow_b4c566cab8dffbd3_e0bfd0f550aa8471 UrlsBelow_b4c566cab8dffbd3_f34d2978b728b27a UrlsBelow_b4c566cab8dffbd3_f486910d9c3274f5 UrlsIn_b4c566cab8dffbd3_2e7ba49304823a75 UrlsIn_b4c566cab8dffbd3_f486910d9c3274f5 UrlsOf_b4c566cab8dffbd3_978983f158a322b9', NULL, '2026-12-26 08:24:46.25892+00');
INSERT INTO treering_worker.flushes VALUES ('default', 12, 28, 'Urls_996a2c7209e15767', NULL, '2026-12-26 08:24:46.310145+00');
INSERT INTO treering_worker.flushes VALUES ('default', 13, 28, 'AssetUsage_default Workspace_f98950342d17 Workspaces_default', NULL, '2026-12-26 08:24:46.312965+00');
INSERT INTO treering_worker.flushes VALUES ('default', 14, 29, 'Urls_46607985f7b3cc3f', NULL, '2026-12-26 08:24:46.368648+00');
INSERT INTO treering_worker.flushes VALUES ('default', 15, 29, 'AssetUsage_default Workspace_ce49177992c7 Workspaces_default', NULL, '2026-12-26 08:24:46.36704+00');
INSERT INTO treering_worker.flushes VALUES ('default', 16, 32, 'AnyNode_ce49177992c7 AnyPlace_ce49177992c7 ChildOf_ce49177992c7 ChildOf_ce49177992c7_treering-records DescendantOf_ce49177992c7_treering-records NodeType_ce49177992c7_Neos_ContentRepository-Root NodeType_ce49177992c7_Treering-FlowDocument NodeType_ce49177992c7_Treering-Record NodeType_ce49177992c7_Treering-Records Node_ce49177992c7_doc-18f424a62de42ffae33923409cde4372 Node_ce49177992c7_doc-57e9e9e84cef96fb501413ad1fd7bc28 Node_ce49177992c7_treering-records Place_ce49177992c7_doc-18f424a62de42ffae33923409cde4372 Place_ce49177992c7_doc-57e9e9e84cef96fb501413ad1fd7bc28 Place_ce49177992c7_treering-records Workspaces_default', NULL, '2026-12-26 08:24:46.416664+00');
INSERT INTO treering_worker.flushes VALUES ('default', 17, 32, 'UrlConflicts_46607985f7b3cc3f', NULL, '2026-12-26 08:24:46.41672+00');
INSERT INTO treering_worker.hook_errors OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'contentGraph', 17, '{"at": "2026-12-26T08:24:46.156684Z", "hook": "failing", "trace": "Traceback (most recent call last):\n  File \"projection_worker/subscriptions/calls.py\", line 129, in hook\n    method(*arguments)\n  File \"tests/releases/0.1/hooks_0_1.py\", line 28, in on_after_event\n    raise ValueError(\"Something went.\")\nValueError: Something went.\n", "method": "on_after_event", "message": "ValueError: Something went.", "position": 17, "subscription": "contentGraph"}');
INSERT INTO treering_worker.migrations VALUES ('treering.postgres', 1, '2026-12-26 08:24:45.697963+00');
INSERT INTO treering_worker.migrations VALUES ('projection_worker', 1, '2026-12-26 08:24:45.71488+00');
INSERT INTO treering_worker.migrations VALUES ('projection_worker.queue', 1, '2026-12-26 08:24:45.72708+00');
INSERT INTO treering_worker.migrations VALUES ('projection_worker.purging', 1, '2026-12-26 08:24:45.73951+00');
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (2, '6c3b670c', 'default', 'search', 'content', 'after_edit', 'home', 14, '{"kinds":["updated"],"before":{"workspaceName":"live","point":{"language":"en"},"id":"home","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"}},"after":{"workspaceName":"live","point":{"language":"en"},"id":"home","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[{"name":"related","target":"market","properties":{"note":"!"}}],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.035724Z","originalLastModified":"2026-12-26T08:24:46.035724Z"}},"properties":[],"references":["related"],"position":14,"requestId":"e0f2e75cf09044c9a770d7e845393d65","author":"system","publishedFrom":null}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.051494+00', 0, 0, '', '', '2026-12-26 08:24:46.051494+00', NULL);
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (3, '73121cc3', 'default', 'search', 'content', 'after_edit', 'ferries', 14, '{"kinds":["updated"],"before":{"workspaceName":"live","point":{"language":"de"},"id":"ferries","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":null,"classification":"regular","parentId":"home","sortKey":"80000400","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"ferries"},"references":[],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"}},"after":{"workspaceName":"live","point":{"language":"de"},"id":"ferries","origin":{"language":"de"},"nodeTypeName":"Site:Page","name":null,"classification":"regular","parentId":"home","sortKey":"80000400","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"ferries"},"references":[],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"}},"properties":[],"references":[],"position":14,"requestId":"e0f2e75cf09044c9a770d7e845393d65","author":"system","publishedFrom":null}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.051494+00', 0, 0, '', '', '2026-12-26 08:24:46.051494+00', NULL);
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (4, 'e541b7d0', 'default', 'search', 'content', 'after_edit', 'ferries-main', 14, '{"kinds":["updated"],"before":{"workspaceName":"live","point":{"language":"de"},"id":"ferries-main","origin":{"language":"en"},"nodeTypeName":"Site:Area","name":"main","classification":"tethered","parentId":"ferries","sortKey":"80000000","properties":{},"references":[],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"}},"after":{"workspaceName":"live","point":{"language":"de"},"id":"ferries-main","origin":{"language":"de"},"nodeTypeName":"Site:Area","name":"main","classification":"tethered","parentId":"ferries","sortKey":"80000000","properties":{},"references":[],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"}},"properties":[],"references":[],"position":14,"requestId":"e0f2e75cf09044c9a770d7e845393d65","author":"system","publishedFrom":null}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.051494+00', 0, 0, '', '', '2026-12-26 08:24:46.051494+00', NULL);
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (5, '1c03ea99', 'default', 'search', 'content', 'after_edit', 'ferries', 16, '{"kinds":["updated"],"before":{"workspaceName":"live","point":{"language":"en"},"id":"ferries","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":null,"classification":"regular","parentId":"home","sortKey":"80000400","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"ferries"},"references":[],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"}},"after":{"workspaceName":"live","point":{"language":"en"},"id":"ferries","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":null,"classification":"regular","parentId":"home","sortKey":"80000400","properties":{"data":{"a":[1,2.5,null]},"title":"Fähren","uriPathSegment":"boats"},"references":[],"tags":[],"inheritedTags":["new"],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.095434Z","originalLastModified":"2026-12-26T08:24:46.095434Z"}},"properties":["uriPathSegment"],"references":[],"position":16,"requestId":"856fe4c80cba4bd8a0281a98f80d123f","author":"system","publishedFrom":null}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.110853+00', 0, 0, '', '', '2026-12-26 08:24:46.110853+00', NULL);
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (6, '39ea30f7', 'default', 'search', 'content', 'after_edit', 'home', 16, '{"kinds":["updated"],"before":{"workspaceName":"live","point":{"language":"de"},"id":"home","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[{"name":"related","target":"market","properties":{"note":"!"}}],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.035724Z","originalLastModified":"2026-12-26T08:24:46.035724Z"}},"after":{"workspaceName":"live","point":{"language":"de"},"id":"home","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[{"name":"related","target":"market","properties":{"note":"!"}}],"tags":["new"],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.035724Z","originalLastModified":"2026-12-26T08:24:46.035724Z"}},"properties":[],"references":[],"position":16,"requestId":"856fe4c80cba4bd8a0281a98f80d123f","author":"system","publishedFrom":null}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.110853+00', 0, 0, '', '', '2026-12-26 08:24:46.110853+00', NULL);
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (7, '2c7627d4', 'default', 'search', 'content', 'after_edit', 'home', 16, '{"kinds":["updated"],"before":{"workspaceName":"live","point":{"language":"en"},"id":"home","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[{"name":"related","target":"market","properties":{"note":"!"}}],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.035724Z","originalLastModified":"2026-12-26T08:24:46.035724Z"}},"after":{"workspaceName":"live","point":{"language":"en"},"id":"home","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[{"name":"related","target":"market","properties":{"note":"!"}}],"tags":["new"],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.035724Z","originalLastModified":"2026-12-26T08:24:46.035724Z"}},"properties":[],"references":[],"position":16,"requestId":"856fe4c80cba4bd8a0281a98f80d123f","author":"system","publishedFrom":null}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.110853+00', 0, 0, '', '', '2026-12-26 08:24:46.110853+00', NULL);
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (8, '6dbd98f9', 'default', 'search', 'content', 'after_edit', 'home', 16, '{"kinds":["updated"],"before":{"workspaceName":"live","point":{"language":"fr"},"id":"home","origin":{"language":"fr"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"}},"after":{"workspaceName":"live","point":{"language":"fr"},"id":"home","origin":{"language":"fr"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[],"tags":["new"],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:46.035724Z","originalCreated":"2026-12-26T08:24:46.035724Z"}},"properties":[],"references":[],"position":16,"requestId":"856fe4c80cba4bd8a0281a98f80d123f","author":"system","publishedFrom":null}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.110853+00', 0, 0, '', '', '2026-12-26 08:24:46.110853+00', NULL);
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (9, '2f6ff3bf', 'default', 'search', 'content', 'after_edit', 'hours', 18, '{"kinds":["hidden"],"before":{"workspaceName":"live","point":{"language":"de"},"id":"hours","origin":{"language":"en"},"nodeTypeName":"Site:Text","name":null,"classification":"regular","parentId":"market-main","sortKey":"80000000","properties":{"text":"From seven."},"references":[],"tags":[],"inheritedTags":["new"],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"}},"after":{"workspaceName":"live","point":{"language":"de"},"id":"hours","origin":{"language":"en"},"nodeTypeName":"Site:Text","name":null,"classification":"regular","parentId":"market-main","sortKey":"80000000","properties":{"text":"From seven."},"references":[],"tags":["disabled"],"inheritedTags":["new"],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"}},"properties":[],"references":[],"position":18,"requestId":"f7e87038e33f4d49b34a3a722379f415","author":"system","publishedFrom":null}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.150111+00', 0, 0, '', '', '2026-12-26 08:24:46.150111+00', NULL);
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (10, '1e25c94e', 'default', 'search', 'content', 'after_edit', 'hours', 18, '{"kinds":["hidden"],"before":{"workspaceName":"live","point":{"language":"en"},"id":"hours","origin":{"language":"en"},"nodeTypeName":"Site:Text","name":null,"classification":"regular","parentId":"market-main","sortKey":"80000000","properties":{"text":"From seven."},"references":[],"tags":[],"inheritedTags":["new"],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"}},"after":{"workspaceName":"live","point":{"language":"en"},"id":"hours","origin":{"language":"en"},"nodeTypeName":"Site:Text","name":null,"classification":"regular","parentId":"market-main","sortKey":"80000000","properties":{"text":"From seven."},"references":[],"tags":["disabled"],"inheritedTags":["new"],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"}},"properties":[],"references":[],"position":18,"requestId":"f7e87038e33f4d49b34a3a722379f415","author":"system","publishedFrom":null}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.150111+00', 0, 0, '', '', '2026-12-26 08:24:46.150111+00', NULL);
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (1, 'ec99859a', 'default', 'search', 'content', 'after_edit', 'home', 14, '{"kinds":["updated"],"before":{"workspaceName":"live","point":{"language":"de"},"id":"home","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z"}},"after":{"workspaceName":"live","point":{"language":"de"},"id":"home","origin":{"language":"en"},"nodeTypeName":"Site:Page","name":"home","classification":"regular","parentId":"root","sortKey":"80000000","properties":{"title":"Home","uriPathSegment":"home"},"references":[{"name":"related","target":"market","properties":{"note":"!"}}],"tags":[],"inheritedTags":[],"timestamps":{"created":"2026-12-26T08:24:45.916278Z","originalCreated":"2026-12-26T08:24:45.916278Z","lastModified":"2026-12-26T08:24:46.035724Z","originalLastModified":"2026-12-26T08:24:46.035724Z"}},"properties":[],"references":["related"],"position":14,"requestId":"e0f2e75cf09044c9a770d7e845393d65","author":"system","publishedFrom":null}', 'system', 0, NULL, 'error', NULL, 1, 1, 'The index is away.', '', '2026-12-26 08:24:46.051494+00', '2026-12-26 08:24:46.477875+00');
INSERT INTO treering_worker.queue_items OVERRIDING SYSTEM VALUE VALUES (11, 'f07d4214', 'default', 'search', 'shop', 'ordered', 'order-1', 0, '{"total":12}', 'system', 0, NULL, 'queued', '2026-12-26 08:24:46.487074+00', 0, 0, '', '', '2026-12-26 08:24:46.487074+00', NULL);
INSERT INTO treering_worker.queue_requests VALUES ('default', 'ac82f64c13e247538168b899fa312c3a', '2026-12-26 08:24:46.487074+00');
INSERT INTO treering_worker.queue_subscriptions VALUES ('default', 'content', 'after_edit', 'search', true, '{"nodeTypes": "", "properties": [], "workspaces": ["live"], "descendants": false}', 0, NULL, '2026-12-26 08:24:45.806214+00');
INSERT INTO treering_worker.queue_subscriptions VALUES ('default', 'shop', 'ordered', 'search', true, '{"nodeTypes": "", "properties": [], "workspaces": ["live"], "descendants": false}', 0, NULL, '2026-12-26 08:24:45.806214+00');
SELECT pg_catalog.setval('treering_default__log.job_records_number_seq', 2, true);
SELECT pg_catalog.setval('treering_default__log.jobs_number_seq', 1, true);
SELECT pg_catalog.setval('treering_worker.copies_id_seq', 2, true);
SELECT pg_catalog.setval('treering_worker.hook_errors_id_seq', 1, true);
SELECT pg_catalog.setval('treering_worker.queue_items_number_seq', 11, true);
ALTER TABLE ONLY treering_command.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (package, number);
ALTER TABLE ONLY treering_command.processes
    ADD CONSTRAINT processes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY treering_default__log.events
    ADD CONSTRAINT events_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY treering_default__log.job_items
    ADD CONSTRAINT job_items_pkey PRIMARY KEY (job, plan, turn);
ALTER TABLE ONLY treering_default__log.job_marks
    ADD CONSTRAINT job_marks_pkey PRIMARY KEY (job, key);
ALTER TABLE ONLY treering_default__log.job_records
    ADD CONSTRAINT job_records_pkey PRIMARY KEY (job, kind, number);
ALTER TABLE ONLY treering_default__log.job_uploads
    ADD CONSTRAINT job_uploads_pkey PRIMARY KEY (job, file, piece);
ALTER TABLE ONLY treering_default__log.jobs
    ADD CONSTRAINT jobs_number_key UNIQUE (number);
ALTER TABLE ONLY treering_default__log.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY treering_default__log.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (package, number);
ALTER TABLE ONLY treering_default__log.moments
    ADD CONSTRAINT moments_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY treering_default__log.requests
    ADD CONSTRAINT requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY treering_default_contentgraph.asset_mentions
    ADD CONSTRAINT asset_mentions_pkey PRIMARY KEY (asset, aggregate);
ALTER TABLE ONLY treering_default_contentgraph.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (package, number);
ALTER TABLE ONLY treering_default_contentgraph.moments
    ADD CONSTRAINT moments_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY treering_default_urls.departures
    ADD CONSTRAINT departures_pkey PRIMARY KEY (point, digest, "position");
ALTER TABLE ONLY treering_default_urls.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (package, number);
ALTER TABLE ONLY treering_default_urls.moments
    ADD CONSTRAINT moments_pkey PRIMARY KEY ("position");
ALTER TABLE ONLY treering_worker.copies
    ADD CONSTRAINT copies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY treering_worker.copies
    ADD CONSTRAINT copies_repository_subscription_is_serving_key UNIQUE (repository, subscription, is_serving);
ALTER TABLE ONLY treering_worker.flush_heads
    ADD CONSTRAINT flush_heads_pkey PRIMARY KEY (repository);
ALTER TABLE ONLY treering_worker.flushes
    ADD CONSTRAINT flushes_pkey PRIMARY KEY (repository, sequence);
ALTER TABLE ONLY treering_worker.hook_errors
    ADD CONSTRAINT hook_errors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY treering_worker.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (package, number);
ALTER TABLE ONLY treering_worker.processes
    ADD CONSTRAINT processes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY treering_worker.purgers
    ADD CONSTRAINT purgers_pkey PRIMARY KEY (repository, name);
ALTER TABLE ONLY treering_worker.queue_items
    ADD CONSTRAINT queue_items_pkey PRIMARY KEY (number);
ALTER TABLE ONLY treering_worker.queue_requests
    ADD CONSTRAINT queue_requests_pkey PRIMARY KEY (repository, request_id);
ALTER TABLE ONLY treering_worker.queue_subscriptions
    ADD CONSTRAINT queue_subscriptions_pkey PRIMARY KEY (repository, module, event, subscriber);
CREATE INDEX events_by_aggregate ON treering_default__log.events USING btree (aggregate, "position") WHERE (aggregate IS NOT NULL);
CREATE INDEX events_by_stream ON treering_default__log.events USING btree (stream, "position") WHERE (stream IS NOT NULL);
CREATE UNIQUE INDEX head_is_single ON treering_default__log.head USING btree ((true));
CREATE INDEX job_keys_by_key ON treering_default__log.job_keys USING btree (job, key, item);
CREATE INDEX jobs_by_end ON treering_default__log.jobs USING btree (ended_at) WHERE (ended_at IS NOT NULL);
CREATE UNIQUE INDEX jobs_run_alone ON treering_default__log.jobs USING btree ((true)) WHERE (owner IS NOT NULL);
CREATE INDEX jobs_with_scratch ON treering_default__log.jobs USING btree (number) WHERE has_scratch;
CREATE INDEX moments_by_time ON treering_default__log.moments USING btree (recorded_at, "position");
CREATE INDEX nodes_by_aggregate ON treering_default__log.nodes USING btree (aggregate, stream, valid_to, origin);
CREATE INDEX nodes_by_end ON treering_default__log.nodes USING btree (valid_to) WHERE (valid_to < '9223372036854775807'::bigint);
CREATE INDEX nodes_by_property ON treering_default__log.nodes USING gin ((((body -> 'properties'::text))::jsonb) jsonb_path_ops) WITH (gin_pending_list_limit='512');
CREATE INDEX nodes_by_reference_target ON treering_default__log.nodes USING gin (reference_targets) WITH (gin_pending_list_limit='256') WHERE (reference_targets IS NOT NULL);
CREATE INDEX nodes_by_stream ON treering_default__log.nodes USING btree (stream, valid_from) WHERE (valid_from > 0);
CREATE INDEX nodes_by_type ON treering_default__log.nodes USING btree (node_type, aggregate) WHERE (node_type IS NOT NULL);
CREATE INDEX placements_by_aggregate ON treering_default__log.placements USING btree (aggregate, stream, valid_to, point);
CREATE INDEX placements_by_end ON treering_default__log.placements USING btree (valid_to) WHERE (valid_to < '9223372036854775807'::bigint);
CREATE INDEX placements_by_name ON treering_default__log.placements USING btree ((((parent || '/'::text) || name))) WHERE (name IS NOT NULL);
CREATE INDEX placements_by_parent ON treering_default__log.placements USING btree (parent, point, stream, "left"(sort_key, 256), valid_to) WHERE (parent IS NOT NULL);
CREATE INDEX placements_by_stream ON treering_default__log.placements USING btree (stream, valid_from) WHERE (valid_from > 0);
CREATE INDEX requests_by_time ON treering_default__log.requests USING btree (recorded_at);
CREATE INDEX workspaces_by_name ON treering_default__log.workspaces USING btree (name, valid_to);
CREATE INDEX moments_by_time ON treering_default_contentgraph.moments USING btree (recorded_at, "position");
CREATE INDEX nodes_by_aggregate ON treering_default_contentgraph.nodes USING btree (aggregate, stream, valid_to, origin);
CREATE INDEX nodes_by_end ON treering_default_contentgraph.nodes USING btree (valid_to) WHERE (valid_to < '9223372036854775807'::bigint);
CREATE INDEX nodes_by_property ON treering_default_contentgraph.nodes USING gin ((((body -> 'properties'::text))::jsonb) jsonb_path_ops) WITH (gin_pending_list_limit='512');
CREATE INDEX nodes_by_reference_target ON treering_default_contentgraph.nodes USING gin (reference_targets) WITH (gin_pending_list_limit='256') WHERE (reference_targets IS NOT NULL);
CREATE INDEX nodes_by_stream ON treering_default_contentgraph.nodes USING btree (stream, valid_from) WHERE (valid_from > 0);
CREATE INDEX nodes_by_type ON treering_default_contentgraph.nodes USING btree (node_type, aggregate) WHERE (node_type IS NOT NULL);
CREATE INDEX placements_by_aggregate ON treering_default_contentgraph.placements USING btree (aggregate, stream, valid_to, point);
CREATE INDEX placements_by_end ON treering_default_contentgraph.placements USING btree (valid_to) WHERE (valid_to < '9223372036854775807'::bigint);
CREATE INDEX placements_by_name ON treering_default_contentgraph.placements USING btree ((((parent || '/'::text) || name))) WHERE (name IS NOT NULL);
CREATE INDEX placements_by_parent ON treering_default_contentgraph.placements USING btree (parent, point, stream, "left"(sort_key, 256), valid_to) WHERE (parent IS NOT NULL);
CREATE INDEX placements_by_stream ON treering_default_contentgraph.placements USING btree (stream, valid_from) WHERE (valid_from > 0);
CREATE INDEX workspaces_by_name ON treering_default_contentgraph.workspaces USING btree (name, valid_to);
CREATE INDEX moments_by_time ON treering_default_urls.moments USING btree (recorded_at, "position");
CREATE INDEX nodes_by_aggregate ON treering_default_urls.nodes USING btree (aggregate, stream, valid_to, origin);
CREATE INDEX nodes_by_end ON treering_default_urls.nodes USING btree (valid_to) WHERE (valid_to < '9223372036854775807'::bigint);
CREATE INDEX nodes_by_property ON treering_default_urls.nodes USING gin ((((body -> 'properties'::text))::jsonb) jsonb_path_ops) WITH (gin_pending_list_limit='512');
CREATE INDEX nodes_by_reference_target ON treering_default_urls.nodes USING gin (reference_targets) WITH (gin_pending_list_limit='256') WHERE (reference_targets IS NOT NULL);
CREATE INDEX nodes_by_segment ON treering_default_urls.nodes USING btree ((((body -> 'properties'::text) ->> 'uriPathSegment'::text))) WHERE (((body -> 'properties'::text) ->> 'uriPathSegment'::text) IS NOT NULL);
CREATE INDEX nodes_by_stream ON treering_default_urls.nodes USING btree (stream, valid_from) WHERE (valid_from > 0);
CREATE INDEX nodes_by_type ON treering_default_urls.nodes USING btree (node_type, aggregate) WHERE (node_type IS NOT NULL);
CREATE INDEX placements_by_aggregate ON treering_default_urls.placements USING btree (aggregate, stream, valid_to, point);
CREATE INDEX placements_by_end ON treering_default_urls.placements USING btree (valid_to) WHERE (valid_to < '9223372036854775807'::bigint);
CREATE INDEX placements_by_name ON treering_default_urls.placements USING btree ((((parent || '/'::text) || name))) WHERE (name IS NOT NULL);
CREATE INDEX placements_by_parent ON treering_default_urls.placements USING btree (parent, point, stream, "left"(sort_key, 256), valid_to) WHERE (parent IS NOT NULL);
CREATE INDEX placements_by_stream ON treering_default_urls.placements USING btree (stream, valid_from) WHERE (valid_from > 0);
CREATE INDEX workspaces_by_name ON treering_default_urls.workspaces USING btree (name, valid_to);
CREATE INDEX hook_errors_by_position ON treering_worker.hook_errors USING btree ("position") WHERE ("position" IS NOT NULL);
CREATE INDEX hook_errors_by_subscription ON treering_worker.hook_errors USING btree (repository, subscription, id);
CREATE INDEX queue_items_by_status ON treering_worker.queue_items USING btree ((((repository || ' '::text) || status)), ((number + 0)));
CREATE INDEX queue_items_due ON treering_worker.queue_items USING btree (subscriber, repository, due_at, number) WHERE (due_at IS NOT NULL);
CREATE INDEX queue_items_in_line ON treering_worker.queue_items USING btree (key, subscriber, module, repository, "position", number) WHERE ((key IS NOT NULL) AND (finished_at IS NULL));
CREATE INDEX queue_requests_by_age ON treering_worker.queue_requests USING btree (created_at);
CREATE INDEX queue_subscriptions_awaiting_existing ON treering_worker.queue_subscriptions USING btree (subscriber) WHERE (existing_cursor IS NOT NULL);
ALTER TABLE ONLY treering_default__log.job_records
    ADD CONSTRAINT job_records_job_fkey FOREIGN KEY (job) REFERENCES treering_default__log.jobs(id) ON DELETE CASCADE;
