"""A caller's answers do not depend on the workspaces and repositories that it may not read."""

import json

import pytest
from grpc import StatusCode

from tests import site as s
from tests.access.rpcs import Rpcs, grant, token
from tests.caching import flushes_after
from tests.urls import site as u
from treering import CatchUpHook, Watch, commands, errors
from treering.client import CatchUpHadErrors
from treering.client.assets import Assets
from treering.model.cache_tags import TagKind, WorkspaceTags
from treering.model.url_tags import UrlTags
from treering.model.values import deep_merge
from treering.testing import eventually

READS = ("QueryService", "UrlService", "AssetService", "FindDocuments")
EVENTS = ("after_add", "after_edit", "after_delete", "after_publish")
OWN = grant("write", "subscribe", repositories=["default"], workspaces=["live", "mine"])
TOKENS = {
    "guest": token(OWN, subscribers=["guest-*", "pushed"]),
    "chief": token(grant("subscribe")),
}


class Talkative(CatchUpHook):
    def on_after_event(self, event, envelope):
        if getattr(event, "node_aggregate_id", "") == "secret-trouble":
            raise RuntimeError(event.node_aggregate_id)


@pytest.fixture(scope="module")
def site(shared, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "treering.yaml"
    config.write_text(json.dumps({"repositories": {"other": {}}}))
    types = deep_merge(u.NODE_TYPES, {"Site:Folder": {"properties": {"image": {"type": "Asset"}}}})
    site = shared(
        config,
        **u.settings() | {"node_types": types},
        tokens=TOKENS,
        catch_up_hooks={"talkative": Talkative},
        subscribers={"pushed": {"callback": "os.path:basename", "events": {"shop": ["unused"]}}},
    )
    site.send(s.ROOT, u.HOME, u.page("news", image={"__identifier": "logo"}), s.fork("mine"))
    return site


def work_in_secret(site, name):
    site.send(s.fork(name), s.fork(f"{name}-child", name))
    site.send(u.page("plan", ws=name, title="secret", image={"__identifier": "secret-image"}))
    site.send(u.page("more", ws=name, image={"__identifier": "logo"}))
    site.send(s.edit("news", ws=name, title="secret"), s.remove("more", ws=name))


@pytest.mark.slow
def test_no_read_changes_when_a_hidden_workspace_does(site):
    variants = [
        {"workspace_name": workspace, "database": workspace, "point": {"coordinates": s.EN}}
        | {"node_aggregate_id": id_, "node_aggregate_ids": [id_], "asset_ids": assets}
        | {"url": f"/en/{id_.upper()}.html", "node_type_name": "Site:Folder"}
        for workspace, id_, assets in (
            ("", "home", []),
            ("", "plan", ["logo", "secret-image"]),
            ("mine", "home", []),
            ("secret", "home", []),
        )
    ]
    guest, everything = site.credentials_of("guest").token, site.credentials.token
    with Rpcs(site) as rpcs:
        before = rpcs.sweep(guest, READS, variants)
        work_in_secret(site, "secret")
        # First, so that whatever the worker remembers of these answers is there to be misused.
        whole = rpcs.sweep(everything, READS, variants)
        after = rpcs.sweep(guest, READS, variants)
    assert after == before
    assert sum(x.code is StatusCode.OK for x in after.values()) > len(after) / 2
    telling = {key.split()[0] for key, x in whole.items() if "secret" in str(x.response)}
    assert telling >= {"FindWorkspaces", "FindAssetUsages", "FindSubtree", "FindUnpublishedChanges"}


def test_a_hidden_repository_is_refused_like_one_that_does_not_exist(site):
    with Rpcs(site) as rpcs:
        for rpc in rpcs.all:
            hidden, absent = (
                rpc.ask(
                    site.credentials_of("guest").token,
                    rpc.request(repository=name, requests=[{"repository": name}]),
                )
                for name in ("other", "absent")
            )
            assert hidden.code is absent.code is StatusCode.PERMISSION_DENIED, rpc.name
            assert hidden.message.replace("other", "absent") == absent.message


def test_a_workspace_does_not_name_its_hidden_base(site):
    site.send(s.fork("secret-base"), commands.DeleteWorkspace(workspace_name="mine"))
    site.send(s.fork("mine", "secret-base"))
    guest = site.connect_as("guest")
    assert {x.name: x.base_name for x in guest.graph.find_workspaces()} == dict.fromkeys(
        ["live", "mine"]
    )
    site.send(commands.DeleteWorkspace(workspace_name="secret-base"))
    with pytest.raises(errors.TreeringError) as refusal:
        guest.send(commands.ChangeBaseWorkspace(workspace_name="mine", base_workspace_name="live"))
    assert "secret" not in str(refusal.value)
    site.send(commands.DeleteWorkspace(workspace_name="mine"), s.fork("mine"))


def test_flushes_have_the_tags_of_readable_workspaces_only(site):
    position, name = site.client.head(), "secret-flushed"
    work_in_secret(site, name)
    # Enough for several flushes, of which the first has only assets' tags.
    many = " ".join(f"asset://secret-{number}" for number in range(1_100))
    site.send(s.edit("news", ws=name, title=many), s.edit("news", title="Open"))
    whole, seen = (flushes_after(x, position) for x in (site.client, site.connect_as("guest")))

    def of(workspace, tags):
        wholes = WorkspaceTags("default", workspace).tag(TagKind.WORKSPACE)
        scopes = [x.partition("_")[2] for x in (wholes, UrlTags("default", workspace).whole)]
        return {tag for tag in tags if any(scope in tag for scope in scopes)}

    assert of(name, whole) and any("secret" in tag for tag in whole)
    assert seen - of("live", whole) == {"Workspaces_default", "AssetUsage_default"}
    assert of("live", seen) == of("live", whole) != set()


def test_a_cache_stays_fresh_on_the_flushes_that_it_may_see(site):
    with site.connect_as("guest").cache() as cache:

        def users():
            usages = cache.get("usages", lambda reads: Assets(reads).find_usages("flag"))
            return [each.node_aggregate_id for each in usages]

        assert users() == []
        site.send(u.page("flagged", image={"__identifier": "flag"}))
        eventually(lambda: users() == ["flagged"])


def test_messages_are_about_readable_workspaces_only(site):
    guest, chief = site.connect_as("guest").queue, site.connect_as("chief").queue
    for queue, name in ((guest, "guest"), (chief, "chief")):
        queue.subscribe(name, "content", *EVENTS, watch=Watch(workspaces=("*",)))
    site.send(s.fork("secret-queued"), u.page("secret-page", ws="secret-queued"))
    site.send(s.remove("secret-page", ws="secret-queued"))
    site.send(u.page("launch", ws="secret-queued"))
    site.send(s.publish("secret-queued"))

    def drained(queue, name):
        messages = []
        while pulled := queue.pull(name, 100):
            queue.acknowledge(*pulled)
            messages += pulled
        return messages

    seen, whole = drained(guest, "guest"), drained(chief, "chief")
    assert "secret-page" in repr(whole) and "secret" not in repr(seen)
    assert {(x.event, x.change.node.id) for x in seen} == {
        ("after_add", "launch"),
        ("after_publish", "launch"),
    }


def test_a_token_subscribes_only_itself_and_only_to_what_it_may_see(site):
    queue = site.connect_as("guest").queue
    queue.subscribe("guest-2", "content", "after_delete")
    for name, module, watch in (
        ("guest", "content", Watch(workspaces=("secret",))),
        ("guest", "shop", Watch()),
        ("chief", "content", Watch()),
        ("pushed", "content", Watch(workspaces=("*",))),
    ):
        with pytest.raises(errors.PermissionDenied):
            queue.subscribe(name, module, "after_add", watch=watch)
    with pytest.raises(errors.PermissionDenied):
        queue.pull("chief")


def test_a_hooks_failure_is_reported_without_what_it_quotes(site):
    sent = site.client.send(s.fork("troubled"), u.page("secret-trouble", ws="troubled"))
    told = []
    for client in (site.client, site.connect_as("guest")):
        with pytest.raises(CatchUpHadErrors) as caught:
            client.wait_for(sent)
        told.append("secret" in repr(caught.value.failures))
    assert told == [True, False]
