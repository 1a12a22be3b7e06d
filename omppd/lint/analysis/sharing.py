"""Whether the threads that write a scalar share it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omppd.kernels.sites import base_variable, list_items
from omppd.openmp.directive import Directive, split_outside_brackets
from omppd.openmp.expression import constant_value
from omppd.support.patterns import lazy_pattern
from omppd.syntax.bodies.scopes import local_declarator
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.lexer import names_in
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed

SHARED, PRIVATE, REDUCED = "shared", "private", "reduced"
STARTS_THREADS = frozenset({"parallel", "teams"})
_ASSIGNMENT = lazy_pattern(r"[-+*/%&|^]?=")
_ONE_AT_A_TIME = {"atomic", "critical", "single", "ordered"}


class _Construct(NamedTuple):
    token: int
    last: int
    directive: Directive


class Write(NamedTuple):
    name: str
    token: int
    function: Item
    sharing: str
    directive: int  # the token of the one that decides it


def writes(unit: Parsed) -> Iterator[Write]:
    """Each assignment to a plain variable that several threads may run at once."""
    tokens = unit.tokens
    constructs = [
        _Construct(index, statement_end(tokens, index), directive)
        for index in tokens.pragmas
        if (directive := tokens.directive(index)) and directive.model == "omp" and directive.governs_statement
    ]
    nests: list[list[_Construct]] = []
    for construct in constructs:
        if not nests or construct.token > nests[-1][0].last:
            nests.append([])
        nests[-1].append(construct)
    for nest in nests:
        if function := unit.item_at(nest[0].token):
            yield from _writes_in(tokens, function, nest)


def _writes_in(tokens: Tokens, function: Item, nest: list[_Construct]) -> Iterator[Write]:
    declared: dict[str, list[tuple[int, int]]] = {}
    inside = range(nest[0].token, nest[0].last)
    written = [index for index in inside if _is_written(tokens, index)]
    names = {tokens.words[index] for index in written}
    for index in inside:
        if tokens.words[index] in names and (local := local_declarator(tokens, function, index)):
            declared.setdefault(tokens.words[index], []).append((index, local[1]))
    for index in written:
        name = tokens.words[index]
        declaration = max((first for first, last in declared.get(name, ()) if first <= index <= last), default=-1)
        enclosing = [construct for construct in reversed(nest) if construct.token < index <= construct.last]
        if verdict := _sharing(tokens, name, declaration, enclosing):
            yield Write(name, index, function, *verdict)


def _is_written(tokens: Tokens, index: int) -> bool:
    words, text = tokens.words, tokens.text
    if not is_identifier(words[index]) or words[index - 1] in (".", "->", "::"):
        return False
    if words[index + 1] in ("+", "-") and text.startswith(words[index + 1] * 2, tokens.starts[index + 1]):
        return True
    if words[index - 1] in ("+", "-") and text.startswith(words[index - 1] * 2, tokens.starts[index - 2]):
        return words[index + 1] not in ("[", ".", "->", "(")
    is_shift = words[index + 1 : index + 3] in (["<<", "="], [">", ">="])
    return words[index - 1] != "*" and (is_shift or bool(_ASSIGNMENT.fullmatch(words[index + 1])))


def _sharing(tokens: Tokens, name: str, declaration: int, enclosing: Sequence[_Construct]) -> tuple[str, int] | None:
    """`enclosing` is innermost first. None if one thread runs the write."""
    verdict: tuple[str, int] | None = None
    # In `parallel` + `for reduction(+: x)`, the reduction covers the threads of that one `parallel`.
    covers_next_fork = False
    for construct in enclosing:
        directive = construct.directive
        forks = not STARTS_THREADS.isdisjoint(directive.words)
        if not _ONE_AT_A_TIME.isdisjoint(directive.words) or directive.name in ("master", "masked"):
            return None
        if declaration > construct.token or _is_private(tokens, construct, name):
            return verdict or (PRIVATE, construct.token)
        if name in _listed(directive, "reduction", "in_reduction"):
            verdict, covers_next_fork = (REDUCED, construct.token), not forks and directive.name != "simd"
        elif forks and not covers_next_fork:
            return SHARED, construct.token
        elif forks:
            covers_next_fork = False
        elif directive.words[0].startswith("task") and directive.name != "taskgroup":
            return None
        if directive.is_kernel:
            break
    return verdict


def _listed(directive: Directive, *clauses: str) -> set[str]:
    return {base_variable(item) for argument in directive.arguments(*clauses) for item in list_items(argument)[1]}


def _is_private(tokens: Tokens, construct: _Construct, name: str) -> bool:
    directive = construct.directive
    linear = [split_outside_brackets(argument, ":")[0] for argument in directive.arguments("linear")]
    by_default = any(kind.endswith("private") for kind in directive.arguments("default"))
    return (
        name in _listed(directive, "private", "firstprivate", "lastprivate")
        or any(name in names_in(listed) for listed in linear)
        or (by_default and name not in _listed(directive, "shared", "reduction"))
        or (directive.governs_loop and name in _loop_variables(tokens, construct))
    )


def _loop_variables(tokens: Tokens, construct: _Construct) -> list[str]:
    """Of the loops that a directive governs, which OpenMP makes private by itself."""
    counts = [constant_value(count) for count in construct.directive.arguments("collapse", "ordered") if count]
    loops = [index for index in range(construct.token, construct.last) if tokens.words[index] == "for"]
    depth = len(loops) if None in counts else max([1, *filter(None, counts)])
    return [tokens.words[index + 2] for index in loops[:depth]]
