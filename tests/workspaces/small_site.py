"""Live has the pages a and b, and on a the texts x and y. The page a is in French too."""

from msgspec.structs import replace

from tests import site as s
from tests.workspaces.desk import discard_some, publish_some
from tests.workspaces.picture import FR

LIVE = [
    s.page("a", title="A"),
    s.page("b", name="b"),
    s.text("x", "a"),
    s.text("y", "a"),
    s.vary("a", FR),
]
ONLY = {"strategy": s.BELOW}


def page(id_, point=None):
    return publish_some(pages=[(id_, point)])


def node(id_, point=None):
    return publish_some([(id_, point)])


def discard(id_, point=None):
    return discard_some([(id_, point)])


def referring(creation, *targets):
    return replace(creation, references=s.refer("any", *targets, note="see").all_references)
