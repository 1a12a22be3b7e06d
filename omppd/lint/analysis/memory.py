"""What the host sizes with a value, and what a kernel indexes with one."""

import re
from collections.abc import Iterator

from omppd.kernels.sites import base_variable, list_items
from omppd.lint.analysis.flow import Binding, ScopedName, ValueFlow, is_result
from omppd.openmp.directive import Directive, parse_directive, split_outside_brackets
from omppd.support.patterns import lazy_pattern
from omppd.syntax import lexer
from omppd.syntax.bodies.scopes import local_declarator
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.tokens import is_identifier
from omppd.unit.passes import PassText

_ALLOCATES = lazy_pattern(r"alloc|memalign", re.IGNORECASE)
_RESIZES = ("resize", "reserve", "assign", "reset")
_MAPS = ("map", "copy", "copyin", "copyout", "create")


def _may_be_kernel(directive: Directive | None) -> bool:
    """A metadirective counts if any of its clauses gives a kernel."""
    if directive and directive.name.endswith("metadirective"):
        written = (split_outside_brackets(clause.argument or "", ":")[-1] for clause in directive.clauses)
        return any(_may_be_kernel(parse_directive(f"#pragma omp {each}")) for each in written)
    return directive is not None and directive.is_kernel


class Buffers:
    def __init__(self, text: PassText) -> None:
        self._text = text
        self._tokens = text.tokens
        self._flow = ValueFlow(text.written)
        self._on_device = self._device_code()

    def _device_code(self) -> set[int]:
        """The tokens of kernels, and of the functions that they name."""
        tokens = self._tokens
        kernels = [index for index in tokens.pragmas if _may_be_kernel(tokens.directive(index))]
        pending = [range(index + 1, statement_end(tokens, index) + 1) for index in kernels]
        found: set[int] = set()
        unreached = dict(self._flow.functions)
        while pending:
            stretch = pending.pop()
            found.update(stretch)
            for name in unreached.keys() & {tokens.words[index] for index in stretch}:
                pending += [range(item.body, item.last + 1) for item in unreached.pop(name)]
        return found

    def sized_on_host(self, marked: set[int], words: set[str]) -> dict[ScopedName, int]:
        """The variables whose value or extent comes from the marked tokens, with the token that it comes from.

        `words` are those by which the marked value shows in a directive.
        """
        marked = {index for index in marked if index not in self._on_device or self._is_returned(index)}
        values = self._flow.spread(marked, {})
        seeds = {}
        for variable, first, stop in self._extents(self._flow.tokens_near(marked, values)):
            if (origin := self._origin(first, stop, marked, values)) is not None:
                seeds[variable] = origin
        for index in marked:
            seeds |= dict.fromkeys(self._mapped_with(index, words), index)
        return self._flow.spread(marked, seeds)

    def indexed_on_device(self, marked: set[int]) -> dict[ScopedName, int]:
        """The variables whose subscripts in device code come from the marked tokens, with the first such place."""
        values = self._flow.spread(marked, {}, self._is_devices_own)
        indexed: dict[ScopedName, int] = {}
        for index in filter(self._on_device.__contains__, self._flow.tokens_near(marked, values)):
            for first, stop in self._subscripts(index):
                if self._origin(first, stop, marked, values) is not None:
                    indexed.setdefault(self._flow.variable(index), index)
        return indexed

    def _origin(self, first: int, stop: int, marked: set[int], values: dict[ScopedName, int]) -> int | None:
        for index in self._flow.operands(first, stop):
            origin = index if index in marked else values.get(self._flow.variable(index))
            if origin is not None:
                return origin
        return None

    def _is_returned(self, index: int) -> bool:
        """In a function that both sides call, the host computes the result too."""
        return any(map(is_result, self._flow.bindings_at(index)))

    def _is_devices_own(self, binding: Binding) -> bool:
        """Whether device code gives the value, or no function does. Any other reaches a kernel as the host's."""
        item = self._text.written.item_at(binding.first)
        return binding.first in self._on_device or not item or not item.is_function

    def _subscripts(self, index: int) -> Iterator[tuple[int, int]]:
        """The tokens of each subscript of the variable that stands here, or the offset in `*(p + offset)`."""
        tokens, words = self._tokens, self._tokens.words
        if not is_identifier(words[index]):
            return
        is_dereferenced = words[index - 2 : index] == ["*", "("]
        initializes_pointer = words[index - 3] == "*" and words[index - 1] == "="
        if words[index + 1] == "+" and (is_dereferenced or initializes_pointer):
            ends = (found for found in tokens.level(index, tokens.count) if words[found] in (";", ",", ")"))
            yield index + 2, next(ends, index)
        if words[index + 1] == "[" and not self._declares(index):
            yield from self._brackets(index + 1)

    def _brackets(self, opening: int) -> Iterator[tuple[int, int]]:
        while self._tokens.words[opening] == "[":
            yield opening + 1, self._tokens.partner[opening]
            opening = self._tokens.after(opening)

    def _declares(self, index: int) -> bool:
        item = self._text.written.item_at(index)
        if item and not item.is_function:
            return self._tokens.words[index] in item.declares and not self._text.region_at(index)
        return bool(item and local_declarator(self._tokens, item, index))

    def _extents(self, indexes: list[int]) -> Iterator[tuple[ScopedName, int, int]]:
        """The sizes that host code gives other than by assignment: to arrays, containers and output parameters."""
        tokens, words, flow = self._tokens, self._tokens.words, self._flow
        private = self._private_names()
        for index in indexes:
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

    def _mapped_with(self, index: int, values: set[str]) -> Iterator[ScopedName]:
        directive = self._tokens.directive(index)
        if not directive:
            return
        for argument in directive.arguments(*_MAPS):
            for section in list_items(argument)[1]:
                if not values.isdisjoint(lexer.words(section.rpartition(":")[2])) and "[" in section:
                    yield self._flow.variable(index, base_variable(section))
