"""Changes to the model of tests/site.py."""

from treering import Point
from treering.model.values import deep_merge

CH, IT = Point(language="ch"), Point(language="it")
AREA = {"type": "Site:Area"}


def languages(**more):
    return {
        "language": {"values": deep_merge({"en": {"specializations": {"de": {}}}, "fr": {}}, more)}
    }


# A fallback of a fallback, and a peer.
MORE_LANGUAGES = languages(en={"specializations": {"de": {"specializations": {"ch": {}}}}}, it={})
WITHOUT_FRENCH = {"language": {"values": {"en": {"specializations": {"de": {}}}}}}


def page_with(**declaration):
    return {"Site:Page": declaration}


BLURB = page_with(properties={"blurb": {}})
HERO = page_with(childNodes={"hero": {"type": "Site:Hero", "position": "start"}}) | {
    "Site:Hero": {"childNodes": {"inner": AREA}, "properties": {"size": {"defaultValue": "big"}}}
}
THEME = page_with(properties={"theme": {"defaultValue": "light"}})
NO_TEXTS = {"Site:Text": None}
