"""Visits each page twice, publishes one edit, and shows which pages the cache has kept."""

import httpx
from serve import running

FERRIES = "/en/visit/ferries"
NEWS = "No boats today: storm."

with running() as (address, dev), httpx.Client(base_url=address, trust_env=False) as web:
    web.timeout = httpx.Timeout(60)
    urls = [page.url for page in dev.client.urls.list_urls() if page.node_aggregate_id != "times"]

    def rendered() -> list[str]:
        return [x for x in urls if web.get(x).raise_for_status().headers["X-Cache"] == "miss"]

    first, second = rendered(), rendered()
    print(f"Of {len(urls)} pages, a first visit renders {len(first)}, and a second {len(second)}.")
    assert (first, second) == (urls, [])

    for url, status in {"/en/visit/boats": 301, "/en/times": 307}.items():
        response = web.get(url)
        print(f"{url} redirects with {response.status_code} to {response.headers['Location']}.")
        assert (response.status_code, response.headers["Location"]) == (status, FERRIES)
        assert web.get(f"{url}?from=mail").headers["Location"] == f"{FERRIES}?from=mail"

    editor, form = {"Origin": address}, {"id": "ferries-1", "language": "en", "text": NEWS}
    preview = web.post(f"/preview{FERRIES}", headers=editor, data=form, follow_redirects=True)
    print("A paragraph is edited in the draft. The preview shows it, and visitors see no change.")
    assert NEWS in preview.text
    assert NEWS not in web.get(FERRIES).text

    web.post(f"/preview{FERRIES}", headers=editor)
    again = rendered()
    print(f"It is published. Rendered again: {', '.join(again)}.")
    assert NEWS in web.get(FERRIES).text
    assert again == [FERRIES]

print("To look around in a browser: make run NAME=website")
