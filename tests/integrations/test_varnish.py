import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.queue.receiver import Receiver
from tests.site import EN, edit, page
from treering.testing import eventually, scratch_folder
from treering.testing.process import free_port_pair

MANUAL = Path(__file__).parents[2] / "docs" / "purging.md"


class Website(Receiver):
    client = None

    def respond(self, request):
        self.requests.append(request)
        reads = self.client.reads()
        title = reads.subgraph(EN).find_node_by_id(request.path[1:]).properties["title"]
        headers = {"cache-control": "max-age=3600", "xkey": " ".join(reads.cache_tags)}
        return 200, headers, title.encode()


@contextmanager
def varnish(backend_port):
    """With the manual's VCL."""
    vcl = re.search(r"```vcl\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    program = shutil.which("varnishd", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "Varnish is missing; run scripts/install-varnish."
    url = f"http://127.0.0.1:{(port := free_port_pair())}"

    def is_up():
        assert process.poll() is None, "Varnish has stopped."
        with suppress(httpx.TransportError):
            return httpx.request("PURGE", url).is_success

    with scratch_folder() as folder:
        (folder / "site.vcl").write_text(vcl.replace("8080", str(backend_port)))
        options = ["-F", "-a", f"127.0.0.1:{port}", "-T", "none", "-s", "malloc,16m"]
        files = ["-n", folder / "work", "-f", folder / "site.vcl"]
        with subprocess.Popen([program, *options, *files]) as process:
            try:
                eventually(is_up, 60)
                yield url
            finally:
                process.terminate()


def test_an_edit_refreshes_its_page_in_varnish_while_another_stays_cached(start):
    with Website() as website, varnish(website.port) as url:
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
