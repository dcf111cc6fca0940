import json
import subprocess

import pytest
from typer.testing import CliRunner

from command_service.command_servicer import PROCESS_SCHEMA
from command_service.flows.jobs import scratch
from command_service.flows.running.submission import Submission
from command_service.log.event_log import schema_of
from tests.flows import extensions
from tests.flows.shop import (
    counts,
    flow,
    hook,
    ingest,
    interceptor,
    mapping,
    numbered,
)
from tests.site import DIMENSIONS
from treering.cli.main import app
from treering.errors import InvalidArgumentException, JobNotFound
from treering.flows import JobStatus, StepStatus
from treering.testing import eventually
from treering.testing.process import TREERING
from treering.v1 import flow_service_pb2 as pb

TITLES = mapping("Shop:Product", {"title": "title"})
HELD = flow(ingest(key=[], batchSize=2, interceptors=[interceptor("hold_in_process")]))
RAGGED = "id,title\n1,a\n2,b\n3,c\n4\n5,e\n6,f\n"


def hold_at_second_batch(shop, rows):
    job = shop.flows.start("load", [shop.file(numbered(rows))])
    extensions.go.release()
    assert extensions.arrived.acquire(timeout=30) and extensions.arrived.acquire(timeout=30)
    return job


def rows_in(shop, table):
    return shop.sandbox.sql(f"SELECT count(*) FROM {schema_of('default')}.{table}")[0][0]


def test_stop_on_error_counts_unwritten_items_as_failed(open_shop):
    shop = open_shop(load=flow(ingest(), TITLES, batchSize=2))
    job = shop.run("load", RAGGED, options={"stopOnError": True})
    assert (job.status, len(job.step_responses)) == (JobStatus.STOP_ON_ERROR, 1)
    assert (job.step_responses[0].status, counts(job)) == (StepStatus.FAILED, (6, 2, 2))
    assert list(shop.documents()) == ["/1.json", "/2.json"]

    job = shop.run("load", RAGGED, options={"stepOptions": {"1": {"sourceFormat": "csv"}}})
    assert (job.status, counts(job), counts(job, 1)) == ("finishedWithErrors", (6, 5, 1), (5, 5, 0))


def test_all_errors_can_be_listed_and_a_failed_step_does_not_stop_the_next(open_shop):
    nowhere = TITLES | {"name": "nowhere", "sourceDatabase": "absent"}
    shop = open_shop(load=flow(ingest(enableBatchOutput="never"), nowhere, TITLES))
    job = shop.run("load", "id,title\n" + ",x\n" * 1_005)

    assert [x.status for x in job.step_responses] == ["failed", "failed", "completed"]
    assert (len(job.step_responses[0].errors), counts(job, 1)) == (10, (0, 0, 0))
    errors = shop.errors(job)
    assert (len(errors), errors[-1]) == (1_006, "Step 2: The workspace 'absent' does not exist.")
    assert not list(shop.flows.batches(job.job_id))


def test_a_canceled_job_writes_no_further_batch_and_frees_the_queue(open_shop):
    shop = open_shop(load=HELD, other=flow(ingest(collections=["Other"])))
    job = hold_at_second_batch(shop, 6)
    waiting = shop.flows.start("other", [shop.file(numbered(1))])
    watched = shop.flows.watch(job.job_id)
    assert counts(next(watched)) == (6, 2, 0)
    assert [x.status for x in shop.flows.jobs()] == [JobStatus.STARTED, JobStatus.RUNNING]

    shop.flows.cancel(job.job_id)
    extensions.go.release()
    assert shop.flows.wait(waiting.job_id).status is JobStatus.FINISHED
    (last,) = watched
    assert (last.status, last.step_responses[0].status, counts(last)) == (
        "canceled",
        "canceled",
        (6, 2, 0),
    )
    assert len(shop.documents("staging", "Raw")) == 2
    eventually(lambda: rows_in(shop, "job_uploads") + rows_in(shop, "job_items") == 0)
    with pytest.raises(JobNotFound):
        shop.flows.cancel("absent")


@pytest.mark.slow
def test_a_process_that_has_lost_its_job_cannot_write_its_batch(open_shop):
    shop = open_shop(load=HELD)
    job = hold_at_second_batch(shop, 4)
    # As if the first replica had fallen silent.
    shop.sandbox.sql(f"UPDATE {schema_of('default')}.jobs SET owner = 'silent'")
    shop.sandbox.start_command_service()
    assert extensions.arrived.acquire(timeout=30)
    extensions.go.release(2)

    assert counts(shop.flows.wait(job.job_id)) == (4, 4, 0)
    shop.sandbox.restart_command_service()
    assert len(shop.documents()) == 4
    assert counts(shop.flows.job(job.job_id)) == (4, 4, 0)


