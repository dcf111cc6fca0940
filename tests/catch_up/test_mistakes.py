"""A newcomer's slips in a hook's name, methods and tables are refused, with their remedy."""

import functools
from pathlib import Path

import pytest

from tests import site as s
from tests.catch_up.journal import Journal, journal
from treering import CatchUpHadErrors, CatchUpHook, errors
from treering._server.config.components import Component
from treering._server.config.reading import Place
from treering._server.config.settings import CodeSettings


def build(hook):
    component = Component("mine", Place(Path("treering.yaml")), CodeSettings(class_name=hook))
    return component.build(CatchUpHook, None)


def hook_with(**methods):
    return type("Mine", (CatchUpHook,), methods)


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        ("treering.CatchUpHook", "Did you mean 'treering:CatchUpHook'?"),
        ("treering.py:CatchUpHook", "Leave out the '.py'."),
        ("treering:CatchupHook", "Did you mean 'CatchUpHook'?"),
        ("absent.hooks:Mine", "lie beside the configuration or on its `pythonPath`."),
        (hook_with(onAfterEvent=lambda *_: None), "called. Did you mean 'on_after_event'?"),
        (hook_with(node_change=lambda *_: None), "called. Did you mean 'on_node_change'?"),
        (hook_with(on_node_change=lambda change: None), "must take (self, change)."),
        (hook_with(on_after_event=lambda self, x: None), "must take (self, event, envelope)."),
        (hook_with(on_after_catch_up=lambda self, x: None), "must take (self)."),
    ],
)
def test_the_remedy_is_named(hook, words):
    with pytest.raises(errors.ConfigurationError) as refusal:
        build(hook)
    assert refusal.value.message.endswith(words)


def test_a_module_whose_own_import_fails_is_not_said_to_be_misplaced(tmp_path, monkeypatch):
    (tmp_path / "needy.py").write_text("import absent")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(errors.ConfigurationError, match=r"'absent' \(.*needy.py, line 1\)$"):
        build("needy:Mine")


def test_helpers_other_parameter_names_and_decorators_are_accepted():
    def with_label(method):
        return functools.wraps(method)(lambda self, change: method(self, change, "label"))

    hook = hook_with(
        on_node_change=with_label(lambda self, change, label: label),
        on_before_event=staticmethod(lambda e, meta: None),
        on_after_event=lambda self, *arguments, verbose=False: None,
        after_event=lambda self: None,
    )
    assert build(hook).on_node_change(None) == "label"


class Misspelt(CatchUpHook):
    def on_after_evnt(self, event, envelope): ...


class Waiting(CatchUpHook):
    async def on_after_event(self, event, envelope): ...


class BadTables(CatchUpHook):
    tables = "CREATE TABEL x ()"


@pytest.mark.parametrize(
    ("hook", "words"),
    [
        ("no_such_module:Hook", "Cannot import no_such_module:Hook: ModuleNotFoundError"),
        ("treering:CommandHook", "not a subclass of CatchUpHook"),
        ({"factory": lambda context: 3}, "gave 3, not a CatchUpHook"),
        (
            {"factory": lambda context: context.options["x"]},
            r"KeyError: 'x' \(.*test_mistakes.py, line",
        ),
        (Misspelt, "would never be called. Did you mean 'on_after_event'"),
        (Waiting, "must not be async"),
        (BadTables, "tables cannot be created: syntax error"),
    ],
    ids=["import", "kind", "result", "factory", "method", "async", "tables"],
)
def test_a_hook_that_cannot_work_stops_the_start_and_is_named(start, hook, words):
    with pytest.raises(errors.ConfigurationError, match=f"catchUpHooks.mine: .*{words}"):
        start(catch_up_hooks={"mine": hook})


@pytest.mark.slow
def test_tables_that_cannot_be_created_stop_the_start_of_a_later_version_too(start):
    class Broken(Journal):
        tables, version = BadTables.tables, 2

    site = start(catch_up_hooks={"journal": Journal})
    site.configure(**s.MODEL, catch_up_hooks={"journal": Broken})
    with pytest.raises(errors.ConfigurationError, match="journal: Its tables cannot be created"):
        site.start_worker()
    site.send(s.folder("a"))
    assert journal(site) == [1, 2]


@pytest.mark.slow
def test_a_table_that_was_changed_without_its_version_is_explained(start):
    class Widened(Journal):
        tables = "CREATE TABLE journal (position bigint, node text, author text)"

        def on_after_event(self, event, envelope):
            self.context.execute("INSERT INTO journal (author) VALUES (%s)", [envelope.author])

    site = start(catch_up_hooks={"journal": Journal})
    site.configure(**s.MODEL, catch_up_hooks={"journal": Widened})
    site.restart_worker()
    with pytest.raises(CatchUpHadErrors, match="If `tables` has changed, raise `version`"):
        site.send(s.folder("a"))


def lazy_callback(message):
    yield


def test_a_callback_that_would_never_run_stops_the_start(start):
    with pytest.raises(errors.ConfigurationError, match="has a `yield`"):
        start(subscribers={"lazy": {"callback": lazy_callback}})
