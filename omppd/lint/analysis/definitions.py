"""The types, enumerators and variables that a pass defines."""

from collections.abc import Iterator
from typing import NamedTuple

from omppd.openmp.expression import constant_value
from omppd.support.patterns import lazy_pattern
from omppd.syntax.bodies.locals import declarations_in_block
from omppd.syntax.declarators import TAGS, Declarator, declarators, tag_body
from omppd.syntax.enumerators import enumerators
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.types import SpelledType, SpelledTypes

_NEEDLESS_SPACE = lazy_pattern(r"(?<=[(\[]) | (?=[(\[\]),;])")


class Definition(NamedTuple):
    kind: str  # as a message calls it
    token: int  # of its name
    value: str = ""  # a body, an initializer or an enumerator's value
    type: SpelledType | None = None
    declaration: str = ""  # as it is spelled, without the initializer
    is_tag: bool = False

    @property
    def shown(self) -> str:
        return _NEEDLESS_SPACE.sub("", " = ".join(filter(None, (self.declaration, self.value))))


def block_items(tokens: Tokens, opening: int) -> Iterator[Item]:
    """The declarations of a block or a class body, as items whose scope is that block alone."""
    for first, stop, names, _ in declarations_in_block(tokens, opening):
        item = Item(first, first, stop, (str(opening),), None)
        item.declares, item.specifiers = set(names), {tokens.words[first]}
        yield item


def definitions_in(tokens: Tokens, item: Item, types: SpelledTypes) -> Iterator[Definition]:
    """Of an item that is no function's definition."""
    words, first = tokens.words, item.start
    if words[first] == "using" and words[first + 2] == "=":
        aliased = types.of(tokens, first + 3, item.last)
        yield Definition("type", first + 1, "", aliased, tokens.spelling(first + 3, item.last - 1))
        return
    if not item.declares or words[first] in ("using", "namespace") or item.is_qualified:
        return
    tags = [index for index in tokens.level(first, item.last) if words[index] in TAGS]
    if tags:
        yield from _tagged(tokens, tags[0], item.last)
    parts = declarators(tokens, first, item.last)
    for part in parts:
        is_typedef, is_function = "typedef" in item.specifiers, words[part.name + 1] == "("
        # C++ overloads functions, and specializes templates.
        if tokens.cxx and (item.is_template or (is_function and not is_typedef)):
            continue
        kind = "function" if is_function else "variable"
        type_, spelling = types.of_declarator(tokens, first, part), _spelling(tokens, parts[0], part)
        yield Definition("type" if is_typedef else kind, part.name, _initializer(tokens, part), type_, spelling)


def _spelling(tokens: Tokens, leading: Declarator, part: Declarator) -> str:
    """`int *q` for the `q` of `int p, *q = 0;`."""
    own = tokens.spelling(part.first, part.initializer - 1 if part.initializer >= 0 else part.last)
    shared = tokens.spelling(leading.first, leading.name - 1).rstrip("*&( ")
    return own if part is leading else f"{shared} {own}"


def _initializer(tokens: Tokens, part: Declarator) -> str:
    if part.initializer < 0:
        return ""
    number = constant_value(tokens.joined(range(part.initializer + 1, part.last + 1)))
    return tokens.spelling(part.initializer + 1, part.last) if number is None else str(number)


def _tagged(tokens: Tokens, tag: int, stop: int) -> Iterator[Definition]:
    name, body = tag_body(tokens, tag, stop)
    if body < 0:
        return
    if name >= 0 and tokens.words[name + 1] != "<" and tokens.words[name - 1] != "::":
        yield Definition(tokens.words[tag], name, tokens.spelling(name + 1, tokens.partner[body]), is_tag=True)
    # Those of an `enum class` have a scope of their own.
    if tokens.words[tag] == "enum" and tokens.words[tag + 1] not in TAGS:
        yield from (Definition("enumerator", token, value) for token, value in enumerators(tokens, tag, stop))
