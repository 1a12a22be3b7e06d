"""pcpp's macro table and expander, fed with tokens as today's C and C++ have them."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pcpp import Preprocessor
from pcpp.parser import LexToken

from omppd.openmp.expression import constant_value
from omppd.support.patterns import lazy_pattern
from omppd.syntax.lexer import names_in, pieces

_TOKEN_TYPES = {
    "space": "CPP_WS",
    "comment": "CPP_WS",
    "string": "CPP_STRING",
    "character": "CPP_CHAR",
    "name": "CPP_ID",
    "number": "CPP_INTEGER",
}
_LITERAL_PREFIXES = ("u8", "u", "U", "L")
_DEFINED = lazy_pattern(r"\bdefined\b\s*(?:\(\s*(\w+)\s*\)|(\w+))")
_HAS_INCLUDE = lazy_pattern(r'\b__has_include(?:_next)?\s*\(\s*(<[^>]*>|"[^"]*")\s*\)')
_OTHER_QUESTION = lazy_pattern(r"\b__has_\w+\s*\([^()]*\)")
_CXX_WORDS = ("true", "and", "or", "not")
_EXPANSION_LIMIT = 1 << 17


class Problem(Exception):
    """What a compiler would report as an error of the current line."""


def tokenize(text: str, line: int = 0) -> list[Any]:
    tokens: list[Any] = []
    for piece in pieces(text):
        token = LexToken()
        token.type = "CPP_DPOUND" if piece[0] == "##" else _TOKEN_TYPES.get(piece.lastgroup or "", "other")
        token.value, token.lineno, token.source = " " if token.type == "CPP_WS" else piece[0], line, ""
        if token.type in ("CPP_STRING", "CPP_CHAR") and tokens and tokens[-1].value in _LITERAL_PREFIXES:
            token.value = tokens.pop().value + token.value
        tokens.append(token)
        line += piece[0].count("\n")
    return tokens


def spelling(tokens: list[Any]) -> str:
    """A space keeps the edge of an expansion from joining what stands beside it."""
    words: list[str] = []
    origin = None
    for token in tokens:
        here = getattr(token, "expanded_from", None) or None
        if words and here != origin:
            words.append(" ")
        words.append(str(token.value))
        origin = here
    return "".join(words)


class Macros(Preprocessor):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(_lexer().clone())
        self.macros.clear()
        self._budget = _EXPANSION_LIMIT

    def on_error(self, file: str, line: int, message: str) -> None:
        raise Problem(message)

    def add(self, definition: str) -> None:
        first = next(pieces(definition), None)
        if not first or first.lastgroup != "name":
            raise Problem("macro names must be identifiers")
        name, rest = first[0], definition[first.end() :]
        try:
            self.define(tokenize(definition if rest[:1] == "(" else f"{name} {rest}"))
        except IndexError:
            raise Problem(f"cannot read the parameters of the macro '{name}'") from None

    def mentioned_in(self, text: str) -> bool:
        words = set(names_in(text))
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
        value = constant_value("".join(map(self._operand, tokenize(expression))))
        if value is None:
            raise Problem(f"cannot evaluate '#if {condition}'")
        return value != 0

    def _operand(self, token: Any) -> str:
        """A name that is left after expansion counts as 0."""
        is_keyword = token.value in _CXX_WORDS and "__cplusplus" in self.macros
        if token.type == "CPP_ID" and not is_keyword:
            return "0"
        return str(token.value).lstrip("u8UL") if token.type == "CPP_CHAR" else str(token.value)


@cache
def _lexer() -> Any:
    from pcpp.parser import default_lexer

    return default_lexer()
