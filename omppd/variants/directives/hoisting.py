"""A condition that is tested ahead of the construct around its metadirective, where no `if` may stand between them.

    #pragma omp target                                        if (c) { #pragma omp target
    #pragma omp metadirective when(user={condition(c)}: …)             #pragma omp metadirective when(…(1)}: …) …
    …                                                         } else { the same with 0 }

Every pass gets both copies whatever it will choose in them, so all have the same kernels.
"""

from collections.abc import Iterator

from omppd.openmp.directive import Clause, Directive, split_outside_brackets
from omppd.openmp.expression import constant_value, free_names
from omppd.syntax.lexer import names_in
from omppd.syntax.tokens import Tokens

_TRANSFORMATIONS = ("tile", "unroll", "reverse", "interchange", "stripe", "fuse")
_GIVE_VALUES = ("firstprivate", "is_device_ptr", "has_device_addr")
_MAP_TYPES = {"to": "to", "tofrom": "to", "from": "alloc", "alloc": "alloc"}


def anchor_of(tokens: Tokens, index: int, may_be_teams: bool, is_constant: bool) -> int:
    """The outermost directive that needs this one to follow it directly. The directive itself if there is none."""
    before, loops = index - 1, 0
    while True:
        if tokens.words[before] == "{":
            before -= 1
        elif tokens.words[before] == ")" and tokens.words[tokens.partner_or(before, 0) - 1] == "for":
            before, loops = tokens.partner[before] - 2, loops + 1
        else:
            break
    outer = tokens.directive(before)
    if not outer or not outer.governs_statement:
        return index
    if outer.name == "target":
        return before if may_be_teams and not loops else index
    depths = _depths(outer)
    if not any(is_constant if depth is None else depth > loops for depth in depths):
        return index
    return anchor_of(tokens, before, outer.words[0] == "teams", is_constant)


def may_stand_in_nest(directive: Directive | None) -> bool:
    return not directive or directive.name in _TRANSFORMATIONS


def _depths(directive: Directive) -> list[int | None]:
    """How many loops each of its parts takes. None if that is no literal."""
    if not directive.governs_loop and directive.name not in _TRANSFORMATIONS:
        return []
    sizes = [len(split_outside_brackets(listed, ",")) for listed in directive.arguments("sizes")]
    return [1, *sizes, *(constant_value(count) for count in directive.arguments("collapse", "ordered") if count)]


def evaluated_once(kernel: Directive) -> tuple[str, Directive]:
    """Declarations that hold the values of its `device` and `if`, and the directive with those in their place."""
    declarations, clauses = [], []
    for position, clause in enumerate(kernel.clauses):
        if clause.name in ("device", "if") and "omppd_clause" not in str(clause):
            *modifiers, value = _with_modifier(clause)
            name = f"omppd_clause_{position}"
            declarations.append(f"int {name} = {'!!' if clause.name == 'if' else ''}({value});")
            clause = Clause(clause.name, ": ".join([*modifiers, name]))
        clauses.append(clause)
    return " ".join(declarations), kernel._replace(clauses=tuple(clauses))


def _with_modifier(clause: Clause) -> list[str]:
    first, *rest = split_outside_brackets(clause.argument or "", ":")
    return [first, ":".join(rest)] if rest and first.isidentifier() else [clause.argument or ""]


def asking_kernel(kernel: Directive, condition: str, answer: str) -> Directive:
    """It runs where `kernel` would, and gives `condition` the values that it would have there."""
    clauses = [*_for_condition(kernel, free_names(condition)), Clause("map", f"from: {answer}")]
    return Directive("omp", ("target",), None, tuple(clauses))


def _for_condition(kernel: Directive, names: frozenset[str]) -> Iterator[Clause]:
    for clause in kernel.clauses:
        argument = clause.argument or ""
        is_about_launch = clause.name == "if" and _with_modifier(clause)[:-1] in ([], ["target"])
        copies_in = clause.name == "defaultmap" and argument.startswith("to")
        if clause.name in ("device", "depend") or is_about_launch or copies_in:
            yield clause
        elif clause.name == "map" or clause.name in _GIVE_VALUES:
            *modifiers, listed = split_outside_brackets(argument, ":")
            items = [item for item in split_outside_brackets(listed, ",") if names.intersection(names_in(item)[:1])]
            prefix = _copying_in_only("".join(modifiers)) if clause.name == "map" else ""
            if items:
                yield Clause(clause.name, prefix + ", ".join(items))


def _copying_in_only(modifiers: str) -> str:
    words = [word for word in split_outside_brackets(modifiers.replace("always ", "always,"), ",") if word]
    kind = next((_MAP_TYPES[word] for word in words if word in _MAP_TYPES), "to")
    return ", ".join([*(word for word in words if word not in _MAP_TYPES), kind]) + ": "
