import os
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from omppd.lint.analysis.c_types import TypeReader
from omppd.lint.analysis.definitions import Definition, block_items, definitions_in
from omppd.lint.report import Finding
from omppd.lint.rules.rule import Rule
from omppd.lint.subject import Subject
from omppd.lint.view import MacroEvent, View, describe_region
from omppd.regions.elide import Extent
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.syntax.outline import Item
from omppd.variants.overloads import overloads

_LONGEST_SHOWN = 60
_NEEDLESS_SPACE = re.compile(r"(?<=[(\[]) | (?=[(\[\]),;])")


class _Side(NamedTuple):
    location: Location
    region: Extent | None
    shown: str


def check(subject: Subject) -> Iterator[Finding]:
    for view in subject.views:
        if view.keeps_regions:
            yield from map(view.found, (*_macros(view), *_declarations(view), *_functions(view)))


def _conflict(kind: str, name: str, earlier: _Side, later: _Side) -> Diagnostic:
    def as_(side: _Side) -> str:
        shown = f" as '{side.shown}'" if 0 < len(side.shown) <= _LONGEST_SHOWN else ""
        return f"{shown} {describe_region(side.region)}"

    text = f"the {kind} '{name}' is defined again, differently,{as_(later)}"
    notes = (
        Note(f"it was defined here{as_(earlier)}", earlier.location),
        Note(
            "a target keeps every region that it matches; make the selectors exclusive"
            + ", or #undef it first" * (kind == "macro")
        ),
    )
    return Diagnostic(RULE.name, text, later.location, notes, names=(name,))


def _macros(view: View) -> Iterator[Diagnostic]:
    current: dict[str, MacroEvent] = {}
    for event in view.macro_events:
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


def _declarations(view: View) -> Iterator[Diagnostic]:
    unit, words = view.unit, view.tokens.words
    items = [item for item in unit.items if item.body < 0] + _items_of_blocks_with_regions(view)
    wanted = {name for item in items if view.region_at(item.start) for name in item.declares}
    by_name: dict[object, list[Definition]] = defaultdict(list)
    for item in items:
        for definition in () if wanted.isdisjoint(item.declares) else definitions_in(unit, item):
            by_name[item.scope, words[definition.token], definition.is_tag].append(definition)
    types = TypeReader(unit)
    for definitions in by_name.values():
        for position, later in enumerate(definitions):
            region = view.region_at(later.token)
            rivals = (found for found in reversed(definitions[:position]) if view.region_at(found.token) != region)
            if earlier := next((found for found in rivals if _differ(found, later, types)), None):
                sides = (_side(view, found) for found in (earlier, later))
                yield _conflict(later.kind, words[later.token], *sides)


def _items_of_blocks_with_regions(view: View) -> list[Item]:
    def is_in_a_block(index: int) -> bool:
        item = view.unit.item_at(index)
        return bool(item and (item.owner or item.head < index))

    inner = [index for index in view.tokens.pragmas if view.begins_region(index) and is_in_a_block(index)]
    return list({item.first: item for index in inner for item in block_items(view.tokens, index)}.values())


def _side(view: View, definition: Definition) -> _Side:
    declared = " ".join(definition.type.words) if definition.type else ""
    shown = _NEEDLESS_SPACE.sub("", " = ".join(filter(None, (declared, definition.value))))
    return _Side(view.tokens.location(definition.token), view.region_at(definition.token), shown)


def _differ(one: Definition, other: Definition, types: TypeReader) -> bool:
    if one.kind != other.kind and {one.kind, other.kind} != {"struct", "class"}:
        return True
    same_type = types.same(one.type, other.type) if one.type and other.type else True
    # Declarations of one variable or function may leave things open; two of a type have no reason to.
    if same_type is False or (same_type is None and one.kind == "type"):
        return True
    return bool(one.value and other.value and one.value != other.value)


def _functions(view: View) -> Iterator[Diagnostic]:
    """Equivalent selectors give their variants one name."""
    tokens = view.tokens
    for family in view.families:
        for overload in overloads(view.setting, family):
            first_with: dict[str, tuple[_Side, str]] = {}
            for variant in overload.variants:
                item = variant.item
                if variant.directive < 0 and item.body >= 0:
                    side = _Side(tokens.location(item.name_at), view.region_at(item.start), "")
                    text = tokens.spelling(item.start, item.last)
                    earlier, earlier_text = first_with.setdefault(variant.name, (side, text))
                    if earlier_text != text:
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
