"""A dry run says what the real one would do, and leaves nothing behind."""

import pytest
from typer.testing import CliRunner

from command_service.log.event_log import schema_of
from tests.flows import extensions
from tests.flows.lanes import Lane, lane, start
from tests.flows.shop import counts, step
from tests.site import edit
from treering.cli.main import app
from treering.errors import CommandRefused
from treering.flows import JobStatus, Tally
from treering.hooks import CommandHook

CODE = "tests.flows.nightly_code"
RETIRING = {"onMissing": "disable", "maxMissingShare": 1}
BY_CITY = {
    "matchRulesets": [{"weight": 1, "matchRules": [{"entityPropertyPath": "city"}]}],
    "thresholds": [{"score": 1, "action": "merge"}],
}
FLOWS = {
    **lane(
        "stores",
        {"city": "city"},
        step("mastering", targetEntityType="Shop:Store", matchOptions=BY_CITY),
        loading=RETIRING | {"customHook": {"module": f"{CODE}:note_dry_run"}},
        entity="Shop:Store",
        batchSize=2,
    ),
    **lane("products", {"title": "title"}, loading=RETIRING),
    **lane(
        "held",
        {"title": "title"},
        batchSize=1,
        interceptors=[{"path": f"{CODE}:hold_if_asked", "when": "beforeMain"}],
    ),
}


class Censor(CommandHook):
    def on_before_handle(self, command):
        values = getattr(command, "initial_property_values", {})
        if values.get("title") == "bad":
            raise CommandRefused(f"Dry: {self.context.caller.dry_run}.")
        if values.get("title") == "hang":
            extensions.hold_in_process()
        return command


@pytest.fixture(scope="module")
def shop(shared, tmp_path_factory):
    hooks = {"censor": {"class": Censor, "timeout": "2s"}}
    return start(shared, tmp_path_factory.mktemp("dry"), FLOWS, command_hooks=hooks)


def stored(shop):
    """Editors' edits would show here, but tidying up may not."""
    schema = schema_of("default")
    present = "WHERE valid_to = 9223372036854775807"
    return shop.client.head(), [
        shop.sandbox.sql(f'SELECT each::text FROM "{schema}".{table} AS each {present} ORDER BY 1')
        for table in ("workspaces", "nodes", "placements")
    ]


def numbers(job):
    return [
        (counts(job, n), x.written_documents, x.retired_documents, x.difference_count, x.status)
        for n, x in enumerate(job.step_responses)
    ]


@pytest.mark.slow
def test_later_steps_read_what_earlier_ones_would_have_written(shop):
    stores = Lane(shop, "stores")
    for rows, created, changed, retired in [
        ("1,a\n2,b\n3,c\n4,d\n", 4, [], []),
        ("1,a\n2,x\n3,c\n5,c\n", 2, ["/stores/2.json", "/stores/3.json"], ["/stores/4.json"]),
        ("1,a\n2,x\n3,c\n5,c\n", 0, [], []),
    ]:
        before = stored(shop)
        dry = stores.run("id,city\n" + rows, dry_run=True)
        assert stored(shop) == before
        assert (dry.status, dry.preview.created.count) == (JobStatus.FINISHED, created)
        assert sorted(dry.preview.changed.sample) == changed
        assert dry.preview.retired == Tally(count=len(retired), sample=tuple(retired))

        real = stores.run("id,city\n" + rows)
        assert (numbers(dry), real.preview) == (numbers(real), None)
        assert shop.documents()["/noted/stores/1.json"].instance == {"dry": False}


@pytest.mark.slow
def test_the_command_line_shows_counts_samples_errors_and_differences(shop, monkeypatch):
    products = Lane(shop, "products")
    products.load("id,title\n1,a\n2,b\n")
    products.send(edit(products.id(1), title="mine"))
    rows = "id,title\n1,a\n3,bad\n" + "".join(f"{n},new\n" for n in range(10, 22))
    before = stored(shop)
    monkeypatch.setenv("TREERING_COMMAND_ADDRESS", shop.sandbox.command_service.address)
    arguments = ["products", str(shop.file(rows)), "--dry-run", "--workspace", "review"]
    result = CliRunner().invoke(app, ["flow", "run", *arguments], catch_exceptions=False)

    assert (result.exit_code, stored(shop)) == (1, before)
    (created,) = (x for x in result.stdout.splitlines() if "would be created: 12 (" in x)
    assert created.count("/products/") == 10
    for expected in (
        "data.csv, line 3: The hook 'censor': Dry: True.",
        'title: Editors have "mine", which stays.',
        "would be changed: 0\n",
        "would be retired: 1 (/products/2.json)",
        "(dry run, nothing written)",
    ):
        assert expected in result.stdout


@pytest.mark.slow
def test_editors_do_not_wait_for_it_and_after_a_lost_connection_it_begins_anew(shop):
    held = Lane(shop, "held")
    held.load("id,title\n1,a\n")
    job = shop.flows.start("held", [shop.file("id,title\n1,b\n2,hold\n")], dry_run=True)
    assert extensions.arrived.acquire(timeout=30)
    held.send(edit(held.id(1), note="meanwhile"))
    ended = shop.sandbox.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND state = 'idle in transaction'"
    )
    assert ended
    extensions.go.release()
    assert extensions.arrived.acquire(timeout=30)
    extensions.go.release()

    job = shop.flows.wait(job.job_id)
    assert (job.status, counts(job, 1)) == (JobStatus.FINISHED, (2, 2, 0))
    assert (job.preview.created.count, job.preview.changed.count) == (1, 1)
    assert len(list(shop.flows.batches(job.job_id))) == 3
    assert held.values(1) == {"title": "a", "note": "meanwhile"}


@pytest.mark.slow
def test_a_command_hook_that_hangs_ends_the_dry_run(shop):
    products = Lane(shop, "products")
    job = products.run("id,title\n1,hang\n99,hang\n", dry_run=True)
    assert extensions.arrived.acquire(timeout=30)
    extensions.go.release()
    assert (job.status, job.preview) == (JobStatus.FINISHED_WITH_ERRORS, None)
    assert "The dry run cannot go on: censor failed" in shop.errors(job)[0]


@pytest.mark.slow
def test_a_batch_of_large_documents_can_be_rehearsed(shop):
    rows = "".join(f"{n},{'x' * 100_000}\n" for n in range(100, 150))
    job = Lane(shop, "products").run("id,title\n" + rows, dry_run=True)
    assert (job.status, job.preview.created.count) == (JobStatus.FINISHED, 50)
