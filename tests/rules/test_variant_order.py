"""A node's place at another point, against a plain model."""

import os
import random

import pytest

from tests import site as s
from tests.rules.given import given, succeeding
from tests.site import BELOW, DE, EN, FR

SEEDS = range(int(os.environ.get("TREERING_SEEDS", "3")))


def first_present(scenario, following, point):
    there = set(scenario.children("root", point))
    return next((each for each in following if each in there), None)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_variant_goes_before_the_first_following_sibling_that_is_there(seed):
    dice = random.Random(seed)
    scenario = given(
        s.folder("aside"), s.vary("aside", FR), *(s.folder(f"n{n}") for n in range(130))
    )
    for _ in range(150):
        english, french = scenario.children("root")[1:], scenario.children("root", FR)[1:]
        untranslated = [x for x in english if FR not in scenario.aggregate(x).placements]
        step = dice.choice(["next", "next", "next", "any", "shuffle", "shuffle", "away", "remove"])
        if step in ("next", "any") or len(french) < 2:
            id_ = untranslated[0] if step == "next" else dice.choice(untranslated)
            (event,) = scenario.when(s.vary(id_, FR))
            expected = first_present(scenario, english[english.index(id_) + 1 :], FR)
            assert succeeding(event.siblings) == {FR: expected}
            scenario.having(event)
        elif step == "shuffle":
            at, among = dice.choice([(EN, english), (FR, french)])
            moved, before = dice.choice(french), dice.choice(among)
            if moved != before:
                scenario.after(s.move(moved, before=before, at=at, strategy="scatter"))
        elif step == "away":
            scenario.after(s.move(dice.choice(french), "aside", at=FR, strategy="scatter"))
        else:
            scenario.after(s.remove(dice.choice(french), at=FR, strategy=BELOW))


@pytest.mark.parametrize("between", [5, 120])
def test_a_new_node_finds_its_place_in_a_fallback_with_another_order(between):
    absent = [f"n{n}" for n in range(between)]
    scenario = given(*map(s.folder, ["first", *absent, "last"]))
    scenario.after(*(s.remove(each, at=DE, strategy=BELOW) for each in absent))
    scenario.after(s.move("first", after="last", at=DE, strategy="scatter"))
    (event,) = scenario.when(s.folder("new", before="n0"))
    assert succeeding(event.succeeding_siblings_for_coverage) == {EN: "n0", DE: "last"}
