from collections.abc import Iterator

from omppd.lint.analysis.c_types import TypeReader, function_head
from omppd.lint.report import Finding
from omppd.lint.rules.rule import Rule
from omppd.lint.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    """The compiler is asked only where the declarations are not plainly the same."""
    bench = subject.bench
    said: dict[str, str] = {}
    for view in subject.views:
        types, text = TypeReader(view.unit), view.text.lowered.text
        for signature in view.text.checks:
            same = types.same(*map(function_head, signature.heads)) if all(signature.heads) else None
            if not same and bench.session:
                if text not in said:
                    said[text] = bench.build([]).host_types(bench.whole_text(view.text.target).lowered.text).messages
                same = signature.tag not in said[text]
            if same is False:
                yield view.found(signature.diagnostic())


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
