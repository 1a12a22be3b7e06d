"""Constant expressions, in scores and conditions and in the built-in preprocessor's `#if`. pcpp evaluates them."""

import _thread
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from omppd.support.patterns import lazy_pattern
from omppd.support.text import IDENTIFIER
from omppd.syntax.lexer import pieces

_KEYWORDS = {"true": "1", "false": "0", "and": "&&", "or": "||", "not": "!"}
_OPERATOR_CHARACTERS = frozenset("-+*/%<>=!&|^~?:()")
_GIVE_AN_INT = ("<", "<=", ">", ">=", "==", "!=", "&&", "||")
_INTEGER = lazy_pattern(r"0|[1-9]\d{0,17}")
_FREE_NAME = lazy_pattern(rf"(?<![\w.$])(?<!->)(?<!::){IDENTIFIER}")
_LONGEST = 10_000
# pcpp's parser has a state, and the passes of a unit are read side by side.
_EVALUATING = _thread.allocate_lock()


@cache
def constant_value(expression: str) -> int | None:
    """The value of an integer expression of literals. None if it has anything else, or if C gives it no value."""
    if _INTEGER.fullmatch(expression.strip()):
        return int(expression)
    spelled = [_spelled_for_pcpp(piece) for piece in pieces(expression)]
    if None in spelled or len(expression) > _LONGEST:
        return None
    try:
        with _EVALUATING:
            return int(_evaluator()("".join(filter(None, spelled)).strip()).value())
    except Exception:  # pcpp raises whatever Python's own operators do
        return None


def free_names(expression: str) -> frozenset[str]:
    """The words that are looked up where it stands, and not as members."""
    return frozenset(_FREE_NAME.findall(expression))


def with_names(expression: str, names: Mapping[str, str]) -> str:
    """With others in place of some of its free names."""
    return _FREE_NAME.sub(lambda found: names.get(found[0], found[0]), expression)


def _spelled_for_pcpp(piece: re.Match[str]) -> str | None:
    text, kind = piece[0], piece.lastgroup
    if kind in ("space", "comment"):
        return " "
    if kind == "name":
        return _KEYWORDS.get(text)
    if kind == "number":
        return _in_decimal(text)
    return text if kind == "character" or _OPERATOR_CHARACTERS.issuperset(text) else None


def _in_decimal(number: str) -> str | None:
    """pcpp knows neither `0b11` nor `1'000`."""
    digits = number.replace("'", "").rstrip("uUlL")
    try:
        value = int(digits, 8 if digits.startswith("0") and digits.isdigit() else 0)
    except ValueError:
        return None
    return f"{value}u" if "u" in number.lower() or value >= 2**63 else str(value)


@cache
def _evaluator() -> Any:
    from pcpp.evaluator import Evaluator, p_expression_binop

    evaluator = Evaluator()
    for production in evaluator.parser.productions:
        if production.callable is p_expression_binop:
            production.callable = _binary_operation
    return evaluator


def _binary_operation(parts: Any) -> None:
    """Where pcpp departs from C: it rounds a quotient down, shifts without limit, and has unsigned truth values."""
    from pcpp.evaluator import Value, p_expression_binop

    left, operator, right = Value(parts[1]), parts[2], Value(parts[3])
    if operator == "<<" and not 0 <= int(right) < 64:
        parts[0] = Value(0, left.unsigned, left.exception or right.exception)
    elif operator in ("/", "%") and int(right) and not (left.exception or right.exception):
        is_unsigned = left.unsigned or right.unsigned
        dividend, divisor = (int(value) % 2**64 if is_unsigned else int(value) for value in (left, right))
        quotient = abs(dividend) // abs(divisor) * (1 if (dividend < 0) == (divisor < 0) else -1)
        parts[0] = Value(quotient if operator == "/" else dividend - quotient * divisor, is_unsigned)
    else:
        p_expression_binop(parts)
        if operator in _GIVE_AN_INT:
            parts[0] = Value(int(parts[0]), False, parts[0].exception)
