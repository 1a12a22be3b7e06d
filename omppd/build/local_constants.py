"""Asking the compilers for the values of a function's constants, and giving a device's text the host's."""

from collections.abc import Collection, Sequence

from omppd.build.fitting import Side
from omppd.build.questions import ask
from omppd.kernels.constants.declarations import Stretch, expressions_of
from omppd.kernels.constants.host_values import Constant, Rewrite, find_constants, with_host_values
from omppd.kernels.constants.value_probes import Value, read_values, value_probes
from omppd.support.diagnostics import Place

_Values = dict[Stretch, list[Value]]


def host_constants(host: Side, device: Side, closures: Collection[Place], label: str) -> Rewrite:
    """The edits of the device's text. A compiler runs only for a C++ initializer that names something that differs."""
    constants = find_constants(host.unit, device.unit, closures)
    doubtful = [expression for constant in constants for expression in constant.doubtful or ()]
    on_host = _values(host, doubtful, must_compile=True)
    literals = {}
    for expression, values in on_host.items():
        spelled = host.unit.tokens.joined(range(expression[0], expression[1] + 1))
        if len(values) == 1 and (literal := values[0].literal(spelled)):
            literals[expression] = literal
    # One literal cannot stand for an object, or for the values of several instances. They may be equal all the same.
    unspelled = [constant for constant in constants if not literals.keys() >= set(constant.doubtful or ())]
    equal = _equal_on_device(host, device, unspelled, on_host)
    differing = [constant for constant in constants if constant not in equal]
    return with_host_values(host.unit, device.unit, differing, literals, label)


def _values(side: Side, expressions: Sequence[Stretch], must_compile: bool) -> _Values:
    """An error keeps some templates from being instantiated, so their values would be missing."""
    if not expressions or not side.unit.tokens.cxx:
        return {}
    remarks = ask(side.examine, side.unit, value_probes(side.unit.tokens, expressions))
    if must_compile and any(remark.is_error for remark in remarks):
        return {}
    return read_values((remark.text for remark in remarks), expressions)


def _equal_on_device(host: Side, device: Side, constants: list[Constant], on_host: _Values) -> list[Constant]:
    pairs: dict[int, list[tuple[Stretch, Stretch]]] = {}
    for position, (mine, theirs, doubtful) in enumerate(constants):
        assert mine.initializer and theirs.initializer and doubtful
        is_constant = all(
            expression in on_host and all(value.is_constant for value in on_host[expression]) for expression in doubtful
        )
        if is_constant and host.unit.tokens.spelling(*mine.initializer) == device.unit.tokens.spelling(
            *theirs.initializer
        ):
            both = zip(expressions_of(host.unit.tokens, mine), expressions_of(device.unit.tokens, theirs), strict=True)
            pairs[position] = [pair for pair in both if pair[0] in doubtful]
    on_device = _values(device, [theirs for found in pairs.values() for _, theirs in found], must_compile=False)
    return [
        constants[position]
        for position, found in pairs.items()
        if all(on_host[mine] == on_device.get(theirs) for mine, theirs in found)
    ]
