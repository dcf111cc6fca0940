"""Follows docs/coming-from-neos.md with Neos's demo site, which is not part of the project.

What is expected comes from the case's own files: the trees that Neos made of the export, and the
descriptions of the assets.
"""

import json
import os
import re

import pytest

from tests.log.export_folder import MODEL, described, write_folder
from tests.manual import ROOT, snippets
from tests.test_tutorial import type_in
from treering.testing import DevProcess

PAGE = "docs/coming-from-neos.md"
DEMO = ROOT.parent / "shared/cases/neos-demo"
PREFIXES = {"en_US": "en", "en_UK": "uk", "de": "de"}


def trees():
    for point, nodes in json.loads((DEMO / "expected.json").read_bytes())["live"].items():
        yield json.loads(point)["language"], nodes


def urls_in_neos():
    for language, (_, home, *nodes) in trees():
        prefix = PREFIXES[language]
        yield "/" if language == "en_US" else f"/{prefix}/", home["id"]
        paths = {home["id"]: f"/{prefix}"}
        for node in nodes:
            if "uriPathSegment" in node["properties"]:
                paths[node["id"]] = (
                    f"{paths[node['parent']]}/{node['properties']['uriPathSegment']}"
                )
                if not node["tags"] + node["inheritedTags"]:
                    yield paths[node["id"]] + ".html", node["id"]


def usages_in_neos():
    files = [json.loads(each.read_bytes()) for each in DEMO.glob("ImageVariants/*.json")]
    originals = {each["identifier"]: each["originalAssetIdentifier"] for each in files}
    for node in (each for _, nodes in trees() for each in nodes):
        for name, value in node["properties"].items():
            for id_ in re.findall(r'(?:"__identifier": "|asset://)([\w-]+)', json.dumps(value)):
                for used in (id_, originals.get(id_, id_)):
                    yield used, node["id"], node["origin"]["language"], name


@pytest.mark.slow
@pytest.mark.skipif(not DEMO.is_dir(), reason="Neos's demo site is not at ../shared/cases.")
def test_the_demo_site_keeps_its_urls_and_used_assets(treering, tmp_path):
    (tmp_path / "export").symlink_to(DEMO)
    for name in ("packages", "dimensions.yaml"):
        (tmp_path / name).symlink_to(DEMO / name)
    (config := tmp_path / "treering.yaml").write_text(*snippets(PAGE, "yaml"))

    with DevProcess(config, database_url=treering.empty_database()) as dev:
        type_in("".join(snippets(PAGE, "console")), tmp_path, dev.environment)
        urls = [(x.url, x.node_aggregate_id) for x in dev.client.urls.list_urls()]
        resolved = [
            (url, dev.client.urls.resolve_url(url).page.node_aggregate_id) for url, _ in urls
        ]
        usages = {
            (x.asset_id, x.node_aggregate_id, x.origin["language"], x.property_name)
            for x in dev.client.assets.find_usages()
        }

    assert sorted(urls) == sorted(resolved) == sorted(urls_in_neos())
    assert usages == set(usages_in_neos())
    assert {x.stem for x in DEMO.glob("Assets/*.json")} < {each[0] for each in usages}
    assert described(tmp_path / "back") == {
        name: content for name, content in described(DEMO).items() if "/" in name
    }


@pytest.mark.slow
def test_the_events_alone_import_with_a_warning_and_a_variant_can_follow(treering, tmp_path):
    site = treering(**MODEL)
    addresses = {
        "TREERING_COMMAND_ADDRESS": site.command_service.address,
        "TREERING_WORKER_ADDRESS": site.worker.address,
    }
    write_folder(tmp_path / "export")
    session = """$ treering import export/events.jsonl
warning: ImageVariants was not read. …
$ treering register-variant quay-wide quay
quay-wide is a variant of quay, as of position 4.
$ treering assets quay
quay … ferries … image (as quay-wide)
"""
    type_in(session, tmp_path, os.environ | addresses)
