"""Choosing a variant at each call."""

import re
from collections.abc import Iterator

from omppd.diagnostics import reject
from omppd.selector.directive import parse_directive
from omppd.selector.scoring import tried
from omppd.syntax.declarators import BUILTIN_TYPES, STARTS_EXPRESSION, after_angles
from omppd.syntax.outline import Item
from omppd.syntax.scopes import declarators_by_name, local_declarator, local_scopes
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed
from omppd.text import IDENTIFIER, Edit
from omppd.variants.definitions import is_static, made_static, rename_definition
from omppd.variants.families import Family, Variant
from omppd.variants.setting import Setting

_BEFORE_OTHER_NAMES = (".", "->", "struct", "union", "enum", "goto")


def uses(unit: Parsed, family: Family) -> Iterator[int]:
    """The tokens that name the family's function, other than to declare it."""
    tokens, hidden_until = unit.tokens, -1
    for index in family.mentions:
        item = unit.item_at(index)
        if not item or index <= hidden_until or index < item.head or index == item.name_at:
            continue
        if tokens.words[index][:1] == "#":
            yield index
            continue
        is_declaration = item.body < 0 and tokens.words[item.start] != "using"
        is_declared_here = is_declaration and index in declarators_by_name(tokens, item.start, item.last)
        if is_declared_here or tokens.words[index - 1] in _BEFORE_OTHER_NAMES:
            continue
        if local := local_declarator(tokens, item, index):
            declarator, scope_end = local
            is_prototype = declarator.parameters >= 0 and (not tokens.cxx or tokens.words[declarator.first] == "extern")
            hidden_until = hidden_until if is_prototype else scope_end
        else:
            yield index


def is_called(tokens: Tokens, index: int) -> bool:
    """`f(…)`, and also `(f)(…)`, `(*f)(…)` and `(&f)(…)`."""
    words, before = tokens.words, qualifier_start(tokens, index) - 1
    behind = after_angles(tokens, index + 1) if tokens.cxx and words[index + 1] == "<" else index + 1
    while words[behind] == ")":
        while words[before] in ("*", "&"):
            before -= 1
        if words[before] != "(" or _opens_arguments(tokens, before):
            return False
        before, behind = before - 1, behind + 1
    return words[behind] == "("


def _opens_arguments(tokens: Tokens, opening: int) -> bool:
    words, previous = tokens.words, tokens.words[opening - 1]
    if previous != ")":
        return previous == "]" or (is_identifier(previous) and previous not in STARTS_EXPRESSION)
    start = tokens.partner.get(opening - 1, 0)
    is_cast = not _opens_arguments(tokens, start) and (words[start + 1] in BUILTIN_TYPES or words[opening - 2] == "*")
    return not is_cast and words[start - 1] not in ("if", "for", "while", "switch")


def rewrite_calls(setting: Setting, family: Family) -> list[Edit]:
    tokens = setting.unit.tokens
    chooser = _Chooser(setting, family)
    edits = []
    for variant in family.variants:
        if variant.is_plain:
            edits.append(tokens.replace(variant.directive, ""))
        else:
            edits += made_static(tokens, variant) + rename_definition(setting, family, variant)
    is_helper = _is_helper(tokens, family)
    for index in uses(setting.unit, family):
        if tokens.words[index][:1] == "#":
            edits += [
                Edit(start, end, chooser.callee(index)) for start, end in _calls_in_clauses(tokens, family, index)
            ]
        elif is_helper or is_called(tokens, index):
            edits.append(_replace_callee(setting.unit, index, chooser))
    edits += [_prototype(tokens, family, variant) for variant in chooser.called_early]
    return edits + _implicit_base(tokens, family)


def _is_helper(tokens: Tokens, family: Family) -> bool:
    """A static function that only regions define has nothing else that its address could mean."""
    if family.bases:
        return all("static" in base.specifiers and base.body < 0 for base in family.bases)
    is_standard = family.name in (tokens.standard_words if tokens.cxx else tokens.standard_functions)
    return not is_standard and all("static" in variant.item.specifiers for variant in family.variants)


def qualifier_start(tokens: Tokens, index: int) -> int:
    """The first token of a name such as `a::b::f`."""
    while tokens.words[index - 1] == "::":
        previous = tokens.words[index - 2]
        index -= 2 if is_identifier(previous) and previous not in STARTS_EXPRESSION else 1
    return index


