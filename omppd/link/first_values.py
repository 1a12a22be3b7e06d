"""A device's variable starts with the host's value if its initializer calls a function that is not `declare target`.
Only the link can see that another unit gives devices that function after all, with another meaning.
"""

from collections.abc import Iterator, Sequence

from omppd.abi.dwarf_index import unmangled_name
from omppd.kernels.markers import HOSTS_CALL, INITIALIZERS_SECTION
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.toolchains.interface import LinkTarget, LinkUnit


def doubtful_first_values(units: Sequence[LinkUnit], target: LinkTarget) -> Iterator[Diagnostic]:
    for unit in (unit for unit in units if not unit.is_shared and unit.elf.find(INITIALIZERS_SECTION)):
        marks = (symbol.name for symbol in unit.elf.symbols if symbol.name.startswith(HOSTS_CALL))
        for name in sorted({mark.removeprefix(HOSTS_CALL) for mark in marks}):
            others = [other for other in units if other is not unit and other.serves(target)]
            if definer := _differing_definer(name, others, target):
                text = f"an initializer calls '{name}' on the host alone, but {definer.name} may give devices another"
                note = Note(f"put this file's declaration of '{name}' under '#pragma omp declare target'")
                yield Diagnostic("unsupported", text, Location(unit.manifest.source), (note,), names=(name,))


def _differing_definer(name: str, units: Sequence[LinkUnit], target: LinkTarget) -> LinkUnit | None:
    """One that differs by target, among those that define the function for a device and those that they need."""
    reached = [unit for unit in units if name in map(unmangled_name, unit.code_for(target).defines)]
    for unit in reached:
        if not unit.manifest.generic:
            return unit
        needs = set(unit.code_for(target).needs)
        reached += [
            each for each in units if each not in reached and not needs.isdisjoint(each.code_for(target).defines)
        ]
    return None
