"""Real repositories for tests and examples. With pytest, use the `treering` fixture."""

from treering.testing.process import DevProcess
from treering.testing.sandbox import Sandbox, Sandboxes, eventually

__all__ = ["DevProcess", "Sandbox", "Sandboxes", "eventually"]
