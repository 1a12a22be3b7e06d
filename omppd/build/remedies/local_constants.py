"""Asking the compilers for the values of a function's constants, and giving a device's text the host's."""

from collections.abc import Iterator, Sequence

from omppd.build.questions import ask
from omppd.build.remedies.fitting import ExaminedText
from omppd.kernels.constants.branches import Branch, find_branches, refusal
from omppd.kernels.constants.conversions import arithmetic_type_in_c
from omppd.kernels.constants.declarations import Local, Stretch, expressions_of
from omppd.kernels.constants.doubts import Constant, find_constants
from omppd.kernels.constants.host_functions import Closures
from omppd.kernels.constants.host_values import Rewrite, marked, with_host_values
from omppd.kernels.constants.value_probes import BYTES, Probe, Value, read_values, type_probe, value_probe, value_probes

_Values = dict[Probe, list[Value]]


def host_constants(
    host: ExaminedText, device: ExaminedText, closures: Closures, label: str, trusts_names: bool
) -> Rewrite:
    """The edits of the device's text. A compiler runs only for a C++ constant that names something that differs."""
    constants = find_constants(host.unit, device.unit, closures, trusts_names)
    of_values = [
        value_probe(host.unit, constant.on_host, expression)
        for constant in constants
        for expression in constant.doubtful or ()
    ]
    converted = [constant for constant in constants if constant.may_be_converted and constant.doubtful is not None]
    of_types = [type_probe(host.unit, constant.on_host) for constant in converted]
    branches = list(find_branches(host.unit, device.unit, closures))
    of_branches = [_condition_probe(host, branch.on_host) for branch in branches]
    on_host = _values(host, of_values + of_types + of_branches, must_compile=True)
    literals = {}
    for probe, values in on_host.items():
        if len(values) == 1 and (literal := values[0].literal(probe.asked)):
            literals[probe.expression] = literal
    objects = dict(_object_literals(host, constants, on_host))
    literals |= objects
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
        if constant in retyped or (constant in converted and _is_constructed_unseen(host, constant, on_host)):
            settled.append(constant._replace(doubtful=None))
        elif constant not in equal:
            settled.append(constant)
        elif constant in converted:
            settled.append(constant._replace(doubtful=[]))
    rewrite = with_host_values(host.unit, device.unit, settled, literals, types, label)
    if objects:
        rewrite.edits.append(device.unit.tokens.quietly_before(0, BYTES))
    chosen = _host_choices(host, device, branches, on_host, label)
    rewrite.edits.extend(device.unit.tokens.blank(*branch.on_device, value) for branch, value in chosen.items())
    markers = [*(constant.marker for constant in settled), *(branch.marker for branch in chosen)]
    for body, marker in dict.fromkeys(filter(None, markers)):
        rewrite.edits.extend(marked(device.unit, body, marker))
    return rewrite


def _object_literals(host: ExaminedText, constants: list[Constant], on_host: _Values) -> Iterator[tuple[Stretch, str]]:
    """The host's bytes for each initializer that is one small object, of a type that is the same for the device."""
    for constant in constants:
        local = constant.on_host
        if local.initializer and constant.doubtful == [local.initializer] and not constant.may_be_converted:
            values = on_host.get(value_probe(host.unit, local, local.initializer), [])
            if len(values) == 1 and (literal := values[0].object_literal(local.name)):
                yield local.initializer, literal


def _condition_probe(side: ExaminedText, condition: Stretch) -> Probe:
    return Probe(condition, f"static_cast<bool>({side.unit.tokens.joined(range(condition[0], condition[1] + 1))})")


