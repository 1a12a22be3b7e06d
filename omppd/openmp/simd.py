"""The properties of the `simd` trait, which are clauses of the loop or the clone that a selector asks for."""

from collections.abc import Iterator, Sequence

from omppd.openmp.directive import Clause, parse_clauses, split_outside_brackets
from omppd.openmp.expression import constant_value
from omppd.openmp.model import BadSelector

_WITH_ARGUMENT = ("simdlen", "aligned", "uniform", "linear")
_WITHOUT_ARGUMENT = ("inbranch", "notinbranch")


def clauses_of(properties: Sequence[str]) -> list[Clause]:
    clauses, rest = parse_clauses(",".join(properties))
    for name, argument in [*clauses, Clause(rest)] if rest else clauses:
        if name not in (_WITH_ARGUMENT if argument else _WITHOUT_ARGUMENT):
            raise BadSelector(f"'{Clause(name, argument)}' is no clause of 'declare simd'")
    return clauses


def numbers_in(clauses: Sequence[Clause]) -> list[str]:
    """The expressions for the length, the alignments and the steps."""
    return list(dict.fromkeys(number for _, _, number in _facts(clauses) if number))


def with_number(clause: Clause, expression: str, value: int) -> Clause:
    *items, last = split_outside_brackets(clause.argument or "", ":")
    return clause._replace(argument=":".join([*items, str(value)])) if last == expression else clause


def fits(wanted: Sequence[Clause], given: Sequence[Clause]) -> bool:
    numbers = {(name, item): number for name, item, number in _facts(given)}
    return all(
        (name, item) in numbers and _number_fits(name, number, numbers[name, item])
        for name, item, number in _facts(wanted)
    )


def _facts(clauses: Sequence[Clause]) -> Iterator[tuple[str, str, str]]:
    """`aligned(a, b: 32)` gives ("aligned", "a", "32") and ("aligned", "b", "32")."""
    for name, argument in clauses:
        if name == "simdlen" or name in _WITHOUT_ARGUMENT:
            yield name, "", argument or ""
        elif name in _WITH_ARGUMENT:
            items, *numbers = split_outside_brackets(argument or "", ":")
            number = "".join(numbers) or ("1" if name == "linear" else "")
            yield from ((name, item, number) for item in split_outside_brackets(items, ","))


def _number_fits(name: str, wanted: str, given: str) -> bool:
    if "".join(wanted.split()) == "".join(given.split()):
        return True
    if not wanted or not given:
        return False
    mine, theirs = constant_value(wanted), constant_value(given)
    if mine is None or theirs is None:
        if name == "linear":
            return False
        raise BadSelector(f"omppd cannot compare {name} '{wanted}' with '{given}' here; spell them alike")
    if name == "linear" or not mine or not theirs:
        return mine == theirs
    return theirs % mine == 0 if name == "simdlen" else mine % theirs == 0
