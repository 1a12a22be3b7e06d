"""Variants whose calls only the compiler can find: C++ overloads and members, vector variants, and `dispatch`.

omppd judges the traits that it can, and hands over a plain `declare variant` whose score is the variant's rank.
"""

from omppd.diagnostics import reject
from omppd.selector.directive import Clause, Directive
from omppd.selector.model import Selector, Trait
from omppd.syntax.tokens import is_identifier
from omppd.syntax.unit import Parsed
from omppd.text import Edit
from omppd.variants.by_call import is_called, uses
from omppd.variants.definitions import made_static, rename_definition
from omppd.variants.families import Family, Variant
from omppd.variants.in_place import Obstacles, escapes_the_compiler, take_the_place
from omppd.variants.ordering import Outcome, best_first, calling_contexts, outcome_of
from omppd.variants.overloads import Overload, default_arguments, may_return_another_type, overloads, signature
from omppd.variants.redeclaring import Redeclaration
from omppd.variants.setting import Setting, no_dispatch
from omppd.variants.signatures import SignatureCheck, checked_by

# More than the compiler adds for the constructs and the isa that it matches.
_RANK_STEP = 1 << 16


def needs_the_compiler(setting: Setting, family: Family) -> bool:
    unit = setting.unit
    if any(variant.needs_the_compiler for variant in family.variants):
        return True
    if "dispatch" in unit.tokens.directive_names and any(
        "dispatch" in unit.constructs_at(index) for index in family.mentions
    ):
        return True
    return unit.tokens.cxx and not _name_tells_the_function(unit, family)


def _name_tells_the_function(unit: Parsed, family: Family) -> bool:
    tokens = unit.tokens
    items = [*family.bases, *(variant.item for variant in family.variants)]
    if family.name in tokens.standard_functions or not all(is_identifier(variant.name) for variant in family.variants):
        return False
    if any(item.owner or item.is_qualified or item.is_operator or not item.is_function for item in items):
        return False
    if any(item.scope != items[0].scope for item in family.named_variants):
        return False
    if len({signature(tokens, item) for item in items}) > 1 or any(default_arguments(tokens, item) for item in items):
        return False
    last_declared = max(variant.declared_at for variant in family.variants)
    return not any(_needs_lookup(unit, family, index, last_declared) for index in uses(unit, family))


def _needs_lookup(unit: Parsed, family: Family, index: int, last_declared: int) -> bool:
    """A call before a variant, a using-declaration, or a name that a capture or a structured binding may declare."""
    tokens, item = unit.tokens, unit.item_at(index)
    if index < last_declared and not (item and item.name == family.name):
        return True
    is_imported = item is not None and tokens.words[tokens.statement_start[index]] == "using"
    return is_imported or (tokens.words[tokens.enclosing[index]] == "[" and not is_called(tokens, index))


def hand_over(setting: Setting, family: Family) -> tuple[list[Edit], list[SignatureCheck]]:
    tokens, contexts = setting.unit.tokens, calling_contexts(setting, family)
    obstacles = Obstacles(setting, family)
    edits: list[Edit] = []
    checks: list[SignatureCheck] = []
    placed: set[Variant] = set()
    outcomes: list[Outcome] = []
    handed: dict[Variant, tuple[Outcome, Overload]] = {}
    for overload in overloads(tokens, family):
        outcome = outcome_of(setting, overload.variants, contexts)
        if winner := _winner_in_place(setting, obstacles, overload, outcome):
            edits += take_the_place(tokens, overload, winner, obstacles.can_move(winner))
            placed.add(winner)
        else:
            outcomes.append(outcome)
            handed |= dict.fromkeys(outcome.reachable, (outcome, overload))
    for rank, variant in enumerate(reversed(best_first(setting, outcomes)), 1):
        outcome, overload = handed[variant]
        selector = _selector_for_the_compiler(setting, variant, outcome, rank)
        edits += _declare(setting, family, variant, overload, selector, checks)
    for variant in family.variants:
        if variant.needs_dispatch and not setting.of_pass.compiler_has_dispatch:
            raise no_dispatch(tokens.location(variant.declared_at))
        if variant not in handed and variant not in placed:
            edits += [tokens.replace(variant.directive, "")] if variant.is_plain else made_static(tokens, variant)
        if not variant.is_plain and variant not in placed:
            edits += rename_definition(setting, family, variant)
    return edits, checks


def _winner_in_place(setting: Setting, obstacles: Obstacles, overload: Overload, outcome: Outcome) -> Variant | None:
    hindrance = obstacles.of(overload, outcome.sole_winner)
    escaping = [variant for variant in outcome.reachable if escapes_the_compiler(setting, variant, overload)]
    if hindrance and hindrance.is_certain and escaping:
        name = escaping[0].item.name
        text = f"omppd cannot make every call of the overloaded '{name}' reach this variant: {hindrance.reason}"
        location = setting.unit.tokens.location(escaping[0].declared_at)
        raise reject("unsupported", text, location, "give the base a name of its own")
    return outcome.sole_winner if escaping or not hindrance else None


def _selector_for_the_compiler(setting: Setting, variant: Variant, outcome: Outcome, rank: int) -> Selector:
    """The traits that depend on the call, and the rank."""
    context, match = setting.of_pass.context, outcome.reachable[variant].match
    traits = [Trait("implementation", "vendor", (context.compiler_vendor,), str(rank * _RANK_STEP))]
    if match.target_device or (match.condition and not setting.of_pass.compiler_has_dispatch):
        text = f"only the compiler can find the calls of '{variant.item.name}', so omppd cannot choose at run time"
        way_out = "give the base a name of its own, and call it without 'dispatch'"
        raise reject("unsupported", text, setting.unit.tokens.location(variant.declared_at), way_out)
    if match.condition:
        traits.append(Trait("user", "condition", (match.condition,)))
    if variant is not outcome.sole_winner:
        # All of a device pass is inside `target`, though the compiler takes it for a host's.
        traits += [
            trait for trait in variant.selector.in_set("construct") if context.target.is_host or trait.name != "target"
        ]
        if context.target.isa_macros and variant.selector.match_mode == "match_all":
            traits += [trait for trait in variant.selector.in_set("device") if trait.name == "isa"]
    return Selector(traits)


def _declare(
    setting: Setting,
    family: Family,
    variant: Variant,
    overload: Overload,
    selector: Selector,
    checks: list[SignatureCheck],
) -> list[Edit]:
    tokens, item = setting.unit.tokens, variant.item
    clauses = (Clause("match", str(selector)), *variant.argument_clauses)
    directive = Directive("omp", ("declare", "variant"), variant.name, clauses)
    if variant.is_plain:
        return [tokens.replace(variant.directive, str(directive))]
    redeclaration = Redeclaration(tokens, variant, overload)
    directive = directive._replace(argument=redeclaration.variant_name)
    if redeclaration.goes_first:
        return [redeclaration.announcement(str(directive)), *redeclaration.adapt_definition()]
    code = f"{directive}\n{redeclaration.of_base}"
    base = next(iter(overload.bases), item)
    if not may_return_another_type(tokens, base, item):
        return [*redeclaration.adapt_definition(), tokens.behind(item.last, code)]
    checks.append(checked_by(code, tokens, family, variant, base, item.last))
    return redeclaration.adapt_definition()
