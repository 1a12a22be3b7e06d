"""pcpp's macro table, expander and evaluator, fed with tokens as today's C and C++ have them."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from pcpp import Preprocessor
from pcpp.evaluator import Value, p_expression_binop
from pcpp.parser import LexToken

from omppd.support.text import CHARACTER, IDENTIFIER, NUMBER, RAW_STRING, STRING

_TOKEN = re.compile(
    rf"(?P<CPP_WS>\s+)|(?P<CPP_STRING>{RAW_STRING}|(?:u8|[uUL])?{STRING})|(?P<CPP_CHAR>(?:u8|[uUL])?{CHARACTER})"
    rf"|(?P<CPP_ID>{IDENTIFIER})|(?P<CPP_INTEGER>{NUMBER})|(?P<CPP_DPOUND>##)|(?P<other>\.\.\.|\S)"
)
_WORD = re.compile(r"[A-Za-z_]\w*")
_DEFINED = re.compile(r"\bdefined\b\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_HAS_INCLUDE = re.compile(r'\b__has_include(?:_next)?\s*\(\s*(<[^>]*>|"[^"]*")\s*\)')
_OTHER_QUESTION = re.compile(r"\b__has_\w+\s*\([^()]*\)")
_OPERAND = re.compile(rf"{CHARACTER}|(?P<number>{NUMBER})|(?P<name>{IDENTIFIER})")
_SPELLED_OUT = {"true": "1", "and": "&&", "or": "||", "not": "!"}
_EXPANSION_LIMIT = 1 << 17


class Problem(Exception):
    """What a compiler would report as an error of the current line."""


def tokenize(text: str, line: int = 0) -> list[Any]:
    tokens = []
    for found in _TOKEN.finditer(text):
        token = LexToken()
        token.type, token.lineno, token.source = found.lastgroup, line, ""
        token.value = " " if token.type == "CPP_WS" else found[0]
        tokens.append(token)
        line += found[0].count("\n")
    return tokens


def spelling(tokens: list[Any]) -> str:
    """A space keeps the edge of an expansion from joining what stands beside it."""
    pieces: list[str] = []
    origin = None
    for token in tokens:
        here = getattr(token, "expanded_from", None) or None
        pieces += [" " * (here != origin and bool(pieces)), str(token.value)]
        origin = here
    return "".join(pieces)


class Macros(Preprocessor):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(_lexer().clone())
        self.macros.clear()
        for production in self.evaluator.parser.productions:
            if production.callable is p_expression_binop:
                production.callable = _binary_operation
        self._budget = _EXPANSION_LIMIT

    def on_error(self, file: str, line: int, message: str) -> None:
        raise Problem(message)

    def add(self, definition: str) -> None:
        if not _WORD.match(definition):
            raise Problem("macro names must be identifiers")
        name = _WORD.findall(definition)[0]
        rest = definition[len(name) :]
        try:
            self.define(tokenize(definition if rest[:1] == "(" else f"{name} {rest}"))
        except IndexError:
            raise Problem(f"cannot read the parameters of the macro '{name}'") from None

    def mentioned_in(self, text: str) -> bool:
        words = set(_WORD.findall(text))
        return not self.macros.keys().isdisjoint(words) or not words.isdisjoint(("_Pragma", "__LINE__", "__COUNTER__"))

    def expanded(self, text: str, line: int = 0) -> list[Any]:
        self._budget = _EXPANSION_LIMIT
        return self.expand_macros(tokenize(text, line))  # type: ignore[no-any-return]

    def expand_macros(self, tokens: list[Any], expanding_from: Any = ()) -> Any:
        self._budget -= len(tokens)
        if self._budget < 0:
            raise Problem(f"macros expand past the limit of {_EXPANSION_LIMIT} tokens")
        return super().expand_macros(tokens, list(expanding_from))

    def macro_expand_args(self, macro: Any, arguments: list[list[Any]]) -> list[Any]:
        """pcpp does not know `__VA_OPT__`."""
        tokens: list[Any] = super().macro_expand_args(macro, arguments)
        while macro.variadic and "__VA_OPT__" in (values := [token.value for token in tokens]):
            start = values.index("__VA_OPT__")
            length, _, positions = self.collect_args(tokens[start + 1 :])
            inside = tokens[start + 1 + positions[0] : start + length]
            tokens[start : start + 1 + length] = inside if self.tokenstrip(list(arguments[-1])) else []
        return tokens

    def is_defined(self, name: str) -> bool:
        return name in self.macros or name in ("__has_include", "__LINE__", "__COUNTER__")

    def holds(self, condition: str, exists: Callable[[str], bool]) -> bool:
        """Of an `#if`. `exists` answers `__has_include`; any other `__has_…` question is answered no."""

        def answered(text: str) -> str:
            text = _DEFINED.sub(lambda found: f" {int(self.is_defined(found[1] or found[2]))} ", text)
            return _HAS_INCLUDE.sub(lambda found: f" {int(exists(found[1]))} ", text)

        expression = _OTHER_QUESTION.sub("0", answered(spelling(self.expanded(answered(condition)))))
        try:
            expression = _OPERAND.sub(self._operand, expression).strip()
            return bool(self.evaluator(expression).value())
        except Exception:  # pcpp raises whatever Python's own operators do
            raise Problem(f"cannot evaluate '#if {condition}'") from None

    def _operand(self, found: re.Match[str]) -> str:
        """As pcpp's evaluator reads it."""
        if found["name"]:
            return _SPELLED_OUT.get(found[0], "0") if "__cplusplus" in self.macros else "0"
        if not found["number"]:
            return found[0]
        digits = found[0].replace("'", "").rstrip("uUlL")
        value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
        return f"{value}{'u' * ('u' in found[0].lower())}"


def _binary_operation(parts: Any) -> None:
    """pcpp divides as Python does, and shifts by any number of bits."""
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


@cache
def _lexer() -> Any:
    from pcpp.parser import default_lexer

    return default_lexer()
