"""The functions of a family: which declarations are one function, and which variants it has."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import (
    Signature,
    declarations_defined_by,
    is_member,
    is_named_through_alias,
    may_take_the_same,
    scope_of,
    signature,
)
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.families import Family, Variant
from omppd.variants.setting import Setting

_CALLED_IMPLICITLY = ("begin", "end", "get", "await_ready", "await_suspend", "await_resume")


class Overload:
    """One function that has variants."""

    def __init__(self, family: Family, variants: list[Variant], bases: list[Item]) -> None:
        self.family = family
        self.variants = variants
        self.bases = bases  # its declarations in its own scope, and as a friend
        # What refers back to those: definitions by a qualified name, explicit specialisations and instantiations.
        self.sequels: list[Item] = []
        self.sequels_of_variants: dict[str, list[Item]] = {}  # likewise, by the variant's name
        # The sequels that may be another function's, each with all the declarations that it may follow.
        self.doubtful: dict[Item, list[Item]] = {}

    @property
    def name(self) -> str:
        return self.family.name

    @property
    def items(self) -> list[Item]:
        """Its bases and its variants in regions, in the order of the text."""
        return sorted({*self.bases, *(variant.item for variant in self.variants)}, key=lambda item: item.first)

    @property
    def is_member(self) -> bool:
        return is_member(self.items[0])

    @property
    def is_befriended(self) -> bool:
        return any("friend" in item.specifiers for item in self.items)

    @property
    def is_called_by_the_language(self) -> bool:
        """Operators are, and the functions of range `for`, structured bindings and coroutines."""
        return self.items[0].is_operator or self.name in _CALLED_IMPLICITLY

    @property
    def is_allocator(self) -> bool:
        return self.name.startswith(("operator new", "operator delete"))

    @property
    def has_c_linkage(self) -> bool:
        return any(item.has_c_linkage for item in self.items)

    @property
    def base_definition(self) -> Item | None:
        return next((item for item in (*self.bases, *self.sequels) if item.body >= 0), None)


class Known(NamedTuple):
    """What the compiler has said of declarations that their spelling leaves in doubt."""

    same: Sequence[tuple[Item, Item]] = ()  # pairs that are one function
    primaries: Mapping[Item, Item] = {}  # the template that each explicit specialisation or instantiation is of


def is_instantiation(tokens: Tokens, item: Item) -> bool:
    """As `template int f<int>(int);` is, with or without `extern`."""
    return tokens.cxx and "template" in tokens.words[item.start : item.start + 2]


def instantiations_of_class(unit: Parsed, member: Item) -> list[Item]:
    """The explicit ones that may name its class, or one around that. Another unit may then hold its code."""
    if not member.is_template or not is_member(member):
        return []
    depth, owner = 0, member.owner
    while owner:
        depth, owner = depth + 1, owner.owner
    classes = set(member.scope[-depth:])
    instantiations = (item for item in unit.items if is_instantiation(unit.tokens, item))
    return [item for item in instantiations if not classes.isdisjoint(unit.tokens.words[item.start : item.last])]


def declarations_of(tokens: Tokens, family: Family) -> list[Item]:
    """Those of the family's other declarations that declare a function. `handler f;` does beside a variant `f`."""
    scopes = {scope_of(tokens, variant.item) for variant in family.variants}
    return [
        item
        for item in family.bases
        if item.name == family.name
        and "typedef" not in item.specifiers
        and (item.is_function or (scope_of(tokens, item) in scopes and not item.is_qualified))
    ]


def is_sequel(tokens: Tokens, item: Item) -> bool:
    has_arguments = tokens.words[item.name_stop] == "<"
    return item.is_qualified or item.is_specialization or is_instantiation(tokens, item) or has_arguments


def has_overloads(tokens: Tokens, family: Family) -> bool:
    """C has them by Clang's attribute."""
    heads = (tokens.words[variant.item.head : variant.item.head_stop] for variant in family.variants)
    return tokens.cxx or any(word.strip("_") == "overloadable" for head in heads for word in head)


def doubtful_pairs(unit: Parsed, family: Family) -> Iterator[tuple[Item, Item]]:
    """A variant and another declaration that are spelled differently, and yet may have the same parameters."""
    tokens = unit.tokens
    if not tokens.cxx:
        return
    variants = {(signature(tokens, found.item), found.selector): found.item for found in family.variants}
    bases = {(signature(tokens, item), None): item for item in declarations_of(tokens, family)}
    for (mine, selector), one in variants.items():
        for (theirs, other_selector), other in (*variants.items(), *bases.items()):
            is_candidate = other_selector is None or (other_selector != selector and other.first < one.first)
            if is_candidate and mine != theirs and _may_be_one(unit, one, other):
                yield one, other


def _may_be_one(unit: Parsed, one: Item, other: Item) -> bool:
    tokens = unit.tokens
    mine, theirs = signature(tokens, one), signature(tokens, other)
    if is_sequel(tokens, one) or is_sequel(tokens, other) or mine.scope != theirs.scope:
        return False
    is_same_kind = Head(tokens, one).is_template == Head(tokens, other).is_template
    has_auto = any("auto" in parameter for parameter in (*mine.parameters, *theirs.parameters))
    has_as_many = has_auto or len(mine.template_parameters) == len(theirs.template_parameters)
    return is_same_kind and has_as_many and other.is_function and may_take_the_same(unit, mine, theirs)


