"""Variables that a GPU's OpenMP image and its OpenACC image both hold. libgomp takes each host address once."""

from collections.abc import Sequence

from omppd.abi.demangling import demangled
from omppd.support.diagnostics import unsupported
from omppd.toolchains.gcc.link.gpu_image import GpuImage
from omppd.toolchains.gcc.link.rows import Row, variable_row
from omppd.toolchains.interface import LinkUnit


def without_shared_variables(images: Sequence[GpuImage], units: Sequence[LinkUnit]) -> list[GpuImage]:
    """A target's second image keeps its own copy of a constant. Any other variable cannot be in both."""
    if len({image.target for image in images}) == len(images):
        return list(images)
    owners = {variable_row(unit, index): unit for unit in units for index in range(len(unit.manifest.variables))}
    seen: set[tuple[str, Row | str]] = set()
    separated = []
    for image in images:
        rows = list(image.table.variables)
        for position, row in enumerate(rows):
            if not row.table:
                continue
            unit = owners[row]
            entry = unit.manifest.variables[row.position]
            identity = (image.target.label, row if entry.is_local else entry.symbol)
            if identity in seen and not _is_constant(unit, entry.symbol):
                raise unsupported(
                    f"OpenMP kernels and OpenACC kernels both need {unit.name}, and their two images for"
                    f" {image.target.label} cannot share its variable '{demangled(entry.symbol)}'",
                    "pass it to the kernels as an argument",
                )
            if identity in seen:
                rows[position] = Row(size=row.size)
            seen.add(identity)
        separated.append(image._replace(table=image.table._replace(variables=rows)))
    return separated


def _is_constant(unit: LinkUnit, name: str) -> bool:
    sections = unit.elf.sections
    homes = [
        sections[symbol.section]
        for symbol in unit.elf.symbols
        if symbol.name == name and symbol.section < len(sections)
    ]
    return bool(homes) and all(not home.writable or home.name.startswith(".data.rel.ro") for home in homes)
