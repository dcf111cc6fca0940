"""No secret reaches a log."""

import subprocess
import sys

import pytest
import structlog

from tests.flows import shop as f
from treering import CommandHook, errors
from treering._wire.secrecy import masked

URL = "https://me:hunter2@db"
PROGRAM = """
import logging, threading, warnings
import structlog
from treering import logs
from treering._wire.secrecy import keep_secret

KNOWN, LOCAL = (f"{x}-{1111 * 1111}" for x in ("known", "local"))
keep_secret(KNOWN)

def fail(unknown=LOCAL):
    raise RuntimeError(f"quoted {KNOWN}")

def log_failure():
    try:
        fail()
    except RuntimeError:
        structlog.get_logger().exception(f"event {KNOWN}", nested={"values": [KNOWN]})

for set_up in (lambda: None, logs.ensure_safe_logging):
    set_up()
    log_failure()
    print("=====", flush=True)

logs.configure_logging()
log_failure()
logging.getLogger("library").error("library %s", KNOWN)
warnings.warn(f"warning {KNOWN}")
(thread := threading.Thread(target=fail)).start()
thread.join()
fail()
"""


def test_whatever_a_hook_or_a_library_or_python_itself_reports_is_masked():
    # In a program of its own, since logging is set up once.
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    (by_default, in_a_test, _), in_a_service = result.stdout.split("====="), result.stderr
    assert "local-1234321" in by_default
    assert "quoted ***" in in_a_test
    assert in_a_service.count("quoted ***") == 3
    assert all(f"{each} ***" in in_a_service for each in ("event", "library", "warning"))
    assert "1234321" not in in_a_test + in_a_service


def careless(content=None):
    unquoted = "-".join(["never", "quoted"])
    raise RuntimeError(f"No answer from {URL}, {len(unquoted)} times.")


class Careless(CommandHook):
    def on_before_handle(self, command):
        return careless() if command == f.ROOT else command


def test_the_test_kit_masks_its_log_a_refusal_and_a_jobs_errors(treering, tmp_path, capsys):
    structlog.reset_defaults()
    interceptor = {"path": "tests.access.test_secrecy:careless", "when": "beforeContentPersisted"}
    flows = f.write_flows(tmp_path, {"load": f.flow(f.ingest(interceptors=[interceptor]))})
    shop = f.Shop(treering(**flows, command_hooks={"careless": Careless}), tmp_path)
    with pytest.raises(errors.CommandHookFailed) as refusal:
        shop.client.send(f.ROOT)
    (of_job,) = shop.errors(shop.run("load", f.numbered(1)))
    for text in (str(refusal.value), of_job, "".join(capsys.readouterr())):
        assert "https://***@db" in text and "hunter2" not in text and "never-quoted" not in text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:p@ss@db/x failed", "postgresql://***@db/x failed"),
        ("host=db password='a \\' b' user=me", "host=db password=*** user=me"),
        ("https://db/x?password=abc&y=1", "https://db/x?password=***&y=1"),
        ("authorization: Bearer abcdefghijkl", "authorization: Bearer ***"),
        ("got treering_token_00ff.", "got treering_token_***."),
        ("https://example.com/@name", "https://example.com/@name"),
    ],
)
def test_secrets_are_recognised_by_their_form(text, shown):
    assert masked(text) == shown
