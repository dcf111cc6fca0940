"""Real repositories for tests and examples. With pytest, use the `treering` fixture."""

from treering.testing.process import DevProcess, free_port_pair
from treering.testing.sandbox import Sandbox, Sandboxes
from treering.testing.scratch import scratch_folder, throwaway_postgres
from treering.testing.waiting import eventually

__all__ = [
    "DevProcess",
    "Sandbox",
    "Sandboxes",
    "eventually",
    "free_port_pair",
    "scratch_folder",
    "throwaway_postgres",
]
