import json
import subprocess
import sys

# The first is what gRPC logs when a stream's reader leaves in the middle of a write.
PROGRAM = """
import logging
from treering.logs import configure_logging

configure_logging()
grpc = logging.getLogger("grpc._cython.cygrpc")
grpc.error("ExecuteBatchError raised in core by servicer method [/treering.v1.EventService/Any]")
grpc.error("Something else")
"""


def test_a_caller_that_leaves_is_no_error():
    log = subprocess.check_output([sys.executable, "-c", PROGRAM], stderr=subprocess.STDOUT)
    assert [json.loads(line)["event"] for line in log.splitlines()] == ["Something else"]
