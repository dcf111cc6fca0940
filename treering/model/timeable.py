"""Neos's mixin for nodes that appear and disappear at given times."""

TIMEABLE = "Neos.TimeableNodeVisibility:Timeable"
ENABLE_AFTER, DISABLE_AFTER = DATES = "enableAfterDateTime", "disableAfterDateTime"
# For a model that inherits from the mixin without declaring it.
TIMEABLE_DECLARATION = {
    "abstract": True,
    "properties": {name: {"type": "DateTime"} for name in DATES},
}
