"""Which of a device's variables have initializers that run, and what gives each its value there."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from omppd.build.questions import ask
from omppd.build.setup import Setup
from omppd.kernels.constants.device_copies import device_copies
from omppd.kernels.constants.differences import differences
from omppd.kernels.hints import device_stretches, likely_on_device
from omppd.kernels.initializers import (
    PROBE,
    DeviceVariable,
    can_construct,
    constants_read,
    declared_variables,
    initializer_edits,
    probes,
    seems_to_need_host,
    variables_read,
)
from omppd.kernels.sites import find_sites, named_variables
from omppd.support.diagnostics import Diagnostic, Note
from omppd.syntax.unit import Parsed
from omppd.targets.target import HOST

NO_CONSTANT = "does not have a constant initializer"


class Initializers:
    """It remembers the compiler's answers from round to round."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._is_needed = setup.unit.cxx and bool(setup.devices) and not setup.build.devices_run_initializers
        self._answers: dict[str, tuple[Parsed, list[DeviceVariable]]] = {}
        self._edited = cache(self._edit)

    def added(self, units: Mapping[str, Parsed]) -> tuple[dict[str, Parsed], list[Diagnostic]]:
        """With the refusals of the variables that device code would still read as zero.

        Every pass gets the kernel that runs the initializers if any pass needs it, since the host launches it for all.
        """
        if not self._is_needed:
            return dict(units), []
        labels = {unit.text: label for label, unit in units.items() if unit.text not in self._answers}
        found = self._setup.runner.map(lambda label: self._computed(units[label], label), labels.values())
        self._answers |= zip(labels, found, strict=True)
        answers = [self._answers[unit.text] for unit in units.values()]
        refusals = list(dict.fromkeys(refusal for answer in answers for refusal in _refusals(*answer)))
        if not any(can_construct(unit, variable) for unit, variables in answers for variable in variables):
            return dict(units), refusals
        host = units[HOST]
        copied = frozenset(
            name
            for name in _copied_names(*self._answers[host.text])
            if not any(differences(host, unit, with_bodies=True).may_differ([name]) for unit in units.values())
        )
        return {label: self._edited(unit.text, copied) for label, unit in units.items()}, refusals

    def _edit(self, text: str, copied_names: frozenset[str]) -> Parsed:
        unit, variables = self._answers[text]
        possible = [variable for variable in variables if can_construct(unit, variable)]
        copied = [variable for variable in possible if variable.name in copied_names]
        constructed = [variable for variable in possible if variable not in copied]
        return unit.edited(initializer_edits(unit, constructed, copied))

    def _computed(self, unit: Parsed, label: str) -> tuple[Parsed, list[DeviceVariable]]:
        """With the text in which the variables that their initializers read are the device's too."""
        variables = self._without_constant_ones(unit, label, declared_variables(unit))
        copied = _copied_names(unit, variables)
        constructed = [variable for variable in variables if variable.name not in copied]
        if read := dict.fromkeys([*constants_read(unit, constructed), *variables_read(unit, constructed)]):
            unit = unit.edited(device_copies(unit, read))
            variables = self._without_constant_ones(unit, label, declared_variables(unit))
        return unit, variables

    def _without_constant_ones(
        self, unit: Parsed, label: str, variables: Sequence[DeviceVariable]
    ) -> list[DeviceVariable]:
        if not variables:
            return []
        edits = list(probes(unit, variables, self._setup.build.constant_initializer))
        errors = [remark for remark in ask(self._setup.examiner(label), unit, edits) if NO_CONSTANT in remark.text]
        places = [error.tokens[0] for error in errors if error.tokens and PROBE not in error.text]
        return [
            each
            for number, each in enumerate(variables)
            if any(each.part.first <= place <= each.part.last for place in places)
            or any(f"{PROBE}{number}_" in error.text for error in errors)
        ]


def _refusals(unit: Parsed, variables: Sequence[DeviceVariable]) -> Iterator[Diagnostic]:
    for variable in variables:
        name = variable.name
        if not can_construct(unit, variable) and not _can_do_without(unit, name):
            text = f"device code reads '{name}', whose initializer runs when the program starts, and on the host alone"
            note = Note("make it 'constexpr', or pass it to the kernel as an argument")
            yield Diagnostic("unsupported", text, unit.tokens.location(variable.part.name), (note,), names=(name,))


def _copied_names(unit: Parsed, variables: Sequence[DeviceVariable]) -> frozenset[str]:
    """Those that get the host's value, because refusing an initializer that cannot run there would help nobody."""
    return frozenset(
        variable.name
        for variable in variables
        if not (variable.item.owner or variable.item.is_qualified)
        and _can_do_without(unit, variable.name)
        and seems_to_need_host(unit, variable)
    )


def _can_do_without(unit: Parsed, name: str) -> bool:
    """Whether the unit sends the variable to the device by itself, or its device code never names it."""
    if any(site.directive.moves_data and name in named_variables(site.directive) for site in find_sites(unit)):
        return True
    functions = [(item.body, item.last) for item in likely_on_device(unit) if item.body >= 0]
    return not any(name in unit.tokens.mentions(*stretch) for stretch in (*device_stretches(unit), *functions))
