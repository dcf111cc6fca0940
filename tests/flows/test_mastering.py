import pytest

from command_service.flows.steps import matching
from command_service.flows.steps.match_rules import MatchRules, Ruleset, Threshold
from command_service.flows.steps.merge_rules import MergeRules, MergeSettings, Offer
from tests.flows import extensions
from tests.flows.shop import CODE, NODE_TYPES, counts, flow, ingest, interceptor, mapping, step
from treering import CommandHook, CommandRefused
from treering._server.config.reading import Place
from treering.errors import DocumentIsNotMerged, JobIsRunning
from treering.flows import Content, Context, JobStatus, envelope
from treering.model import documents as node_types
from treering.model.node_type_declarations import build_node_types
from treering.model.values import parse

CUSTOMER = "Shop:Customer"
TYPE = build_node_types([("flows", node_types.NODE_TYPES), ("shop", NODE_TYPES)])[CUSTOMER]
HEADER = "id,email,phone,city,tags\n"


def ruleset(weight, path, **rule):
    return {"weight": weight, "matchRules": [{"entityPropertyPath": path} | rule]}


MATCH = {
    "matchRulesets": [
        ruleset(10, "email"),
        ruleset(6, "phone", matchType="custom", algorithmModulePath=f"{CODE}:digits"),
        ruleset(4, "city"),
    ],
    "thresholds": [{"score": 10, "action": "merge"}, {"score": 6, "action": "notify"}],
}
LOAD = [
    ingest(onMissing="disable", maxMissingShare=1),
    mapping(CUSTOMER, {name: name for name in ("email", "phone", "city", "tags")}),
]
OF_CUSTOMERS = {"targetEntityType": CUSTOMER, "batchSize": 2}
IN_ONE_STEP = flow(*LOAD, step("mastering", matchOptions=MATCH, **OF_CUSTOMERS))
IN_TWO_STEPS = flow(
    *LOAD, step("matching", **MATCH, **OF_CUSTOMERS), step("merging", **OF_CUSTOMERS)
)
both_ways = pytest.mark.parametrize("way", [IN_ONE_STEP, IN_TWO_STEPS], ids=["one", "two"])


def in_role(shop, role):
    return shop.documents("final", f"sm-{CUSTOMER}-{role}")


def groups(shop):
    """The ids in each merged customer."""
    return {
        uri: "".join(x["uri"][1] for x in each.envelope["headers"]["merges"])
        for uri, each in in_role(shop, "merged").items()
    }


def run(shop, rows):
    job = shop.run("load", HEADER + rows)
    assert job.status is JobStatus.FINISHED, shop.errors(job)
    return job


@both_ways
@pytest.mark.slow
def test_matches_merge_across_batches_and_a_rerun_writes_nothing(open_shop, way):
    shop = open_shop(load=way)
    rows = (
        "1,a@x,,Lyon,new\n2,b@x,55-1,Graz,\n3,,,Lyon,\n4,A@X,77,Oslo,vip\n5,,7 7,Oslo,\n6,,551,,\n"
    )
    job = run(shop, rows)

    ((uri, members),) = groups(shop).items()
    assert members == "145"
    assert (
        set(shop.visible())
        == set(in_role(shop, "mastered"))
        == {uri, "/2.json", "/3.json", "/6.json"}
    )
    assert set(in_role(shop, "archived")) == {"/1.json", "/4.json", "/5.json"}
    assert sorted(shop.visible()[uri].properties["tags"]) == ["new", "vip"]
    assert [x.instance["uris"] for x in in_role(shop, "notification").values()] == [
        ["/2.json", "/6.json"]
    ]
    assert (len(in_role(shop, "auditing")), in_role(shop, "summary")) == (1, {})
    assert run(shop, rows).position == job.position

    run(shop, rows.replace("vip", "gold"))
    assert sorted(shop.visible()[uri].properties["tags"]) == ["gold", "new"]


