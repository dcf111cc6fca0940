import json

import pytest

from command_service.flows.checking.effects import require_effective
from command_service.flows.loading import load_flows
from command_service.flows.steps.catalog import build_step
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

BRANDS = {"targetEntityType": "Shop:Brand"}
RULE = "matchRulesets.0.matchRules.0"


def configure(folder, **artifacts):
    (folder / "types.yaml").write_text(json.dumps(NODE_TYPES))
    repository = write_flows(folder, artifacts) | {"nodeTypes": "types.yaml"}
    document = {"repositories": {"default": repository}}
    return build_configuration(document, folder / "treering.yaml").repositories["default"]


def load(folder, **artifacts):
    return load_flows(configure(folder, **artifacts))


def matching(*thresholds, **rule):
    rulesets = [{"weight": 1, "matchRules": [{"entityPropertyPath": "code"} | rule]}]
    thresholds = [{"score": 1, "action": "merge"}, *thresholds]
    return step("matching", **BRANDS, matchRulesets=rulesets, thresholds=thresholds)


def product(**properties):
    return mapping("Shop:Product", properties)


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
        (ingest(sourceFormat="CSV"), "sourceFormat", "one of 'csv', 'excel'"),
        (ingest(targetDatabase="Final"), "targetDatabase", "a-z, 0-9 and -, but found 'Final'"),
        (
            step("matching", targetEntityType="Shop:Brand", thresholds=[{"action": "join"}]),
            "thresholds.0.action",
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
        (ingest(colour="red"), "colour", "under `options`"),
        (ingest(language="de"), "language", "`point`"),
        (ingest(options={"colour": "red"}), "options.colour", "no effect"),
        (ingest(sourceFormat="jsonl", separator=";"), "separator", "`sourceFormat` csv"),
        (ingest(sourceQuery={"collections": ["a"]}), "sourceQuery", "reads files"),
        (ingest(maxMissingShare=0.5), "maxMissingShare", "`onMissing"),
        (ingest(key=[], onDuplicate="last"), "onDuplicate", "`key`"),
        (ingest(overwrite="always"), "overwrite", "entities"),
        (ingest(timeout="5m"), "timeout", "no code"),
        (ingest(interceptors=[interceptor("fail", a=1)]), "interceptors.0.vars.a", "no such arg"),
        (ingest(customHook=hook("count", content=1)), "customHook.parameters.content", "Rename"),
        (product() | {"onMissing": "remove"}, "onMissing", "for ingestion steps"),
        (product() | {"onDuplicate": "last"}, "onDuplicate", "`uriExpression`"),
        (product(price="a") | {"dateOrder": "dmy"}, "dateOrder", "for times"),
        (
            product() | {"sourceQuery": {"anyOf": [{"uri": 1}]}},
            "sourceQuery.anyOf.0.uri",
            "unknown",
        ),
        (
            product(title={"sourcedFrom": "a", "listSeparator": ","}),
            "properties.title.listSeparator",
            "lists",
        ),
        (
            product(size={"properties": {"a": {"sourcedFrom": "a", "decimalSeparator": ","}}}),
            "properties.size.properties.a.decimalSeparator",
            "numbers",
        ),
        (step("merging", **BRANDS, mergeOptions={"a": 1}), "mergeOptions", "`mergeRules`"),
        (matching(synonyms=[["a", "b"]]), f"{RULE}.synonyms", "`matchType: synonym`"),
        (matching(exclusionLists=["a"]), f"{RULE}.exclusionLists", "`neverMatch`"),
        (matching({"score": 1, "action": "notify"}), "thresholds.1.score", "only one"),
    ],
)
def test_a_mistake_shows_at_start_up_with_its_file_and_key(tmp_path, wrong, key, cause):
    with pytest.raises(ConfigurationError) as refusal:
        load(tmp_path, orders=flow(wrong))
    assert f"orders.json: steps.1.{key}: " in str(refusal.value)
    assert cause in str(refusal.value)


def test_a_shared_option_needs_one_step_on_which_it_has_an_effect(tmp_path_factory):
    def start(*steps, **options):
        definition = {"type": "mapping", "options": options, "threadCount": 4}
        shared = flow(*steps, options=options | {"threadCount": 2})
        load(tmp_path_factory.mktemp("site"), shared=definition, orders=shared)

    start(ingest(), product(price="a"), separator=";", decimalSeparator=",")
    start(ingest(), ingest(name="b", interceptors=[interceptor("shout")]), suffix="!")
    with pytest.raises(ConfigurationError, match=r"orders.json: options.suffix: .* no effect"):
        start(ingest(interceptors=[interceptor("count")]), suffix="!")
    with pytest.raises(ConfigurationError, match=r"shared.json: options.key: .* no effect"):
        start(ingest(), product() | {"stepDefinitionName": "shared"}, key="id")


def test_a_requests_option_needs_an_effect_on_a_step_that_runs(tmp_path):
    repository = configure(tmp_path, orders=flow(ingest(), product()))
    orders = load_flows(repository)["orders"]

    def request(numbers, **options):
        steps = [build_step(x, repository.model) for x in orders.steps_to_run(numbers, options)]
        require_effective(options, orders, steps)

    request([], separator=";", threadCount=2, stepOptions={"2": {"batchSize": 5}})
    for numbers, options, cause in [
        ([2], {"separator": ";"}, "separator: This has no effect"),
        ([], {"colour": "red"}, "colour: This has no effect"),
        ([], {"seperator": ";"}, "Did you mean 'separator'"),
        ([], {"stepOptions": {"2": {"key": "id"}}}, "2.key: This has no effect"),
        ([1], {"stepOptions": {"2": {"batchSize": 5}}}, "does not run"),
    ]:
        with pytest.raises(InvalidArgumentException, match=cause):
            request(numbers, **options)


def test_only_the_same_step_may_have_a_default_prefix_twice(tmp_path_factory):
    def start(north, south, **files):
        load(tmp_path_factory.mktemp("site"), north=flow(north), south=flow(south), **files)

    north, south = (ingest(outputURIPrefix=None, collections=[each]) for each in "NS")
    start(north, north)
    start(*[{"stepId": "ingestion-ingestion"}] * 2, shared=north)
    start(north, south | {"outputURIPrefix": "/ingestion/"})
    with pytest.raises(ConfigurationError, match=r"outputURIPrefix: .*north.json.* /ingestion/"):
        start(north, south)


def test_a_step_that_no_flow_takes_is_checked_too(tmp_path):
    with pytest.raises(ConfigurationError, match=r"spare.json: colour: This key is unknown"):
        load(tmp_path, spare=ingest(colour="red"))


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
    flows = load(
        tmp_path, loud=definition, own=own | {"options": options("step", "cde")}, orders=orders
    )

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
