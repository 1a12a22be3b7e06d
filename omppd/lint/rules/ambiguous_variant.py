from collections.abc import Iterator, Sequence

from omppd.lint.report import Finding, found_in
from omppd.lint.rules.rule import Rule
from omppd.openmp.scoring import Ranked
from omppd.support.diagnostics import Diagnostic, Note
from omppd.unit.passes import Passes, PassText
from omppd.variants.choices import rank_variants
from omppd.variants.families import Variant
from omppd.variants.mentions import uses
from omppd.variants.overloads import overloads


def check(passes: Passes) -> Iterator[Finding]:
    for text in passes.texts:
        for family in text.families:
            for overload in overloads(text.setting, family):
                # Two variants with one name have the same selector, which is for conflicting-definition to judge.
                variants = list({variant.name: variant for variant in overload.variants}.values())
                if len(variants) < 2:
                    continue
                # The scores of constructs depend on where the call stands.
                for place in (max(variant.item.last for variant in variants) + 1, *uses(text.written, family)):
                    if tied := _tie(rank_variants(text.setting, variants, place)):
                        yield found_in(
                            text,
                            _diagnostic(text, family.name, [variants[one.position] for one in tied], tied[0].score),
                        )
                        break


def _tie(ranked: Sequence[Ranked]) -> list[Ranked]:
    """Among those that are sure to match. Conditions that the run decides may exclude each other."""
    certain = [entry for entry in ranked if entry.match.is_static]
    best = [entry for entry in certain if entry.score == certain[0].score]
    return best if len(best) > 1 else []


def _diagnostic(text: PassText, name: str, variants: list[Variant], score: int) -> Diagnostic:
    first, second = variants[:2]
    problem = f"this variant of '{name}', for match({second.selector}), ties with another at a score of {score}"
    notes = (
        Note(
            f"this one, for match({first.selector}), wins only by coming first", text.tokens.location(first.declared_at)
        ),
        Note("make one selector more specific, or give it a score"),
    )
    return Diagnostic(RULE.name, problem, text.tokens.location(second.declared_at), notes, "warning", (name,))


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
