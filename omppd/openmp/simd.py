"""The properties of the `simd` trait, which are clauses of the loop or the clone that a selector asks for."""

from collections.abc import Iterator, Mapping, Sequence

from omppd.openmp.directive import Clause, parse_clauses, split_outside_brackets
from omppd.openmp.expression import constant_value, with_names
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


def renamed(clauses: Sequence[Clause], names: Mapping[str, str]) -> list[Clause]:
    """With other names for the variables that they are about."""
    return [clause._replace(argument=clause.argument and with_names(clause.argument, names)) for clause in clauses]


def with_number(clause: Clause, expression: str, value: int) -> Clause:
    *items, last = split_outside_brackets(clause.argument or "", ":")
    return clause._replace(argument=":".join([*items, str(value)])) if last == expression else clause


def fit(wanted: Sequence[Clause], given: Sequence[Clause]) -> str | None:
    """None if they do not fit. Else what must hold of the numbers that are no literals, as a template's are not."""
    numbers = {(name, item): number for name, item, number in _facts(given)}
    tests = []
    for name, item, number in _facts(wanted):
        test = _test(name, number, numbers[name, item]) if (name, item) in numbers else "0"
        if (value := constant_value(test)) is None:
            tests.append(test)
        elif not value:
            return None
    return " && ".join(tests)


def _facts(clauses: Sequence[Clause]) -> Iterator[tuple[str, str, str]]:
    """`aligned(a, b: 32)` gives ("aligned", "a", "32") and ("aligned", "b", "32")."""
    for name, argument in clauses:
        if name == "simdlen" or name in _WITHOUT_ARGUMENT:
            yield name, "", argument or ""
        elif name in _WITH_ARGUMENT:
            items, *numbers = split_outside_brackets(argument or "", ":")
            number = "".join(numbers) or ("1" if name == "linear" else "")
            yield from ((name, item, number) for item in split_outside_brackets(items, ","))


def _test(name: str, wanted: str, given: str) -> str:
    if "".join(wanted.split()) == "".join(given.split()):
        return "1"
    if not wanted or not given or 0 in (constant_value(wanted), constant_value(given)):
        return "0"
    if name == "linear":
        # A step may be a variable.
        return str(int(constant_value(wanted) is not None and constant_value(wanted) == constant_value(given)))
    return f"({given}) % ({wanted}) == 0" if name == "simdlen" else f"({wanted}) % ({given}) == 0"
