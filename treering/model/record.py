"""The base of all frozen records."""

import msgspec


class Record(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Fields are snake_case in Python and camelCase in JSON and YAML."""
