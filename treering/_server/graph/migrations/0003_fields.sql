-- What nodes hold, for lookups by name and value. `fields.py` says what the columns mean.
CREATE TABLE fields (
    stream bigint NOT NULL,
    aggregate text COLLATE "C" NOT NULL,
    origin text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    kind smallint NOT NULL,
    number double precision NOT NULL,
    text text COLLATE "C" NOT NULL,
    valid_from bigint NOT NULL,
    valid_to bigint NOT NULL
);

-- Null for what is no time. The offset is applied by hand: PostgreSQL reads none above 16 hours.
CREATE FUNCTION seconds_of(value text) RETURNS double precision LANGUAGE plpgsql AS $$
DECLARE
    part text[] := regexp_match(value,
        '^(\d{4}-\d\d-\d\d)(?:[T ]((?:[01]\d|2[0-3]):[0-5]\d)(?:(:[0-5]\d)(?:\.\d+)?)?'
        '(?:Z|([+-])([01]\d|2[0-3])(:?[0-5]\d|:[0-5]\d:[0-5]\d)?)?)?$');
    clock time := coalesce(part[2] || coalesce(part[3], ''), '00:00');
    ahead interval := part[4] || part[5] || ':' || coalesce(ltrim(part[6], ':'), '00');
BEGIN
    RETURN extract(epoch FROM part[1]::date + clock - coalesce(ahead, '0'));
EXCEPTION WHEN data_exception THEN
    RETURN NULL;
END $$;

INSERT INTO fields
SELECT stream, aggregate, origin, left(found.name, 255), found.kind, found.number, found.text,
    valid_from, valid_to
FROM nodes, LATERAL (
    SELECT name,
        CASE WHEN seconds IS NOT NULL THEN 3 ELSE CASE type
            WHEN 'null' THEN 0 WHEN 'boolean' THEN 1 WHEN 'number' THEN 2 WHEN 'string' THEN 4 ELSE 5
        END END,
        CASE type
            WHEN 'boolean' THEN value::boolean::integer
            WHEN 'number' THEN value::double precision
            ELSE coalesce(seconds, 0)
        END,
        CASE WHEN type = 'string' AND seconds IS NULL THEN left(value, 128) ELSE '' END
    FROM (
        SELECT key, json_typeof(value), value #>> '{}', CASE
            WHEN body -> 'propertyTypes' ->> key ~ '^\\?DateTime(Immutable|Interface)?$'
            THEN seconds_of(value #>> '{}')
        END
        FROM json_each(body -> 'properties') OFFSET 0
    ) AS property (name, type, value, seconds)
    UNION
    SELECT '>' || (link ->> 'name'), 0, 0, '' FROM json_array_elements(body -> 'links') AS link
    UNION
    SELECT '>.' || name, 0, 0, ''
    FROM json_array_elements(body -> 'links') AS link, json_object_keys(link -> 'properties') AS name
    UNION
    SELECT '<' || (link ->> 'target'), 0, 0, left(link ->> 'name', 255) || chr(1)
        || lpad((row_number() OVER (PARTITION BY link ->> 'name' ORDER BY place) - 1)::text, 6, '0')
    FROM json_array_elements(body -> 'links') WITH ORDINALITY AS listed (link, place)
) AS found (name, kind, number, text);

DROP FUNCTION seconds_of;