@pytest.mark.slow
def test_a_batch_that_loses_the_database_runs_again_and_does_not_fail(open_shop):
    shop = open_shop(
        load=flow(ingest(batchSize=2, interceptors=[interceptor("read_after_a_pause")]))
    )
    job = shop.flows.start("load", [shop.file(numbered(4))])
    assert extensions.arrived.acquire(timeout=30)
    shop.sandbox.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND application_name LIKE 'treering-%'"
    )
    extensions.go.release()

    job = shop.flows.wait(job.job_id)
    assert (job.status, counts(job)) == (JobStatus.FINISHED, (4, 4, 0))
    assert shop.documents()["/3.json"].instance["before"] == 2


@pytest.mark.slow
def test_input_that_a_failover_has_lost_is_collected_again(open_shop, monkeypatch):
    shop, schema = open_shop(load=flow(ingest())), schema_of("default")
    save, lost = scratch.Collector.save, []

    def lose_the_first(collector):
        ((version,),) = shop.sandbox.sql(f"SELECT version FROM {schema}.jobs")
        save(collector)
        if not lost:
            lost.extend(shop.sandbox.sql(f"DELETE FROM {schema}.job_items RETURNING turn"))
            shop.sandbox.sql(f"UPDATE {schema}.jobs SET version = %s", [version])

    monkeypatch.setattr(scratch, "_ROWS_AT_ONCE", 2)
    monkeypatch.setattr(scratch.Collector, "save", lose_the_first)
    assert counts(shop.run("load", numbered(3))) == (3, 3, 0)
    assert len(lost) == 2


def test_an_upload_that_a_failover_has_cut_short_is_sent_again(open_shop, monkeypatch):
    shop, require_files, lost = open_shop(load=flow(ingest())), Submission.require_files, []

    def lose_the_first(submission):
        if not lost:
            uploads = f"{schema_of('default')}.job_uploads"
            lost.extend(shop.sandbox.sql(f"DELETE FROM {uploads} RETURNING piece"))
        require_files(submission)

    monkeypatch.setattr(Submission, "require_files", lose_the_first)
    assert counts(shop.run("load", numbered(3))) == (3, 3, 0)
    assert lost


def test_a_broken_upload_starts_no_job_and_leaves_nothing(open_shop):
    shop = open_shop(load=flow(ingest()))
    message = pb.StartJobRequest(flow="load", file_name="a.csv", data=b"id\n1\n")
    with pytest.raises(InvalidArgumentException, match="`last`"):
        shop.flows._peer.call(shop.flows._stub.StartJob, iter([message]))
    assert (list(shop.flows.jobs()), rows_in(shop, "job_uploads")) == ([], 0)


@pytest.mark.slow
def test_a_job_survives_its_client_and_a_killed_service_and_writes_no_batch_twice(
    open_shop, tmp_path
):
    held = interceptor("hold_third_batch", "beforeMain", gate=str(tmp_path))
    load = ingest(key=[], batchSize=2, customHook=hook("audit", True), interceptors=[held])
    shop = open_shop(load=flow(load))
    sandbox, address = shop.sandbox, shop.sandbox.command_service.address
    root = extensions.__file__.rpartition("/tests/")[0]
    repository = {"flows": "flows", "dimensions": DIMENSIONS}
    configuration = {"pythonPath": [root], "repositories": {"default": repository}}
    config = shop.file(json.dumps(configuration), "treering.yaml")
    options = [
        f"--config={config}",
        f"--listen={address}",
        f"--database-url={sandbox.database_url}",
    ]

    def cli(*arguments):
        return CliRunner().invoke(app, arguments, env={"TREERING_COMMAND_ADDRESS": address})

    sandbox.worker.stop()
    sandbox.command_service.stop()
    with subprocess.Popen(
        [*TREERING, "command-service", *options], stdout=subprocess.PIPE
    ) as service:
        try:
            assert service.stdout.readline().startswith(b"ready")
            file = shop.file(numbered(8) + "9\n")
            job_id = cli("flow", "run", "load", str(file), "--detach").stdout.strip()
            eventually((tmp_path / "arrived").exists)
        finally:
            service.kill()
    (tmp_path / "open").touch()
    # In place of waiting until its silence is noticed.
    sandbox.sql(f"DELETE FROM {PROCESS_SCHEMA}.processes")
    sandbox.restart_command_service()
    watched, listed = cli("jobs", "watch", job_id), cli("jobs", "--json")

    assert [x.instance["id"] for x in shop.documents("staging", "Raw").values()] == list("12345678")
    assert len(shop.documents("staging", "Audit")) == 4
    assert watched.exit_code == 1
    assert "data.csv, line 10: This row has 1 cell," in watched.stdout
    assert json.loads(listed.stdout)[0]["stepResponses"][0]["successfulItems"] == 8
