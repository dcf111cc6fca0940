"""JMESPath's evaluation, refusing where it would give a wrong answer without a word."""

from __future__ import annotations

import re
from typing import Any

from jmespath.visitor import TreeInterpreter

_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)\s*")
_ADVICE = "Convert text with `to_number(…)`."


class Interpreter(TreeInterpreter):
    def visit_comparator(self, node: Any, value: Any) -> Any:
        left, right = sides = [self.visit(each, value) for each in node["children"]]
        texts = [each for each in sides if isinstance(each, str)]
        is_numeric = all(_NUMBER.fullmatch(each) for each in texts)
        is_order = node["value"] not in ("eq", "ne")
        # `price == 'n/a'` has a right answer, whereas `'0' == 0` is false by surprise.
        if texts and any(type(x) in (int, float) for x in sides) and (is_order or is_numeric):
            raise ValueError(f"It compares {left!r:.80} with {right!r:.80}. {_ADVICE}")
        literals = [{"type": "literal", "value": each} for each in sides]
        answer = super().visit_comparator(node | {"children": literals}, value)
        if is_order and len(texts) == 2 and is_numeric:
            compare: Any = self.COMPARATOR_FUNC[node["value"]]
            if answer != compare(float(left), float(right)):
                problem = f"{left!r:.80} and {right!r:.80} have another order as numbers."
                raise ValueError(f"{problem} {_ADVICE}")
        return answer
