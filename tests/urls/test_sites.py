"""Sites with options of their own, and imported ones."""

import json

from tests import site as s
from tests.urls import site as u
from tests.urls.site import answer, listed
from treering import commands


def test_each_site_is_read_and_linked_in_its_own_spelling(start):
    sites = {
        "harbour": {
            "prefixes": {"language": {"de": "deutsch"}},
            "defaultPoint": {"language": "de"},
        },
        "shop": {"hosts": "shop.example.com", "suffix": "", "assetUrl": "/file?id={id}"},
        "blog": {"shortcutType": "Site:Link", "online": False},
    }
    client = start(**u.settings(homeSuffix="/", sites=sites)).client
    client.send(s.folder("blog-home", name="blog"), u.HOME, u.SHOP, u.page("a"))
    client.send(
        u.shortcut("link", "shop-home", targetMode="selectedTarget", target="node://a"),
        u.shortcut("file", "shop-home", targetMode="selectedTarget", target="asset://f?v=2"),
        u.shortcut("plain", "blog-home"),
    )
    urls, shop = client.urls, "https://shop.example.com"
    assert listed(urls, None) == ["/en/", "/en/A.html", "/", "/deutsch/A.html"]
    assert urls.resolve_url("/").page.point == s.DE
    assert [answer(urls, x) for x in ("/", "/deutsch/A.html", "/de/A.html", "/deutsch")] == [
        *("home", "a", None, None)
    ]
    assert answer(urls, shop) == ("shortcut", f"{shop}/en/")
    assert answer(urls, f"{shop}/de/link") == ("shortcut", "/deutsch/A.html")
    assert answer(urls, f"{shop}/de/file") == ("shortcut", "/file?id=f&v=2")
    assert answer(urls, "/en/plain.html", site="blog") is None
    assert answer(urls.in_workspace("live", True), "/en/plain.html", site="blog") == "plain"


def test_imported_domains_hold_in_their_workspace_and_its_drafts(start, tmp_path):
    source = start(**u.settings()).client
    source.send(u.SHOP, u.HOME, u.page("a"))
    domains = [{"hostname": "example.com"}, {"hostname": "www.example.com", "primary": True}]
    sites = [
        {"nodeName": "shop", "online": False, "domains": [{"hostname": "shop.example.com"}]},
        {"nodeName": "harbour", "domains": domains},
    ]
    (folder := tmp_path / "export").mkdir()
    (folder / "events.jsonl").write_bytes(b"".join(source.export_events()))
    (folder / "sites.json").write_text(json.dumps(sites))
    source.send(commands.CreateRootWorkspace(workspace_name="copy"))
    cache = u.Cache(source)
    cache.fill("resolve_url", "https://example.com/en", workspace="copy")
    source.import_folder(folder, "copy", regenerate_event_ids=True)
    source.send(s.fork("draft", "copy"), wait=True)
    for _ in range(2):
        assert source.urls.find_url("a", s.EN) == "/en/A.html"
        for urls in map(source.urls.in_workspace, ("copy", "draft")):
            assert urls.find_url("a", s.EN) == "https://www.example.com/en/A.html"
            asked = ("https://example.com/en", "/en", "https://shop.example.com/en")
            assert [answer(urls, url) for url in asked] == ["home", "home", None]
        source.replay("urls")
    assert cache.purge() == {"https://example.com/en"}
