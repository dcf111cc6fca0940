"""Reading users' SQL as the server does."""

import psycopg
import pytest

from projection_worker.users_sql.steps import Kind, SqlRefused, steps_of

# In each, the word COMMIT or END is a statement or only looks like one.
TEXTS = [
    "SELECT '; COMMIT'",
    "SELECT 'a''; COMMIT'",
    r"SELECT E'\'; COMMIT'",
    r"SELECT E'\\'; COMMIT",
    "SELECT E'a' -- '\n '\\'; COMMIT'",
    r"SELECT '\'; COMMIT --'",
    r"SELECT date'2020-01-01'; COMMIT",
    'SELECT 1 AS "; COMMIT"',
    'SELECT 1 AS """"; commit',
    "SELECT $$; COMMIT$$, $a$ $$; COMMIT $a$",
    "SELECT 1 AS a$b$; COMMIT --$b$",
    "SELECT $é$'$é$; COMMIT --'",
    "/* /* */ ; COMMIT */ SELECT 1",
    "/*/ */ COMMIT",
    "SELECT 1 +/* ' */ 1; COMMIT --'",
    "-- x\rCOMMIT",
    ";;\f\tCoMMit  WORK;",
    "SELECT begin atomic FROM (SELECT 1 AS begin) AS _; COMMIT",
    "CREATE FUNCTION pg_temp.f() RETURNS int BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END",
    "CREATE OR REPLACE PROCEDURE pg_temp.p() BEGIN ATOMIC END; END",
    "DO $$ BEGIN PERFORM 1; END $$",
    "PREPARE transaction AS SELECT 1; DEALLOCATE transaction",
    f"SELECT '{'x' * 3_000}'; COMMIT",
]


@pytest.mark.parametrize("standard_strings", [True, False])
def test_it_sees_as_many_statements_as_the_server_and_the_same_ends(
    treering_postgres, standard_strings
):
    with psycopg.connect(treering_postgres, autocommit=True) as connection:
        connection.execute(f"SET standard_conforming_strings = {standard_strings}")
        for text in TEXTS:
            connection.execute("BEGIN")
            cursor = connection.execute(text.encode(), prepare=False)
            ends = [each.statusmessage == "COMMIT" for each in cursor.results()]
            connection.execute("ROLLBACK")
            steps = steps_of(text.encode(), standard_strings)
            assert [each.kind is Kind.END for each in steps] == ends, text


@pytest.mark.parametrize(
    "text",
    [
        "COMMIT AND CHAIN",
        "ROLLBACK PREPARED 'x'",
        "START TRANSACTION READ ONLY",
        "PREPARE TRANSACTION 'x'",
        "SET LOCAL TRANSACTION ISOLATION LEVEL SERIALIZABLE",
        'SAVEPOINT U&"x"',
        "DISCARD ALL",
        "CLOSE ALL",
        "DEALLOCATE PREPARE ALL",
        "DEALLOCATE _pg3_0",
        "DO $$ BEGIN EXECUTE 'deallocate all'; END $$",
        "SET NAMES 'LATIN1'",
        "SET LOCAL idle_in_transaction_session_timeout TO 5",
        "SELECT pg_catalog.set_config('transaction_timeout', '1s', true)",
    ],
)
def test_what_would_reach_beyond_its_call_is_refused(text):
    with pytest.raises(SqlRefused):
        steps_of(text.encode(), True)


def test_the_settings_at_the_head_of_a_dump_are_accepted():
    head = b"""SET idle_in_transaction_session_timeout = 0; SET client_encoding = 'UTF8';
        SELECT pg_catalog.set_config('search_path', '', false);"""
    assert [each.kind for each in steps_of(head, True)] == [Kind.SETTING] * 3
