"""What is left of a language that has left the configuration: nothing."""

import io
import json

import pytest

from tests import site as s
from tests.site import DE, EN, FR
from tests.urls import site as u
from treering import commands
from treering.model.values import deep_merge

IMAGES = {"Site:Document": {"properties": {"image": {"type": "Asset"}}}}
BEFORE = u.settings() | {"node_types": deep_merge(u.NODE_TYPES, IMAGES)}
AFTER = BEFORE | {"dimensions": {"language": {"values": {"en": {"specializations": {"de": {}}}}}}}
UPDATE = commands.UpdateRootNodeAggregateDimensions(node_aggregate_id="root")


def restart(site, settings):
    site.configure(**settings)
    site.restart_command_service()
    site.restart_worker()


def as_0_1_left_it(site):
    """The root has left the point, and all else has stayed."""
    points = [dict(EN), dict(DE)]
    payload = {"nodeAggregateId": "root", "coveredDimensionSpacePoints": points}
    address = {"workspaceName": "live", "contentStreamId": "any"}
    event = {"type": "RootNodeAggregateDimensionsWereUpdated", "payload": address | payload}
    exported = b"".join(site.client.export_events()).splitlines()
    lines = [x for x in exported if "nodeAggregateId" in json.loads(x).get("payload", {})]
    lines.append(json.dumps(event | {"identifier": "last", "metadata": {}}).encode())
    live = {"workspace_name": "live"}
    site.send(commands.DeleteWorkspace(**live), commands.CreateRootWorkspace(**live))
    site.client.import_events(io.BytesIO(b"\n".join(lines)))


@pytest.mark.slow
@pytest.mark.parametrize("history", [lambda site: None, as_0_1_left_it], ids=["new", "from 0.1"])
def test_updating_the_root_leaves_no_orphans_urls_or_usages(treering, history):
    site = treering(**BEFORE)
    french = u.page("prix", at=FR, image={"__identifier": "tarif"})
    site.send(s.ROOT, u.HOME, s.vary("home", FR), u.page("news"), french)
    site.send(u.set_segment("prix", "tarifs", at=FR))
    urls = [site.client.urls.find_url("prix", FR), site.client.urls.find_url("home", FR)]
    history(site)
    site.send(s.fork("draft"), s.edit("news", ws="draft", title="kept"))
    restart(site, AFTER)
    site.send(UPDATE, s.rebase("draft"))

    def check():
        assert not site.client.assets.is_used("tarif")
        for ws in ("live", "draft"):
            assert site.client.graph.content_graph(ws).find_integrity_violations() == []
            assert site.client.graph.content_graph(ws).find_node_aggregate_by_id("prix") is None
            router = site.client.urls.in_workspace(ws)
            assert {str(router.resolve_url(url).outcome) for url in urls} == {"notFound"}
            assert router.find_url("news", EN)

    check()
    restart(site, BEFORE)
    site.send(UPDATE)
    check()
    for subscription in ("contentGraph", "urls"):
        site.client.replay(subscription)
    check()