def _replace_callee(unit: Parsed, index: int, chooser: "_Chooser") -> Edit:
    tokens, caller = unit.tokens, unit.item_at(index)
    start = qualifier_start(tokens, index) if tokens.cxx else index
    callee = chooser.callee(index, "".join(tokens.words[start:index]))
    is_inline_definition = caller and not tokens.cxx and caller.is_inline and "static" not in caller.specifiers
    # C warns of a static function in an inline definition, though each unit that has the one has the other.
    return tokens.replace_quietly(index, callee) if is_inline_definition else tokens.blank(start, index, callee)


def _calls_in_clauses(tokens: Tokens, family: Family, index: int) -> Iterator[tuple[int, int]]:
    """The offsets of names such as the one in `num_threads(f())`."""
    line, start = tokens.words[index], tokens.starts[index]
    for call in re.finditer(rf"(?<![\w.])(?<!->){re.escape(family.name)}(?=\s*\()", line):
        is_in_clause = line.count("(", 0, call.start()) > line.count(")", 0, call.start())
        if is_in_clause and parse_directive(line):
            yield start + call.start(), start + call.end()


class _Chooser:
    def __init__(self, setting: Setting, family: Family) -> None:
        self._setting = setting
        self._family = family
        self.called_early: dict[Variant, None] = {}

    def _visible(self, index: int) -> list[Variant]:
        """In C, a variant that comes later counts too, if it can be declared from its base before the call."""
        bases = self._family.bases
        can_declare = not self._setting.unit.tokens.cxx and bool(bases) and bases[0].last < index
        return [variant for variant in self._family.variants if can_declare or variant.declared_at < index]

    def callee(self, index: int, qualifier: str = "") -> str:
        setting, visible = self._setting, self._visible(index)
        ranked = setting.rank_at(index, [variant.selector for variant in visible])
        # A condition may use names that do not exist yet before its variant.
        ranked = [entry for entry in ranked if not entry.match.condition or visible[entry.position].declared_at < index]
        callee = qualifier + self._family.name
        for entry in reversed(tried(ranked)):
            variant = visible[entry.position]
            condition = setting.condition_at(index, entry)
            if condition is None:
                continue
            if variant.declared_at > index:
                self.called_early[variant] = None
            if condition:
                _check_condition_means_the_same(setting.unit, variant, entry.match.condition, index)
            name = qualifier + variant.name
            callee = f"(({condition}) ? {name} : {callee})" if condition else name
        return callee


def _check_condition_means_the_same(unit: Parsed, variant: Variant, condition: str, index: int) -> None:
    """The condition is evaluated at the call, where a local name may hide the one that it means."""
    tokens, caller = unit.tokens, unit.item_at(index)
    assert caller
    for name in re.findall(rf"(?<![\w.$])(?<!->)(?<!::){IDENTIFIER}", condition):
        is_hidden = any(first <= index <= last for first, last in local_scopes(tokens, caller, name))
        is_parameter = variant.is_plain and any(
            first < variant.item.head_stop for first, _ in local_scopes(tokens, variant.item, name)
        )
        if is_hidden or is_parameter:
            text = f"the variant's condition uses '{name}', which is a parameter or is hidden at this call"
            raise reject("unsupported", text, tokens.location(index), "test the condition in the caller instead")
    if variant.item.is_template:
        text = "a variant that is chosen at run time cannot be a template"
        raise reject("unsupported", text, tokens.location(index), "test the condition in the caller instead")


def _prototype(tokens: Tokens, family: Family, variant: Variant) -> Edit:
    if variant.is_plain:
        storage = _storage([item for item in family.named_variants if variant.name in item.declares])
    else:
        storage = "static" if is_static(tokens, variant) else "extern"
    return tokens.declare_behind(family.bases[0].last, f"{storage} __typeof__({family.name}) {variant.name};")


def _storage(declarations: list[Item]) -> str:
    """For one more declaration of a function, which must change nothing."""
    if any("static" in item.specifiers for item in declarations):
        return "static"
    # In C, one plain declaration would turn an inline definition into an external one.
    return "__inline__" if any(item.is_inline for item in declarations) else "extern"


def _implicit_base(tokens: Tokens, family: Family) -> list[Edit]:
    """A base that is not declared yet may live in another unit, or later in this one."""
    first = family.variants[0]
    if any(base.first <= first.item.first for base in family.bases) or family.name in tokens.standard_functions:
        return []
    if tokens.cxx and (family.bases or first.item.is_template or "auto" in first.item.specifiers):
        return []
    linkage = 'extern "C"' if tokens.cxx and first.item.has_c_linkage else _storage(family.bases)
    declaration = f"{linkage} __typeof__({first.name}) {family.name} __attribute__((unused));"
    return [tokens.declare_behind(first.item.last, declaration)]
