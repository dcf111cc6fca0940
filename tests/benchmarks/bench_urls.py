"""Resolving, listing and renaming on a site of 1,000 pages."""

from tests.benchmarks import site
from tests.benchmarks.report import median_ms, seconds

NODES = 10_000


def run(report):
    with site.running() as dev:
        client, urls, count = dev.client, dev.client.urls, NODES // site.NODES_PER_PAGE
        client.wait_for(site.send_all(client, site.site(NODES)))
        report.add(
            "Replay of urls (events/s)", client.head() / seconds(lambda: client.replay("urls"))
        )

        pages = urls.list_urls(point=site.EN)
        assert len(pages) == count
        for name, work, rounds in (
            ("URL to page", lambda n: urls.resolve_url(pages[-n].url), count // 5),
            ("Page to URL", lambda n: urls.find_url(f"page-{count - 1 - n}", site.EN), count // 5),
            (f"List {count:,} URLs", lambda n: urls.list_urls(point=site.EN), 5),
            (
                "A new segment above a tenth of the pages, until flushed",
                lambda n: client.send(site.edit("page-1", uriPathSegment=f"new-{n}"), wait=True),
                10,
            ),
        ):
            report.add(f"{name} (ms)", median_ms(work, rounds))
