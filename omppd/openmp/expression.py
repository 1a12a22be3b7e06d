"""Constant expressions in scores and conditions."""

import re
from functools import cache

from omppd.support.text import CHARACTER, NUMBER

_TRUTH = {"true": "1", "false": "0"}
_INTEGER = re.compile(r"0|[1-9]\d{0,17}")
_OPERANDS = re.compile(rf"{CHARACTER}|{NUMBER}")
_OPERATORS = re.compile(r"[-+*/%<>=!&|^~?:()\s]*")
_LONGEST = 1000
# pcpp computes with Python's integers: a huge shift would exhaust memory, and a remainder takes the wrong sign.
_LEFT_TO_THE_COMPILER = re.compile(r"<<(?!\s*\(?\d\d?\b)|[-~].*%|%.*[-~]")


@cache
def constant_value(expression: str) -> int | None:
    """The value of an integer expression of literals; None when only the compiler or the run can tell."""
    expression = re.sub(r"\b(true|false)\b", lambda match: _TRUTH[match[0]], expression).strip()
    if _INTEGER.fullmatch(expression):
        return int(expression)
    is_arithmetic = _OPERATORS.fullmatch(_OPERANDS.sub("", expression)) and "." not in expression
    if not is_arithmetic or len(expression) > _LONGEST or _LEFT_TO_THE_COMPILER.search(expression):
        return None

    from pcpp.evaluator import Evaluator

    try:
        return int(Evaluator()(expression).value())
    except Exception:  # pcpp raises whatever Python's own operators do
        return None
