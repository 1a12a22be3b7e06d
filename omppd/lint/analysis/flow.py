"""How a value spreads through assignments and calls. It goes by names, and takes no account of order.

Only the declarations that a value reaches are read, so a large library costs little.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from omppd.syntax.declarators import declarators
from omppd.syntax.outline import Item
from omppd.syntax.pieces import CLOSERS
from omppd.syntax.tokens import is_identifier
from omppd.syntax.unit import Parsed

_ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=")


class ScopedName(NamedTuple):
    owner: str  # its function; "." for a member, "()" for a function's result, nothing for a global
    name: str


class CallArgument(NamedTuple):
    """It stands for that parameter of every function with the name."""

    function: str
    position: int


class Binding(NamedTuple):
    """The tokens from `first` to before `stop` give the variable a value."""

    variable: ScopedName | CallArgument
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
        self.functions: dict[str, list[Item]] = defaultdict(list)
        for item in unit.all_items:
            if item.body >= 0 and item.is_function:
                self.functions[item.name].append(item)
        self._uses_of_name = cache(self._find_uses)
        self._bindings_by_operand = cache(self._find_bindings_by_operand)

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

    def uses(self, variable: ScopedName) -> list[int]:
        return self._uses_of_name(variable.name).get(variable, [])

    def _find_uses(self, name: str) -> dict[ScopedName, list[int]]:
        found = defaultdict(list)
        for index in self._tokens.places(name):
            found[self.variable(index)].append(index)
        return found

    def tokens_near(self, marked: Iterable[int], variables: Iterable[ScopedName]) -> list[int]:
        """All the tokens of each declaration that has a marked one, or that uses one of the variables."""
        indexes = [*marked, *(index for variable in variables for index in self.uses(variable))]
        return sorted(index for item in set(map(self._unit.item_at, indexes)) if item for index in _own_tokens(item))

    def bindings_at(self, index: int) -> list[Binding]:
        """Those of which this token is an operand."""
        item = self._unit.item_at(index)
        return self._bindings_by_operand(item).get(index, []) if item else []

    def _find_bindings(self, item: Item) -> Iterator[Binding]:
        words = self._tokens.words
        for index in _own_tokens(item):
            word = words[index]
            is_loop_bound = word in ("<", "<=") and words[index - 2] == ";"
            if (word in _ASSIGNMENTS or is_loop_bound) and is_identifier(words[index - 1]):
                yield Binding(self.variable(index - 1), index + 1, self._expression_end(index + 1))
            elif word == "return":
                yield Binding(ScopedName("()", item.name), index + 1, self._expression_end(index + 1))
            elif word in self.functions and words[index + 1] == "(":
                for position, argument in enumerate(self._arguments(index + 1)):
                    yield Binding(CallArgument(word, position), *argument)

    def _find_bindings_by_operand(self, item: Item) -> dict[int, list[Binding]]:
        found = defaultdict(list)
        for binding in self._find_bindings(item):
            for index in self.operands(binding.first, binding.stop):
                found[index].append(binding)
        return found

    def _arguments(self, opening: int) -> Iterator[tuple[int, int]]:
        first = opening + 1
        while first < self._tokens.partner[opening]:
            stop = self._expression_end(first)
            yield first, stop
            first = stop + 1

    def _parameters(self, argument: CallArgument) -> Iterator[ScopedName]:
        tokens = self._tokens
        for function in self.functions[argument.function]:
            parameters = declarators(tokens, function.parameters + 1, tokens.partner[function.parameters])
            if argument.position < len(parameters):
                yield self.variable(parameters[argument.position].name)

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
        self, marked: set[int], seeds: dict[ScopedName, int], counts: Callable[[Binding], bool] = bool
    ) -> dict[ScopedName, int]:
        """The variables that the marked tokens and the seeds reach, each with the token at which its value started."""
        reached = dict(seeds)
        pending = list(reached)
        passed: set[CallArgument] = set()

        def follow(index: int, origin: int) -> None:
            for binding in filter(counts, self.bindings_at(index)):
                target = binding.variable
                if target in passed or (index != origin and self._is_returned_parameter(binding, index)):
                    continue
                if isinstance(target, CallArgument):
                    passed.add(target)
                for variable in self._parameters(target) if isinstance(target, CallArgument) else [target]:
                    if variable not in reached:
                        reached[variable] = origin
                        pending.append(variable)

        for index in sorted(marked):
            follow(index, index)
        while pending:
            source = pending.pop()
            for index in self.uses(source):
                follow(index, reached[source])
        return reached

    def _is_returned_parameter(self, binding: Binding, index: int) -> bool:
        """As in `return n;`. That is not followed, or one caller's argument would seem to reach every other caller."""
        item = self._unit.item_at(index) if is_result(binding) else None
        if not item or not item.is_function:
            return False
        return self._tokens.words[index] in self._tokens.words[item.parameters : self._tokens.partner[item.parameters]]


def is_result(binding: Binding) -> bool:
    return isinstance(binding.variable, ScopedName) and binding.variable.owner == "()"


def _own_tokens(item: Item) -> Iterator[int]:
    """Without those of its members."""
    position = item.first
    for member in item.members:
        yield from range(position, member.first)
        position = member.last + 1
    yield from range(position, item.last + 1)
