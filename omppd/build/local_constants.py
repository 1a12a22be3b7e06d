"""Asking the compilers for the values of a function's constants, and giving a device's text the host's."""

from collections.abc import Collection, Sequence

from omppd.build.fitting import Side
from omppd.build.questions import ask
from omppd.kernels.constants.conversions import arithmetic_type_in_c
from omppd.kernels.constants.declarations import Local, Stretch, expressions_of
from omppd.kernels.constants.host_values import Constant, Rewrite, find_constants, with_host_values
from omppd.kernels.constants.value_probes import Probe, Value, read_values, value_probes
from omppd.support.diagnostics import Place

_Values = dict[Probe, list[Value]]


def host_constants(host: Side, device: Side, closures: Collection[Place], label: str) -> Rewrite:
    """The edits of the device's text. A compiler runs only for a C++ constant that names something that differs."""
    constants = find_constants(host.unit, device.unit, closures)
    of_values = [Probe(expression) for constant in constants for expression in constant.doubtful or ()]
    converted = [constant for constant in constants if constant.may_be_converted and constant.doubtful is not None]
    of_types = [_type_probe(host, constant.on_host) for constant in converted]
    on_host = _values(host, of_values + of_types, must_compile=True)
    literals = {}
    for ((first, last), _), values in on_host.items():
        if len(values) == 1 and (literal := values[0].literal(host.unit.tokens.joined(range(first, last + 1)))):
            literals[first, last] = literal
    types = {}
    for constant, probe in zip(converted, of_types, strict=True):
        if spelled := _arithmetic_type(host, constant.on_host, on_host.get(probe, [])):
            types[probe.expression] = spelled
    # One literal cannot stand for an object, or for the values of several instances. They may be equal all the same.
    unspelled = [constant for constant in constants if not literals.keys() >= set(constant.doubtful or ())]
    equal = _equal_on_device(host, device, unspelled, on_host)
    retyped = _retyped_in_some_instance(host, device, converted, on_host)
    settled = []
    for constant in constants:
        if constant in retyped:
            settled.append(constant._replace(doubtful=None))
        elif constant not in equal:
            settled.append(constant)
        elif constant in converted:
            settled.append(constant._replace(doubtful=[]))
    return with_host_values(host.unit, device.unit, settled, literals, types, label)


def _type_probe(side: Side, local: Local) -> Probe:
    return Probe(expressions_of(side.unit.tokens, local)[0], local.name)


def _arithmetic_type(host: Side, local: Local, answers: list[Value]) -> str:
    if not host.unit.tokens.cxx:
        return arithmetic_type_in_c(host.unit, local)
    return answers[0].arithmetic_type if len(answers) == 1 else ""


def _retyped_in_some_instance(host: Side, device: Side, constants: list[Constant], on_host: _Values) -> list[Constant]:
    """No one spelling gives the host's type where a template's instances have several."""
    asked = [
        (constant, types)
        for constant in constants
        if len(types := on_host.get(_type_probe(host, constant.on_host), [])) > 1
    ]
    on_device = _values(device, [_type_probe(device, constant.on_device) for constant, _ in asked], must_compile=False)
    return [constant for constant, types in asked if types != on_device[_type_probe(device, constant.on_device)]]


def _values(side: Side, probes: Sequence[Probe], must_compile: bool) -> _Values:
    """An error keeps some templates from being instantiated, so their values would be missing."""
    if not probes or not side.unit.tokens.cxx:
        return {}
    remarks = ask(side.examine, side.unit, value_probes(side.unit.tokens, probes))
    if must_compile and any(remark.is_error for remark in remarks):
        return {}
    return read_values((remark.text for remark in remarks), probes)


def _equal_on_device(host: Side, device: Side, constants: list[Constant], on_host: _Values) -> list[Constant]:
    host_tokens, device_tokens = host.unit.tokens, device.unit.tokens
    pairs: dict[int, list[tuple[Stretch, Stretch]]] = {}
    for position, (mine, theirs, doubtful, _) in enumerate(constants):
        assert mine.initializer and theirs.initializer and doubtful
        answers = [on_host.get(Probe(expression)) for expression in doubtful]
        is_constant = all(values is not None and all(value.is_constant for value in values) for values in answers)
        if is_constant and host_tokens.spelling(*mine.initializer) == device_tokens.spelling(*theirs.initializer):
            both = zip(expressions_of(host_tokens, mine), expressions_of(device_tokens, theirs), strict=True)
            pairs[position] = [pair for pair in both if pair[0] in doubtful]
    probes = [Probe(theirs) for found in pairs.values() for _, theirs in found]
    on_device = _values(device, probes, must_compile=False)
    return [
        constants[position]
        for position, found in pairs.items()
        if all(on_host[Probe(mine)] == on_device.get(Probe(theirs)) for mine, theirs in found)
    ]
