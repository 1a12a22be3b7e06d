"""Variants that are left to the compiler's own `declare variant`, with omppd's rank for their score.

That is for `append_args` and the isa of a clone, and as a last resort where a call that no edit can reach ranks its
variants otherwise than the rest do: an operator inside `parallel`, say.

    int f(int);                             __attribute__((weak)) int f_variant(int);
    // in a region:                         #pragma omp declare variant(f_variant) match(construct={parallel}, RANK)
    int f(int x) { return 2 * x; }          int f(int);
                                            __attribute__((weak)) int f_variant(int x) { return 2 * x; }
"""

from omppd.openmp.directive import Clause, Directive
from omppd.openmp.model import Selector, Trait
from omppd.openmp.scoring import Ranked, open_condition, tried
from omppd.openmp.simd import clauses_of
from omppd.support.diagnostics import reject
from omppd.syntax.bodies.lambdas import lambdas_in
from omppd.syntax.heads import CONSTANT_WORDS, INLINE_WORDS, STORAGE_WORDS, Head
from omppd.syntax.signatures import is_scalar, return_type
from omppd.variants.families import Variant
from omppd.variants.mentions import FamilyMention
from omppd.variants.overloads import Overload
from omppd.variants.rewriting.editor import Editor, declare_base, specifiers_of
from omppd.variants.rewriting.fronts import declare_early
from omppd.variants.setting import DispatchedCall, Setting, no_interop

# More than the compiler adds for the constructs and the isa that it matches.
_RANK_STEP = 1 << 16


def needs_the_compiler(setting: Setting, overload: Overload) -> bool:
    if any(variant.needs_interop for variant in overload.variants):
        return True
    return any(not call.is_lowered for call in _dispatched_calls(setting, overload))


def _dispatched_calls(setting: Setting, overload: Overload) -> list[DispatchedCall]:
    calls, words = setting.dispatched_calls, setting.unit.tokens.words
    implicit = [index for index in calls if overload.name == "operator()" and words[index] == "("]
    return [calls[index] for index in (*overload.family.mentions, *implicit) if index in calls]


def differs_by_clone(setting: Setting, overload: Overload) -> bool:
    """Whether a `declare simd` function calls it and a variant asks for an isa, of which each clone has its own."""
    unit = setting.unit
    if not setting.of_pass.context.target.isa_macros or "declare simd" not in unit.tokens.directive_names:
        return False
    from omppd.variants.directives.clones import simd_directives

    callers = {item for index in overload.family.mentions if (item := unit.item_at(index)) and 0 <= item.body < index}
    return any(map(_isas, overload.variants)) and any(simd_directives(setting, caller) for caller in callers)


def _isas(variant: Variant) -> str:
    return ",".join(
        name for trait in variant.selector.in_set("device") if trait.name == "isa" for name in trait.properties
    )


def calls_that_escape(
    setting: Setting, overload: Overload, mentions: list[FamilyMention], has_implicit_calls: bool
) -> str:
    """Which calls the compiler would leave to the base, if any."""
    tokens = setting.unit.tokens
    heads = [Head(tokens, item) for item in overload.items]
    if any(variant.block for variant in overload.variants):
        return "a directive for it stands inside a function"
    lowered = [call for call in _dispatched_calls(setting, overload) if call.is_lowered]
    is_asked_for = any("dispatch" in variant.selector.constructs for variant in overload.variants)
    has_interop = any(variant.needs_interop for variant in overload.variants)
    if not has_interop and any(is_asked_for or call.wants_base for call in lowered):
        return "it is called under 'dispatch'"
    if any(head.specifiers(CONSTANT_WORDS) or head.has_deduced_result for head in heads):
        return "it is 'constexpr', or its result is deduced"
    is_builtin = any(tokens.is_in_standard_header(item.start) for item in overload.bases)
    if is_builtin and not all(variant.needs_interop for variant in overload.variants):
        return "it is a library's, whose calls the compiler may fold"
    if overload.is_member and any(item.first > overload.bases[0].first for item in overload.items if overload.bases):
        return "a variant stands behind it in its class"
    if setting.of_pass.compiler_replaces_every_call:
        is_lost = any(_is_in_constructs_lambda(setting, overload, mention) for mention in mentions)
        return "it is called in a lambda, around which the compiler counts no construct" if is_lost else ""
    if has_implicit_calls:
        return "it is an operator" if heads[0].item.is_operator else "the language calls it by itself"
    if heads[0].is_template and heads[0].item in overload.bases and len(heads) > len(overload.bases):
        return "it is a template, whose later variant the compiler would not instantiate"
    plain = [variant for variant in overload.variants if variant.is_plain and not variant.needs_interop]
    if plain and any(head.defaults for head in heads):
        return "it has default arguments"
    is_early = any(mention.is_called and mention.token < variant.directive for mention in mentions for variant in plain)
    return "it is called before its directive" if is_early and not overload.is_member else ""


