"""The context in which selectors are judged, at each place of one pass's text."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from operator import attrgetter
from types import MappingProxyType
from typing import NamedTuple

from omppd.openmp import simd
from omppd.openmp.clause import SelectorReader
from omppd.openmp.directive import Clause, Directive, parse_clauses
from omppd.openmp.matching import Context
from omppd.openmp.model import BadSelector, Selector, Trait
from omppd.openmp.scoring import Ranked, rank
from omppd.process import Completed
from omppd.support.diagnostics import Location, Rejected, reject
from omppd.support.patterns import lazy_pattern
from omppd.support.text import is_inside
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.outline import Item
from omppd.syntax.signatures import declarations_defined_by
from omppd.syntax.unit import Parsed
from omppd.variants.run_time import RunTimeTests

_REGION_BEGIN = lazy_pattern(r"#pragma omppd begin ([0-9]{1,9})")
_BASE_PREFIX = lazy_pattern(r"^\s*\w+\s*:(?!:)\s*")
_SIMD_PROPERTIES = lazy_pattern(r"\n#pragma omp.*\bsimd\s*\(")

# `block_directives.py` writes these.
BLOCK_CLAUSE = "omppd_block"
BLOCK_MARK = "#pragma omppd block "
CLONE_CLAUSE = "omppd_clone"  # `clones.py` writes it, with what `declare simd` says of the parameters
DEVICE_ADDRESS = "omppd_device_address"  # a function that `dispatch.py` defines

ExpressionKey = tuple[str, int, str]  # the file and the line of a directive, and an expression in it
# The values of the expressions that are constant. None for one that has its own in each instance of a template.
Constants = Mapping[ExpressionKey, int | None]


class Pass(NamedTuple):
    """What lowering knows of a pass besides its text."""

    context: Context
    host: Context
    regions: Sequence[Selector]  # by the index in `#pragma omppd begin INDEX`
    reader: SelectorReader
    run_time: RunTimeTests
    # The context of a function with this `target` attribute, such as "avx2".
    with_target_attribute: Callable[[str], Context]
    compiler_has_dispatch: bool
    compiler_has_begin_declare_target: bool
    compiler_has_enter: bool
    compiler_replaces_every_call: bool
    compiler_locates_addresses: bool
    # Compiles a text, to assembly if asked, for what the compiler says of it. None where there is no compiler.
    examine: Callable[[str, bool], Completed] | None
    may_differ_by_target: Callable[[str], bool]  # of an expression. Every pass gets the same answer.
    has_compiler: bool  # though it may not be asked about this text
    will_be_compiled: bool  # else the text is only read, and a renamed base needs no symbol
    constants: Constants = MappingProxyType({})
    host_constants: Constants | None = None  # for a device's pass


class PlainDirective(NamedTuple):
    """A `declare variant` that stands before its base."""

    token: int
    variant: str
    selector: Selector
    other_clauses: tuple[Clause, ...]
    block: range | None  # the tokens for which it holds, if it was written inside a function
    clone: tuple[Clause, ...] | None  # what `declare simd` says of the parameters, if the variant is a clone


class DispatchedCall(NamedTuple):
    is_lowered: bool
    wants_base: bool
    on_device: frozenset[int]  # the positions of the arguments that may be the device's addresses already


def no_interop(location: Location) -> Rejected:
    text = "this compiler cannot honour 'append_args', 'interop' or 'need_device_addr'"
    return reject("unsupported", text, location, "use GCC 15 or later, or call the variant by its own name")


class _Change(NamedTuple):
    token: int
    context: Context
    region: Selector | None
    region_begin: int
    pushed_targets: tuple[str, ...]


class Setting:
    def __init__(self, unit: Parsed, lowered_pass: Pass) -> None:
        self.unit = unit
        self.of_pass = lowered_pass
        self._rank = cache(rank)

    @cached_property
    def _changes(self) -> list[_Change]:
        tokens = self.unit.tokens
        changes = [_Change(-1, self.of_pass.context, None, -1, ("",))]
        regions: list[tuple[Selector | None, int]] = [(None, -1)]
        for index in tokens.pragmas:
            words, context, pushed = tokens.words[index].split(None, 3), changes[-1].context, changes[-1].pushed_targets
            begin = _REGION_BEGIN.fullmatch(tokens.words[index])
            if begin and int(begin[1]) < len(self.of_pass.regions):
                regions.append((self.of_pass.regions[int(begin[1])], index))
            elif words[1:3] == ["omppd", "end"] and len(regions) > 1:
                regions.pop()
            elif words[1:2] == ["GCC"]:
                pushed = _after_option_pragma(pushed, " ".join(words[2:]))
            elif words[1:3] == ["clang", "attribute"]:
                pushed = _after_attribute_pragma(pushed, " ".join(words[3:]))
            elif directive := tokens.directive(index):
                context = context.after(directive)
            changes.append(_Change(index, context, *regions[-1], pushed))
        return changes

    @property
    def region_pragmas(self) -> list[int]:
        """omppd's own, which mark the regions that were kept. No compiler may see them."""
        tokens = self.unit.tokens
        return [index for index in tokens.pragmas if tokens.words[index].startswith("#pragma omppd")]

    def _change_at(self, index: int) -> _Change:
        return self._changes[bisect_right(self._changes, index, key=attrgetter("token")) - 1]

    def region_at(self, index: int) -> Selector | None:
        return self._change_at(index).region

    @cached_property
    def as_on_the_host(self) -> "Setting":
        own = self.of_pass
        return Setting(self.unit, own._replace(context=own.host, constants=own.host_constants or own.constants))

    def key(self, index: int, expression: str) -> ExpressionKey:
        file, line, _ = self.unit.tokens.location(index)
        return file, line, expression

    def varies_by_instance(self, index: int, expression: str) -> bool:
        """Whether it is a constant that omppd must leave to the compiler."""
        return self.of_pass.constants.get(self.key(index, expression), 0) is None

    def settled(self, selector: Selector, index: int) -> Selector:
        """That of the directive at this token, with a literal for each constant that has one value."""
        return Selector(self._settled_trait(trait, index) for trait in selector) if self.of_pass.constants else selector

    def _settled_trait(self, trait: Trait, index: int) -> Trait:
        def literal(expression: str) -> str:
            value = self.of_pass.constants.get(self.key(index, expression))
            return expression if value is None else str(value)

        properties = trait.properties
        if trait.name == "condition":
            properties = tuple(map(literal, properties))
        elif trait.name == "simd" and trait.set == "construct":
            properties = tuple(map(str, self.settled_clauses(simd.clauses_of(properties), index)))
        return trait._replace(properties=properties, score=literal(trait.score))

    def settled_clauses(self, clauses: Sequence[Clause], index: int) -> Sequence[Clause]:
        for number in simd.numbers_in(clauses):
            if (value := self.of_pass.constants.get(self.key(index, number))) is not None:
                clauses = [simd.with_number(clause, number, value) for clause in clauses]
        return clauses

    def region_begin_at(self, index: int) -> int:
        return self._change_at(index).region_begin

    @cached_property
    def plain_directives(self) -> dict[Item, list[PlainDirective]]:
        """By the declaration of their base."""
        tokens = self.unit.tokens
        found: dict[Item, list[PlainDirective]] = {}
        for index in tokens.pragmas:
            directive = tokens.directive(index)
            if not directive or directive.name != "declare variant" or self._is_the_compilers(index):
                continue
            item = self.unit.item_at(index)
            if item and index > item.head:
                text = "omppd cannot follow a 'declare variant' inside a local class or a declaration"
                raise reject("unsupported", text, tokens.location(index), "put it before the base, at file scope")
            if not item or not item.is_function or not directive.argument:
                text = "'declare variant' needs the variant's name in parentheses, and the base's declaration behind it"
                raise reject("bad-selector", text, tokens.location(index))
            found.setdefault(item, []).append(self._plain_directive(index, directive))
        return found

    def _is_the_compilers(self, index: int) -> bool:
        return is_inside(self.unit.tokens.location(index).file, self.unit.dialect.own_folders)

    def _plain_directive(self, index: int, directive: Directive) -> PlainDirective:
        location = self.unit.tokens.location(index)
        selector = self.of_pass.reader.read_match(directive, location, self.region_at(index))
        own = ("match", BLOCK_CLAUSE, CLONE_CLAUSE)
        others = tuple(clause for clause in directive.clauses if clause.name not in own)
        for clause in others:
            if clause.name not in ("adjust_args", "append_args"):
                raise reject("bad-selector", f"'declare variant' has no clause '{clause.name}'", location)
        block = next((self._blocks[number] for number in directive.arguments(BLOCK_CLAUSE)), None)
        marks = (clause.argument or "" for clause in directive.clauses if clause.name == CLONE_CLAUSE)
        clone = next((tuple(parse_clauses(listed)[0]) for listed in marks), None)
        return PlainDirective(index, _BASE_PREFIX.sub("", directive.argument or ""), selector, others, block, clone)

    @cached_property
    def _blocks(self) -> dict[str, range]:
        """By the number in their marks. A metadirective's copies of a block follow each other."""
        tokens, blocks = self.unit.tokens, dict[str, range]()
        for index in tokens.pragmas:
            if tokens.words[index].startswith(BLOCK_MARK):
                number = tokens.words[index].removeprefix(BLOCK_MARK)
                start = blocks[number].start if number in blocks else index
                blocks[number] = range(start, tokens.partner[tokens.enclosing[index]])
        return blocks

    @cached_property
    def dispatched_calls(self) -> dict[int, DispatchedCall]:
        tokens = self.unit.tokens
        if not any("dispatch" in tokens.words[index] for index in tokens.pragmas):
            return {}
        from omppd.variants.directives.dispatched_calls import dispatched_calls

        return dispatched_calls(self.unit)

    def constructs_at(self, index: int) -> tuple[str, ...]:
        """Those that the text has around a token. `dispatch` is around its own call alone."""
        constructs = tuple(name for name in self.unit.constructs_at(index) if name != "dispatch")
        return (*constructs, "dispatch") if index in self.dispatched_calls else constructs

    @cached_property
    def _directives_of_variants(self) -> dict[str, PlainDirective]:
        directives = (plain for found in self.plain_directives.values() for plain in found)
        return {plain.variant.partition("<")[0]: plain for plain in directives}

    def is_in_clone(self, index: int) -> bool:
        item = self.unit.item_at(index)
        plain = self._directives_of_variants.get(item.name) if item else None
        return plain is not None and plain.clone is not None

    def context_at(self, index: int) -> Context:
        change, item = self._change_at(index), self.unit.item_at(index)
        context, constructs = change.context, self.constructs_at(index)
        if constructs[:1] != ("target",):
            own = self._own_constructs(item) if item and item.body >= 0 else []
            constructs = (*own, *constructs)
            # All the code of a device's pass runs inside a `target` construct.
            if not context.target.is_host and "target" not in own:
                constructs = ("target", *constructs)
        attribute = ",".join(filter(None, (change.pushed_targets[-1], self._target_attribute_at(index, item))))
        if attribute and context.target.isa_macros:
            context = context._replace(predefines=self.of_pass.with_target_attribute(attribute).predefines)
        if "simd" in constructs and self.asks_for_simd_properties:
            context = context._replace(simd_clauses=self._simd_clauses_at(index))
        return context._replace(constructs=constructs)

    @cached_property
    def asks_for_simd_properties(self) -> bool:
        return _SIMD_PROPERTIES.search(self.unit.text) is not None

    def _simd_clauses_at(self, index: int) -> tuple[Clause, ...]:
        """Those of the innermost loop, or else of the selector of the variant that holds the token."""
        tokens, item = self.unit.tokens, self.unit.item_at(index)
        assert item
        for pragma in reversed(tokens.pragmas_in(item.head, index - 1)):
            directive = tokens.directive(pragma)
            if directive and "simd" in directive.words and index <= statement_end(tokens, pragma):
                branches = (at for at in range(pragma, index) if tokens.words[at] in ("if", "switch"))
                is_masked = any(index <= statement_end(tokens, at) for at in branches)
                mask = Clause("inbranch" if is_masked else "notinbranch")
                return (*self.settled_clauses(directive.clauses, pragma), mask)
        plain = self._directives_of_variants.get(item.name)
        if not plain:
            return ()
        return (*simd.clauses_of(self.settled(plain.selector, plain.token).simd_properties), *(plain.clone or ()))

    def _own_constructs(self, function: Item) -> list[str]:
        """A variant's body is in the constructs that its selector names."""
        plain = self._directives_of_variants.get(function.name)
        selector = self.region_at(function.start) or (plain.selector if plain else Selector())
        # That one is about a single call.
        return [name for name in selector.constructs if name != "dispatch"]

    @cached_property
    def places(self) -> list[int]:
        """One token for each context that the text has. The first stands outside everything."""
        tokens = self.unit.tokens
        bodies: dict[object, int] = {}
        for item in self.unit.all_items:
            if item.body >= 0:
                bodies.setdefault(self._what_sets_context(item), item.body)
        starts = [*bodies.values(), *(index + 1 for index in tokens.pragmas)]
        starts += [body + 1 for body in self._local_target_attributes]
        if self.asks_for_simd_properties:
            starts += [index + 1 for index in tokens.places("if") + tokens.places("switch")]
        by_context: dict[object, int] = {}
        for index in [tokens.count, *starts]:
            blocks = tuple(index in block for block in self._blocks.values())
            by_context.setdefault((self.context_at(index), self._is_in_kernel(index), blocks), index)
        return [*by_context.values(), *self.dispatched_calls]

    def _what_sets_context(self, function: Item) -> object:
        """Plain functions between the same two pragmas have one context, and a large library has thousands."""
        pragmas = self.unit.tokens.pragmas
        before = bisect_left(pragmas, function.first)
        is_marked = function in self._target_attributes or function.name in self._directives_of_variants
        return function if is_marked or before != bisect_right(pragmas, function.last) else before

    def _is_in_kernel(self, index: int) -> bool:
        return self.unit.constructs_at(index)[:1] == ("target",)

    def _target_attribute_at(self, index: int, item: Item | None) -> str:
        partner = self.unit.tokens.partner
        around = [found for body, found in self._local_target_attributes.items() if body < index < partner[body]]
        return around[-1] if around else self._target_attributes.get(item, "") if item else ""

    @cached_property
    def _written_target_attributes(self) -> dict[int, str]:
        """What each `target("…")` says, by its token."""
        tokens, words = self.unit.tokens, self.unit.tokens.words
        return {
            index: "".join(operand.strip('"') for operand in words[index + 2 : tokens.partner[index + 1]])
            for index in sorted(tokens.places("target") + tokens.places("__target__"))
            if words[index + 1] == "(" and words[index + 2][:1] == '"'
        }

    @cached_property
    def _local_target_attributes(self) -> dict[int, str]:
        """Those of lambdas, and of the members of local classes, by the `{` of the body."""
        tokens, found = self.unit.tokens, {}
        for index, attribute in self._written_target_attributes.items():
            item, inner = self.unit.item_at(index), tokens.enclosing[index]
            outer = tokens.enclosing[inner]
            is_attribute = tokens.words[outer - 1] == "__attribute__" or tokens.words[outer] == "["
            if item and is_attribute and (not item.is_function or index > item.head_stop):
                ends = (at for at in tokens.level(outer, item.last) if tokens.words[at] in ("{", ";"))
                if tokens.words[body := next(ends, item.last)] == "{":
                    found[body] = attribute
        return found

    @cached_property
    def _target_attributes(self) -> dict[Item, str]:
        """A definition has the attribute that it or one of its declarations was given."""
        unit, tokens = self.unit, self.unit.tokens
        functions = [item for item in unit.all_items if item.is_function]
        found = {
            item: attribute
            for index, attribute in self._written_target_attributes.items()
            if (item := unit.item_at(index)) and item.is_function and index < item.head_stop
        }
        names = {item.name for item in found if item.body < 0}
        for item in functions:
            if item.name in names and item.body >= 0 and item not in found:
                namesakes = [other for other in functions if other.name == item.name and other.body < 0]
                own = declarations_defined_by(unit, item, namesakes) if tokens.cxx else namesakes
                found[item] = next((found[other] for other in own if other in found), "")
        return found

    def rank_at(self, index: int, selectors: Sequence[Selector]) -> list[Ranked]:
        return self.rank_in(self.context_at(index), selectors, index)

    def rank_in(self, context: Context, selectors: Sequence[Selector], blamed: int) -> list[Ranked]:
        try:
            return self._rank(tuple(selectors), context)
        except BadSelector as error:
            raise reject("unsupported", str(error), self.unit.tokens.location(blamed)) from None

    def condition_at(self, index: int, ranked: Ranked) -> str | None:
        """The expression that says whether a candidate's run-time parts hold. Empty if they do; None if they cannot."""
        tests = [ranked.match.condition] if ranked.match.condition else []
        if traits := ranked.match.target_device:
            run_time, location = self.of_pass.run_time, self.unit.tokens.location(index)
            if not self._is_in_kernel(index):
                tests.append(run_time.test(traits, location))
            elif not run_time.holds_here(traits, location):
                return None
        return f"({tests[0]}) && {tests[1]}" if len(tests) > 1 else "".join(tests)


def _after_option_pragma(pushed: tuple[str, ...], pragma: str) -> tuple[str, ...]:
    """Follow `#pragma GCC target` and the pragmas that save and restore it."""
    if pragma.startswith("target"):
        added = "".join(character for character in pragma[len("target") :] if character not in '()" ')
        return (*pushed[:-1], f"{pushed[-1]},{added}".strip(","))
    changed = {"push_options": (*pushed, pushed[-1]), "pop_options": pushed[:-1] or ("",)}
    return (*pushed[:-1], "") if pragma == "reset_options" else changed.get(pragma, pushed)


def _after_attribute_pragma(pushed: tuple[str, ...], pragma: str) -> tuple[str, ...]:
    """Follow `#pragma clang attribute push(__attribute__((target("avx2"))), apply_to=function)` and its `pop`."""
    action = re.match(r"(?:\w+\s*\.\s*)?(push|pop)\b", pragma)
    if action:
        pushed = _after_option_pragma(pushed, f"{action[1]}_options")
    target = re.search(r'target_*\s*(\(\s*"[^)]*\))', pragma)
    return _after_option_pragma(pushed, f"target{target[1]}") if target else pushed
