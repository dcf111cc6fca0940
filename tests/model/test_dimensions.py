import pickle

import pytest

from treering import Point, errors
from treering.model.dimensions import Dimensions

DIMENSIONS = Dimensions(
    {
        "language": {
            "values": {
                "en": {"specializations": {"de": {"specializations": {"gsw": None}}}},
                "ja": {"constraints": {"market": {"*": False, "world": True}}},
            }
        },
        "market": {"values": {"world": {"specializations": {"ch": {}}}}},
    }
)


def at(language, market):
    return Point(market=market, language=language)


def test_constraints_narrow_the_points():
    assert len(DIMENSIONS.points) == 7
    assert DIMENSIONS.allows(at("ja", "world"))
    assert not DIMENSIONS.allows(at("ja", "ch"))
    assert not DIMENSIONS.allows(Point(language="en"))


def test_specializations_come_nearest_first_by_the_dimensions_priority():
    expected = (at("de", "world"), at("de", "ch"), at("gsw", "world"), at("gsw", "ch"))
    assert DIMENSIONS.specializations(at("de", "world")) == expected
    assert DIMENSIONS.direct_generalizations(at("de", "ch")) == [at("de", "world"), at("en", "ch")]
    assert DIMENSIONS.root_generalizations() == [at("en", "world"), at("ja", "world")]


def test_without_dimensions_there_is_the_empty_point():
    assert Dimensions({}).points == (Point(),)


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ({}, "at least one"),
        ({"values": ["en"]}, "language.values: Expected a map"),
        ({"values": {"en": {"specializations": {"en": {}}}}}, "declared twice"),
    ],
)
def test_a_wrong_dimension_is_named(declaration, words):
    with pytest.raises(errors.ConfigurationError, match=words):
        Dimensions({"language": declaration})


def test_a_point_is_an_immutable_map_whose_key_order_is_irrelevant():
    point = Point(b="2", a="1")
    assert point == {"a": "1", "b": "2"}
    assert {point: 1}[pickle.loads(pickle.dumps(Point(a="1", b="2")))] == 1
    with pytest.raises(TypeError):
        point["a"] = "3"
