import json

import pytest
from typer.testing import CliRunner

from tests.flows.shop import flow, ingest
from treering.cli.main import app
from treering.errors import InvalidArgumentException, RepositoryNotFound


def test_flow_run_takes_options_and_its_exit_status_shows_errors(open_shop, monkeypatch):
    shop = open_shop(load=flow(ingest()))
    monkeypatch.setenv("TREERING_COMMAND_ADDRESS", shop.sandbox.command_service.address)
    file = str(shop.file("id,title\n1,café\n".encode("cp1252")))

    def run(*arguments):
        return CliRunner().invoke(
            app, ["flow", "run", "load", file, *arguments], catch_exceptions=False
        )

    failed = run()
    assert failed.exit_code == 1
    assert "data.csv, line 2: This is not utf-8" in failed.stdout
    assert run("-o", "1.encoding=cp1252", "-o", 'collections=["More"]').exit_code == 0
    assert shop.documents("staging", "Raw", "More")["/1.json"].instance["title"] == "café"
    for wrong in ("encoding", "stepOptions=1"):
        with pytest.raises(InvalidArgumentException, match="KEY=VALUE"):
            run("-o", wrong, "-o", "1.key=id")

    job_id = next(shop.flows.jobs()).job_id
    shown = CliRunner().invoke(app, ["jobs", "--json", "show", job_id])
    assert json.loads(shown.stdout)["jobId"] == job_id
    elsewhere = CliRunner().invoke(app, ["jobs", "--repository", "other", "cancel", job_id])
    assert isinstance(elsewhere.exception, RepositoryNotFound)
