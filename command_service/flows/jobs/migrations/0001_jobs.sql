CREATE TABLE jobs (
    id text COLLATE "C" PRIMARY KEY,
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    flow text NOT NULL,
    is_listed boolean NOT NULL,
    file_names json NOT NULL,
    state json NOT NULL,
    -- Rises with every change. A process may only write for the version that it left.
    version bigint NOT NULL DEFAULT 0,
    -- The process that runs it.
    owner text,
    ended_at timestamptz,
    has_scratch boolean NOT NULL DEFAULT true
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX jobs_run_alone ON jobs ((true)) WHERE owner IS NOT NULL;
CREATE INDEX jobs_with_scratch ON jobs (number) WHERE has_scratch;
CREATE INDEX jobs_by_end ON jobs (ended_at) WHERE ended_at IS NOT NULL;

-- A job's errors and batch records.
CREATE TABLE job_records (
    job text COLLATE "C" NOT NULL REFERENCES jobs ON DELETE CASCADE,
    kind text COLLATE "C" NOT NULL,
    number bigint GENERATED ALWAYS AS IDENTITY,
    body json NOT NULL,
    PRIMARY KEY (job, kind, number)
);

-- The rest is scratch, which goes when its job has ended.

CREATE TABLE job_uploads (
    job text COLLATE "C" NOT NULL,
    file integer NOT NULL,
    piece integer NOT NULL,
    data bytea NOT NULL,
    stored_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (job, file, piece)
);

-- A step's input. Each try at collecting it is a plan of its own, so a process that has lost its
-- job cannot disturb its successor.
CREATE TABLE job_items (
    job text COLLATE "C" NOT NULL,
    plan bigint NOT NULL,
    turn bigint NOT NULL,
    body json NOT NULL,
    PRIMARY KEY (job, plan, turn)
);

-- What a plan wants to look up later: match keys, and which item yields which URI.
CREATE TABLE job_keys (
    job text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    item bigint NOT NULL,
    body json NOT NULL
);
CREATE INDEX job_keys_by_key ON job_keys (job, key, item);

-- What committed batches have dealt with, whether or not they had to write it.
CREATE TABLE job_marks (
    job text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    PRIMARY KEY (job, key)
);
