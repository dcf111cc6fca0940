"""The model of tests/site.py with path segments and shortcuts."""

import io

from tests import site as s
from treering import CatchUpHook
from treering.model.property_types import LINK
from treering.model.values import deep_merge

NODE_TYPES = deep_merge(
    s.NODE_TYPES,
    {
        "Site:Document": {
            "properties": {"uriPathSegment": {}},
            "constraints": {"nodeTypes": {"Site:Teaser": True}},
        },
        "Site:Shortcut": {
            "superTypes": {"Site:Document": True},
            "properties": {"targetMode": {}, "target": {}},
        },
        "Site:Link": {
            "superTypes": {"Site:Shortcut": True},
            "properties": {"target": {"type": LINK}},
        },
        # Content that a document can be turned into, children and all.
        "Site:Teaser": {"properties": {"uriPathSegment": {}, "title": {}}},
    },
)


def settings(hooks=None, **options):
    urls = {"options": {"shortcutType": "Site:Shortcut"} | options, "catchUpHooks": hooks}
    return s.MODEL | {"node_types": NODE_TYPES, "projections": {"urls": urls}}


def page(id_, parent="home", segment=None, **options):
    """Its segment is its id in capitals, to tell it from the fallback."""
    return s.folder(id_, parent, uriPathSegment=segment or id_.upper(), **options)


def shortcut(id_, parent="home", **options):
    return s.create(id_, parent, "Site:Shortcut", **options)


def set_segment(id_, segment, **options):
    return s.edit(id_, uriPathSegment=segment, **options)


HOME = s.folder("home", name="harbour")
SHOP = s.folder("shop-home", name="shop")


def answer(urls, url, **options):
    """The id of the page to render, a redirect as a pair, or None."""
    found = urls.resolve_url(url, **options)
    if found.outcome == "page":
        return found.page.node_aggregate_id
    return (found.outcome, found.location) if found.location else None


def listed(urls, point=s.EN, site=""):
    return [each.url for each in urls.list_urls(site, point)]


def copy_of(client, treering, settings):
    """Another repository's client, after an export and an import."""
    copy = treering(**settings).client
    copy.import_events(io.BytesIO(b"".join(client.export_events())))
    return copy


def recorder(changes, workspaces=("live",)):
    class Recorder(CatchUpHook):
        def on_after_request(self, request):
            for name in workspaces:
                changes.extend(request.url_changes(name))

    return Recorder


class Cache:
    """Keeps each answer until one of its tags is flushed."""

    def __init__(self, client):
        self.entries = {}
        self._client = client
        self._sequence = 0
        self.purge()

    def read(self, question, urls=None):
        method, arguments, workspace, include_hidden = question
        urls = (urls or self._client.urls).in_workspace(workspace, include_hidden)
        return getattr(urls, method)(*arguments)

    def fill(self, method, *arguments, workspace="live", include_hidden=False):
        question, reads = (method, arguments, workspace, include_hidden), self._client.urls.reads()
        self.entries[question] = (self.read(question, reads), set(reads.cache_tags))

    def purge(self):
        """Returns the arguments of the questions that were dropped."""
        flushed = set()
        for flush in self._client.flushes(after_sequence=self._sequence, follow=False):
            self._sequence = flush.sequence
            flushed.update(flush.tags)
        dropped = [each for each, (_, tags) in self.entries.items() if tags & flushed]
        for question in dropped:
            del self.entries[question]
        return {arguments[0] if len(arguments) == 1 else arguments for _, arguments, *_ in dropped}
