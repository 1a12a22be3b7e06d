"""The declarations inside a function."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from omppd.syntax.bodies.lambdas import code_start
from omppd.syntax.declarators import Declarator, declarators, declared_names, starts_declaration
from omppd.syntax.outline import Item
from omppd.syntax.pieces import CLOSERS
from omppd.syntax.tokens import Tokens

_HEADS_WITH_DECLARATION = ("for", "if", "constexpr", "while", "switch")


class LocalDeclaration(NamedTuple):
    first: int
    stop: int  # its `;`, or the bracket or comma that ends it
    names: frozenset[str]  # tags and enumerators too
    parts: list[Declarator]


@lru_cache(maxsize=256)
def local_declarations(tokens: Tokens, item: Item) -> list[LocalDeclaration]:
    """The parameters, then the declarations of every block, those of lambdas too, in the order of the text."""
    found = []
    if item.is_function:
        for part in declarators(tokens, item.parameters + 1, tokens.partner[item.parameters]):
            found.append(LocalDeclaration(part.first, part.last + 1, frozenset({tokens.words[part.name]}), [part]))
    return found + _declarations(tokens, _statement_starts(tokens, code_start(tokens, item), item.last), item.last)


def declarations_in_block(tokens: Tokens, opening: int) -> list[LocalDeclaration]:
    """Those of one block or class body, without the blocks inside it."""
    closing = tokens.partner[opening]
    starts = (first for first in _statement_starts(tokens, opening, closing) if tokens.enclosing[first] == opening)
    return _declarations(tokens, starts, closing)


def _declarations(tokens: Tokens, statement_starts: Iterable[int], last: int) -> list[LocalDeclaration]:
    found = []
    for first in statement_starts:
        if starts_declaration(tokens, first):
            ends = (index for index in tokens.level(first, last + 1) if tokens.words[index] in (";", *CLOSERS))
            stop = next(ends, last)
            names = frozenset(declared_names(tokens, first, stop))
            found.append(LocalDeclaration(first, stop, names, declarators(tokens, first, stop)))
    return found


def declares_locally(tokens: Tokens, item: Item, name: str) -> bool:
    """Whether a parameter or a local has this name, anywhere in the item."""
    return bool(locals_named(tokens, item, name))


def locals_named(tokens: Tokens, item: Item, name: str) -> list[LocalDeclaration]:
    return _by_name(tokens, item).get(name, [])


@lru_cache(maxsize=256)
def _by_name(tokens: Tokens, item: Item) -> dict[str, list[LocalDeclaration]]:
    found = defaultdict(list)
    for declaration in local_declarations(tokens, item):
        for name in declaration.names.union(tokens.words[part.name] for part in declaration.parts):
            found[name].append(declaration)
    return found


def _statement_starts(tokens: Tokens, first: int, last: int) -> Iterator[int]:
    words = tokens.words
    for index in range(first, last):
        word = words[index]
        opens_head = word == "(" and words[index - 1] in _HEADS_WITH_DECLARATION
        ends_label = word == ":" and (words[index - 1] == "default" or words[index - 2] in ("case", ";", "{", "}"))
        if word in ("{", ";", "}") or word[0] == "#" or opens_head or ends_label:
            yield index + 1
