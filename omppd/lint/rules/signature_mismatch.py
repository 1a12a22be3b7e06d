from collections.abc import Iterator

from omppd.lint.analysis.c_types import TypeReader, function_head
from omppd.lint.report import Finding
from omppd.lint.rules.rule import Rule
from omppd.lint.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    """The compiler is asked only where the declarations are not plainly the same."""
    bench = subject.bench
    for view in subject.views:
        types = TypeReader(view.unit)
        verdicts = {found: types.same(*map(function_head, found.heads)) for found in view.text.checks}
        if not bench.session:
            yield from (view.found(found.diagnostic()) for found, same in verdicts.items() if same is False)
        elif not all(verdicts.values()) or any(
            family.name in view.tokens.standard_functions for family in view.families
        ):
            text = bench.whole_text(view.text.target)
            said = (
                bench.preprocessor.examine(bench.unit, text.target, text.lowered.text, False).stderr
                if text.checks
                else ""
            )
            yield from (view.found(found.diagnostic()) for found in text.checks if found.tag in said)


RULE = Rule(
    name="signature-mismatch",
    severity="error",
    in_a_build="error",
    finds="A variant whose type is not its base's.",
    why="""
        A call is written against the base and goes to the variant, which then reads its arguments as other types.
        Without a compiler, lint reports what it can prove from the declarations and typedefs that it sees.
    """,
    example="""
        int scale(int x) { return x; }
        #pragma omp begin declare variant match(device={arch(nvptx)})
        int scale(long x) { return 2 * x; }
        #pragma omp end declare variant
    """,
    remedy="""
        Give the variant the return and parameter types of its base.
    """,
    check=check,
)
