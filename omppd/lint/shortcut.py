"""When the lint can do without the build's compiles: only where the tokens show that the build would not refuse.

A device's pass is shown to be safe if it has the host's tokens, apart from these:

    a number that only running code sees         for (int i = 0; i < n; i += TILE)
    a body that only computes with scalars       int lanes(void) { return 32; }
    a name that the other pass never mentions    typedef float float4 __attribute__((vector_size(16)));

Everything else is compiled. So a case that is missing here costs time, and hides nothing.
"""

from collections.abc import Iterator
from functools import cached_property

from omppd.build.remedies.inline_members import unlisted_members
from omppd.kernels.constants.device_copies import may_run_code
from omppd.kernels.hints import likely_on_device
from omppd.kernels.index import users_name
from omppd.kernels.initializers import declared_variables, is_ordinary, variables_in
from omppd.kernels.launchers import find_launchers
from omppd.kernels.roots import declared_for_device, variables_of
from omppd.kernels.sites import has_device_code
from omppd.lint.analysis.scalar_code import computes_with_scalars, is_run_time_number
from omppd.lint.rules.signature_mismatch import verdicts_on_signatures
from omppd.openmp.directive import Clause, Directive
from omppd.openmp.expression import constant_value
from omppd.regions.elide import REGION_END, region_number
from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import return_type, signature
from omppd.syntax.unit import Parsed
from omppd.unit.passes import Passes, PassText

_TUNING_CLAUSES = ("num_teams", "num_threads", "thread_limit", "simdlen", "safelen", "schedule", "dist_schedule")
_RANGE_DIRECTIVES = ("declare target", "begin declare target", "end declare target")


def may_be_refused(passes: Passes, text: PassText) -> bool:
    if text.has_open_questions or not all(verdicts_on_signatures(text).values()):
        return True
    host = passes.host
    if not host or text is host or not (has_device_code(host.lowered) or has_device_code(text.lowered)):
        return False
    if _reserved_macros(host) != _reserved_macros(text) or passes.configuration.unit.has_one_sided_layout:
        return True
    is_uniform = host.elided is text.elided and host.lowered is text.lowered
    if may_read_unset_constant(_with_all_kernels(text), is_uniform) or unlisted_members(text.lowered):
        return True
    return not is_uniform and not _differ_harmlessly(host, text)


def may_read_unset_constant(unit: Parsed, is_uniform: bool) -> bool:
    """Whether device code may read a variable whose initializer runs at the start, and cannot be run on a device.

    Where every pass has the same text, devices get just the variables that are declared for them.
    """
    if not unit.dialect.cxx:
        return False
    variables = declared_variables(unit)
    if not is_uniform:
        constants = (item for item in unit.all_items if "const" in item.specifiers and variables_of(unit, item))
        variables += [variable for item in constants for variable in variables_in(unit, item)]
    unset = {variable.item for variable in variables if not is_ordinary(unit, variable)}
    return bool(unset) and not likely_on_device(unit).isdisjoint(unset)


def _with_all_kernels(text: PassText) -> Parsed:
    """Only a metadirective can add one. Without any, the text that the rules have read already will do."""
    return text.lowered if "metadirective" in text.written.text else text.written


def _reserved_macros(text: PassText) -> dict[str, str]:
    """The user's macros that can change the standard headers' types, as `_FILE_OFFSET_BITS` does."""
    users_files = set(text.elided.users_files)
    return {
        name: macro.definition
        for name, macro in text.elided.macros.items()
        if name.startswith("_") and macro.location.file in users_files
    }


def _differ_harmlessly(host: PassText, device: PassText) -> bool:
    if _directives(host.lowered) != _directives(device.lowered):
        return False
    mine, theirs = _ComparedPass(host, device).tokens(), _ComparedPass(device, host).tokens()
    if mine is None or theirs is None or len(mine) != len(theirs):
        return False
    on_host, on_device = host.tokens.words, device.tokens.words
    for one, other in zip(mine, theirs, strict=True):
        if on_host[one] == on_device[other]:
            continue
        if on_host[one][:1] == "#":
            directive, counterpart = host.tokens.directive(one), device.tokens.directive(other)
            if not directive or not counterpart or _without_tuning(directive) != _without_tuning(counterpart):
                return False
        elif not (is_run_time_number(host.written, one) and is_run_time_number(device.written, other)):
            return False
    return True


def _directives(lowered: Parsed) -> list[Directive]:
    """Those that stand before a statement, some of which metadirectives have chosen."""
    directives = filter(None, map(lowered.tokens.directive, lowered.tokens.pragmas))
    return [
        _without_tuning(directive)
        for directive in directives
        if directive.name not in ("declare variant", "atomic") and not _is_range_directive(directive)
    ]


