from tests.flows.shop import counts, flow, hook, ingest, mapping, step
from treering.flows import JobStatus


def test_a_step_can_leave_no_documents_no_job_and_only_failed_batches(open_shop):
    shop = open_shop(load=flow(ingest(batchSize=1)))
    text = "id,title\n1,a\n2\n"

    dry = shop.run("load", text, options={"writeStepOutput": False})
    assert (counts(dry), shop.documents()) == ((2, 1, 1), {})

    quiet = shop.run("load", text, options={"disableJobOutput": True})
    assert (list(shop.documents()), list(shop.flows.batches(quiet.job_id))) == (["/1.json"], [])

    terse = shop.run("load", text, options={"enableBatchOutput": "onFailure"})
    assert [each.batch_number for each in shop.flows.batches(terse.job_id)] == [2]
    assert [each.job_id for each in shop.flows.jobs()] == [terse.job_id, dry.job_id]


def test_mapped_times_attached_sources_and_a_hook_reach_mastering(open_shop):
    product = "Shop:Product"
    properties = {"sku": "upper(sku)", "title": "title", "since": "since"}
    matching = {
        "matchRulesets": [{"weight": 1, "matchRules": [{"entityPropertyPath": "sku"}]}],
        "thresholds": [{"score": 1, "action": "merge"}],
    }
    mastering = step(
        "mastering",
        targetEntityType=product,
        matchOptions=matching,
        mergeOptions={"timestampPath": "attachments.envelope.instance.edition"},
        additionalCollections="Golden",
        customHook=hook("audit"),
    )
    mapped = mapping(product, properties, timeZone="Europe/Oslo", attachSourceDocument=True)
    shop = open_shop(load=flow(ingest(), mapped, mastering))
    rows = "1,a,Old,1,\n2,A,Newest,3,04.05.2031 10:00\n3,a,Newer,2,\n"
    assert shop.run("load", "id,sku,title,edition,since\n" + rows).status is JobStatus.FINISHED

    (merged,) = shop.documents("final", "Golden").values()
    since = "2031-05-04T10:00:00+02:00"
    assert merged.instance[product] == {"sku": "A", "title": "Newest", "since": since}
    assert len(shop.documents("final", "Audit")) == 1
