"""A service as a child process, for the tests of operations and of faults."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests import site as s
from treering.testing import eventually
from treering.testing.process import TREERING

ROOT = Path(__file__).parents[1]
# For what takes seconds, on a machine that may be very busy.
PATIENCE = 90


def write_configuration(folder, settings, node_types=s.NODE_TYPES, repository="default", **top):
    """The model of tests/site.py, with further keys for the repository and for the top level."""
    model = {
        "nodeTypes": "NodeTypes.yaml",
        "dimensions": s.DIMENSIONS,
        "documentType": "Site:Document",
    }
    configuration = {"pythonPath": [str(ROOT)], "repositories": {repository: model | settings}}
    (folder / "NodeTypes.yaml").write_text(json.dumps(node_types))
    (folder / "treering.yaml").write_text(json.dumps(configuration | top))
    return folder / "treering.yaml"


class Replica:
    """Can be started again after it has ended. `options` go to `subprocess.Popen`."""

    def __init__(self, arguments, environment, log, program=TREERING, **options):
        self.log = log
        self._command = [*program, *arguments]
        self._options = options
        # Settings for another installation must not reach this one. Bytecode halves a start.
        others = ("TREERING", "OTEL", "PYTHONDONTWRITEBYTECODE")
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(others)}
        self.environment |= {key: str(value) for key, value in environment.items()}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                self._command, env=self.environment, stdout=log, stderr=log, **self._options
            )
        self.pid = self.process.pid

    @property
    def output(self):
        """Since the last start."""
        return self.log.read_bytes()[self._log_start :].decode(errors="replace")

    def announced_port(self):
        """None until it is ready."""
        found = re.search(r"^ready: .*:(\d+)", self.output, re.MULTILINE)
        return found and int(found[1])

    @property
    def port(self):
        """Waits until it is ready."""
        eventually(lambda: self.process.poll() is not None or self.announced_port(), PATIENCE)
        port = self.announced_port()
        assert port, self.output
        return port

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.output

    @contextmanager
    def frozen(self):
        process = self.process
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)