@pytest.mark.slow
@both_ways
def test_a_merged_customer_keeps_its_uri_as_sources_come_and_go(open_shop, way):
    shop = open_shop(load=way)
    rows = "1,a@x,,,\n2,a@x,,,\n3,a@x,,,\n4,b@x,9,Oslo,\n5,b@x,,,\n"
    run(shop, rows)
    larger = next(uri for uri, members in groups(shop).items() if members == "123")

    run(shop, rows + "6,a@x,9,Oslo,\n")
    assert groups(shop) == {larger: "123456"}
    run(shop, "1,a@x,,,\n")
    assert groups(shop) == {larger: "1"}
    assert "phone" not in shop.visible()[larger].properties
    run(shop, "7,c@x,,,\n")
    assert list(shop.visible()) == ["/7.json"]
    run(shop, "2,a@x,,,\n")
    assert list(shop.visible()) == [larger]


@pytest.mark.slow
def test_changed_merge_rules_reach_what_a_merging_step_has_merged(open_shop):
    shop = open_shop(load=IN_TWO_STEPS)
    run(shop, "1,a@x,,Lyon 3e,\n2,a@x,,Lyon,\n3,b@x,,Graz Ost,\n4,b@x,,Graz,\n")

    def cities():
        return [each.instance[CUSTOMER]["city"] for each in in_role(shop, "merged").values()]

    assert cities() == ["Lyon", "Graz"]
    longest = [{"entityPropertyPath": "city", "priorityOrder": {"lengthWeight": 9}}]
    options = {"mergeRules": longest, "batchSize": 4}
    job, again = (shop.run("load", steps=[4], options=options) for _ in range(2))
    assert cities() == ["Lyon 3e", "Graz Ost"]
    assert (counts(job), job.step_responses[0].successful_batches) == ((2, 2, 0), 1)
    assert (counts(again), again.position) == ((0, 0, 0), job.position)


@pytest.mark.slow
def test_unmerging_restores_the_sources_and_keeps_them_apart(open_shop):
    shop = open_shop(load=IN_ONE_STEP)
    rows = "1,a@x,,,\n2,a@x,,,\n"
    run(shop, rows)
    shop.flows.unmerge(*groups(shop), allow_remerge=True)
    assert list(shop.visible()) == ["/1.json", "/2.json"]
    run(shop, rows)

    shop.flows.unmerge(*groups(shop))
    run(shop, rows)
    assert list(shop.visible()) == ["/1.json", "/2.json"]
    run(shop, rows + "3,a@x,,,\n")
    assert list(groups(shop).values()) == ["13"]
    with pytest.raises(DocumentIsNotMerged):
        shop.flows.unmerge("/2.json")


@pytest.mark.slow
def test_all_members_fail_when_their_group_is_too_large_or_refused(open_shop, monkeypatch):
    class RefuseMerges(CommandHook):
        def on_before_handle(self, command):
            if "-merged" in repr(command):
                raise CommandRefused("No merges today.")
            return command

    monkeypatch.setattr(matching, "LARGEST_GROUP", 2)
    shop = open_shop({"command_hooks": {"refuseMerges": RefuseMerges}}, load=IN_ONE_STEP)
    job = shop.run("load", HEADER + "1,a@x,,,\n2,a@x,,,\n3,n/a,,,\n4,n/a,,,\n5,n/a,,,\n6,b@x,,,\n")

    assert counts(job, 2) == (6, 1, 5)
    assert ["more than 2" in each for each in shop.errors(job)] == [False] * 2 + [True] * 3
    assert len(shop.visible()) == 6


@pytest.mark.slow
def test_unmerging_is_refused_while_a_job_is_mastering(open_shop):
    held = IN_ONE_STEP["steps"]["3"] | {"interceptors": [interceptor("hold_in_process")]}
    shop = open_shop(load=IN_ONE_STEP, held=flow(held | {"batchSize": 10}))
    run(shop, "1,a@x,,,\n2,a@x,,,\n")
    job = shop.flows.start("held")
    assert extensions.arrived.acquire(timeout=30)
    with pytest.raises(JobIsRunning, match=job.job_id):
        shop.flows.unmerge(*groups(shop))
    extensions.go.release()
    shop.flows.wait(job.job_id)


