from collections.abc import Iterator

from omppd.lint.report import Finding, found_in
from omppd.lint.rules.rule import Rule
from omppd.openmp.scoring import tried
from omppd.support.diagnostics import Diagnostic, Note
from omppd.syntax.bodies.calls import is_called
from omppd.unit.passes import Passes, PassText
from omppd.variants.choices import rank_variants
from omppd.variants.families import Family
from omppd.variants.mentions import uses
from omppd.variants.overloads import overloads


def check(passes: Passes) -> Iterator[Finding]:
    for text in passes.texts:
        for family in text.families:
            # Among overloads, a name does not tell which function is called.
            first, *others = overloads(text.setting, family)
            if not others and len(first.bases) == sum(base.is_function for base in family.bases):
                yield from (found_in(text, diagnostic) for diagnostic in _early_calls(text, family))


def _early_calls(text: PassText, family: Family) -> Iterator[Diagnostic]:
    tokens, variants = text.tokens, family.variants
    last = max(variant.declared_at for variant in variants)
    own_names = {family.name, *(variant.name for variant in variants)}
    for index in uses(text.written, family):
        if index > last:
            return
        caller = text.written.item_at(index)
        # A template's calls are bound where it is instantiated.
        if not caller or caller.is_template or caller.name in own_names or not is_called(text.written, index):
            continue
        ranked = tried(rank_variants(text.setting, variants, index))
        reached = (variants[entry.position] for entry in ranked)
        if variant := next((each for each in reached if each.declared_at > index), None):
            notes = (
                Note(
                    f"the variant, for match({variant.selector}), is declared here",
                    tokens.location(variant.declared_at),
                ),
                Note("GCC replaces the call and Clang does not; declare the variant first"),
            )
            problem = f"this call of '{family.name}' stands before its variant"
            yield Diagnostic(RULE.name, problem, tokens.location(index), notes, "warning", (family.name,))


RULE = Rule(
    name="late-variant",
    severity="warning",
    in_a_build="not checked",
    finds="A call that stands before its variant.",
    why="""
        GCC replaces such a call and Clang does not, so the program depends on which of them builds it.
    """,
    example="""
        int cost(void);
        int early(void) { return cost(); }
        #pragma omp begin declare variant match(device={kind(gpu)})
        int cost(void) { return 20; }
        #pragma omp end declare variant
    """,
    remedy="""
        Put the variant, or the header that holds it, before the first call.
    """,
    check=check,
)
