import httpx

from tests.integrations.varnish import varnish
from tests.queue.receiver import Receiver
from tests.site import EN, edit, page
from treering.testing import eventually


class Website(Receiver):
    client = None

    def respond(self, request):
        self.requests.append(request)
        reads = self.client.reads()
        title = reads.subgraph(EN).find_node_by_id(request.path[1:]).properties["title"]
        headers = {"cache-control": "max-age=3600", "xkey": " ".join(reads.cache_tags)}
        return 200, headers, title.encode()


def test_an_edit_refreshes_its_page_in_varnish_while_another_stays_cached(start):
    with Website() as website, varnish("docs/purging.md", website.port) as url:
        site = start(purgers={"edge": {"varnish": {"url": url}, "repeatAfter": "100ms"}})
        website.client = site.client

        def send(*commands):
            site.send(*commands)
            eventually(lambda: site.client.queue.summary().purgers[0].unrepeated == 0)

        def visit():
            return [httpx.get(f"{url}/{each}").text for each in ("ferries", "market")]

        send(page("ferries", title="Ferries"), page("market", title="Market"))
        assert visit() == visit() == ["Ferries", "Market"]
        assert [each.path for each in website.requests] == ["/ferries", "/market"]

        # With enough other tags for several chunks.
        send(edit("ferries", title="Ferries to the islands"), *(page(f"p{n}") for n in range(100)))
        assert visit() == visit() == ["Ferries to the islands", "Market"]
        assert [each.path for each in website.requests] == ["/ferries", "/market", "/ferries"]
