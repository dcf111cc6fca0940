-- Calls that have outlasted their timeout. No foreign key: a row is added while its copy is locked.
CREATE TABLE timed_out_calls (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    copy bigint NOT NULL,
    -- Tells the call from the others of its hook and method.
    occasion text NOT NULL,
    failure jsonb NOT NULL,
    -- A batch has stored it as an error. It stays until its method returns in time again.
    is_reported boolean NOT NULL DEFAULT false
);

CREATE TABLE suspensions (
    repository text NOT NULL,
    subscription text NOT NULL,
    hook text NOT NULL,
    after_position bigint NOT NULL,
    cause jsonb NOT NULL,
    PRIMARY KEY (repository, subscription, hook)
);
