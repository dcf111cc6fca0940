"""A flow's code that hangs or raises anything harms only its own items."""

import threading

import pytest

from command_service.flows.steps import timekeeper
from tests.flows import extensions
from tests.flows.shop import CODE, counts, flow, hook, ingest, interceptor, mapping, numbered, step
from treering.flows import JobStatus, StepStatus

SHORT = "300ms"
CLOSED = "This `database` is closed, because its call was given up."
TIMED_OUT = "failed: It did not return within its timeout of 0.3 s."


@pytest.fixture(autouse=True)
def own_gates(monkeypatch):
    monkeypatch.setattr(extensions, "arrived", threading.Semaphore(0))
    monkeypatch.setattr(extensions, "go", go := threading.Semaphore(0))
    monkeypatch.setattr(extensions, "late", type(extensions.late)())
    yield
    go.release(10)


def obeying(**keys):
    return step("custom", modulePath=f"{CODE}:obey", sourceQuery={}, options={"suffix": ""}, **keys)


@pytest.mark.slow
def test_an_item_whose_call_times_out_fails_alone_and_its_late_work_is_void(open_shop):
    shop = open_shop(load=flow(ingest(), obeying(timeout="1s")))
    job = shop.run("load", "id,title\n1,a\n2,hang\n3,wake\n4,cancel\n5,b\n")

    assert counts(job, 1) == (5, 3, 2)
    timed_out, canceled = shop.errors(job)
    assert timed_out.endswith(f"{CODE}:obey failed: It did not return within its timeout of 1 s.")
    assert canceled.startswith("data.csv, line 5: CancelledError (")
    made = {uri: each.instance for uri, each in shop.documents("final").items()}
    assert {uri: each["suffix"] for uri, each in made.items()} == dict.fromkeys(
        ["/1.json", "/3.json", "/5.json"], ""
    )
    assert made["/3.json"]["met"] == CLOSED
    assert [uri for uri in shop.documents() if "hang" in uri] == []


@pytest.mark.slow
def test_a_step_whose_calls_keep_timing_out_is_given_up(open_shop, monkeypatch):
    monkeypatch.setattr(timekeeper, "MOST_TIMEOUTS", 2)
    shop = open_shop(load=flow(ingest(), obeying(timeout=SHORT, batchSize=4)))
    job = shop.run("load", "id,title\n0,fine\n" + "".join(f"{n},hang\n" for n in range(1, 20)))

    assert (job.step_responses[1].status, counts(job, 1)) == (StepStatus.FAILED, (20, 1, 3))
    endings = [TIMED_OUT, TIMED_OUT, "had timed out.", "Its remaining items were not tried."]
    for error, ending in zip(shop.errors(job), endings, strict=True):
        assert error.endswith(ending)


@pytest.mark.slow
def test_interceptors_and_match_rules_have_the_steps_timeout_or_their_own(open_shop):
    rule = {
        "entityPropertyPath": "email",
        "matchType": "custom",
        "algorithmModulePath": f"{CODE}:hang_on",
        "options": {"value": "title-2"},
        "timeout": SHORT,
    }
    matching = step(
        "matching",
        targetEntityType="Shop:Customer",
        matchRulesets=[{"weight": 1, "matchRules": [rule]}],
        thresholds=[{"score": 1, "action": "merge"}],
    )
    shop = open_shop(
        intercepted=flow(ingest(interceptors=[interceptor("hang")], timeout=SHORT)),
        matched=flow(ingest(), mapping("Shop:Customer", {"email": "title"}), matching),
    )
    assert shop.errors(shop.run("intercepted", numbered(1))) == [
        f"data.csv, line 2: The interceptor {CODE}:hang {TIMED_OUT}"
    ]
    assert shop.documents() == {}

    job = shop.run("matched", numbered(3))
    assert counts(job, 2) == (3, 2, 1)
    assert shop.errors(job) == [f"data.csv, line 3: {CODE}:hang_on {TIMED_OUT}"]


@pytest.mark.slow
def test_canceling_on_another_replica_abandons_a_call_without_a_timeout(open_shop):
    endless = interceptor("hang") | {"timeout": None}
    shop = open_shop(stuck=flow(ingest(interceptors=[endless], timeout="1ms")), load=flow(ingest()))
    stuck = shop.flows.start("stuck", [shop.file(numbered(2))])
    assert extensions.arrived.acquire(timeout=30)
    other = shop.sandbox.connect(command_address=shop.sandbox.start_command_service().address)

    assert other.flows.cancel(stuck.job_id).status is JobStatus.CANCELED
    assert shop.run("load", numbered(1)).status is JobStatus.FINISHED
    extensions.go.release()
    assert extensions.late.get(timeout=30) == CLOSED
    assert list(shop.documents()) == ["/1.json"]


@pytest.mark.slow
def test_a_custom_hook_logs_prints_and_stores_no_secret(open_shop, monkeypatch, capfd):
    monkeypatch.setenv("CDN_KEY", secret := "a-key-that-only-the-worker-needs")
    cdn = {"url": "http://127.0.0.1:9", "headers": {"x-key": {"env": "CDN_KEY"}}}
    blabbing = hook("blab", timeout=None, variable="CDN_KEY")
    webhook = cdn | {"secret": "whsec_" + "A" * 44}
    shop = open_shop(
        {"subscribers": {"cdn": {"webhook": webhook}}}, load=flow(ingest(customHook=blabbing))
    )

    (error,) = shop.errors(shop.run("load", numbered(1)))
    output = "".join(capfd.readouterr())
    assert "ValueError: *** (" in error
    assert secret not in output
    for masked in ("printed ***", "unfinished ***", r'"text": "*** password=***\"b"'):
        assert masked in output


@pytest.mark.slow
def test_a_shutdown_abandons_the_running_call_and_the_job_is_resumed(open_shop):
    shop = open_shop(load=flow(ingest(interceptors=[interceptor("hang")], timeout=None)))
    job = shop.flows.start("load", [shop.file(numbered(1))])
    assert extensions.arrived.acquire(timeout=30)
    shop.sandbox.restart_command_service()
    assert extensions.arrived.acquire(timeout=30)

    extensions.go.release(2)
    assert {extensions.late.get(timeout=30) for _ in range(2)} == {CLOSED, "written"}
    assert shop.flows.wait(job.job_id).status is JobStatus.FINISHED
