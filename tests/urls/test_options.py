"""The options of `urls`, without a database."""

import pytest

from tests.urls import site as u
from treering import Point, errors
from treering._server.config.routing import Routing
from treering.model.content_model import ContentModel
from treering.model.dimensions import Dimensions
from treering.model.node_type_declarations import build_node_types
from treering.model.property_types import PropertyTypes
from treering.model.sites import Domain, Site

DIMENSIONS = {
    "market": {"values": {"eu": {}, "ch": {"constraints": {"language": {"en_US": False}}}}},
    "language": {"values": {"en_US": {}, "fr": {}}},
}
MODEL = ContentModel(
    "default", build_node_types([("test", u.NODE_TYPES)], PropertyTypes({})), Dimensions(DIMENSIONS)
)
EU_EN, EU_FR, CH_FR = (
    Point(market=market, language=language)
    for market, language in (("eu", "en_US"), ("eu", "fr"), ("ch", "fr"))
)
LIKE_NEOS = {
    "prefixOrder": ["language", "market"],
    "prefixSeparator": "-",
    "prefixes": {"language": {"en_US": "en"}, "market": {"eu": ""}},
    "homeSuffix": "/",
    "defaultPoint": dict(EU_EN),
}
UNPREFIXED = {"prefixes": {"language": {"fr": ""}, "market": {"eu": ""}}}


@pytest.mark.parametrize(
    ("options", "point", "path", "url"),
    [
        ({}, EU_EN, "", "/eu_en_US"),
        ({}, CH_FR, "a/b", "/ch_fr/a/b.html"),
        ({"prefixSeparator": ""}, CH_FR, "", "/chfr"),
        (LIKE_NEOS, CH_FR, "a", "/fr-ch/a.html"),
        (LIKE_NEOS, EU_FR, "", "/fr/"),
        (LIKE_NEOS, EU_EN, "", "/"),
        (LIKE_NEOS, EU_EN, "a", "/en/a.html"),
        (LIKE_NEOS | UNPREFIXED | {"prefixSeparator": None}, EU_EN, "", "/en_US/"),
        (LIKE_NEOS | UNPREFIXED | {"prefixSeparator": None}, EU_FR, "", "/"),
        (LIKE_NEOS | {"sites": {"Shop": {"suffix": "/"}}}, CH_FR, "a", "/fr-ch/a/"),
        (LIKE_NEOS | {"sites": {"blog": {"suffix": "/"}}}, CH_FR, "a", "/fr-ch/a.html"),
        (LIKE_NEOS | {"sites": {"shop": {"defaultPoint": None}}}, EU_EN, "", "/en/"),
        (LIKE_NEOS | {"sites": {"shop": UNPREFIXED}}, CH_FR, "a", "/ch/a.html"),
        (LIKE_NEOS | {"sites": {"shop": UNPREFIXED}}, EU_EN, "a", "/en/a.html"),
    ],
)
def test_a_url_is_spelt_and_read_back(options, point, path, url):
    routing = Routing(options, MODEL)
    assert routing.url("shop", point, path) == url
    assert routing.spelling("shop").split(url) == (point, path.split("/") if path else [])


def test_a_home_page_matches_with_or_without_a_slash_but_the_default_one_has_no_prefix():
    split = Routing(LIKE_NEOS, MODEL).spelling("shop").split
    assert [split(each) for each in ("/fr", "/fr/", "/en", "/en/")] == [(EU_FR, [])] * 2 + [
        None
    ] * 2


def test_a_prefix_matches_in_either_unicode_form():
    routing = Routing({"prefixes": {"language": {"fr": "franc\u0327ais"}}}, MODEL)
    for url in ("/eu_franc%CC%A7ais", "/eu_fran%C3%A7ais", "/eu_fran\u00e7ais"):
        assert routing.spelling("shop").split(url) == (EU_FR, [])


def test_imported_sites_fill_in_what_the_options_leave_open():
    def site(name, *domains):
        return Site(node_name=name, online=False, domains=domains)

    options = {
        "hosts": {"a": "replaced.example"},
        "sites": {
            "A": {"hosts": "a.example", "scheme": "http"},
            "c": {"scheme": "https", "online": True},
        },
    }
    routing = Routing(options | UNPREFIXED, MODEL).with_imported(
        [
            site("a", Domain(hostname="ignored.example")),
            site(
                "b",
                Domain(hostname="a.example", primary=True),
                Domain(hostname="off.example", active=False),
                Domain(hostname="b.example", scheme="http", port=8080),
                Domain(hostname="also.example"),
            ),
            site("c", Domain(hostname="c.example", scheme="http", port=80)),
        ]
    )
    assert [routing.url(each, EU_FR, "") for each in "abc"] == [
        *("http://a.example/", "http://b.example:8080/", "https://c.example/")
    ]
    hosts = ("a", "also", "off", "ignored", "replaced")
    assert [routing.site_of(f"{each}.example") for each in hosts] == ["a", "b", None, None, None]
    assert [routing.is_online(each) for each in "abc"] == [True, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sufix": ""}, "options.sufix: This key is unknown. Did you mean 'suffix'"),
        ({"suffix": "?a"}, "options.suffix: Give an ending"),
        ({"hosts": {"a": "https://example.com"}}, "hosts.a: 'https://example.com' is no host"),
        ({"hosts": {"a": "example.com", "b": "Example.com:80"}}, "belongs to 'a' already"),
        ({"prefixes": {"langauge": {}}}, "Did you mean 'language'"),
        ({"prefixes": {"language": {"it": "i"}}}, "language.it: This is no value of language"),
        ({"prefixes": {"language": {"fr": "/fr"}}}, "without slashes"),
        ({"prefixes": {"language": {"en_US": "fr"}}}, "prefixes: .* both have the prefix 'eu_fr'"),
        ({"prefixOrder": ["langauge"]}, "prefixOrder: .* Did you mean 'language'"),
        ({"prefixOrder": ["market", "market"]}, "'market' is named twice"),
        ({"prefixOrder": ["language"]}, "prefixOrder: .* both have .* Name all dimensions"),
        ({"prefixSeparator": "/"}, "prefixSeparator: It cannot contain a slash"),
        ({"prefixSeparator": "_"}, "'en_US' contains the separator '_'"),
        ({"homeSuffix": ".html"}, "homeSuffix: Expected one of '', '/'"),
        ({"defaultPoint": {"land": "eu"}}, "defaultPoint.land: 'land' is no dimension"),
        ({"defaultPoint": {"market": "us"}}, "defaultPoint.market: This is no value of market"),
        ({"defaultPoint": {"market": "eu"}}, "Give a value for language too"),
        ({"defaultPoint": {"market": "ch", "language": "en_US"}}, "constraints do not allow"),
        ({"assetUrl": "/assets"}, "must contain {id}"),
        ({"shortcutType": "Site:Shortcat"}, "Did you mean 'Site:Shortcut'"),
        ({"sites": {"a": {"sufix": ""}}}, "sites.a.sufix: .* Did you mean 'suffix'"),
        ({"sites": {"a": "example.com"}}, "sites.a: Expected a map"),
        ({"sites": {"a": {}, "A": {}}}, "named twice"),
        ({"hosts": {"a": "a.b"}, "sites": {"b": {"hosts": "a.b"}}}, "b.hosts: a.b belongs to 'a'"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(errors.ConfigurationError, match=message):
        Routing(options, MODEL)
