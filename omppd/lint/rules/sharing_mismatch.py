from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from omppd.lint.analysis.sharing import PRIVATE, SHARED, STARTS_THREADS, writes
from omppd.lint.report import Finding, found_in
from omppd.lint.rules.rule import Rule
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.unit.passes import Passes, PassText
from omppd.variants.families import GENERATED_SUFFIX


class _TargetWrite(NamedTuple):
    """One write, as one target runs it."""

    text: PassText
    function: Location
    write: Location
    directive: Location
    sharing: str


def check(passes: Passes) -> Iterator[Finding]:
    directives = {
        word for text in passes.texts for name in text.lowered.tokens.directive_names for word in name.split()
    }
    if directives.isdisjoint(STARTS_THREADS):
        return
    versions: dict[tuple[str, str], list[_TargetWrite]] = defaultdict(list)
    for text in passes.texts:
        for key, version in _versions(text):
            versions[key].append(version)
    with_variants = {family.name for text in passes.texts for family in text.families}
    for (function, name), found in versions.items():
        guarded = [version for version in found if version.sharing != SHARED]
        for shared in (version for version in found if version.sharing == SHARED):
            partners = (
                other for other in guarded if _are_alternatives(shared, other, function in with_variants, found)
            )
            if partner := next(partners, None):
                yield found_in(shared.text, _diagnostic(name, shared, partner))


def _versions(text: PassText) -> Iterator[tuple[tuple[str, str], _TargetWrite]]:
    """By the name of the base function, and of the variable."""
    unit = text.lowered
    bases = {variant.name: family.name for family in text.families for variant in family.variants}
    for write in writes(unit):
        function = bases.get(write.function.name) or GENERATED_SUFFIX.sub("", write.function.name)
        places = (
            unit.tokens.location(index)._replace(column=1)
            for index in (write.function.last, write.token, write.directive)
        )
        yield (function, write.name), _TargetWrite(text, next(places), next(places), next(places), write.sharing)


def _are_alternatives(
    shared: _TargetWrite, other: _TargetWrite, has_variants: bool, versions: list[_TargetWrite]
) -> bool:
    """One statement in two passes; or a statement that stands in for the other, in a variant or under an `#if`."""

    def has(text: PassText, version: _TargetWrite) -> bool:
        return any(found.text is text and found.write == version.write for found in versions)

    if shared.function != other.function:
        return has_variants
    if shared.write == other.write:
        # A macro can put two loops on one line. Then the other pass has the shared one too.
        both_ways = (found.text is other.text and found[1:] == shared[1:] for found in versions)
        return shared.text is not other.text and not any(both_ways)
    return not has(shared.text, other) and not has(other.text, shared)


def _diagnostic(name: str, shared: _TargetWrite, other: _TargetWrite) -> Diagnostic:
    clause = f"private({name})" if other.sharing == PRIVATE else "the reduction clause"
    notes = (
        Note("every thread writes it here", shared.write),
        Note(f"this version, for {other.text.label}, has it {other.sharing}", other.directive),
        Note(f"add {clause} to the version that lacks it"),
    )
    problem = f"'{name}' is shared in this version of the loop, but {other.sharing} in another"
    return Diagnostic(RULE.name, problem, shared.directive, notes, "warning", (name,))


RULE = Rule(
    name="sharing-mismatch",
    severity="warning",
    in_a_build="not checked",
    finds="A scalar that a loop writes, private or reduced on one target and shared on another.",
    why="""
        The target that shares it has a data race, which no test on the other can show. The versions of a loop may
        come from a metadirective, from `#if`, from a macro or from a function's variants.
    """,
    example="""
        void total(int n, const float *x, float *out) {
          float sum = 0;
          #pragma omp target map(to: x[0:n]) map(sum)
          #pragma omp metadirective when(device={kind(gpu)}: teams distribute) default(parallel for reduction(+: sum))
          for (int i = 0; i < n; i++) sum += x[i];
          *out = sum;
        }
    """,
    remedy="""
        Give every version the clause, or declare a temporary inside the loop.
    """,
    check=check,
    points_at_name=False,
)
