"""The one call that a `dispatch` is about. The calls among its arguments are ordinary ones."""

from omppd.openmp.directive import Directive, parse_directive, split_outside_brackets
from omppd.openmp.expression import constant_value
from omppd.syntax.bodies.calls import after_arguments, arguments_of
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.declarators import starts_declaration
from omppd.syntax.lexer import names_in
from omppd.syntax.tokens import is_identifier
from omppd.syntax.unit import Parsed
from omppd.variants.setting import DispatchedCall

MARK = "#pragma omppd dispatch"  # what is left of one that omppd has lowered
DEVICE_CLAUSES = ("is_device_ptr", "has_device_addr")
_OPERATORS = frozenset("+ - * / % | && ? ,".split())


def callee_tokens(unit: Parsed, pragma: int) -> list[int]:
    """The name, if the call has one, and then its `(`. Nothing if the statement ends in no call."""
    tokens, words = unit.tokens, unit.tokens.words
    first, last = pragma + 1, statement_end(tokens, pragma + 1)
    if words[last] != ";" or words[last - 1] != ")" or words[first] in ("if", "for", "while", "do", "switch", "return"):
        return []
    opening = tokens.partner[last - 1]
    while opening == first or words[opening - 1] == "=":
        if words[tokens.partner[opening] - 1] != ")":
            return []
        first, opening = opening + 1, tokens.partner[tokens.partner[opening] - 1]
    names = [at for at in range(first, opening) if is_identifier(words[at]) and arguments_of(unit, at) == opening]
    operators = [at for at in range(max(first, opening - 4), opening) if words[at] == "operator"]
    return [*names, *operators, opening]


def has_more_than_call(unit: Parsed, pragma: int) -> bool:
    """Whether the statement is a declaration, or its last call is only an operand, as in `x = f(1) + f(2);`."""
    tokens = unit.tokens
    outermost = [tokens.words[index] for index in tokens.level(pragma + 1, statement_end(tokens, pragma + 1))]
    if "=" in outermost and starts_declaration(tokens, pragma + 1):
        return True
    if not {"<", "operator"}.isdisjoint(outermost):
        return False  # an operator's sign may be part of the callee's name
    assigned = " ".join(outermost).rpartition("=")[2]
    return not _OPERATORS.isdisjoint(assigned.replace("+ + ->", "").replace("- - ->", "").split())


def dispatched_calls(unit: Parsed) -> dict[int, DispatchedCall]:
    """By each of `callee_tokens`."""
    tokens, found = unit.tokens, dict[int, DispatchedCall]()
    for index in tokens.pragmas:
        is_lowered = tokens.words[index].startswith(MARK)
        directive = parse_directive(tokens.words[index].replace("omppd", "omp", 1)) if is_lowered else None
        directive = directive or tokens.directive(index)
        if not directive or directive.name != "dispatch" or not (callee := callee_tokens(unit, index)):
            continue
        wants_base = _holds(directive, "novariants")
        if wants_base or not _holds(directive, "nocontext"):
            call = DispatchedCall(is_lowered, wants_base, _on_device(unit, directive, callee[-1]))
            found |= dict.fromkeys(callee, call)
    return found


def _holds(directive: Directive, clause: str) -> bool:
    return any(map(constant_value, directive.arguments(clause)))


def _on_device(unit: Parsed, directive: Directive, opening: int) -> frozenset[int]:
    """The arguments that name an item, as `p + 1`, `this->p` and `all + (p - first)` do. The run time tells which
    of them are the device's addresses.
    """
    items = (item for listed in directive.arguments(*DEVICE_CLAUSES) for item in split_outside_brackets(listed, ","))
    names = {name for item in items for name in names_in(item.partition("[")[0])[-1:]}
    tokens, words = unit.tokens, unit.tokens.words
    positions, position, index = set(), 0, opening + 1
    while index < tokens.partner[opening]:
        if words[index] == "," and tokens.enclosing[index] == opening:
            position += 1
        elif words[index] in names:
            positions.add(position)
        if words[index] == "[":
            index = tokens.after(index)
        elif words[index] == "<" and words[index - 1] in unit.template_names | tokens.standard_words:
            index = max(index + 1, after_arguments(unit, index))
        else:
            index += 1
    return frozenset(positions)
