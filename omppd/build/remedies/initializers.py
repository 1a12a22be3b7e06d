"""Which of a device's variables have initializers that run, and what gives each its value there."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from omppd.build.questions import Remark, ask
from omppd.build.setup import Setup
from omppd.kernels.constants.device_copies import device_copies
from omppd.kernels.constants.differences import differences
from omppd.kernels.construction import can_construct
from omppd.kernels.destructors import has_endings, may_free_memory, needs_destruction
from omppd.kernels.initializer_effects import (
    functions_elsewhere,
    is_better_copied,
    may_strain_gpu,
    only_computes_from,
    only_makes_value,
    reads_hosts_state,
)
from omppd.kernels.initializers import (
    PROBE,
    DeviceVariable,
    asks_system,
    constants_read,
    declared_variables,
    holds_numbers,
    is_named_by_device_code,
    is_openacc,
    is_ordinary,
    names_reached,
    probes,
    reference_sign,
    seems_to_need_host,
    variables_read,
)
from omppd.kernels.sites import base_variable, find_sites, list_items, named_variables
from omppd.kernels.start_up import Work, shared_by_passes, start_up_edits
from omppd.kernels.start_up_functions import start_up_functions
from omppd.support.diagnostics import Diagnostic, Note
from omppd.support.text import Edit
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST

NO_CONSTANT = "does not have a constant initializer"


class _Computed(NamedTuple):
    unit: Parsed  # in which the variables that the initializers read are the device's too
    variables: list[DeviceVariable]  # whose initializers run; a template once for each instance


class Initializers:
    """It remembers the compiler's answers from round to round."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._is_needed = bool(setup.devices) and not setup.build.devices_run_initializers
        self._answers: dict[str, _Computed] = {}
        self._edited = cache(lambda unit, work, shared: unit.edited(start_up_edits(unit, work, shared)))

    def added(self, units: Mapping[str, Parsed]) -> tuple[dict[str, Parsed], list[Diagnostic]]:
        """With the refusals of the variables that device code would still read as zero.

        Every pass gets the kernel that runs the initializers if any pass needs it, since the host launches it for all.
        """
        if not self._is_needed:
            return dict(units), []
        labels = {unit.text: label for label, unit in units.items() if unit.text not in self._answers}
        found = self._setup.runner.map(lambda label: self._computed(units[label], label), labels.values())
        self._answers |= zip(labels, found, strict=True)
        answers = {label: self._answers[unit.text] for label, unit in units.items()}
        host = answers[HOST]
        copied = [
            variable
            for variable in _with_dependents(*host)
            if not any(
                differences(units[HOST], each, with_bodies=True).may_differ([variable.name]) for each in units.values()
            )
        ]
        works = {label: _work(answer, host, copied) for label, answer in answers.items()}
        refusals = [each for label in units for each in _refusals(answers[label], works[label], copied)]
        if copied or any(map(any, works.values())):
            shared = shared_by_passes(host.unit, works[HOST], copied, works.values())
            shared = shared._replace(hosts_calls=_hosts_calls(host.unit, copied))
            units = {label: self._edited(answers[label].unit, works[label], shared) for label in units}
        return dict(units), list(dict.fromkeys(refusals))

    def _computed(self, unit: Parsed, label: str) -> _Computed:
        if not unit.dialect.cxx:
            return _Computed(unit, [])
        variables = self._without_constant_ones(unit, label, declared_variables(unit))
        copied = _copied(unit, variables)
        constructed = [variable for variable in variables if variable not in copied]
        # GCC gives a device the variables that any initializer names, and its kernels then read those copies.
        used = [each for each in variables_read(unit, copied) if is_named_by_device_code(unit, each.name)]
        running = [*constructed, *used]
        others = ((each.item, each.name) for each in (*used, *variables_read(unit, running)))
        if read := dict.fromkeys([*constants_read(unit, running), *others]):
            unit = unit.edited(device_copies(unit, read))
            variables = self._without_constant_ones(unit, label, declared_variables(unit))
        return _Computed(unit, variables)

    def _without_constant_ones(
        self, unit: Parsed, label: str, variables: Sequence[DeviceVariable]
    ) -> list[DeviceVariable]:
        if not variables:
            return []
        edits = list(probes(unit, variables, self._setup.build.constant_initializer))
        remarks = ask(self._setup.examiner(label), unit, edits)
        errors = [remark for remark in remarks if NO_CONSTANT in remark.text]
        computed = [
            each._replace(instance=_instance(error.text) if each.item.is_template else "")
            for number, each in enumerate(variables)
            for error in errors
            if f"{PROBE}{number}_" in error.text
            or (PROBE not in error.text and error.tokens and each.part.first <= error.tokens[0] <= each.part.last)
        ]
        # The compiler's spelling may mean nothing here, as for a lambda, or another instance. Either draws an error.
        if uses := "".join(f"(void)&{each.instance}; " for each in computed if each.instance):
            edits.append(Edit(len(unit.text), len(unit.text), f"\nvoid {PROBE}instances() {{ {uses}}}\n"))
            if _error_count(ask(self._setup.examiner(label), unit, edits)) > _error_count(remarks):
                computed = [each._replace(instance="") for each in computed]
        return list(dict.fromkeys(computed))


def _instance(message: str) -> str:
    return message.partition(" variable '")[2].rpartition(f"' {NO_CONSTANT}")[0].replace("{anonymous}::", "")


def _error_count(remarks: Sequence[Remark]) -> int:
    return sum(remark.is_error for remark in remarks)


def _is_among(variable: DeviceVariable, others: Iterable[DeviceVariable]) -> bool:
    """They may be another pass's."""
    key = (variable.item.scope, variable.name, variable.instance)
    return any((other.item.scope, other.name, other.instance) == key for other in others)


