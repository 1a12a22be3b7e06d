import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from omppd.lint.analysis.definitions import Definition, block_items, definitions_in
from omppd.lint.analysis.macro_history import MacroEvent, macro_history
from omppd.lint.report import Finding, found_in
from omppd.lint.rules.rule import Rule
from omppd.regions.elide import Region, region_number
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.syntax.outline import Item
from omppd.syntax.types import SpelledTypes, same_type
from omppd.unit.passes import Passes, PassText
from omppd.variants.overloads import overloads

_LONGEST_SHOWN = 60


class _Side(NamedTuple):
    location: Location
    region: Region | None
    shown: str

    @property
    def described(self) -> str:
        place = f"under match({self.region.selector})" if self.region else "outside any region"
        return f"as '{self.shown}' {place}" if 0 < len(self.shown) <= _LONGEST_SHOWN else place


def check(passes: Passes) -> Iterator[Finding]:
    for text in passes.texts:
        if text.elided.kept_regions:
            diagnostics = (*_macros(text), *_declarations(text), *_functions(text))
            yield from (found_in(text, diagnostic) for diagnostic in diagnostics)


def _conflict(kind: str, name: str, earlier: _Side, later: _Side) -> Diagnostic:
    way_out = "a target keeps every region that it matches; make the selectors exclusive"
    if kind == "macro":
        way_out += ", or #undef it first"
    problem = f"the {kind} '{name}' is defined again, differently, {later.described}"
    notes = (Note(f"it was defined here {earlier.described}", earlier.location), Note(way_out))
    return Diagnostic(RULE.name, problem, later.location, notes, names=(name,))


def _macros(text: PassText) -> Iterator[Diagnostic]:
    current: dict[str, MacroEvent] = {}
    for event in macro_history(text):
        earlier = current.get(event.name)
        current[event.name] = event
        if not earlier or earlier.definition is None or event.definition is None or earlier.region == event.region:
            continue
        # Compilers let a system header redefine what it likes.
        is_users = not event.is_system and os.path.isfile(earlier.location.file)
        if is_users and "".join(earlier.definition.split()) != "".join(event.definition.split()):
            sides = (
                _Side(found.location, found.region, (found.definition or "").strip()) for found in (earlier, event)
            )
            yield _conflict("macro", event.name, *sides)


def _declarations(text: PassText) -> Iterator[Diagnostic]:
    unit, words = text.written, text.tokens.words
    items = [item for item in unit.items if item.body < 0] + _items_of_blocks_with_regions(text)
    wanted = {name for item in items if text.region_at(item.start) for name in item.declares}
    by_name: dict[object, list[Definition]] = defaultdict(list)
    types = SpelledTypes(unit)
    for item in items:
        if not wanted.isdisjoint(item.declares):
            for definition in definitions_in(unit.tokens, item, types):
                by_name[item.scope, words[definition.token], definition.is_tag].append(definition)
    for definitions in by_name.values():
        for position, later in enumerate(definitions):
            region = text.region_at(later.token)
            rivals = (found for found in reversed(definitions[:position]) if text.region_at(found.token) != region)
            if earlier := next((found for found in rivals if _differ(found, later)), None):
                sides = (_side(text, found) for found in (earlier, later))
                yield _conflict(later.kind, words[later.token], *sides)


def _items_of_blocks_with_regions(text: PassText) -> list[Item]:
    def is_in_a_block(index: int) -> bool:
        item = text.written.item_at(index)
        return bool(item and (item.owner or item.head < index))

    tokens = text.tokens
    begins = (index for index in tokens.pragmas if region_number(tokens.words[index]) is not None)
    blocks = sorted({tokens.enclosing[index] for index in begins if is_in_a_block(index)} - {-1})
    return [item for opening in blocks for item in block_items(tokens, opening)]


def _side(text: PassText, definition: Definition) -> _Side:
    return _Side(text.tokens.location(definition.token), text.region_at(definition.token), definition.shown)


def _differ(one: Definition, other: Definition) -> bool:
    if one.kind != other.kind and {one.kind, other.kind} != {"struct", "class"}:
        return True
    is_same = same_type(one.type, other.type) if one.type and other.type else True
    # `extern int a[];` fits `int a[4];`, so doubt counts against a type's declarations only.
    if is_same is False or (is_same is None and one.kind == "type"):
        return True
    return bool(one.value and other.value and one.value != other.value)


def _functions(text: PassText) -> Iterator[Diagnostic]:
    """Equivalent selectors give their variants one name."""
    tokens = text.tokens
    for family in text.families:
        for overload in overloads(text.setting, family):
            first_with: dict[str, tuple[_Side, str]] = {}
            for variant in overload.variants:
                item = variant.item
                if variant.directive < 0 and item.body >= 0:
                    side = _Side(tokens.location(item.name_at), text.region_at(item.start), "")
                    code = tokens.spelling(item.start, item.last)
                    earlier, earlier_code = first_with.setdefault(variant.name, (side, code))
                    if earlier_code != code:
                        yield _conflict("function", family.name, earlier, side)


RULE = Rule(
    name="conflicting-definition",
    severity="error",
    in_a_build="the compiler's message",
    finds="A name that two regions kept by one target define differently.",
    why="""
        Regions are not alternatives: a target keeps every one that it matches. The clash shows only when that
        target is built. The rule covers macros, typedefs, structs, enumerators, variables and functions, in the
        regions and in the headers that they include, and a region's clash with the code around it. Functions under
        different selectors are variants, and do not clash.
    """,
    example="""
        #pragma omp begin declare variant match(device={kind(gpu)})
        #define WARP 64
        #pragma omp end declare variant
        #pragma omp begin declare variant match(device={arch(nvptx)})
        #define WARP 32
        #pragma omp end declare variant
    """,
    remedy="""
        Make the selectors exclusive. For a macro, `#undef` it in the more specific region, or put that region first
        and guard the other with `#ifndef`.
    """,
    check=check,
)