def overloads(setting: Setting, family: Family, known: Known | None = None) -> list[Overload]:
    known = known or Known()
    unit, tokens = setting.unit, setting.unit.tokens
    declarations = declarations_of(tokens, family)
    if not has_overloads(tokens, family):
        return [Overload(family, family.variants, declarations)]
    leader = _leaders(tokens, known.same)
    found: dict[Signature, Overload] = {}
    sequels = [item for item in declarations if is_sequel(tokens, item)]
    for variant in family.variants:
        if variant.item.is_specialization and _primary_beside(setting, family, variant.item):
            sequels.append(variant.item)
        else:
            key = leader(variant.item)
            found.setdefault(key, Overload(family, [], [])).variants.append(variant)
    for item in declarations:
        is_own_function = item.is_specialization and not item.is_qualified
        if item.is_function and leader(item) in found and (is_own_function or not is_sequel(tokens, item)):
            found[leader(item)].bases.append(item)
    taken = {item for overload in found.values() for item in overload.bases}
    plain = [item for item in declarations if not is_sequel(tokens, item)]
    for sequel in sequels:
        if sequel not in taken:
            # One in a region goes with a variant that has the region's selector, if any fits.
            selector = setting.region_at(sequel.start)
            beside = [found.item for found in family.variants if found.selector == selector and not found.is_plain]
            candidates = _may_follow(unit, sequel, beside) or _may_follow(unit, sequel, plain)
            primary = known.primaries.get(sequel)
            _attach(sequel, [primary] if primary else candidates, found.values())
    for overload in found.values():
        _add_unusual(unit, overload, [item for item in declarations if item not in taken])
    return list(found.values())


def without_variants(tokens: Tokens, family: Family, found: Sequence[Overload]) -> list[Overload]:
    """The family's other functions."""
    taken = {item for overload in found for item in overload.items}
    others: dict[Signature, Overload] = {}
    for item in declarations_of(tokens, family):
        if item not in taken and item.is_function and not is_sequel(tokens, item):
            others.setdefault(signature(tokens, item), Overload(family, [], [])).bases.append(item)
    return list(others.values())


def _add_unusual(unit: Parsed, overload: Overload, others: list[Item]) -> None:
    """Declarations that may be the base's, and that no renaming could follow. They leave the function in doubt."""
    tokens, own = unit.tokens, signature(unit.tokens, overload.items[0])
    for item in others:
        if not item.is_function and scope_of(tokens, item) == own.scope:
            # Its type is a typedef's.
            overload.bases = sorted([*overload.bases, item], key=lambda base: base.first)
        elif item.has_c_linkage and overload.has_c_linkage and scope_of(tokens, item) != own.scope:
            # With C's linkage, it is the same function in any namespace.
            overload.sequels.append(item)
        elif not (is_named_through_alias(unit, item) and may_take_the_same(unit, own, signature(tokens, item))):
            continue
        overload.doubtful[item] = []


def _attach(sequel: Item, candidates: list[Item], found: Iterable[Overload]) -> None:
    for overload in found:
        bases = [item for item in candidates if item in overload.bases]
        variants = [variant for variant in overload.variants if variant.item in candidates and not variant.is_plain]
        if bases:
            overload.sequels.append(sequel)
        elif variants:
            overload.sequels_of_variants.setdefault(variants[0].name, []).append(sequel)
        if 0 < len(bases or variants) < len(candidates):
            overload.doubtful[sequel] = candidates


def _leaders(tokens: Tokens, same: Collection[tuple[Item, Item]]) -> Callable[[Item], Signature]:
    """Gives one signature for all the spellings of a function."""
    merged: dict[Signature, Signature] = {}

    def leader(item: Item) -> Signature:
        found = signature(tokens, item)
        while found in merged:
            found = merged[found]
        return found

    for one, other in same:
        if leader(one) != leader(other):
            merged[leader(one)] = leader(other)
    return leader


def _may_follow(unit: Parsed, sequel: Item, declarations: list[Item]) -> list[Item]:
    tokens = unit.tokens
    is_of_template = not sequel.is_qualified or tokens.words[sequel.name_stop] == "<"
    if sequel.is_qualified and not (sequel.is_specialization or is_instantiation(tokens, sequel)):
        return declarations_defined_by(unit, sequel, declarations)
    count = len(signature(tokens, sequel).parameters)
    return [
        item
        for item in declarations
        if (Head(tokens, item).is_template if is_of_template else item.is_template)
        and (sequel.is_qualified or scope_of(tokens, item) == scope_of(tokens, sequel))
        and _may_take(signature(tokens, item), count)
    ]


def _may_take(template: Signature, count: int) -> bool:
    return len(template.parameters) == count or any("..." in parameter for parameter in template.parameters)


def _primary_beside(setting: Setting, family: Family, specialization: Item) -> bool:
    selector = setting.region_at(specialization.start)
    templates = (variant for variant in family.variants if variant.item.is_template and not variant.is_plain)
    return any(variant.selector == selector and not variant.item.is_specialization for variant in templates)
