"""What an index proposes for a long list is withheld like all else."""

import pytest

from tests import site as s
from tests.access import reports
from tests.access.reports import report
from tests.urls import site as u
from treering import NodeFilter, Ordering, ReferenceFilter

pytestmark = pytest.mark.slow


def test_long_lists_leave_restricted_documents_out(treering, tmp_path):
    site = reports.start(treering, tmp_path)
    public = [f"p{number:03}" for number in range(200)]
    site.send(*(u.page(id_, "news", title=id_) for id_ in public))
    site.send(
        report("secret", parent="news", title="z rare"), u.page("annex", "secret", title="zz")
    )
    site.send(s.edit("p100", title="p100 rare"), *(s.refer(x, "home") for x in ("secret", "annex")))
    site.send(*(s.refer(id_, "home") for id_ in public))
    last = {"ordering": (Ordering("title", descending=True),), "limit": 2}

    for role, hidden in [("clerk", []), ("finance", ["annex", "secret"])]:
        graph, expected = site.connect_as(role).subgraph(s.EN), hidden + public[::-1]
        for offset in (0, 100):
            found = graph.find_descendant_nodes("home", NodeFilter(**last, offset=offset))
            assert s.ids(found) == expected[offset:][:2]
        assert s.ids(graph.find_back_references("home", ReferenceFilter(**last))) == expected[:2]
        assert s.ids(graph.find_back_references("home")) == sorted(expected)
        found = graph.find_child_nodes("news", NodeFilter(search_term="rare"))
        assert s.ids(found) == ["p100", *hidden[1:]]
