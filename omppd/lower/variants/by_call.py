"""Choosing a variant at each call."""

import re
from collections.abc import Iterator

from omppd.diagnostics import reject
from omppd.lower.setting import Setting
from omppd.lower.syntax.declarators import STARTS_EXPRESSION, after_angles, declarators
from omppd.lower.syntax.outline import Item
from omppd.lower.syntax.tokens import Tokens, is_identifier
from omppd.lower.syntax.unit import Parsed
from omppd.lower.variants.families import Family, Variant
from omppd.lower.variants.scopes import local_declarator
from omppd.selector.scoring import tried
from omppd.text import IDENTIFIER, Edit


def uses(unit: Parsed, family: Family) -> Iterator[int]:
    """The tokens that name the family's function, other than to declare it."""
    tokens, hidden_until = unit.tokens, -1
    for index in family.mentions:
        item = unit.item_at(index)
        if not item or index <= hidden_until or index < item.head or index == item.name_at:
            continue
        if tokens.words[index][:1] == "#":
            yield index
        elif tokens.words[index - 1] in (".", "->", "struct", "union", "enum", "goto") or _declares(
            tokens, item, index
        ):
            continue
        elif local := local_declarator(tokens, item, index):
            is_prototype = local[0].parameters >= 0 and not tokens.cxx
            hidden_until = hidden_until if is_prototype else local[1]
        else:
            yield index


def _declares(tokens: Tokens, item: Item, index: int) -> bool:
    return item.body < 0 and any(found.name == index for found in declarators(tokens, item.start, item.last))


def is_called(tokens: Tokens, index: int) -> bool:
    """`f(…)`, and also `(f)(…)`, `(*f)(…)` and `(&f)(…)`."""
    words, before = tokens.words, index - 1
    behind = after_angles(tokens, index + 1) if tokens.cxx and words[index + 1] == "<" else index + 1
    while words[behind] == ")":
        while words[before] in ("*", "&"):
            before -= 1
        is_argument = words[before - 1] in (")", "]") or is_identifier(words[before - 1])
        if words[before] != "(" or (is_argument and words[before - 1] not in STARTS_EXPRESSION):
            return False
        before, behind = before - 1, behind + 1
    return words[behind] == "("


def rewrite_calls(setting: Setting, family: Family) -> list[Edit]:
    tokens = setting.unit.tokens
    edits = [tokens.replace(variant.directive, "") for variant in family.variants if variant.directive >= 0]
    # A static helper in a region has nothing else that its address could mean.
    is_baseless = not family.bases and family.name not in tokens.standard_words
    is_helper = is_baseless and all("static" in variant.item.specifiers for variant in family.variants)
    early: dict[Variant, None] = {}
    for index in uses(setting.unit, family):
        if tokens.words[index][:1] == "#":
            edits += _in_clauses(setting, family, index, early)
        elif is_helper or is_called(tokens, index):
            edits.append(tokens.replace(index, _callee(setting, family, index, early)))
    for variant in early:
        edits.append(_prototype(tokens, family, variant))
    return edits + _implicit_base(tokens, family)


def _in_clauses(setting: Setting, family: Family, index: int, early: dict[Variant, None]) -> list[Edit]:
    """Calls such as the one in `num_threads(f())`."""
    tokens = setting.unit.tokens
    line, start = tokens.words[index], tokens.starts[index]
    calls = re.finditer(rf"(?<![\w.])(?<!->){re.escape(family.name)}(?=\s*\()", line) if tokens.directive(index) else ()
    return [
        Edit(start + call.start(), start + call.end(), _callee(setting, family, index, early))
        for call in calls
        if line.count("(", 0, call.start()) > line.count(")", 0, call.start())
    ]


def _is_visible(family: Family, variant: Variant, index: int) -> bool:
    """A variant that comes later counts too, if it can be declared from its base before the call."""
    if variant.declared_at < index:
        return True
    return bool(family.bases) and family.bases[0].last < index


def _callee(setting: Setting, family: Family, index: int, early: dict[Variant, None]) -> str:
    visible = [variant for variant in family.variants if _is_visible(family, variant, index)]
    ranked = setting.rank_at(index, [variant.selector for variant in visible])
    # A condition may use names that do not exist yet before its variant.
    ranked = [entry for entry in ranked if not entry.match.condition or visible[entry.position].declared_at < index]
    callee = family.name
    for entry in reversed(tried(ranked)):
        variant = visible[entry.position]
        if variant.declared_at > index:
            early[variant] = None
        if entry.match.is_static:
            callee = variant.name
        else:
            _check_condition_means_the_same(setting.unit, variant, entry.match.condition, index)
            callee = f"({setting.condition_at(index, entry)} ? {variant.name} : {callee})"
    return callee


def _check_condition_means_the_same(unit: Parsed, variant: Variant, condition: str, index: int) -> None:
    """The condition is evaluated at the call, where a local name may hide the one that it means."""
    tokens, names, caller = unit.tokens, set(re.findall(IDENTIFIER, condition)), unit.item_at(index)
    assert caller
    places = [(caller, found) for found in range(caller.start, index)]
    if variant.directive >= 0:
        places += [
            (variant.item, found) for found in range(variant.item.parameters, tokens.partner[variant.item.parameters])
        ]
    for item, found in places:
        local = local_declarator(tokens, item, found) if tokens.words[found] in names else None
        if local and (item is not caller or local[1] >= index):
            text = (
                f"the variant's condition uses '{tokens.words[found]}', which is a parameter or is hidden at this call"
            )
            raise reject("unsupported", text, tokens.location(index), "test the condition in the caller instead")
    if tokens.words[index - 1] == "::" or tokens.words[index + 1] == "<":
        text = "a run-time variant cannot be called by a qualified name or with template arguments"
        raise reject("unsupported", text, tokens.location(index), "bring the name into scope with 'using namespace'")


def _prototype(tokens: Tokens, family: Family, variant: Variant) -> Edit:
    declarations = [item for item in family.named_variants if variant.name in item.declares]
    is_static = (
        any("static" in item.specifiers for item in declarations) if variant.directive >= 0 else variant.item.body >= 0
    )
    return tokens.declare_behind(
        family.bases[0].last, f"{'static' * is_static} __typeof__({family.name}) {variant.name};"
    )


def _implicit_base(tokens: Tokens, family: Family) -> list[Edit]:
    """A base that is not declared yet may live in another unit, or later in this one."""
    first = family.variants[0]
    is_declared = any(base.first <= first.item.first for base in family.bases) or family.name in tokens.standard_words
    if is_declared or (tokens.cxx and (family.bases or first.item.is_template or "auto" in first.item.specifiers)):
        return []
    storage = "static" if any("static" in base.specifiers for base in family.bases) else "extern"
    if any(base.is_inline for base in family.bases) and storage == "extern":
        # In C, one plain declaration would turn an inline definition into an external one.
        storage = "__inline__"
    return [
        tokens.declare_behind(
            first.item.last, f"{storage} __typeof__({first.name}) {family.name} __attribute__((unused));"
        )
    ]
