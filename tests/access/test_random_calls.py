"""Whatever a token without the role tries, it learns no value of a document and changes none."""

import json
import os
import random
from collections import Counter

import pytest
from grpc import StatusCode

from tests import site as s
from tests.access import reports
from tests.access.reports import report, restrict
from tests.access.rpcs import Rpcs
from tests.urls import site as u
from treering import TreeringError, commands
from treering.flows import document_id

# The memo was open once. The others have been restricted from their first moment.
MEMO, PAY, RECORD = "memo", document_id("/pay.json"), document_id("/1.json")
SEEDS = range(int(os.environ.get("TREERING_SEEDS", "1")))
WITHHELD = (MEMO, "annex", PAY, "table")
# These were open once too, and have been removed. Their ids are free.
GONE = ("minutes", "appendix", "stray")
OPEN = ("home", "news", "folder", "shelf", "mine", "also-mine")
DRAFTS = ("draft", "nested", "shared", "spare")
READS = ("QueryService", "UrlService", "AssetService")
SECRETS = {"title": "secret", "uriPathSegment": "secret"}


class Intruder:
    def __init__(self, site, seed, folder):
        self.random = random.Random(seed)
        self.client = site.connect_as("clerk")
        self.outcomes = Counter()
        self._token = site.credentials_of("clerk").token
        self._folder = folder

    def attempt(self, kind, call):
        """Returns all that the caller gets to know."""
        try:
            answer = repr(call())
        except TreeringError as refusal:
            assert refusal.grpc_code not in ("INTERNAL", "UNAVAILABLE"), refusal
            self.outcomes[kind, refusal.name] += 1
            return repr((refusal.message, refusal.details, refusal.conflicts))
        self.outcomes[kind, "accepted"] += 1
        return answer

    def _id(self):
        return self.random.choice((*OPEN, "folder", "shelf", *WITHHELD, *GONE))

    def node_command(self, ws, copies=True):
        pick, id_, other = self.random.choice, self._id(), self._id()
        permissions = pick((None, {}, {"clerk": ["read"]}))
        covering = {"ws": ws, "at": pick((s.EN, s.DE)), "strategy": pick((s.ALL, s.BELOW))}
        choices = [
            report(id_, permissions, other, ws=ws),
            u.page(pick(OPEN), other, before=pick((None, id_)), name=pick((None, MEMO)), ws=ws),
            u.page(pick(GONE), pick(OPEN), ws=ws),
            s.edit(id_, title="mine", ws=ws),
            s.edit(pick(WITHHELD), flowPermissions=permissions, ws=ws),
            s.vary(id_, pick((s.DE, s.FR)), ws=ws),
            s.refer(id_, other, ws=ws),
            s.move(id_, other, ws=ws, strategy=pick(("scatter", "gatherAll"))),
            s.move(id_, before=other, ws=ws),
            s.rename(id_, pick(("name", MEMO)), ws=ws),
            s.retype(id_, pick(("Site:Leaf", "Site:Page")), ws=ws),
            s.retype(id_, "Site:Leaf", strategy="happypath", ws=ws),
            s.tag(id_, tag=pick(("disabled", "removed")), **covering),
            s.enable(id_, **covering),
            s.remove(pick((id_, id_, "root", "treering-records")), **covering),
            commands.MoveDimensionSpacePoint(workspace_name=ws, source=s.EN, target=s.DE),
        ]
        return pick(choices + [s.copy(id_, other, ws=ws)] * 2 * copies)

    def _workspace_command(self):
        pick = self.random.choice
        name, base, nodes = (
            pick(DRAFTS),
            pick(("live", "staging", *DRAFTS)),
            s.selection(self._id()),
        )
        pages = (commands.PageSelection(node_aggregate_id=self._id()),)
        in_part = commands.PublishIndividualNodesFromWorkspace
        return pick(
            [
                s.fork(name, base),
                s.publish(name),
                s.publish(name, rebase=True),
                s.rebase(name, pick(("fail", "force"))),
                s.discard(name),
                in_part(workspace_name=name, nodes_to_publish=nodes),
                in_part(workspace_name=name, pages_to_publish=pages),
                commands.DiscardIndividualNodesFromWorkspace(
                    workspace_name=name, nodes_to_discard=nodes
                ),
                commands.ChangeBaseWorkspace(workspace_name=name, base_workspace_name=base),
                commands.DeleteWorkspace(workspace_name=pick((name, "live", "staging"))),
            ]
        )

    def write(self):
        pick, client = self.random.choice, self.client
        is_of_workspace = self.random.random() < 0.25
        ws = pick(("live", "live", "staging", *DRAFTS))
        command = self._workspace_command() if is_of_workspace else self.node_command(ws)
        unchanged = commands.UnchangedSince(
            node_aggregate_ids=(self._id(),), position=client.head()
        )
        send = pick([client.send] * 5 + [client.dry_run])
        preconditions = pick([[]] * 9 + [[unchanged]])
        return self.attempt("send", lambda: send(command, preconditions=preconditions))

    def load(self):
        pick, flows = self.random.choice, self.client.flows
        flow, key = pick(("load", "open", "raw", "peek", "reports")), pick(("1", "2", "pay"))
        entity = {"id": key, "info": {"title": "Site:Report"}, "Site:Report": {"rank": 1}}
        file = self._folder / ("data.jsonl" if flow == "raw" else "data.csv")
        file.write_text(json.dumps(entity) if flow == "raw" else f"id,title\n{key},mine\n")
        choices = {
            "permissions": pick(("clerk,read", None)),
            "onMissing": pick(("disable", "remove")),
            "targetDatabase": pick(("final", "staging", "draft")),
        }
        options = dict(self.random.sample(sorted(choices.items()), self.random.randrange(3)))
        options |= {"maxMissingShare": 1} if "onMissing" in options else {}
        options |= {"uri": "/1.json"} if flow == "peek" else {}

        def run():
            job = flows.run(flow, file, options=options)
            found = flows.documents(options.get("targetDatabase", "staging"))
            return job, *flows.errors(job.job_id), *flows.batches(job.job_id), *found

        return self.attempt("load", run)

    def listen(self):
        def pull_all():
            messages = []
            while more := self.client.queue.pull("clerk", 100):
                self.client.queue.acknowledge(*more)
                messages += more
            return messages, *self.client.flushes(after_sequence=0, follow=False)

        return self.attempt("listen", pull_all)

    def read(self, rpc):
        pick, id_, head = self.random.choice, self._id(), self.client.head()
        point = {"coordinates": pick((s.EN, s.EN, s.DE))}
        fields = {
            "workspace_name": pick(("live", "staging", *DRAFTS)),
            "database": pick(("final", "staging", *DRAFTS)),
            "min_position": head,
            "point": point,
            "origin": point,
            "visibility": {},
            "include_hidden": True,
            "node_aggregate_id": pick((id_, id_, "root")),
            "node_aggregate_ids": [id_, RECORD, *WITHHELD, *GONE],
            "node_type_name": pick(("Site:Report", "Site:Folder", "Treering:Record")),
            "path": pick((MEMO, "/<Site:Root>/harbour/folder/memo")),
            "url": pick(("/en/FOLDER/MEMO.html", "/en/FOLDER/secret.html")),
        } | pick(({}, {"at_position": self.random.randint(1, head)}))
        answer = rpc.ask(self._token, rpc.request(**fields))
        assert answer.code not in (StatusCode.INTERNAL, StatusCode.UNKNOWN), answer
        return str(answer)


