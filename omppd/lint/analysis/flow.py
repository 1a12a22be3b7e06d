"""How a value spreads through assignments and calls. It goes by names, and takes no account of order."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from omppd.syntax.declarators import declarators
from omppd.syntax.pieces import CLOSERS
from omppd.syntax.tokens import is_identifier
from omppd.syntax.unit import Parsed

_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=")


class ScopedName(NamedTuple):
    owner: str  # its function; "." for a member, "()" for a function's result, nothing for a global
    name: str


class Binding(NamedTuple):
    """The tokens from `first` to before `stop` give the variable a value."""

    variable: ScopedName
    first: int
    stop: int


class ValueFlow:
    def __init__(self, unit: Parsed) -> None:
        self._unit = unit
        self._tokens = unit.tokens
        self._globals = {name for item in unit.items if not item.is_function for name in item.declares}
        self._members = {
            name for item in unit.all_items if item.owner and not item.is_function for name in item.declares
        }
        self.functions = defaultdict(list)
        for item in unit.all_items:
            if item.body >= 0 and item.is_function:
                self.functions[item.name].append(item)

    def variable(self, index: int, name: str = "") -> ScopedName:
        """The one that a token names; or that `name` means there."""
        words = self._tokens.words
        if not name and words[index + 1] == "(" and words[index] in self.functions:
            return ScopedName("()", words[index])
        item, is_selected = self._unit.item_at(index), not name and words[index - 1] in (".", "->")
        name = name or words[index]
        if is_selected or (item and (item.owner or item.is_qualified) and name in self._members):
            return ScopedName(".", name)
        return ScopedName(item.name if item and item.is_function and name not in self._globals else "", name)

    def bindings(self) -> Iterator[Binding]:
        tokens, words = self._tokens, self._tokens.words
        for index, word in enumerate(words):
            is_loop_bound = word in ("<", "<=") and words[index - 2] == ";"
            if (word in _ASSIGNMENTS or is_loop_bound) and is_identifier(words[index - 1]):
                yield Binding(self.variable(index - 1), index + 1, self._expression_end(index + 1))
            elif word == "return" and (item := self._unit.item_at(index)):
                yield Binding(ScopedName("()", item.name), index + 1, self._expression_end(index + 1))
            elif word in self.functions and words[index + 1] == "(":
                for function in self.functions[word]:
                    parameters = declarators(tokens, function.parameters + 1, tokens.partner[function.parameters])
                    for parameter, argument in zip(parameters, self.arguments(index + 1), strict=False):
                        yield Binding(self.variable(parameter.name), *argument)

    def arguments(self, opening: int) -> Iterator[tuple[int, int]]:
        first = opening + 1
        while first < self._tokens.partner[opening]:
            stop = self._expression_end(first)
            yield first, stop
            first = stop + 1

    def _expression_end(self, first: int) -> int:
        tokens = self._tokens
        return next(
            (i for i in tokens.level(first, tokens.count) if tokens.words[i] in (";", ",", *CLOSERS)), tokens.count
        )

    def operands(self, first: int, stop: int) -> Iterator[int]:
        """The tokens on which an expression's value depends: `x` and `n` in `s.x + a[i] * n`."""
        words, is_new = self._tokens.words, "new" in self._tokens.words[first : first + 2]
        while first < stop:
            if words[first + 1] not in ("[", "->", ".") or words[first + 2] in ("data", "get"):
                yield first
            first = self._tokens.after(first) if words[first] == "[" and not is_new else first + 1

    def spread(
        self, bindings: Iterable[Binding], marked: set[int], seeds: dict[ScopedName, int]
    ) -> dict[ScopedName, int]:
        """The variables that the marked tokens and the seeds reach, each with the token at which its value started."""
        reached = dict(seeds)
        feeds: dict[ScopedName, list[ScopedName]] = defaultdict(list)
        for binding in bindings:
            for index in self.operands(binding.first, binding.stop):
                if index in marked:
                    reached.setdefault(binding.variable, index)
                elif is_identifier(self._tokens.words[index]) and not self._is_returned_parameter(binding, index):
                    feeds[self.variable(index)].append(binding.variable)
        pending = list(reached)
        while pending:
            source = pending.pop()
            for variable in feeds[source]:
                if variable not in reached:
                    reached[variable] = reached[source]
                    pending.append(variable)
        return reached

    def _is_returned_parameter(self, binding: Binding, index: int) -> bool:
        """As in `return n;`. That is not followed, or one caller's argument would seem to reach every other caller."""
        item = self._unit.item_at(index) if binding.variable.owner == "()" else None
        if not item or not item.is_function:
            return False
        return self._tokens.words[index] in self._tokens.words[item.parameters : self._tokens.partner[item.parameters]]
