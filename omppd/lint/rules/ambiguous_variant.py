from collections.abc import Iterator, Sequence

from omppd.lint.report import Finding
from omppd.lint.rules.rule import Rule
from omppd.lint.subject import Subject
from omppd.lint.view import View
from omppd.openmp.scoring import Ranked
from omppd.support.diagnostics import Diagnostic, Note
from omppd.variants.families import Variant
from omppd.variants.mentions import uses
from omppd.variants.overloads import overloads


def check(subject: Subject) -> Iterator[Finding]:
    for view in subject.views:
        for family in view.families:
            for overload in overloads(view.setting, family):
                # One name twice is one variant: repeated, or in conflict with itself.
                variants = list({variant.name: variant for variant in overload.variants}.values())
                if len(variants) < 2:
                    continue
                # The scores of constructs depend on where the call stands.
                for place in (max(variant.item.last for variant in variants) + 1, *uses(view.unit, family)):
                    if tied := _tie(view.setting.rank_at(place, [variant.selector for variant in variants])):
                        yield view.found(
                            _diagnostic(view, family.name, [variants[one.position] for one in tied], tied[0].score)
                        )
                        break


def _tie(ranked: Sequence[Ranked]) -> list[Ranked]:
    """Among those that are sure to match. Conditions that the run decides may exclude each other."""
    certain = [entry for entry in ranked if entry.match.is_static]
    best = [entry for entry in certain if entry.score == certain[0].score]
    return best if len(best) > 1 else []


def _diagnostic(view: View, name: str, variants: list[Variant], score: int) -> Diagnostic:
    first, second = variants[:2]
    text = f"this variant of '{name}', for match({second.selector}), ties with another at a score of {score}"
    notes = (
        Note(
            f"this one, for match({first.selector}), wins only by coming first", view.tokens.location(first.declared_at)
        ),
        Note("make one selector more specific, or give it a score"),
    )
    return Diagnostic(RULE.name, text, view.tokens.location(second.declared_at), notes, "warning", (name,))


RULE = Rule(
    name="ambiguous-variant",
    severity="warning",
    in_a_build="not checked",
    finds="Two variants that tie for the best score.",
    why="""
        The specification leaves a tie to the compiler. omppd takes the first in the source, so the order of two
        headers decides which code runs.
    """,
    example="""
        int lanes(void) { return 1; }
        #pragma omp begin declare variant match(device={kind(gpu)})
        int lanes(void) { return 32; }
        #pragma omp end declare variant
        #pragma omp begin declare variant match(device={kind(nohost)})
        int lanes(void) { return 8; }
        #pragma omp end declare variant
    """,
    remedy="""
        Make one selector more specific, or give it a score: `user={condition(score(10): 1)}`. `omppd explain` shows
        each variant's score.
    """,
    check=check,
)
