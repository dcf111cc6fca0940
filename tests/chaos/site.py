"""The configuration and the content that a run works on."""

import json
from dataclasses import dataclass

from msgspec.structs import replace

from tests import site as s
from tests.chaos.hooks import SLOW_PAGE
from tests.flows import shop
from tests.queue.receiver import SECRET
from tests.service_process import write_configuration
from treering import commands

WRITERS = ("first", "second", "third")
FOLLOWERS = ("follower-1", "follower-2")
SUBSCRIBERS = ("puller", "webhook")
PUBLISHER = "publisher"
# A root workspace for all that is counted, out of the random editor's way.
LEDGER = "ledger"
FLOW = "load"
# Where the flow's two steps write.
FLOW_WORKSPACES = ("staging", LEDGER)
ROWS_IN_A_FILE = 4


def pages_of(writer):
    return f"{writer}-left", f"{writer}-right"


def create(id_, parent="root", **values):
    return s.folder(id_, parent, at=s.FR, ws=LEDGER, **values)


def edit(id_, **values):
    return s.edit(id_, at=s.FR, ws=LEDGER, **values)


def remove(id_):
    return s.remove(id_, at=s.FR, ws=LEDGER)


CONTENT = (
    s.ROOT,
    commands.CreateRootWorkspace(workspace_name=LEDGER),
    replace(s.ROOT, workspace_name=LEDGER),
    *(create(page, rank=0) for writer in WRITERS for page in pages_of(writer)),
    *map(create, ["board", "scrap", "agenda", SLOW_PAGE, "home"]),
    # Nothing ever changes below `home`, so only a rollout can outdate a read of it.
    create("news", "home"),
)


@dataclass(frozen=True)
class Release:
    """What a rollout can change. None of it bears on whether a command is accepted."""

    receiver_url: str
    host_number: int = 1
    folders_are_teasers: bool = False
    hook_version: int = 1

    @property
    def host(self):
        return f"host-{self.host_number}.example"

    def write(self, folder):
        (folder / "flow.json").write_text(json.dumps(_flow()))
        return write_configuration(folder, self._settings(), self._node_types())

    def _node_types(self):
        folder = {"Site:Document": True} | (
            {"Site:Teaser": True} if self.folders_are_teasers else {}
        )
        return s.NODE_TYPES | {
            "Site:Teaser": {"abstract": True},
            "Site:Folder": {"superTypes": folder},
            "Site:Item": shop.ENTITY | {"properties": {"file": {}, "row": {}}},
        }

    def _settings(self):
        subscription = {
            "events": {"content": ["after_edit"], "chaos": ["witnessed", "published"]},
            "watch": {"workspaces": [LEDGER], "properties": ["rank"]},
            "attempts": 1_000,
            "retryDelay": "100ms",
        }
        webhook = {"webhook": {"url": self.receiver_url, "secret": SECRET}}
        witness = {"class": "tests.chaos.hooks:Witness", "options": {"version": self.hook_version}}
        return {
            "commandHooks": {"dawdler": "tests.chaos.hooks:Dawdler"},
            "projections": {
                "contentGraph": {"catchUpHooks": {"witness": witness}},
                "urls": {"options": {"hosts": {"home": self.host}}},
            },
            "subscribers": {"puller": subscription, "webhook": subscription | webhook},
            "purgers": {"edge": webhook | {"repeatAfter": "1s"}},
            "flows": "flow.json",
        }


def _flow():
    slowly = [{"path": "tests.chaos.hooks:take_time", "when": "beforeMain"}]
    # No key, so that a batch which is written twice shows as further documents.
    ingest = shop.step("ingestion", sourceFormat="csv", collections=["Raw"], interceptors=slowly)
    mapping = shop.step(
        "mapping",
        sourceQuery={"collections": ["Raw"]},
        constrainSourceQueryToJob=True,
        targetEntityType="Site:Item",
        properties={"file": "file", "row": "row"},
        interceptors=slowly,
    )
    return shop.flow(ingest, mapping, name=FLOW, batchSize=2, workspace=LEDGER)
