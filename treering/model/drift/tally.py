"""Counts and examples, in memory that does not grow with the findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from treering.model.findings import Finding, FindingGroup

_EXAMPLES = 3


class Tally:
    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self.count = 0
        self._counts = Counter[tuple[str, ...]]()
        self._examples: dict[tuple[str, ...], dict[str, Finding]] = {}
        for each in findings:
            self.add(each)

    def add(self, finding: Finding) -> None:
        place = finding.workspace_name, finding.node_type_name
        key = *place, finding.type, finding.name or "", finding.remedy
        self.count += 1
        self._counts[key] += 1
        if len(examples := self._examples.setdefault(key, {})) < _EXAMPLES:
            examples.setdefault(finding.node_aggregate_id, finding)

    @property
    def groups(self) -> tuple[FindingGroup, ...]:
        return tuple(
            FindingGroup(count=count, examples=tuple(self._examples[key].values()))
            for key, count in sorted(self._counts.items())
        )
