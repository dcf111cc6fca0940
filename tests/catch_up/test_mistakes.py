"""A newcomer's slips in a hook's name and methods are refused, with their remedy."""

import functools
from pathlib import Path

import pytest

from treering import CatchUpHook, errors
from treering.config.components import Component
from treering.config.reading import Place
from treering.config.settings import CodeSettings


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
