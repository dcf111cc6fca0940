"""The replicas are replaced in turn, by ones with another configuration."""

import time
from dataclasses import dataclass, replace
from enum import StrEnum

from tests.chaos.cluster import Route
from tests.chaos.faults.fault import Fault
from tests.chaos.visitors import CONFIGURED_PAGES
from tests.chaos.waiting import wait_until

# For the flush of a new replica's start to reach the caches, which old ones then fill again.
_MIXED_SECONDS = 1.2


class Change(StrEnum):
    HOST = "another host"
    NODE_TYPES = "other node types"
    HOOK_VERSION = "a higher version of a hook"

    def of(self, release):
        match self:
            case Change.HOST:
                return replace(release, host_number=release.host_number + 1)
            case Change.NODE_TYPES:
                return replace(release, folders_are_teasers=not release.folders_are_teasers)
            case Change.HOOK_VERSION:
                return replace(release, hook_version=release.hook_version + 1)


class Course(StrEnum):
    ORDERLY = "in order"
    # They get no chance to say that they are leaving.
    ABRUPT = "by killing the old replicas"
    TURNED_BACK = "and take it back halfway"


@dataclass(frozen=True)
class Rollout(Fault):
    change: Change
    course: Course

    def inject(self, scene):
        cluster, old = scene.cluster, scene.cluster.release
        first, second = zip(cluster.command_services, cluster.workers, strict=True)
        cluster.wait_until_up()
        scene.suspect(CONFIGURED_PAGES)
        cluster.configure(self.change.of(old))
        self._replace(cluster, first)
        if self.course is Course.TURNED_BACK:
            cluster.configure(old)
            second = first
        # The caches are filled by the worker that is about to go.
        with cluster.routes[Route.READS].only_to(second[1].port):
            time.sleep(_MIXED_SECONDS + self.seconds / 2)
            wait_until(scene.visitors.visit_configured_pages, "No cache answered.")
        self._replace(cluster, second)
        return f"roll out {self.change}, {self.course}"

    def _replace(self, cluster, replicas):
        for replica in replicas:
            (replica.kill if self.course is Course.ABRUPT else replica.stop)()
        cluster.wait_until_up()


ROLLOUTS = [
    Rollout(change, course)
    for change in Change
    for course in Course
    # Older code refuses to serve a newer copy of a hook's tables.
    if (change, course) != (Change.HOOK_VERSION, Course.TURNED_BACK)
]
