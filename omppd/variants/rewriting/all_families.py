"""Every family of a text: planned, and then rewritten."""

from collections.abc import Callable, Iterator, Sequence

from omppd.openmp.expression import free_names
from omppd.openmp.scoring import Ranked
from omppd.support.diagnostics import Location
from omppd.syntax.bodies.calls import is_called
from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import signature
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed
from omppd.variants.choices import rank_variants
from omppd.variants.decisions import Decision, Option
from omppd.variants.families import Family, find_families
from omppd.variants.library import is_a_librarys_own, names_to_read
from omppd.variants.mentions import uses
from omppd.variants.overloads import Overload, doubtful_pairs, overloads
from omppd.variants.planning import OverloadPlan, Way, chain_of_call, plan_all
from omppd.variants.questions.declarations import settle_declarations
from omppd.variants.rewriting.call_sites import CallSites
from omppd.variants.rewriting.editor import Editor, declare_base, full_name, mark_unused
from omppd.variants.rewriting.forwarders import Forwarders
from omppd.variants.rewriting.fronts import Front, base_name, callee_names
from omppd.variants.rewriting.handing_over import hand_over
from omppd.variants.rewriting.signatures import SignatureCheck, signature_checks
from omppd.variants.setting import Setting


def rewrite_families(
    setting: Setting, families: list[Family]
) -> tuple[Parsed, list[SignatureCheck], Callable[[], list[Decision]]]:
    unit, lowered_pass = setting.unit, setting.of_pass
    if lowered_pass.examine and (names := names_to_read(setting, families)):
        setting = Setting(Parsed(unit.text, unit.dialect._replace(library_functions=names)), lowered_pass)
        families = find_families(setting)
    editor = Editor(setting.unit)
    editor.remove(setting.region_pragmas)
    plans = plan_all(
        setting, _overloads(setting, [found for found in families if not is_a_librarys_own(setting, found)])
    )
    # Mentions come first, since a default argument that is copied with its function's head may hold one.
    for plan in plans:
        _respell_addresses(editor, plan)
    for plan in plans:
        _carry_out(setting, editor, plan)
    checks = [check for plan in plans for check in signature_checks(editor, plan.overload)]
    for family in families:
        mark_unused(editor, family)
    return unit.edited(editor.edits), checks, lambda: _decisions(setting, families, plans)


def _decisions(setting: Setting, families: Sequence[Family], plans: Sequence[OverloadPlan]) -> list[Decision]:
    planned: dict[str, list[Overload]] = {}
    for plan in plans:
        if plan.overload.variants:
            planned.setdefault(plan.overload.name, []).append(plan.overload)
    functions = (found for family in families for found in planned.get(family.name) or overloads(setting, family))
    exports = {}
    if setting.unit.tokens.cxx and setting.unit.tokens.places("module"):
        from omppd.variants.exports import export_of

        exports = {plan.overload: export_of(setting, plan) for plan in plans}
    return [
        decision._replace(export=exports.get(overload))
        for overload in functions
        for decision in _decisions_at_calls(setting, overload)
    ]


def _decisions_at_calls(setting: Setting, overload: Overload) -> Iterator[Decision]:
    unit, tokens = setting.unit, setting.unit.tokens

    def line_of(index: int) -> Location:
        return tokens.location(index)._replace(column=1)

    variants = overload.variants
    options = [
        Option(each.selector, each.name if each.is_plain else "", line_of(each.declared_at)) for each in variants
    ]
    base = Option(None, "", line_of(overload.bases[-1].name_at) if overload.bases else None)
    identity = signature(tokens, variants[0].item) if tokens.cxx else None
    calls = [index for index in uses(unit, overload.family) if is_called(unit, index)]
    for index in calls or [tokens.count]:
        ranked = rank_variants(setting, variants, index)
        ranking = [_as_reported(tokens, variants[entry.position].item, entry) for entry in ranked]
        chosen = chain_of_call(setting, overload, index)[-1].variant
        winner = options[variants.index(chosen)] if chosen else base
        place = line_of(index) if calls else None
        constructs, call = setting.constructs_at(index), setting.dispatched_calls.get(index)
        if call and call.wants_base:
            constructs = (*constructs, "novariants")
        yield Decision(overload.name, identity, place, constructs, options, base, ranking, winner)


def _as_reported(tokens: Tokens, base: Item, entry: Ranked) -> Ranked:
    """A condition on a template's parameters alone seems to be a constant."""
    head, names = Head(tokens, base), free_names(entry.match.condition)
    of_template, of_function = (
        any(tokens.words[found.name] in names for found in listed)
        for listed in (head.template_parameters, head.parameters)
    )
    return entry._replace(match=entry.match._replace(is_constant=of_template and not of_function))


def _overloads(setting: Setting, families: list[Family]) -> list[Overload]:
    as_spelled = [overload for family in families for overload in overloads(setting, family)]
    pairs = [pair for family in families for pair in doubtful_pairs(setting.unit, family)]
    specializations = {
        sequel: [item for item in candidates if not item.owner]
        for overload in as_spelled
        for sequel, candidates in overload.doubtful.items()
        if candidates and not sequel.is_qualified
    }
    if not setting.of_pass.examine or not (pairs or specializations):
        return as_spelled
    known = settle_declarations(setting, as_spelled, pairs, specializations)
    return [overload for family in families for overload in overloads(setting, family, known)]


def _respell_addresses(editor: Editor, plan: OverloadPlan) -> None:
    overload, name = plan.overload, base_name(plan.overload)
    for mention in plan.addresses:
        code = name if editor.tokens.words[mention.token][:1] == "#" else full_name(editor.tokens, overload, name)
        editor.respell(mention, overload.name, code, with_qualifier=not overload.is_member)


def _carry_out(setting: Setting, editor: Editor, plan: OverloadPlan) -> None:
    overload = plan.overload
    if plan.way is Way.COMPILER:
        hand_over(setting, editor, overload)
        return
    callee_of = callee_names(editor.tokens, overload, plan.usual if plan.way is Way.FRONT else None)
    forwarders = Forwarders(editor, overload, callee_of)
    if plan.way is Way.FRONT:
        Front(editor, overload, plan.usual, forwarders).take_the_name(plan.symbol, plan.is_base_used)
    else:
        declare_base(editor, overload, overload.name)
        for variant in overload.variants:
            editor.set_apart(overload, variant)
    call_sites = CallSites(editor, overload, forwarders, callee_of)
    for mention, chain in plan.calls:
        call_sites.send(mention, chain, is_shared=mention in plan.shared)
    if not editor.tokens.cxx:
        _quieten_inline_callers(setting.unit, editor, overload)


def _quieten_inline_callers(unit: Parsed, editor: Editor, overload: Overload) -> None:
    """C warns of a static function in an inline definition, though each unit that has the one has the other."""
    for index in overload.family.mentions:
        caller = unit.item_at(index)
        is_in_inline = caller and caller.is_inline and "static" not in caller.specifiers and index > caller.body >= 0
        if is_in_inline and unit.tokens.words[index][:1] != "#" and is_called(unit, index):
            editor.quieten(index)