def _without_tuning(directive: Directive) -> Directive:
    """`num_threads(64)` and `num_threads(128)` become the same."""

    def plain(clause: Clause) -> Clause:
        kind, _, count = (clause.argument or "").rpartition(",")
        is_tuning = clause.name in _TUNING_CLAUSES and constant_value(count) is not None
        return Clause(clause.name, kind) if is_tuning else clause

    return directive._replace(clauses=tuple(map(plain, directive.clauses)))


def _is_range_directive(directive: Directive | None) -> bool:
    return (
        directive is not None and directive.name in _RANGE_DIRECTIVES and not (directive.argument or directive.clauses)
    )


class _ComparedPass:
    """One of the two passes that `_differ_harmlessly` compares."""

    def __init__(self, text: PassText, other: PassText) -> None:
        self._text = text
        self._unit = text.written
        self._other = other.written

    def tokens(self) -> list[int] | None:
        """Those that the other pass must have too. None if a region holds anything that is not harmless."""
        tokens, harmless_until = self._unit.tokens, dict(self._harmless_stretches())
        compared, start, open_regions = list[int](), 0, 0
        for index in sorted({*harmless_until, *tokens.pragmas}):
            if index < start:
                continue
            if open_regions and start < index:
                return None
            compared += range(start, index)
            start, word = index + 1, tokens.words[index]
            if index in harmless_until:
                start = harmless_until[index] + 1
            elif word == REGION_END:
                open_regions -= 1
            elif region_number(word) is not None:
                open_regions += 1
            elif not open_regions:
                compared.append(index)
            elif not _is_range_directive(tokens.directive(index)):
                return None
        return None if open_regions and start < tokens.count else [*compared, *range(start, tokens.count)]

    def _harmless_stretches(self) -> Iterator[tuple[int, int]]:
        """The first and last token of each."""
        for item in self._unit.all_items:
            if not item.declares:
                continue
            is_in_region = self._text.region_at(item.start) is not None
            if item.body < 0:
                if self._is_own_declaration(item) or (is_in_region and self._is_harmless_function(item)):
                    yield item.first, item.last
            elif is_in_region:
                if self._is_harmless_function(item):
                    yield item.first, item.last
            elif self._words(self._unit, item) not in self._other_definitions and self._has_harmless_body(item):
                yield item.body, item.last

    def _is_own_declaration(self, item: Item) -> bool:
        """Whether it declares only names that the other pass never mentions, and that the compiler never looks up."""
        if item.owner or not item.declares.isdisjoint(self._other_words):
            return False
        if item.is_operator or item.is_specialization or item.members:
            return False
        needs_checks = declared_for_device(self._unit).covers(item) or may_run_code(self._unit, item)
        is_plain = not (variables_of(self._unit, item) and needs_checks)
        return is_plain and not self._unit.tokens.pragmas_in(item.first, item.last)

    def _is_harmless_function(self, item: Item) -> bool:
        """Other code can depend on its type. So the other pass must have such a function too, or never name it."""
        if not item.is_function or not item.name.isidentifier() or "virtual" in item.specifiers:
            return False
        is_own = not item.owner and item.name not in self._other_words
        if not is_own and _type_of(self._unit, item) not in self._other_types:
            return False
        return item.body < 0 or self._has_harmless_body(item)

    def _has_harmless_body(self, item: Item) -> bool:
        return item.name not in self._launchers and computes_with_scalars(self._unit, item)

    @staticmethod
    def _words(unit: Parsed, item: Item) -> tuple[str, ...]:
        return tuple(unit.tokens.words[item.start : item.last])

    @cached_property
    def _launchers(self) -> set[str]:
        """The functions that hold a kernel, or that instantiate a template which does."""
        return set(map(users_name, find_launchers(_with_all_kernels(self._text))))

    @cached_property
    def _other_words(self) -> frozenset[str]:
        tokens = self._other.tokens
        return tokens.vocabulary.union(*(tokens.mentions(index, index) for index in tokens.pragmas))

    @cached_property
    def _other_definitions(self) -> set[tuple[str, ...]]:
        return {self._words(self._other, item) for item in self._other.all_items if item.body >= 0}

    @cached_property
    def _other_types(self) -> set[object]:
        names = {item.name for item in self._unit.all_items if self._text.region_at(item.start)}
        return {
            _type_of(self._other, item) for item in self._other.all_items if item.is_function and item.name in names
        }


def _type_of(unit: Parsed, function: Item) -> object:
    head = Head(unit.tokens, function)
    exceptions = tuple(unit.tokens.words[index] for index in head.exception_specification)
    return function.name, return_type(head), signature(unit.tokens, function), exceptions