def _is_in_constructs_lambda(setting: Setting, overload: Overload, mention: FamilyMention) -> bool:
    """Whether a construct that some variant asks for stands around the lambda that holds a call."""
    unit, asked = setting.unit, {name for variant in overload.variants for name in variant.selector.constructs}
    is_others = not overload.is_member and unit.tokens.words[mention.token - 1] in (".", "->")
    item = unit.item_at(mention.token)
    if not item or is_others or not mention.is_called or asked.isdisjoint(unit.constructs_at(mention.token)):
        return False
    first, last = max(item.body, item.start), item.last
    while around := next(
        (each for each in lambdas_in(unit.tokens, first, last) if each[0] < mention.token < each[1]), None
    ):
        if not asked.isdisjoint(unit.constructs_at(around[0])):
            return True
        first, last = unit.tokens.partner[around[1]], around[1]
    return False


def is_taken_by_every_release(setting: Setting, overload: Overload) -> bool:
    """GCC 12 rejects a class for a result, and no compiler before GCC 15 takes a run-time condition. Clang crashes on
    a static member of a class template.
    """
    first = overload.items[0]
    if overload.is_member and first.is_template and "static" in first.specifiers:
        return False
    if not setting.of_pass.compiler_replaces_every_call and not _suits_clang(setting, overload):
        return False
    result = return_type(Head(setting.unit.tokens, first))
    selectors = (variant.settled_selector(setting) for variant in overload.variants)
    is_static = not any(found.in_set("target_device") or open_condition(found) for found in selectors)
    is_taken = is_scalar(setting.unit, result) or not setting.of_pass.compiler_replaces_every_call
    return is_static and is_taken


def _suits_clang(setting: Setting, overload: Overload) -> bool:
    """It does not instantiate a template that a directive names, and wants a variant to be declared as its base is."""
    for variant in overload.variants:
        name = variant.name.partition("<")[0].rpartition(":")[2].strip()
        for item in overload.family.named_variants if variant.is_plain else ():
            differing = (item.specifiers ^ variant.item.specifiers) & {"static", *INLINE_WORDS}
            is_named = item.name == name and item.owner is variant.item.owner
            if is_named and (differing or Head(setting.unit.tokens, item).is_template):
                return False
    return True


def hand_over(setting: Setting, editor: Editor, overload: Overload) -> None:
    for variant in overload.variants:
        if variant.needs_interop and not setting.of_pass.compiler_has_dispatch:
            raise no_interop(editor.tokens.location(variant.declared_at))
    reachable = _best_first(setting, overload)
    directives, announcements = [], []
    for rank, (variant, ranked) in enumerate(reversed(reachable.items()), 1):
        clauses = (Clause("match", str(_selector(setting, variant, ranked, rank))), *variant.argument_clauses)
        directive = Directive("omp", ("declare", "variant"), variant.name, clauses)
        if variant.is_plain:
            editor.add(editor.tokens.replace(variant.directive, str(directive)))
        else:
            announcements.append(_announce(editor, overload, variant))
            directives.append(str(directive._replace(argument=_with_template_arguments(editor, overload, variant))))
    for variant in overload.variants:
        if variant not in reachable:
            editor.set_apart(overload, variant)
    if directives:
        first = overload.bases[0] if overload.is_member and overload.bases else overload.items[0]
        editor.declare_before(first, "\n".join([*announcements, *directives]))
    declare_base(editor, overload, overload.name)


