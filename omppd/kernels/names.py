"""Which words of a declaration look something up outside it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from omppd.syntax.declarators import BUILTIN_TYPES, TAGS, Declarator, declarators, starts_declaration
from omppd.syntax.outline import Item
from omppd.syntax.statements import statement_end, statements_in
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.text import IDENTIFIER

# Stands before a name that follows `.` or `->`, which only a member can have.
MEMBER = "."
_PRAGMA_WORD = re.compile(rf"(\.|->|::)?\s*({IDENTIFIER})")


class Local(NamedTuple):
    """A variable or parameter of a function."""

    declarator: Declarator
    specifiers: tuple[int, int]  # the first and last token of what its declarators share
    scope_end: int


class Lookup(NamedTuple):
    token: int
    name: str
    local: Local | None


class Names:
    """A local that is not recognised counts as a lookup outside, which errs towards keeping."""

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._locals: dict[Item, dict[str, list[Local]]] = {}

    def outer(self, item: Item, first: int, last: int) -> set[str]:
        return {lookup.name for lookup in self.lookups(item, first, last) if not lookup.local}

    def lookups(self, item: Item, first: int, last: int) -> Iterator[Lookup]:
        words, locals_ = self._tokens.words, self._locals_of(item)
        for index in range(first, last + 1):
            word = words[index]
            if word[:1] == "#":
                found = _PRAGMA_WORD.findall(word[word.find("(") :])
            else:
                found = [(words[index - 1], word)] if is_identifier(word) else []
            for before, name in found:
                yield self._lookup(index, before, name, locals_.get(name, []))

    def _lookup(self, index: int, before: str, name: str, namesakes: list[Local]) -> Lookup:
        # In C++, an arrow may also stand before a function's result.
        if before == "." or (before == "->" and not self._tokens.cxx):
            return Lookup(index, MEMBER + name, None)
        if before in ("->", "::", *TAGS) or self._tokens.words[index + 1] == "::":
            return Lookup(index, name, None)
        visible = (local for local in namesakes if local.declarator.name <= index <= local.scope_end)
        return Lookup(index, name, next(visible, None))

    def _locals_of(self, item: Item) -> dict[str, list[Local]]:
        """By name, innermost first."""
        if item not in self._locals:
            found = self._locals[item] = {}
            for local in self._find_locals(item) if item.body >= 0 and item.parameters >= 0 else ():
                found.setdefault(self._tokens.words[local.declarator.name], []).append(local)
            for locals_ in found.values():
                locals_.sort(key=lambda local: -local.declarator.name)
        return self._locals[item]

    def _find_locals(self, item: Item) -> Iterator[Local]:
        tokens, words = self._tokens, self._tokens.words
        for parameter in declarators(tokens, item.parameters + 1, tokens.partner[item.parameters]):
            # In a parameter with no name, the name of its type is taken for one.
            has_type = not {"const", "volatile"}.issuperset(words[parameter.first : parameter.name])
            if has_type and words[parameter.name - 1] != "::":
                yield Local(parameter, (parameter.first, parameter.name - 1), item.last)
        for index in range(item.body, item.last):
            if words[index] == "for" and words[index + 1] == "(":
                head = tokens.level(index + 2, tokens.partner[index + 1])
                ends = (found for found in head if words[found] in (";", ":"))
                yield from self._declared(index + 2, next(ends, index + 2), statement_end(tokens, index))
            elif words[index] == "{" and words[tokens.partner[index] - 1] in (";", "}"):
                for first, last in statements_in(tokens, index) if words[index - 1] != "=" else ():
                    yield from self._declared(first, last, tokens.partner[index])

    def _declared(self, first: int, stop: int, scope_end: int) -> list[Local]:
        tokens = self._tokens
        if not starts_declaration(tokens, first) or tokens.words[first] in ("extern", "using"):
            return []
        parts = declarators(tokens, first, stop)
        return [Local(part, (first, parts[0].name - 1), scope_end) for part in parts if self._is_variable(part)]

    def _is_variable(self, part: Declarator) -> bool:
        """In C++, parentheses behind the name nearly always hold a constructor's arguments."""
        if part.parameters < 0:
            return True
        return self._tokens.cxx and self._tokens.words[part.parameters + 1] not in (")", *BUILTIN_TYPES)
