"""What the host sizes with a value, and what a kernel indexes with one."""

import re
from collections.abc import Iterator
from functools import cached_property

from omppd.kernels.sites import base_variable, list_items
from omppd.lint.analysis.expansions import expansion_words
from omppd.lint.analysis.flow import Flow, Variable
from omppd.lint.view import View
from omppd.syntax.scopes import local_declarator
from omppd.syntax.statements import statement_end
from omppd.syntax.tokens import is_identifier

_ALLOCATES = re.compile(r"alloc|memalign", re.IGNORECASE)
_RESIZES = ("resize", "reserve", "assign", "reset")
_LAUNCHES = re.compile(r"metadirective.*:\s*target\b(?!\s+(?:data|enter|exit|update))")
_MAPS = ("map", "copy", "copyin", "copyout", "create")


class Memory:
    def __init__(self, view: View) -> None:
        self._view = view
        self._tokens = view.tokens
        self._flow = Flow(view.unit)
        self._bindings = list(self._flow.bindings())
        self._on_device = self._device_code()

    def _device_code(self) -> set[int]:
        """The tokens of kernels, and of the functions that they name."""
        tokens = self._tokens
        kernels = [
            index
            for index in tokens.pragmas
            if (directive := tokens.directive(index)) and (directive.is_kernel or _LAUNCHES.search(tokens.words[index]))
        ]
        pending = [range(index + 1, statement_end(tokens, index) + 1) for index in kernels]
        found: set[int] = set()
        unreached = dict(self._flow.functions)
        while pending:
            stretch = pending.pop()
            found.update(stretch)
            for name in unreached.keys() & {tokens.words[index] for index in stretch}:
                pending += [range(item.body, item.last + 1) for item in unreached.pop(name)]
        return found

    def sized_on_host(self, marked: set[int], macros: list[str]) -> dict[Variable, int]:
        """The variables whose value or extent comes from the marked tokens, with the token that it comes from."""
        marked = {index for index in marked if index not in self._on_device or index in self._returned}
        values = self._flow.spread(self._bindings, marked, {})
        seeds = {}
        for variable, first, stop in self._extents():
            if (origin := self._origin(first, stop, marked, values)) is not None:
                seeds[variable] = origin
        words = {word for macro in macros for word in expansion_words(self._view, macro)}
        for index in marked:
            seeds |= dict.fromkeys(self._mapped_with(index, words), index)
        return self._flow.spread(self._bindings, marked, seeds)

    def indexed_on_device(self, marked: set[int]) -> dict[Variable, int]:
        """The variables whose subscripts in device code come from the marked tokens, with the first such place."""
        # Anything else that the host's code computes reaches a kernel with the host's value.
        computed = [
            found for found in self._bindings if found.first in self._on_device or self._is_constant(found.first)
        ]
        values = self._flow.spread(computed, marked, {})
        indexed: dict[Variable, int] = {}
        for index in sorted(self._on_device):
            for first, stop in self._subscripts(index):
                if self._origin(first, stop, marked, values) is not None:
                    indexed.setdefault(self._flow.variable(index), index)
        return indexed

    def _origin(self, first: int, stop: int, marked: set[int], values: dict[Variable, int]) -> int | None:
        for index in self._flow.operands(first, stop):
            origin = index if index in marked else values.get(self._flow.variable(index))
            if origin is not None:
                return origin
        return None

    @cached_property
    def _returned(self) -> set[int]:
        """A function that both sides call gives the host the host's value."""
        results = (found for found in self._bindings if found.variable.owner == "()")
        return {index for found in results for index in range(found.first, found.stop)}

    def _is_constant(self, index: int) -> bool:
        item, before = self._view.unit.item_at(index), self._tokens.words[max(index - 6, 0) : index]
        return not item or not item.is_function or "constexpr" in before or "enum" in before

    def _subscripts(self, index: int) -> Iterator[tuple[int, int]]:
        """Those of the variable that stands here, or the offset in `p + offset`."""
        tokens, words = self._tokens, self._tokens.words
        if not is_identifier(words[index]):
            return
        if words[index + 1] == "+" and (
            words[index - 2 : index] == ["*", "("] or words[index - 3 : index : 2] == ["*", "="]
        ):
            ends = (found for found in tokens.level(index, tokens.count) if words[found] in (";", ",", ")"))
            yield index + 2, next(ends, index)
        if words[index + 1] == "[" and not self._declares(index):
            yield from self._brackets(index + 1)

    def _brackets(self, opening: int) -> Iterator[tuple[int, int]]:
        while self._tokens.words[opening] == "[":
            yield opening + 1, self._tokens.partner[opening]
            opening = self._tokens.after(opening)

    def _declares(self, index: int) -> bool:
        item = self._view.unit.item_at(index)
        if item and not item.is_function:
            return self._tokens.words[index] in item.declares and not self._view.region_at(index)
        return bool(item and local_declarator(self._tokens, item, index))

    def _extents(self) -> Iterator[tuple[Variable, int, int]]:
        """The sizes that host code gives other than by assignment: to arrays, containers and output parameters."""
        tokens, words, flow = self._tokens, self._tokens.words, self._flow
        private = self._private_names()
        for index in range(tokens.count):
            word, opening = words[index], index + 1
            if words[opening] not in ("[", "(") or index in self._on_device or not is_identifier(word):
                continue
            inside = (opening + 1, tokens.partner[opening])
            if words[opening] == "[":
                if word not in private and self._declares(index):
                    yield from ((flow.variable(index), *bound) for bound in self._brackets(opening))
            elif word in _RESIZES and words[index - 1] in (".", "->"):
                yield flow.variable(index - 2), *inside
            elif words[index - 1] == ">" and tokens.cxx:
                yield flow.variable(index), *inside
            elif _ALLOCATES.search(word) and "&" in words[slice(*inside)]:
                yield flow.variable(words.index("&", opening) + 1), *inside

    def _private_names(self) -> set[str]:
        """A private copy has the size that its own pass gives it."""
        directives = filter(None, map(self._tokens.directive, self._tokens.pragmas))
        return {name for found in directives for listed in found.arguments("private") for name in list_items(listed)[1]}

    def _mapped_with(self, index: int, values: set[str]) -> Iterator[Variable]:
        directive = self._tokens.directive(index)
        for argument in directive.arguments(*_MAPS) if directive else ():
            for section in list_items(argument)[1]:
                if not values.isdisjoint(re.findall(r"\w+", section.rpartition(":")[2])) and "[" in section:
                    yield self._flow.variable(index, base_variable(section))
