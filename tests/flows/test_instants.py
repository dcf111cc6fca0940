"""Wherever a flow compares times, it compares their instants."""

import pytest

from command_service.flows.steps.expressions import Expression
from command_service.flows.steps.merge_rules import MergeRules, MergeSettings, Offer
from tests.flows.shop import NODE_TYPES, flow, ingest, mapping, step
from treering._server.config.reading import Place
from treering.flows import Content, envelope
from treering.model import documents
from treering.model.node_type_declarations import build_node_types

PRODUCT = build_node_types([("flows", documents.NODE_TYPES), ("shop", NODE_TYPES)])["Shop:Product"]
EARLY, LATE = "2031-05-04T10:00:00+02:00", "2031-05-04T09:00:00Z"


def newest_of(*times):
    rules = MergeRules(MergeSettings(timestamp_path="instance.at"), PRODUCT, Place("flow"))
    offers = [Offer(Content(str(x), envelope({"at": x})), {"title": [x]}) for x in times]
    return rules.merge(offers)[0]["title"][0]


@pytest.mark.parametrize(
    ("older", "newer"),
    [(EARLY, LATE), ("31.05.2030", "01.05.2031"), ("9", "10"), (None, "1950-05-04")],
)
def test_a_merge_keeps_the_newest_value(older, newer):
    assert newest_of(older, newer) == newest_of(newer, older) == newer


def test_expressions_order_times_by_their_instants():
    record = {"a": EARLY, "b": LATE, "all": [{"at": LATE}, {"at": EARLY}]}
    for text, expected in {
        "[a < b, a == '2031-05-04T08:00:00Z']": [True, True],
        "[max([a, b]), min_by(all, &at).at]": [LATE, EARLY],
        "sort_by(all, &at)[*].at": [EARLY, LATE],
    }.items():
        assert Expression(text, Place("flow"))(record) == expected


def test_one_instant_matches_and_merges_as_one_value_and_a_doubtful_time_fails(open_shop):
    matching = {
        "matchRulesets": [{"weight": 1, "matchRules": [{"entityPropertyPath": "since"}]}],
        "thresholds": [{"score": 1, "action": "merge"}],
    }
    mastering = step(
        "mastering",
        targetEntityType=PRODUCT.name,
        matchOptions=matching,
        mergeOptions={"timestampPath": 'instance."Shop:Product".note'},
    )
    products = mapping(PRODUCT.name, {"since": "since", "note": "note"})
    shop = open_shop(load=flow(ingest(), products, mastering))
    rows = f"1,{EARLY},2\n2,2031-05-04 08:00 UTC,1\n3,{LATE},04/05/2031\n4,{LATE},1\n"
    errors = shop.errors(shop.run("load", "id,since,note\n" + rows))

    assert errors and all("`timestampPath` finds '04/05/2031'" in each for each in errors)
    (merged,) = shop.documents("final", "sm-Shop:Product-merged").values()
    assert merged.instance[PRODUCT.name]["since"] == EARLY
    assert "since" not in merged.envelope["headers"]["alternatives"]
