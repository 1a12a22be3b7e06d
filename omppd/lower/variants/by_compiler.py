"""C++ variants whose calls only overload resolution can tell. omppd ranks them and the compiler replaces the calls."""

from collections import defaultdict

from omppd.diagnostics import reject
from omppd.lower.setting import Setting
from omppd.lower.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, TAGS, declarators
from omppd.lower.syntax.outline import Item
from omppd.lower.syntax.tokens import Tokens, is_identifier
from omppd.lower.syntax.unit import Parsed
from omppd.lower.variants.by_call import uses
from omppd.lower.variants.definitions import rename
from omppd.lower.variants.families import Family, Variant
from omppd.selector.matching import match
from omppd.selector.model import Selector, Trait
from omppd.selector.scoring import score
from omppd.text import Edit

_LEFT_OUT_OF_REDECLARATION = ("static", "extern", "inline", "__inline", "__inline__")


def _default_arguments(tokens: Tokens, opening: int, closing: int) -> set[int]:
    parts = declarators(tokens, opening + 1, closing)
    return {index for part in parts if part.initializer >= 0 for index in range(part.initializer, part.last + 1)}


def signature(tokens: Tokens, item: Item) -> tuple[str, ...]:
    """Its scope and parameter types as spelled, without parameter names or default arguments."""
    words, closing = tokens.words, tokens.partner[item.parameters]
    skipped = _default_arguments(tokens, item.parameters, closing)
    for part in declarators(tokens, item.parameters + 1, closing):
        before = [word for word in words[part.first : part.name] if word not in SPECIFIERS | TAGS]
        if any(is_identifier(word) or word in BUILTIN_TYPES for word in before) and before[-1] != "::":
            skipped.add(part.name)
    template = [words[index] for index in range(item.head, item.start) if words[index - 1] in ("class", "typename")]
    types = [words[index] for index in range(item.parameters + 1, closing) if index not in skipped]
    types = [f"${template.index(word)}" if word in template else word for word in types]
    return (*item.scope, "(", *([] if types == ["void"] else types))


def needs_overload_resolution(unit: Parsed, family: Family) -> bool:
    tokens = unit.tokens
    if not tokens.cxx:
        return False
    items = [*family.bases, *(variant.item for variant in family.variants)]
    if not is_identifier(family.name) or family.name in tokens.standard_words:
        return True
    if any(item.owner or item.is_qualified or not item.is_function for item in items):
        return True
    named = {variant.name for variant in family.variants if variant.directive >= 0}
    if any(not is_identifier(name) for name in named) or any(
        item.scope != items[0].scope for item in family.named_variants
    ):
        return True
    last_declared = max(variant.declared_at for variant in family.variants)
    return (
        len({signature(tokens, item) for item in items}) > 1
        or any("=" in tokens.words[item.parameters : tokens.partner[item.parameters]] for item in items)
        or any(_is_early_or_imported(unit, family, index, last_declared) for index in uses(unit, family))
    )


def _is_early_or_imported(unit: Parsed, family: Family, index: int, last_declared: int) -> bool:
    words, item = unit.tokens.words, unit.item_at(index)
    is_in_family = item is not None and item.name == family.name
    return (index < last_declared and not is_in_family) or (words[index - 1] == "::" and words[index + 1] == ";")


def redeclare_bases(setting: Setting, family: Family) -> list[Edit]:
    tokens = setting.unit.tokens
    overloads: dict[tuple[str, ...], list[Variant]] = defaultdict(list)
    for variant in family.variants:
        overloads[signature(tokens, variant.item)].append(variant)
    edits = []
    for key, variants in overloads.items():
        bases = [base for base in family.bases if base.is_function and signature(tokens, base) == key]
        ordered = _best_first(setting, variants)
        edits += [
            tokens.replace(variant.directive, "")
            for variant in variants
            if variant.directive >= 0 and variant not in ordered
        ]
        if (
            ordered
            and ordered[0].directive < 0
            and not {"constexpr", "consteval", "auto"}.isdisjoint(ordered[0].item.specifiers)
        ):
            edits += _take_the_name(tokens, ordered[0], bases)
            continue
        for position, variant in enumerate(ordered):
            # GCC adds up to 2**5 for the constructs that it matches.
            rank = Trait(
                "user", "condition", ("1",), str(_rank(setting, variant) * 64 * len(ordered) - position + len(ordered))
            )
            directive = f"#pragma omp declare variant({variant.name}) match({Selector([*variant.selector.in_set('construct'), rank])})"
            if variant.directive >= 0:
                edits.append(tokens.replace(variant.directive, directive))
            else:
                edits.append(
                    tokens.behind(variant.item.last, f"{directive}\n{_redeclaration(tokens, variant.item, bases)}")
                )
    return edits


def _without_constructs(variant: Variant) -> Selector:
    return Selector(trait for trait in variant.selector if trait.set != "construct")


def _rank(setting: Setting, variant: Variant) -> int:
    return score(_without_constructs(variant), setting.of_pass.context) * 2 + bool(variant.selector.constructs)


def _best_first(setting: Setting, variants: list[Variant]) -> list[Variant]:
    matching = []
    for variant in variants:
        found = match(_without_constructs(variant), setting.context_at(variant.declared_at))
        if found and not found.is_static:
            text = "a variant of an overloaded or member function cannot have a run-time condition"
            raise reject(
                "unsupported",
                text,
                setting.unit.tokens.location(variant.declared_at),
                "give the base a name of its own",
            )
        matching += [variant] * bool(found)
    setting.rank_at(variants[0].declared_at, [_without_constructs(variant) for variant in matching])
    return sorted(matching, key=lambda variant: -_rank(setting, variant))


def _take_the_name(tokens: Tokens, winner: Variant, bases: list[Item]) -> list[Edit]:
    """GCC replaces no call in a constant expression, and none whose type is yet to be deduced."""
    item = winner.item
    if winner.selector.constructs:
        text = "a constexpr variant of an overloaded function cannot depend on the enclosing constructs"
        raise reject("unsupported", text, tokens.location(item.name_at), "give the base a name of its own")
    edits = [rename(tokens, item, tokens.spelling(item.name_at, item.parameters - 1))]
    for base in bases:
        if base.body >= 0:
            # What remains declares the winner, for the code that stands before it.
            edits.append(tokens.blank(base.body, base.last, ";"))
    if bases:
        edits += [
            tokens.replace(index, "")
            for index in _default_arguments(tokens, item.parameters, tokens.partner[item.parameters])
        ]
    return edits


def _redeclaration(tokens: Tokens, item: Item, bases: list[Item]) -> str:
    """The variant's head under its base's name. It declares the base if nothing else does."""
    words = tokens.words
    skipped = {index for index in tokens.level(item.start, item.name_at) if words[index] in _LEFT_OUT_OF_REDECLARATION}
    if bases:
        skipped |= _default_arguments(tokens, item.parameters, tokens.partner[item.parameters])
        skipped |= _default_arguments(tokens, item.head + 1, item.start - 1) if item.is_template else set()
    for index in tokens.level(item.start, item.name_at):
        if words[index] == "__attribute__":
            skipped.update(range(index, tokens.after(index + 1)))
    storage = ["static"] * any("static" in base.specifiers for base in bases)
    kept = [index for index in range(item.head, item.body if item.body >= 0 else item.last) if index not in skipped]
    before, behind = ([words[index] for index in kept if (index < item.start) == first] for first in (True, False))
    return " ".join([*before, *storage, *behind]) + ";"