def documents(site):
    """As they are read, with their lines of ancestors."""
    site.client.wait_for(site.client.head())
    found = []
    for ws, ids in (("live", WITHHELD), ("staging", [RECORD]), ("shared", ["unpublished"])):
        for point in s.POINTS:
            subgraph = site.client.subgraph(point, ws, excluded_tags=())
            for node in subgraph.find_nodes_by_ids(ids):
                found += (node, s.ids(subgraph.find_ancestor_nodes(node.id)))
                found += s.ids(subgraph.find_child_nodes(node.id))
    return found


def set_up(site, intruder, folder):
    site.send(
        u.page("folder", name="folder"),
        u.page("shelf"),
        report(MEMO, {}, "folder", title="secret"),
        s.create("annex", MEMO, "Site:Folder", **SECRETS),
        s.refer(MEMO, "news", note="secret"),
        report("minutes", {}, title="secret"),
        s.create("appendix", "minutes", "Site:Folder", **SECRETS),
        s.create("stray", "home", "Site:Folder", **SECRETS),
        s.rebase("draft"),
        s.fork("nested", "draft"),
    )
    events = ("after_add", "after_edit", "after_delete", "after_publish")
    intruder.client.queue.subscribe("clerk", "content", *events)
    # A copy that is made while the memo is open would be the intruder's to keep.
    for ws in ("draft", "nested") * 8:
        command = intruder.node_command(ws, copies=False)
        intruder.attempt("prepare", lambda command=command: intruder.client.send(command))
    site.send(s.edit("annex", slug="secret"))
    site.send(
        restrict(MEMO, uriPathSegment="secret"),
        report(PAY, parent="shelf", flowUri="/pay.json", flowEnvelope={}, **SECRETS),
        s.edit(PAY, image={"__identifier": "secret"}),
        s.create("table", PAY, "Site:Folder", **SECRETS),
        s.fork("shared"),
        report("unpublished", parent="news", ws="shared", **SECRETS),
    )
    site.send(restrict("minutes"), s.move("stray", "minutes"), s.remove("minutes"))
    intruder.client.send(u.page("minutes"))
    (file := folder / "data.csv").write_text("id,title\n1,secret\n")
    site.client.flows.run("load", file)


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "steps"), [(1 + each, 200) for each in SEEDS])
def test_random_calls_without_the_role(treering, tmp_path, seed, steps):
    site = reports.start(treering, tmp_path)
    intruder = Intruder(site, seed, tmp_path)
    set_up(site, intruder, tmp_path)
    before = documents(site)
    assert "secret" in repr(before)
    with Rpcs(site) as rpcs:
        reads = [x for x in rpcs.all if x.service in READS or x.name == "FindDocuments"]
        for step in range(steps):
            acts = intruder.random.choices((intruder.write, intruder.load), (50, 1), k=4)
            answers = [act() for act in acts]
            answers += map(intruder.read, intruder.random.sample(reads, 3))
            if step % 20 == 19:
                answers.append(intruder.listen())
                assert documents(site) == before, step
                # Someone who may do everything brings the intruder's commands to the documents.
                if "draft" in [each.name for each in site.client.graph.find_workspaces()]:
                    intruder.attempt("rebase", lambda: site.client.send(s.rebase("draft", "force")))
            assert not [each for each in answers if "secret" in each], step
    assert min(intruder.outcomes["send", x] for x in ("accepted", "PermissionDenied")) > steps / 5
