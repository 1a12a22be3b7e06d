"""The variants of a unit, grouped by the name of their base."""

import re
from collections import defaultdict
from typing import NamedTuple

from omppd.diagnostics import reject
from omppd.selector.directive import Clause
from omppd.selector.model import Selector
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.text import digest
from omppd.variants.setting import Setting

GENERATED_SUFFIX = re.compile(r"__omppd_[0-9a-f]{8}")


class Variant(NamedTuple):
    name: str
    selector: Selector
    item: Item  # its definition in a region, or the base's declaration under a plain directive
    directive: int = -1  # the token of a plain directive
    argument_clauses: tuple[Clause, ...] = ()  # `adjust_args` and `append_args`

    @property
    def is_plain(self) -> bool:
        return self.directive >= 0

    @property
    def declared_at(self) -> int:
        return self.directive if self.is_plain else self.item.name_at

    @property
    def needs_dispatch(self) -> bool:
        return bool(self.argument_clauses) or "dispatch" in self.selector.constructs

    @property
    def needs_the_compiler(self) -> bool:
        """Vector variants are chosen by the vectoriser, and `dispatch` changes arguments."""
        return self.needs_dispatch or "simd" in self.selector.constructs


class Family(NamedTuple):
    name: str
    variants: list[Variant]
    bases: list[Item]  # every other declaration of the name
    mentions: list[int]  # the tokens that spell it, and the pragmas that hold it
    named_variants: list[Item]  # the declarations of the functions that plain directives name


def find_families(setting: Setting) -> list[Family]:
    variants: dict[str, list[Variant]] = defaultdict(list)
    others: dict[str, list[Item]] = defaultdict(list)
    for item in setting.unit.all_items:
        for plain in setting.plain_directives.get(item, ()):
            variants[item.name].append(Variant(plain.variant, plain.selector, item, plain.token, plain.other_clauses))
        selector = _selector_as_variant(setting, item)
        if selector and ("disable_implicit_base" not in selector.extensions or _has_base(setting, item, others)):
            variants[item.name].append(Variant(_own_name(item, selector), selector, item))
        else:
            for name in item.declares | {item.name}:
                others[name].append(item)
    mentions = _mentions(setting.unit.tokens, variants) if variants else {}
    families = []
    for name, found in variants.items():
        named = dict.fromkeys(variant.name.rpartition(":")[2] for variant in found if variant.is_plain)
        declarations = [item for variant_name in named for item in others[variant_name]]
        families.append(Family(name, found, others[name], mentions.get(name, []), declarations))
    return families


def _has_base(setting: Setting, item: Item, declared_so_far: dict[str, list[Item]]) -> bool:
    return bool(declared_so_far[item.name]) or item.name in setting.unit.tokens.standard_functions


def _mentions(tokens: Tokens, variants: dict[str, list[Variant]]) -> dict[str, list[int]]:
    mentions = defaultdict(list)
    for index, word in enumerate(tokens.words):
        if word in variants:
            mentions[word].append(index)
        elif word[:1] == "#":
            for name in tokens.mentions(index, index) & variants.keys():
                mentions[name].append(index)
    return mentions


def _selector_as_variant(setting: Setting, item: Item) -> Selector | None:
    selector, tokens = setting.region_at(item.start), setting.unit.tokens
    if selector is None or not item.is_function:
        return None
    if item.body < 0:
        return selector if "bind_to_declaration" in selector.extensions and not item.owner else None
    if item.owner and setting.region_begin_at(item.start) > item.owner.first:
        text = "a region in a class body cannot hold a member function"
        way_out = "call a free function that has the variants, or put the whole class in the region"
        raise reject("unsupported", text, tokens.location(item.start), way_out)
    if item.name == "main" and not item.scope:
        raise reject("unsupported", "'main' cannot be defined in a region", tokens.location(item.name_at))
    return None if item.owner or item.is_qualified or item.is_specialization else selector


def _own_name(item: Item, selector: Selector) -> str:
    """Equivalent selectors give the same name, in every unit."""
    traits = sorted((trait.set, trait.name, sorted(trait.properties), trait.score) for trait in selector)
    stem = item.name if is_identifier(item.name) else "operator"
    return f"{stem}__omppd_{digest(item.name, traits, selector.constructs).hex()[:8]}"
