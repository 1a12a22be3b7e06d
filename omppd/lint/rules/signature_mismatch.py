from collections.abc import Iterator

from omppd.lint.report import Finding, found_in
from omppd.lint.rules.rule import Rule
from omppd.syntax.tokens import Tokens
from omppd.syntax.types import SpelledType, SpelledTypes, same_type
from omppd.unit.passes import Passes, PassText
from omppd.variants.rewriting.signatures import SignatureCheck


def check(passes: Passes) -> Iterator[Finding]:
    """With a compiler, the trial build judges every variant whose type is not plainly its base's."""
    if not passes.configuration.has_compiler:
        for text in passes.texts:
            verdicts = verdicts_on_signatures(text)
            yield from (found_in(text, each.diagnostic()) for each, is_same in verdicts.items() if is_same is False)


def verdicts_on_signatures(text: PassText) -> dict[SignatureCheck, bool | None]:
    """Whether each variant has its base's type. None where only a compiler can tell."""
    types, verdicts = SpelledTypes(text.written), {}

    def type_of(head: str) -> SpelledType:
        tokens = Tokens(head, text.written.dialect)
        return types.of(tokens, 0, tokens.count)

    for each in text.checks:
        variant, base = each.heads
        found = {head == base or same_type(type_of(head), type_of(base)) for head in (variant, *each.namesakes)}
        verdicts[each] = next(verdict for verdict in (True, None, False) if verdict in found)
    return verdicts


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
