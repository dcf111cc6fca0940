"""What all faults have in common."""

from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from tests.chaos.ambush import Commit

AT_COMMITS = [{"commit": x, "is_after_commit": after} for x in Commit for after in (False, True)]


@dataclass(frozen=True, kw_only=True)
class Fault:
    family: str = ""
    delay: float = 0
    seconds: float = 0
    # The next fault comes without waiting for the cluster to recover.
    overlaps: bool = False
    # It strikes while a replica is held at such a commit.
    commit: Commit | None = None
    is_after_commit: bool = False

    def inject(self, scene):
        """Returns when the fault is over, with a description of it."""
        raise NotImplementedError

    @contextmanager
    def ambush(self, cluster):
        """Yields the replica that is held, if any, and the end of the description."""
        ambush = self.commit and cluster.ambushes.holding(self.commit, self.is_after_commit)
        with ambush or nullcontext() as held:
            if held:
                when, what = "after" if self.is_after_commit else "before", self.commit.name.lower()
                yield cluster.replica(held), f", just {when} {held} commits a {what}"
            else:
                yield None, ""
