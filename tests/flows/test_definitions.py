import json

import pytest

from command_service.flows.loading import load_flows
from tests.flows.shop import (
    CODE,
    NODE_TYPES,
    flow,
    hook,
    ingest,
    interceptor,
    mapping,
    step,
    write_flows,
)
from treering._server.config.configuration import build_configuration
from treering.errors import ConfigurationError, InvalidArgumentException


def load(folder, **artifacts):
    (folder / "types.yaml").write_text(json.dumps(NODE_TYPES))
    repository = write_flows(folder, artifacts) | {"nodeTypes": "types.yaml"}
    document = {"repositories": {"default": repository}}
    return load_flows(
        build_configuration(document, folder / "treering.yaml").repositories["default"]
    )


@pytest.mark.parametrize(
    ("wrong", "key", "cause"),
    [
        (
            ingest(interceptors=[interceptor("fail", "beforeMian")]),
            "interceptors.0.when",
            "beforeMain",
        ),
        (ingest(interceptors=[{"path": f"{CODE}:fail"}]), "interceptors.0", "`when`"),
        (ingest(interceptors=[interceptor("absent")]), "interceptors.0.path", "Cannot import"),
        (ingest(interceptors=[interceptor("decorate")]), "interceptors.0.path", "'label'"),
        (ingest(customHook={"module": "absent"}), "customHook.module", "No module named"),
        (ingest(customHook=hook("fail", timeout=5)), "customHook.timeout", "such as 500ms, 30s"),
        (ingest(sourceFormat="CSV"), "sourceFormat", "one of 'csv', 'json'"),
        (ingest(targetDatabase="Final"), "targetDatabase", "a-z, 0-9 and -, but found 'Final'"),
        (
            step("matching", targetEntityType="Shop:Brand", thresholds=[{"action": "join"}]),
            "thresholds[0].action",
            "one of 'custom', 'merge', 'notify'",
        ),
        (ingest(seperator=";"), "seperator", "'separator'"),
        (ingest(outputURIReplacement="a,'b'"), "outputURIReplacement", "either"),
        (ingest(key=[], onMissing="remove"), "onMissing", "`key`"),
        (ingest(permissions="clerk"), "permissions", "role,capability"),
        (ingest(encoding="hex"), "encoding", "unknown"),
        (step("custom", sourceQuery={}), "modulePath", "needs one"),
        (step("mapper"), "stepDefinitionType", "mapping"),
        ({"stepId": "absent-custom"}, "stepId", "no step"),
        (mapping("Shop:Folder", {}), "targetEntityType", "Treering:FlowDocument"),
        (mapping("Shop:Product", {"titel": "a"}), "properties.titel", "'title'"),
        (mapping("Shop:Product", {"title": "a["}), "properties.title.sourcedFrom", "JMESPath"),
        (mapping("Shop:Product", {}, point={"language": "xx"}), "point", "not allowed"),
    ],
)
def test_a_mistake_shows_at_start_up_with_its_file_and_key(tmp_path, wrong, key, cause):
    with pytest.raises(ConfigurationError) as refusal:
        load(tmp_path, orders=flow(wrong))
    assert f"orders.json: steps.1.{key}: " in str(refusal.value)
    assert cause in str(refusal.value)


def test_later_options_win_while_collections_accumulate(tmp_path):
    def options(name, keys):
        return dict.fromkeys(keys, name) | {"collections": [name]}

    definition = {
        "type": "CUSTOM",
        "modulePath": f"{CODE}:shout",
        "batchSize": 1,
        "customHook": hook("audit"),
        "options": options("definition", "abcde") | {"sourceQuery": {}},
    }
    own = {"stepDefinitionName": "loud", "stepDefinitionType": "custom", "customHook": hook("fail")}
    orders = flow({"stepId": "own-custom"}, batchSize=2, options=options("flow", "bcde"))
    flows = load(tmp_path, loud=definition, own=own | options("step", "cde"), orders=orders)

    runtime = options("runtime", "de") | {"stepOptions": {"1": options("last", "e")}}
    (ready,) = flows["orders"].steps_to_run([], runtime)
    layers = ["definition", "flow", "step", "runtime", "last"]
    assert [ready.options[key] for key in "abcde"] == ready.options["collections"] == layers
    assert ready.options["batchSize"] == 2
    assert [each.code.reference for each in ready.hooks] == [f"{CODE}:fail"]


@pytest.mark.parametrize("key", ["modulePath", "matchOptions", "matchRulesets", "thresholds"])
def test_a_request_cannot_name_code(tmp_path, key):
    orders = load(tmp_path, orders=flow(ingest()))["orders"]
    for options in ({key: "x"}, {"stepOptions": {"1": {key: "x"}}}):
        with pytest.raises(InvalidArgumentException, match="only be set in a definition"):
            orders.steps_to_run([], options)


def test_an_emoji_that_json_has_escaped_is_one_character(tmp_path):
    flows = load(tmp_path, orders=flow(ingest(headers={"📦": "🚚"})))
    assert flows["orders"].steps[1].options["headers"] == {"📦": "🚚"}
