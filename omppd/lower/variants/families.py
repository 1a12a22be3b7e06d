"""The variants of a unit, grouped by the name of their base."""

import re
from collections import defaultdict
from typing import NamedTuple

from omppd.diagnostics import reject
from omppd.lower.setting import Setting, no_dispatch
from omppd.lower.syntax.outline import Item
from omppd.selector.directive import Clause, Directive
from omppd.selector.matching import keeps_region
from omppd.selector.model import Selector
from omppd.text import Edit, digest

GENERATED_SUFFIX = re.compile(r"__omppd_[0-9a-f]{8}")


class Variant(NamedTuple):
    name: str
    selector: Selector
    item: Item  # its definition in a region, or the base's declaration under a plain directive
    directive: int  # the token of a plain directive, else -1

    @property
    def declared_at(self) -> int:
        return self.item.name_at if self.directive < 0 else self.directive


class Family(NamedTuple):
    name: str
    variants: list[Variant]
    bases: list[Item]  # every other declaration of the name
    mentions: list[int]  # the tokens that spell it, and the pragmas that hold it
    named_variants: list[Item]  # the declarations of the functions that plain directives name


def _plain_directives(setting: Setting, item: Item) -> list[tuple[int, Directive, Selector]]:
    tokens = setting.unit.tokens
    found = []
    for index in tokens.pragmas_in(item.first, item.head):
        directive = tokens.directive(index)
        if directive and directive.name == "declare variant":
            location = tokens.location(index)
            if not directive.argument or not item.is_function:
                text = "'declare variant' needs the variant's name in parentheses, and the base's declaration behind it"
                raise reject("bad-selector", text, location)
            found.append(
                (index, directive, setting.of_pass.reader.read_match(directive, location, setting.region_at(index)))
            )
    return found


def _is_for_the_compiler(directive: Directive, selector: Selector) -> bool:
    """Vector variants are chosen by the vectoriser, and `dispatch` changes arguments."""
    return len(directive.clauses) > 1 or not {"simd", "dispatch"}.isdisjoint(selector.constructs)


def native_directives(setting: Setting) -> list[Edit]:
    """Directives that stay the compiler's. A device's traits are still judged here: the compiler sees a host."""
    tokens, edits = setting.unit.tokens, []
    for item in setting.unit.all_items:
        for index, directive, selector in _plain_directives(setting, item):
            if not _is_for_the_compiler(directive, selector):
                continue
            if (
                len(directive.clauses) > 1 or "dispatch" in selector.constructs
            ) and not setting.of_pass.compiler_has_dispatch:
                raise no_dispatch(tokens.location(index))
            context = setting.context_at(index)
            judged = [
                trait
                for trait in selector.in_set("device", "implementation")
                if trait.name != "isa" or not context.target.isa_macros
            ]
            rest = Selector(trait for trait in selector if trait not in judged)
            clauses = tuple(
                Clause("match", str(rest)) if clause.name == "match" else clause for clause in directive.clauses
            )
            is_kept = keeps_region(Selector(judged), context)
            edits.append(tokens.replace(index, str(directive._replace(clauses=clauses)) if is_kept else ""))
    return edits


def find_families(setting: Setting) -> list[Family]:
    tokens = setting.unit.tokens
    variants: dict[str, list[Variant]] = defaultdict(list)
    others: dict[str, list[Item]] = defaultdict(list)
    for item in setting.unit.all_items:
        for index, directive, selector in _plain_directives(setting, item):
            if not _is_for_the_compiler(directive, selector):
                assert directive.argument
                name = re.sub(r"^\s*\w+\s*:(?!:)\s*", "", directive.argument)
                variants[item.name].append(Variant(name, selector, item, index))
        if selector_of_region := _region_variant_selector(setting, item):
            variants[item.name].append(Variant(_own_name(item, selector_of_region), selector_of_region, item, -1))
        else:
            for name in item.declares | {item.name}:
                others[name].append(item)
    mentions: dict[str, list[int]] = defaultdict(list)
    for index, word in enumerate(tokens.words) if variants else ():
        for name in tokens.mentions(index, index) if word[:1] == "#" else (word,):
            if name in variants:
                mentions[name].append(index)
    families = []
    for name, found in variants.items():
        if all("disable_implicit_base" in variant.selector.extensions for variant in found) and not others[name]:
            continue
        named = [
            item for variant in found if variant.directive >= 0 for item in others[variant.name.rpartition(":")[2]]
        ]
        families.append(Family(name, found, others[name], mentions[name], named))
    return families


def _region_variant_selector(setting: Setting, item: Item) -> Selector | None:
    if not item.is_function or setting.region_at(item.start) is None:
        return None
    tokens = setting.unit.tokens
    if item.body < 0:
        selector = None if item.owner else setting.region_at(item.start)
        return selector if selector and "bind_to_declaration" in selector.extensions else None
    selector = setting.variant_selector(item)
    if selector and item.name == "main":
        raise reject("unsupported", "'main' cannot be defined in a region", tokens.location(item.name_at))
    return selector


def _own_name(item: Item, selector: Selector) -> str:
    """Equivalent selectors give the same name, in every unit."""
    traits = sorted((trait.set, trait.name, sorted(trait.properties), trait.score) for trait in selector)
    stem = "operator" if item.name.startswith("operator") and not item.name.isidentifier() else item.name
    return f"{stem}__omppd_{digest(item.name, traits, selector.constructs).hex()[:8]}"
