"""The types, enumerators and variables that a pass defines."""

from collections.abc import Iterator
from typing import NamedTuple

from omppd.lint.analysis.c_types import Declaration, declarations
from omppd.openmp.expression import constant_value
from omppd.syntax.declarators import TAGS, declared_names, starts_declaration, tag_body
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed


class Definition(NamedTuple):
    kind: str  # as a message calls it
    token: int  # of its name
    type: Declaration | None = None
    value: str = ""  # a body, an initializer or an enumerator's value
    is_tag: bool = False


def block_items(tokens: Tokens, inside: int) -> Iterator[Item]:
    """The declarations of the block or class body that holds a token. Their scope is that block alone."""
    opening = tokens.enclosing[inside]
    first = opening + 1
    for index in tokens.level(first, tokens.partner.get(opening, first)):
        if tokens.words[index] == ";" and first < index and starts_declaration(tokens, first):
            declares, specifiers = declared_names(tokens, first, index), {tokens.words[first]}
            yield Item(first, first, first, index, (str(opening),), declares=declares, specifiers=specifiers)
        if tokens.words[index][0] in ";#":
            first = index + 1


def definitions_in(unit: Parsed, item: Item) -> Iterator[Definition]:
    """Of an item that is no function's definition."""
    tokens, words = unit.tokens, unit.tokens.words
    if words[item.start] == "using" and words[item.start + 2] == "=":
        alias = words[item.start + 1]
        yield Definition("type", item.start + 1, Declaration((*words[item.start + 3 : item.last], alias), alias))
        return
    if not item.declares or words[item.start] in ("using", "namespace") or item.is_qualified:
        return
    for index in tokens.level(item.start, item.last):
        if words[index] in TAGS and words[index - 1] != "enum":
            yield from _tagged(tokens, index, item.last)
    for declaration, name, initializer in declarations(unit, item.start, item.last):
        is_function = words[name + 1] == "("
        # C++ overloads functions, and specializes templates.
        if not (tokens.cxx and (item.is_template or (is_function and "typedef" not in item.specifiers))):
            kind = "type" if "typedef" in item.specifiers else "function" if is_function else "variable"
            value = constant_value(initializer) if initializer else None
            yield Definition(kind, name, declaration, initializer if value is None else str(value))


def _tagged(tokens: Tokens, tag: int, stop: int) -> Iterator[Definition]:
    name, body = tag_body(tokens, tag, stop)
    if body < 0:
        return
    if name >= 0 and tokens.words[name + 1] != "<" and tokens.words[name - 1] != "::":
        yield Definition(tokens.words[tag], name, value=tokens.spelling(name + 1, tokens.partner[body]), is_tag=True)
    if tokens.words[tag] == "enum" and tokens.words[tag + 1] not in TAGS:
        yield from _enumerators(tokens, body)


def _enumerators(tokens: Tokens, body: int) -> Iterator[Definition]:
    commas = [index for index in tokens.level(body + 1, tokens.partner[body]) if tokens.words[index] == ","]
    base, distance = "0", -1
    for before, behind in zip([body, *commas], [*commas, tokens.partner[body]], strict=True):
        entry = [index for index in range(before + 1, behind) if tokens.words[index][:1] != "#"]
        if not entry:
            continue
        equals = next((index for index in entry if tokens.words[index] == "="), None)
        base, distance = (base, distance + 1) if equals is None else (tokens.spelling(equals + 1, behind - 1), 0)
        known = constant_value(base)
        value = str(known + distance) if known is not None else f"{base} + {distance}" if distance else base
        yield Definition("enumerator", entry[0], value=value)