@pytest.mark.slow
def test_candidates_are_not_capped(open_shop):
    listing = {"score": 10, "action": "custom", "actionModulePath": f"{CODE}:list_matches"}
    first = step("matching", targetEntityType=CUSTOMER, sourceQueryLimit=1)
    shop = open_shop(load=flow(*LOAD, first | MATCH | {"thresholds": [listing]}))
    run(shop, "".join(f"{n},a@x,,,\n" for n in range(520)))
    assert len(shop.documents("final", "Matches")["/matches/0.json"].instance["matches"]) == 519


def rules_of(rulesets, score):
    thresholds = [Threshold(score=score, action="merge")]
    return MatchRules(parse(rulesets, list[Ruleset]), thresholds, TYPE, Place("flow"), None)


@pytest.mark.parametrize(
    ("rule", "one", "same", "other"),
    [
        ({"matchType": "exact"}, "Lyon", " LYON", "Lyons"),
        ({"matchType": "zip"}, "12345", "12345-6789", "12346"),
        ({"matchType": "doubleMetaphone"}, "night", "knight", "day"),
        ({"matchType": "synonym", "synonyms": [["Wien", "Vienna"]]}, "wien", "Vienna", "Graz"),
    ],
)
def test_each_type_of_rule_matches_its_own_way_and_never_a_missing_value(rule, one, same, other):
    rules = rules_of([ruleset(1, "city", **rule)], 1)

    def match(a, b):
        return rules.threshold(rules.keys({"city": a}), rules.keys({"city": b})) is not None

    assert [match(one, same), match(one, other), match(None, None)] == [True, False, False]


@pytest.mark.parametrize("kind", ["exact", "zip", "doubleMetaphone"])
def test_placeholders_and_empty_values_never_match(kind):
    rules = rules_of([ruleset(1, "city", matchType=kind, neverMatch=["n/a", 0])], 1)
    for value in (" N/A", 0.0, "0", " \u200b", {}, {"street": None, "zip": ""}, ["", "n/a"]):
        assert rules.keys({"city": value}) == [frozenset()]
    assert rules.keys({"city": ["n/a", "Noah"]}) == rules.keys({"city": "Noah"}) != [frozenset()]


def test_a_weak_rule_alone_yields_no_candidates_and_reducing_subtracts():
    rules = rules_of(
        [ruleset(9, "email"), ruleset(1, "city"), ruleset(1, "phone") | {"reduce": True}], 10
    )
    one, neighbour = (rules.keys({"email": x, "city": "Lyon", "phone": "1"}) for x in "ab")
    assert not set(rules.candidate_keys(one)) & set(rules.candidate_keys(neighbour))
    assert rules.threshold(one, rules.keys({"email": "a", "city": "Lyon"}))
    assert not rules.threshold(one, one)


@pytest.mark.parametrize(
    ("choice", "kept"),
    [
        ({}, ["Ly", "Lyon 3e", "Lyon"]),
        ({"maxSources": 2}, ["Ly", "Lyon 3e"]),
        ({"maxValues": 1, "priorityOrder": {"lengthWeight": 1}}, ["Lyon 3e"]),
        (
            {"maxValues": 1, "priorityOrder": {"sources": [{"sourceName": "0", "weight": 2}]}},
            ["Lyon"],
        ),
        ({"maxValues": 1, "priorityOrder": {"lengthWeight": 1, "timeWeight": 1.2}}, ["Ly"]),
    ],
)
def test_values_rank_by_source_length_and_time(choice, kept):
    settings = {
        "mergeRules": [{"entityPropertyPath": "city", "mergeStrategyName": "own"}],
        "mergeStrategies": [{"strategyName": "own"} | choice],
    }
    offers = []
    for age, city in enumerate(["Lyon", "Lyon 3e", "Ly"]):
        value = envelope({}, {"sources": [{"name": str(age)}]})
        offers.append(
            Offer(Content(city, value, Context(metadata={"createdOn": age + 1})), {"city": city})
        )
    values, alternatives = MergeRules(parse(settings, MergeSettings), TYPE, Place("flow")).merge(
        offers
    )
    assert [values["city"], *alternatives.get("city", [])] == kept
