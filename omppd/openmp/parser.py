"""The selector grammar, and the informal spelling that writes `arch=NVPTX` or leaves out the set."""

from typing import NamedTuple

from omppd.openmp.model import DEVICE_TRAITS, TRAITS_BY_SET, BadSelector, Selector, Trait
from omppd.openmp.names import SelectorWarning, canonical_name, informal_name, unknown_names
from omppd.openmp.restrictions import check_restrictions
from omppd.support.diagnostics import nearest
from omppd.syntax.lexer import tokens_of
from omppd.targets.target import Vocabulary

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_INFORMAL_SETS = {**dict.fromkeys(DEVICE_TRAITS, "device"), "vendor": "implementation"}
_NAME_LISTS = (*_INFORMAL_SETS, "extension", "uid")
_EXPRESSIONS = ("condition", "device_num")


class ParsedSelector(NamedTuple):
    selector: Selector
    warnings: list[SelectorWarning]


def parse_selector(text: str, vocabulary: Vocabulary) -> ParsedSelector:
    parser = _Parser(text, vocabulary)
    written = parser.selector()
    check_restrictions(written)
    selector = Selector(
        trait._replace(properties=tuple(dict.fromkeys(canonical_name(name, vocabulary) for name in trait.properties)))
        if trait.name in _INFORMAL_SETS
        else trait
        for trait in written
    )
    warnings = unknown_names(selector, vocabulary)
    if parser.informal:
        text = f"this selector is not standard OpenMP; write match({selector})"
        warnings.insert(0, SelectorWarning("nonstandard-selector", text, ""))
    return ParsedSelector(selector, warnings)


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self._text = text
        self._tokens = list(tokens_of(text))
        self._position = 0
        self._vocabulary = vocabulary
        self.informal = False

    def _peek(self, ahead: int = 0) -> str:
        index = self._position + ahead
        return self._tokens[index][0] if index < len(self._tokens) else ""

    def _accept(self, token: str) -> bool:
        if self._peek() != token:
            return False
        self._position += 1
        return True

    def _unexpected(self, expected: str) -> BadSelector:
        found = f"'{self._peek()}'" if self._peek() else "the end of the selector"
        return BadSelector(f"expected {expected} before {found}")

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            raise self._unexpected(f"'{token}'")

    def _identifier(self, what: str) -> str:
        if not self._peek().isidentifier():
            raise self._unexpected(what)
        self._position += 1
        return self._peek(-1)

    # selector := set ("," set)*
    def selector(self) -> Selector:
        traits: list[Trait] = []
        seen: list[str] = []
        while not traits or self._accept(","):
            name = self._peek()
            if name in seen:
                raise BadSelector(f"the set '{name}' is given twice; put its traits in one pair of braces")
            seen.append(name)
            traits += self._set()
        if self._peek():
            raise self._unexpected("',' or ')'")
        return Selector(traits)

    # set := SETNAME "=" "{" trait ("," trait)* "}"  |  trait (informal)
    def _set(self) -> list[Trait]:
        if self._peek() in _INFORMAL_SETS:
            self.informal = True
            return [self._trait(_INFORMAL_SETS[self._peek()])]
        name = self._identifier("a selector set such as 'device'")
        if name not in TRAITS_BY_SET:
            raise BadSelector(f"unknown selector set '{name}'{nearest(name, TRAITS_BY_SET)}")
        self._expect("=")
        self._expect("{")
        traits = [self._trait(name)]
        while self._accept(","):
            traits.append(self._trait(name))
        self._expect("}")
        return traits

    # trait := NAME [ "(" [ "score" "(" expression ")" ":" ] property ("," property)* ")" ]  |  NAME "=" name (informal)
    def _trait(self, set_name: str) -> Trait:
        name = self._identifier("a trait")
        if name in _INFORMAL_SETS and self._accept("="):
            self.informal = True
            return Trait(set_name, name, (informal_name(name, self._name(), self._vocabulary),))
        if not self._accept("("):
            return Trait(set_name, name)
        score = self._score()
        properties = [self._property(name)]
        while self._accept(","):
            properties.append(self._property(name))
        self._expect(")")
        return Trait(set_name, name, tuple(properties), score)

    def _score(self) -> str:
        start = self._position
        if self._accept("score") and self._accept("("):
            score = self._expression()
            if self._accept(")") and self._accept(":"):
                return score
        self._position = start
        return ""

    # property := name | clause | expression
    def _property(self, trait: str) -> str:
        if trait in _NAME_LISTS:
            return self._name()
        return self._expression() if trait in (*_EXPRESSIONS, "simd") else "".join(self._expression().split())

    # name := identifier | string-literal+
    def _name(self) -> str:
        pieces = []
        while len(self._peek()) > 1 and self._peek()[0] == '"':
            pieces.append(self._peek()[1:-1])
            self._position += 1
        if pieces:
            return "".join(pieces)
        if self._peek().isidentifier() and self._peek(1)[:1] in (".", "-"):
            raise BadSelector(f"a name with '{self._peek(1)[0]}' in it must be quoted, as in isa(\"sse4.2\")")
        return self._identifier("a name (is this one a macro? then quote it)" if self._peek().isdigit() else "a name")

    def _expression(self) -> str:
        start = self._position
        closers: list[str] = []
        angles = 0  # a comma between these may part template arguments
        while (token := self._peek()) and (closers or token not in (")", "}", "]")):
            if token == "," and not closers and angles <= 0:
                break
            if not closers:
                angles = max(0, angles + {"<": 1, ">": -1}.get(token, 0))
            if token in _CLOSERS:
                closers.append(_CLOSERS[token])
            elif token in _CLOSERS.values() and token != (expected := closers.pop()):
                raise self._unexpected(f"'{expected}'")
            self._position += 1
        if self._position == start:
            raise self._unexpected("an expression")
        return self._text[self._tokens[start].start() : self._tokens[self._position - 1].end()]
