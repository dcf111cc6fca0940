"""Real repositories for tests and examples. With pytest, use the `treering` fixture."""

from typing import TYPE_CHECKING

from treering._lazy import on_first_use

if TYPE_CHECKING:
    from treering.testing.process import DevProcess, free_port_pair
    from treering.testing.sandbox import Sandbox, Sandboxes
    from treering.testing.scratch import scratch_folder, throwaway_postgres
    from treering.testing.waiting import eventually
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        {
            "treering.testing.process": ["DevProcess", "free_port_pair"],
            "treering.testing.sandbox": ["Sandbox", "Sandboxes"],
            "treering.testing.scratch": ["scratch_folder", "throwaway_postgres"],
            "treering.testing.waiting": ["eventually"],
        },
    )

__all__ = [
    "DevProcess",
    "Sandbox",
    "Sandboxes",
    "eventually",
    "free_port_pair",
    "scratch_folder",
    "throwaway_postgres",
]
