"""Both services and the website, until interrupted. The content is kept in .treering/website."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from content import fill

from treering.testing import DevProcess

HERE = Path(__file__).parent


@contextmanager
def running(port: int = 0, data: Path | None = None) -> Iterator[tuple[str, DevProcess]]:
    """Yields the site's address. Without `data`, the content is thrown away afterwards."""
    with (
        socket.create_server(("127.0.0.1", port)) as listener,
        DevProcess(HERE / "treering.yaml", data) as dev,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        fill(dev.client)
        uvicorn = [sys.executable, "-m", "uvicorn", "app:app", "--log-level=warning"]
        # Open pages keep a stream open, which a shutdown need not wait for.
        options = [f"--fd={listener.fileno()}", "--timeout-graceful-shutdown=0"]
        with subprocess.Popen(
            uvicorn + options, cwd=HERE, env=dev.environment, pass_fds=[listener.fileno()]
        ) as website:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}", dev
            finally:
                website.terminate()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    port, data = int(os.environ.get("PORT") or 8000), Path(".treering/website").resolve()
    with suppress(KeyboardInterrupt), running(port, data) as (address, dev):
        print(f"The website is at {address}, and its draft at {address}/preview.")
        print("For the `treering` command:")
        print(f"  export TREERING_COMMAND_ADDRESS={dev.command_address}")
        print(f"  export TREERING_WORKER_ADDRESS={dev.worker_address}", flush=True)
        dev.process.wait()
