"""A step whose module is the user's."""

from __future__ import annotations

from typing import Any

from command_service.flows.documents.nodes import STAGING
from command_service.flows.steps.step import BatchWork, KeyedOptions, Step, as_contents
from treering.flows import Content


class CustomOptions(KeyedOptions, frozen=True, kw_only=True):
    accepts_batch: bool = False


class CustomStep(Step):
    options_type = CustomOptions
    options: CustomOptions
    default_source = STAGING

    def set_up(self) -> None:
        self.source_query()

    def run(self, work: BatchWork) -> list[Content]:
        # What the module makes of its input by giving that another URI stems from this step too.
        for each in work.content:
            each.context.metadata = each.context.metadata | self.provenance(each)

        def call(content: Any) -> list[Content]:
            assert self.configured.module
            database = work.database(work.around.source)
            returned = self.configured.module(
                content=content, options=work.options, database=database
            )
            return as_contents(returned)

        def call_for_one(content: Content) -> list[Content]:
            inherited, output = self.provenance(content), call(content)
            for each in output:
                each.context.metadata = inherited | each.context.metadata
            return output

        def call_for_all() -> list[Content]:
            """Only its URI tells which input a new object stems from."""
            inherited = {each.uri: self.provenance(each) for each in work.content}
            output = call(work.content)
            for each in output:
                each.context.metadata = inherited.get(each.uri, {}) | each.context.metadata
            return output

        if self.options.accepts_batch:
            return work.around.timekeeper.run(call_for_all)
        return work.each(call_for_one)
