import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_hooks_example_runs_and_passes_its_own_checks():
    script = Path(__file__).parents[2] / "examples/hooks/run.py"
    assert "900 words, 5 minutes" in subprocess.check_output([sys.executable, script], text=True)
