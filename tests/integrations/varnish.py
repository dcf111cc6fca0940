"""A real Varnish on loopback."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.manual import snippets
from treering.testing import eventually, scratch_folder
from treering.testing.process import free_port_pair


@contextmanager
def varnish(page, backend_port, port=None):
    """With the VCL of this page of the manual."""
    vcl = re.sub(r'\.port = "\d+"', f'.port = "{backend_port}"', snippets(page, "vcl")[0])
    program = shutil.which("varnishd", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "Varnish is missing; run scripts/install-varnish."
    url = f"http://127.0.0.1:{(port := port or free_port_pair())}"

    def is_up():
        assert process.poll() is None, "Varnish has stopped."
        with suppress(httpx.TransportError):
            return httpx.request("PURGE", url).is_success

    with scratch_folder() as folder:
        (folder / "site.vcl").write_text(vcl)
        options = ["-F", "-a", f"127.0.0.1:{port}", "-T", "none", "-s", "malloc,16m"]
        options += ["-p", "http_resp_hdr_len=16k"]
        files = ["-n", folder / "work", "-f", folder / "site.vcl"]
        with subprocess.Popen([program, *options, *files]) as process:
            try:
                eventually(is_up, 60)
                yield url
            finally:
                process.terminate()
