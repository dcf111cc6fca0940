"""What becomes of the keys and values of MarkLogic Data Hub that Treering does not have."""

from __future__ import annotations

import re
from typing import Any

_DESCRIBING = frozenset(
    {
        "dataFormat",
        "description",
        "lastUpdated",
        "mergeType",
        "relatedEntityMappingId",
        "rulesetType",
        "selectedSource",
        "sourceType",
        "sourceURI",
        "threadCount",
        "version",
    }
)
# With these values, a key asks for what happens anyway.
_AS_IT_IS = {
    "lang": ("zxx",),
    "language": ("zxx",),
    "outputFormat": ("json", "JSON"),
    "provenanceGranularityLevel": ("coarse", "off"),
    "retryLimit": (0,),
    "sourceContext": ("/", "//"),
    "sourceRecordScope": ("instanceOnly",),
}

_ONLY_JSON = "Take it out: documents are always JSON."
_NO_PARAMETER = "Let a `beforeMain` interceptor add the values to each record."
_OWN_MERGING = (
    "Use `priorityOrder` and `maxValues`, or change the merged entity in a "
    "`beforeContentPersisted` interceptor."
)
_OWN_MATCHING = "Use `matchRulesets`, each with a `weight` and `matchRules`."
_PLACEHOLDERS = "List the values under `neverMatch`, in the match rule."
_NO_LANGUAGE = "Take it out. A mapping step names languages in `point` and `variants`."
_REPLACED = {
    "algorithmFunction": "Write `algorithmModulePath: module:function`.",
    "algorithmModuleNamespace": "Take it out: `algorithmModulePath` names a Python function.",
    "actionModuleFunction": "Write `actionModulePath: module:function`.",
    "actionModuleNamespace": "Take it out: `actionModulePath` names a Python function.",
    "actions": "Give each of the `thresholds` its `action`.",
    "algorithms": "Give each match rule its `matchType`. Merging has `priorityOrder`.",
    "documentXPath": "Rules are for properties, named by `entityPropertyPath`.",
    "exclusionLists": _PLACEHOLDERS,
    "fileLocations": (
        "Send the files with `treering flow run`. Move `inputFilePath`, `separator` and "
        "`outputURIReplacement` up into the step, and `inputFileType` as `sourceFormat`."
    ),
    "filterQuery": "Narrow the step's `sourceQuery`, or add a ruleset with `reduce`.",
    "fuzzyMatch": "Use `matchType: doubleMetaphone` or `custom`.",
    "inputFileFormat": "Write `sourceFormat`.",
    "inputFileType": "Write `sourceFormat`.",
    "lang": _NO_LANGUAGE,
    "language": _NO_LANGUAGE,
    "lastUpdatedLocation": "Write `timestampPath`, as JMESPath over the envelope.",
    "mapping": "Copy the `properties` and `targetEntityType` of that mapping into the step.",
    "mappingParametersModulePath": _NO_PARAMETER,
    "mergeModuleFunction": _OWN_MERGING,
    "mergeModuleNamespace": _OWN_MERGING,
    "mergeModulePath": _OWN_MERGING,
    "merging": "Write `mergeRules`, each with an `entityPropertyPath`.",
    "namespaces": "Take it out: XML is read into JSON, where expressions find elements by name.",
    "outputFormat": _ONLY_JSON,
    "processors": "Write `interceptors`.",
    "propertyDefs": "Name each property in its rule, as `entityPropertyPath`.",
    "provenanceGranularityLevel": (
        "Take it out: a document's metadata names its flow, step and job, and the event log has "
        "each change of a property."
    ),
    "retryLimit": "Take it out: a job resumes after an outage, and the next run repeats the rest.",
    "scoring": _OWN_MATCHING,
    "sourceCollection": "Write `sourceQuery: {collections: [NAME]}`.",
    "sourceContext": "Begin each `sourcedFrom` with that path.",
    "sourceQueryIsScript": "Use `sourceQuery`, and narrow it in a `beforeMain` interceptor.",
    "sourceRecordScope": f"Expressions see the instance alone. {_NO_PARAMETER}",
    "stepUpdate": "Take it out: your code can always write, through its `database`.",
    "targetCollections": (
        "Mastering has fixed collections, `sm-TYPE-…`. Add your own with `collections`, or in a "
        "`beforeContentPersisted` interceptor."
    ),
    "targetEntity": "Write `targetEntityType`, with the name of a node type.",
    "tripleMerge": "Take it out: a merged entity has the triples of all its sources.",
    "tuning": "Take it out: the candidates for a match are never capped.",
}
_NAMING_CODE = ("modulePath", "path", "module", "algorithmModulePath", "actionModulePath")


def asks_for_nothing(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(asks_for_nothing, value.values()))
    return value is None or value is False or value in ("", [])


def only_describes(key: str, value: Any) -> bool:
    is_void = key in _REPLACED and asks_for_nothing(value)
    return is_void or key in _DESCRIBING or value in _AS_IT_IS.get(key, ())


def instead_of_key(key: str) -> str:
    return f"This key is Data Hub's. {_REPLACED[key]}" if key in _REPLACED else ""


def instead_of_xpath(text: str) -> str:
    """A sentence to append to the refusal of an expression."""
    return ' For XPath\'s `a/b/@c`, write `a.b."@c"`.' if "/" in text or "@" in text else ""


def instead_of_value(key: str, value: Any) -> str:
    """For the keys that both have. Empty unless the value is of Data Hub's kind."""
    if key == "options" and isinstance(value, dict):
        if "thesaurusURI" in value:
            return "List the groups of words under the rule's `synonyms`."
        if "dictionaryURI" in value:
            return "Take it out: `doubleMetaphone` needs no dictionary."
    if not isinstance(value, str):
        return ""
    if key == "sourceQuery":
        named = re.fullmatch(r"""cts\.collectionQuery\(\[?['"]([\w:.-]+)['"]\]?\)""", value)
        example = f"{{collections: [{named[1] if named else 'NAME'}]}}"
        return f"A query is a map, not code. Write `{example}`; `anyOf` lists alternatives."
    if key.endswith("Database") and (named := re.search(r"-(STAGING|FINAL)\Z", value)):
        return f"Write `{named[1].lower()}`."
    if key == "targetEntityType" and re.match("https?://|#/", value):
        return "Name a node type, such as `Shop:Customer`. A structured value needs none."
    if key in _NAMING_CODE and "/" in value:
        return "Port the module to Python, and name it as `module:function`."
    if key == "targetFormat" and value.lower() != "json":
        return _ONLY_JSON
    if key in ("maxValues", "maxSources"):
        return "Give a number, or take it out to keep all."
    return ""
