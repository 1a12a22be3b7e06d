from collections.abc import Iterator

from omppd.lint.report import Finding
from omppd.lint.rules.rule import Rule
from omppd.lint.subject import Subject
from omppd.lint.view import View
from omppd.openmp.scoring import tried
from omppd.support.diagnostics import Diagnostic, Note
from omppd.syntax.calls import is_called
from omppd.variants.families import Family
from omppd.variants.mentions import uses
from omppd.variants.overloads import overloads


def check(subject: Subject) -> Iterator[Finding]:
    for view in subject.views:
        for family in view.families:
            # Among overloads, a name does not tell which function is called.
            first, *others = overloads(view.setting, family)
            if not others and len(first.bases) == sum(base.is_function for base in family.bases):
                yield from map(view.found, _early_calls(view, family))


def _early_calls(view: View, family: Family) -> Iterator[Diagnostic]:
    tokens, variants = view.tokens, family.variants
    last = max(variant.declared_at for variant in variants)
    own_names = {family.name, *(variant.name for variant in variants)}
    for index in uses(view.unit, family):
        if index > last:
            return
        caller = view.unit.item_at(index)
        # A template's calls are bound where it is instantiated.
        if not caller or caller.is_template or caller.name in own_names or not is_called(view.unit, index):
            continue
        ranked = tried(view.setting.rank_at(index, [variant.selector for variant in variants]))
        for variant in [variants[entry.position] for entry in ranked if variants[entry.position].declared_at > index][
            :1
        ]:
            notes = (
                Note(
                    f"the variant, for match({variant.selector}), is declared here",
                    tokens.location(variant.declared_at),
                ),
                Note("GCC replaces the call and Clang does not; declare the variant first"),
            )
            text = f"this call of '{family.name}' stands before its variant"
            yield Diagnostic(RULE.name, text, tokens.location(index), notes, "warning", (family.name,))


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