def _work(answer: _Computed, host: _Computed, copied: Sequence[DeviceVariable]) -> Work:
    unit = answer.unit
    if is_openacc(unit):
        return Work()
    constructed = tuple(
        variable
        for variable in answer.variables
        if not _is_among(variable, copied)
        and (is_ordinary(unit, variable) or (can_construct(unit, variable) and not _is_hosts_affair(unit, variable)))
        # The host tells the device where a reference is kept.
        and (not reference_sign(unit, variable) or _is_among(variable, host.variables))
    )
    declared = declared_variables(unit) if unit.dialect.cxx else []
    constant = [each for each in declared if is_ordinary(unit, each) and not _is_among(each, answer.variables)]
    # A pointer that the device's own constructor did not set, or that a directive has replaced, is not its to free.
    destroyed = tuple(
        each
        for each in (*constructed, *constant)
        if needs_destruction(unit, each)
        and not ((each in constant or _is_overwritten(unit, each)) and may_free_memory(unit, each))
    )
    functions = tuple(each for each in start_up_functions(unit) if each.is_on_device)
    return Work(constructed, destroyed, functions, bool(destroyed) or has_endings(unit))


def _refusals(answer: _Computed, work: Work, copied: Sequence[DeviceVariable]) -> Iterator[Diagnostic]:
    unit = answer.unit
    for variable in answer.variables:
        name = variable.name
        if variable not in work.constructed and not _is_among(variable, copied) and not _can_do_without(unit, name):
            text = f"device code reads '{name}', whose initializer runs when the program starts, and on the host alone"
            note = Note("make it 'constexpr', or pass it to the kernel as an argument")
            yield Diagnostic("unsupported", text, unit.tokens.location(variable.part.name), (note,), names=(name,))


def _copied(unit: Parsed, variables: Sequence[DeviceVariable]) -> list[DeviceVariable]:
    """Those that get the host's value. That is what OpenACC's `copyin` asks for."""
    copyable = (variable for variable in variables if _is_copyable(unit, variable))
    return [each for each in copyable if is_openacc(unit) or _is_replaced(unit, each) or _is_hosts_affair(unit, each)]


def _is_replaced(unit: Parsed, variable: DeviceVariable) -> bool:
    """To run its initializer could only fail: it makes the host's value, or one that the unit sends anyway."""
    if holds_numbers(unit, variable) and reads_hosts_state(unit, variable):
        return True
    is_sent = _is_updated(unit, variable) and only_makes_value(unit, variable)
    is_same = holds_numbers(unit, variable) and is_better_copied(unit, variable)
    return (is_sent or is_same) and not needs_destruction(unit, variable)


def _hosts_calls(unit: Parsed, copied: Sequence[DeviceVariable]) -> tuple[str, ...]:
    """Other units' functions that are taken for the host's alone. The link checks that, unless the value is sent."""
    read = (each.item for each in copied if not _is_updated(unit, each))
    functions = (
        item for each in read for item in functions_elsewhere(unit, names_reached(unit, each.start, each.last))
    )
    return tuple(sorted({item.name for item in functions if item.name.isidentifier()}))


def _is_copyable(unit: Parsed, variable: DeviceVariable) -> bool:
    is_plain = not (variable.item.owner or variable.item.is_qualified or reference_sign(unit, variable))
    return is_plain and bool(variable.instance or not variable.item.is_template)


def _with_dependents(unit: Parsed, variables: Sequence[DeviceVariable]) -> list[DeviceVariable]:
    """Those that get the host's value, and those computed from them, which might follow a pointer of the host's."""
    copied = _copied(unit, variables)
    for variable in variables if copied else ():
        if variable not in copied and _is_copyable(unit, variable) and _follows_from(unit, variable, copied):
            copied.append(variable)
    return copied


def _follows_from(unit: Parsed, variable: DeviceVariable, copied: Sequence[DeviceVariable]) -> bool:
    """The host's value serves one that may hold pointers only if the program maps or updates it."""
    is_served = holds_numbers(unit, variable) or _is_overwritten(unit, variable)
    return is_served and only_computes_from(unit, variable, {each.name for each in copied})


def _is_hosts_affair(unit: Parsed, variable: DeviceVariable) -> bool:
    """Refusing such an initializer, which cannot or may not run on a device, would help nobody."""
    if _can_do_without(unit, variable.name) and seems_to_need_host(unit, variable):
        return True
    if holds_numbers(unit, variable) and asks_system(unit, variable):
        return True
    return _is_overwritten(unit, variable) and may_strain_gpu(unit, variable)


def _is_updated(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether the unit sends all of it to the device."""
    updates = (site.directive for site in find_sites(unit) if "update" in site.directive.words)
    sent = (item for each in updates for argument in each.arguments("to") for item in list_items(argument)[1])
    return variable.name in map(str.strip, sent)


def _is_overwritten(unit: Parsed, variable: DeviceVariable) -> bool:
    """Whether the unit sends all of it to the device, or maps what it or a member of it points to."""
    name, is_pointer = variable.name, unit.tokens.words[variable.part.name - 1] == "*"
    directives = [site.directive for site in find_sites(unit)]
    mapped = (item for each in directives for argument in each.arguments("map") for item in list_items(argument)[1])
    sections = (item for item in mapped if base_variable(item) == name and "[" in item)
    return _is_updated(unit, variable) or any(is_pointer or "." in item.partition("[")[0] for item in sections)


def _can_do_without(unit: Parsed, name: str) -> bool:
    """Whether the unit sends the variable to the device by itself, or its device code never names it."""
    is_moved = any(site.directive.moves_data and name in named_variables(site.directive) for site in find_sites(unit))
    return is_moved or not is_named_by_device_code(unit, name)