def _best_first(setting: Setting, overload: Overload) -> dict[Variant, Ranked]:
    """One order whose first fit is the specification's choice in every context."""
    variants, plain = overload.variants, setting.context_at(setting.places[0])
    contexts = [setting.context_at(place)._replace(requirements=plain.requirements) for place in setting.places]
    selectors = [variant.settled_selector(setting) for variant in variants]
    contexts += [
        plain._replace(
            constructs=(*plain.constructs, *selector.constructs),
            simd_clauses=tuple(clauses_of(selector.simd_properties)),
        )
        for variant, selector in zip(variants, selectors, strict=True)
        if variant.needs_interop
    ]
    if differs_by_clone(setting, overload):
        clones = [setting.of_pass.with_target_attribute(isas) for isas in map(_isas, variants) if isas]
        contexts += [plain._replace(predefines=clone.predefines) for clone in clones]
    reachable: dict[Variant, Ranked] = {}
    beats: set[tuple[Variant, Variant]] = set()
    for context in contexts:
        ranked = setting.rank_in(context, selectors, variants[0].declared_at)
        order, reached = [variants[entry.position] for entry in ranked], len(tried(ranked))
        for place, (variant, entry) in enumerate(zip(order, ranked, strict=True)):
            if place < reached or variant.needs_interop:
                reachable[variant] = entry
            if place < reached:
                beats.update((variant, other) for other in order[place + 1 :])
    remaining, best_first = sorted(reachable, key=lambda variant: (-reachable[variant].score, variant.declared_at)), {}
    while remaining:
        unbeaten = (variant for variant in remaining if not any((other, variant) in beats for other in remaining))
        if (best := next(unbeaten, None)) is None:
            text = f"the variants of '{overload.name}' rank differently from call to call"
            location = setting.unit.tokens.location(remaining[0].declared_at)
            raise reject("unsupported", text, location, "give the base a name of its own")
        best_first[best] = reachable[best]
        remaining.remove(best)
    return best_first


def _selector(setting: Setting, variant: Variant, ranked: Ranked, rank: int) -> Selector:
    """The traits that depend on the call, and the rank."""
    context, match = setting.of_pass.context, ranked.match
    traits = [Trait("implementation", "vendor", (context.compiler_vendor,), str(rank * _RANK_STEP))]
    if match.target_device or match.reads_loop or (match.condition and not setting.of_pass.compiler_has_dispatch):
        text = f"only the compiler can find the calls of '{variant.item.name}', so omppd cannot choose at run time"
        way_out = "give the base a name of its own"
        raise reject("unsupported", text, setting.unit.tokens.location(variant.declared_at), way_out)
    if match.condition:
        traits.append(Trait("user", "condition", (match.condition,)))
    # All of a device pass is inside `target`, though the compiler takes it for a host's.
    traits += [
        found for found in variant.selector.in_set("construct") if context.target.is_host or found.name != "target"
    ]
    if context.target.isa_macros and variant.selector.match_mode == "match_all":
        traits += [trait for trait in variant.selector.in_set("device") if trait.name == "isa"]
    return Selector(traits)


def _announce(editor: Editor, overload: Overload, variant: Variant) -> str:
    """Rename a region's variant, and return its declaration.

    Clang wants a variant to have its base's linkage and `inline`, and GCC wants the same `noexcept`.
    """
    tokens, item = editor.tokens, variant.item
    for renamed in (item, *overload.sequels_of_variants.get(variant.name, ())):
        editor.rename(renamed, variant.name)
    head, first = Head(tokens, item), overload.items[0]
    if overload.is_member:
        editor.give_defaults(head, overload)
        return ""
    storage = specifiers_of(tokens, overload.bases[0]) if overload.bases else ""
    if not storage and not item.is_template and "" not in item.scope and item.body >= 0:
        # A header may define it in many units.
        storage = "__attribute__((weak))" if tokens.cxx else "static"
    editor.remove([*head.specifiers(STORAGE_WORDS), *(index for found in head.defaults.values() for index in found)])
    editor.insert(item.start, storage)
    like = Head(tokens, overload.bases[0]) if overload.bases else head
    if not like.exception_specification:
        editor.remove(head.exception_specification)
    _, copy = next(declare_early(editor, overload, [first]))
    return f"{copy.named(variant.name).stored(storage).throwing_like(like).text};"


def _with_template_arguments(editor: Editor, overload: Overload, variant: Variant) -> str:
    """The template parameters that have names are passed on; the rest have defaults."""
    words, arguments = editor.tokens.words, []
    for parameter in Head(editor.tokens, overload.items[0]).template_parameters:
        if parameter.name < 0:
            break
        arguments.append(words[parameter.name] + ("..." if words[parameter.name - 1] == "..." else ""))
    return f"{variant.name}<{', '.join(arguments)}>" if arguments else variant.name