def _host_choices(
    host: ExaminedText, device: ExaminedText, branches: list[Branch], on_host: _Values, label: str
) -> dict[Branch, str]:
    """`true` or `false` for each. Where a template's instances choose differently, the device's must do the same."""
    answers = {branch: on_host.get(_condition_probe(host, branch.on_host), []) for branch in branches}
    mixed = [branch for branch, values in answers.items() if len(values) > 1]
    on_device = _values(device, [_condition_probe(device, branch.on_device) for branch in mixed], must_compile=False)
    for branch in mixed:
        if answers[branch] != on_device[_condition_probe(device, branch.on_device)]:
            raise refusal(device.unit, branch, label)
    single = {branch: values[0] for branch, values in answers.items() if len(values) == 1 and values[0].is_constant}
    return {branch: "true" if value.bits else "false" for branch, value in single.items()}


def _arithmetic_type(host: ExaminedText, local: Local, answers: list[Value]) -> str:
    if not host.unit.tokens.cxx:
        return arithmetic_type_in_c(host.unit, local)
    return answers[0].arithmetic_type if len(answers) == 1 else ""


def _is_constructed_unseen(host: ExaminedText, constant: Constant, on_host: _Values) -> bool:
    """As `const T tile{1};` is, if `T` is a class. In `= T::make()`, a probe sees the finished object."""
    if not constant.has_generic_type or constant.doubtful == [constant.on_host.initializer]:
        return False
    return any(value.is_object for value in on_host.get(type_probe(host.unit, constant.on_host), []))


def _retyped_in_some_instance(
    host: ExaminedText, device: ExaminedText, constants: list[Constant], on_host: _Values
) -> list[Constant]:
    """No one spelling gives the host's type where a template's instances have several."""
    asked = [
        (constant, types)
        for constant in constants
        if len(types := on_host.get(type_probe(host.unit, constant.on_host), [])) > 1
    ]
    on_device = _values(
        device, [type_probe(device.unit, constant.on_device) for constant, _ in asked], must_compile=False
    )
    return [constant for constant, types in asked if types != on_device[type_probe(device.unit, constant.on_device)]]


def _values(side: ExaminedText, probes: Sequence[Probe], must_compile: bool) -> _Values:
    """An error keeps some templates from being instantiated, so their values would be missing."""
    if not probes or not side.unit.tokens.cxx:
        return {}
    remarks = ask(side.examine, side.unit, value_probes(side.unit.tokens, probes))
    if must_compile and any(remark.is_error for remark in remarks):
        return {}
    return read_values((remark.text for remark in remarks), probes)


def _equal_on_device(
    host: ExaminedText, device: ExaminedText, constants: list[Constant], on_host: _Values
) -> list[Constant]:
    comparable = [constant for constant in constants if _can_compare(host, device, constant, on_host)]
    pairs = [_probes_of_both(host, device, constant) for constant in comparable]
    on_device = _values(device, [theirs for found in pairs for _, theirs in found], must_compile=False)
    return [
        constant
        for constant, found in zip(comparable, pairs, strict=True)
        if all(on_host[mine] == on_device[theirs] for mine, theirs in found)
    ]


def _can_compare(host: ExaminedText, device: ExaminedText, constant: Constant, on_host: _Values) -> bool:
    mine, theirs = constant.on_host, constant.on_device
    assert mine.initializer and theirs.initializer and constant.doubtful
    if host.unit.tokens.spelling(*mine.initializer) != device.unit.tokens.spelling(*theirs.initializer):
        return False
    for expression in constant.doubtful:
        values = on_host.get(value_probe(host.unit, mine, expression))
        if values is None or not all(value.is_constant for value in values):
            return False
        # Equal objects in a list may still be converted to different numbers.
        if expression != mine.initializer and any(value.is_object for value in values):
            return False
    return True


def _probes_of_both(host: ExaminedText, device: ExaminedText, constant: Constant) -> list[tuple[Probe, Probe]]:
    mine, theirs = constant.on_host, constant.on_device
    both = zip(expressions_of(host.unit.tokens, mine), expressions_of(device.unit.tokens, theirs), strict=True)
    return [
        (value_probe(host.unit, mine, on_host), value_probe(device.unit, theirs, on_device))
        for on_host, on_device in both
        if on_host in (constant.doubtful or ())
    ]
