"""The C text that describes a link's images to the run time."""

from collections.abc import Mapping, Sequence

from omppd.support.text import c_string
from omppd.targets.isas import processor_of
from omppd.toolchains.assembly import in_c, included_bytes
from omppd.toolchains.gcc.architectures import Gpu
from omppd.toolchains.gcc.link.c_tables import array, table_definition
from omppd.toolchains.gcc.link.gpu_image import GpuImage
from omppd.toolchains.gcc.link.rows import HostTable
from omppd.toolchains.gcc.sections import TABLES, table_symbol
from omppd.toolchains.interface import LinkUnit


def _included(name: str, path: str) -> str:
    declarations = f"extern OMPPD_HIDDEN const char omppd_{name}[], omppd_{name}_end[];\n"
    return in_c(included_bytes(f"omppd_{name}", path)) + declarations


def _blob(name: str) -> str:
    return f"{{omppd_{name}, omppd_{name}_end}}"


def hidden_symbols(units: Sequence[LinkUnit]) -> str:
    """So that a shared library exports none of the symbols that omppd gave its objects."""
    ours = {table_symbol(table, unit.manifest.id) for unit in units for table in TABLES}
    defined = {symbol.name for elf in {unit.elf for unit in units} for symbol in elf.symbols if symbol.section}
    return in_c("".join(f".hidden {name}\n" for name in sorted(ours & defined)))


def gpu_glue(images: Sequence[GpuImage], gates: Mapping[Gpu, str], needs_image: bool) -> str:
    """`gates` are paths."""
    pieces, makers = [], []
    for image in images:
        fields = f"&{image.name}_table, {image.gpu.device_type}, {_processor(image)}"
        pieces.append(table_definition(f"{image.name}_table", image.table))
        pieces.append(f"OMPPD_HIDDEN struct omppd_gpu {image.name} = {{{fields}}};\n")
    for gpu, path in gates.items():
        name, isas = f"gate_{gpu.plugin}", "".join(f"{_processor(image)}, " for image in images if image.gpu is gpu)
        pieces += [_included(name, path), f"static const char *const {name}_isas[] = {{{isas}0}};\n"]
        makers.append(f'{{"libgomp-plugin-{gpu.plugin}.so.1", {gpu.device_type}, {_blob(name)}, {name}_isas}}')
    listed = "".join(f"&{image.name}, " for image in images)
    return (
        "".join(pieces)
        + f"OMPPD_HIDDEN struct omppd_gpu *const omppd_gpus[] = {{{listed}0}};\n"
        + array("OMPPD_HIDDEN const struct omppd_maker omppd_makers", makers)
        + f"OMPPD_HIDDEN const _Bool omppd_needs_image = {int(needs_image)};\n"
    )


def _processor(image: GpuImage) -> str:
    return c_string(processor_of(image.target.isa))


def _count(number: int | None) -> str:
    return "OMPPD_AS_ON_HOST" if number is None else str(number)


def launch_glue(images: Sequence[GpuImage]) -> str:
    """Empty if every launch is as the host pass asks."""
    launches = []
    for image in images:
        # The run time asks whether a spare variable is on a device, to learn whether that device runs this image. Each
        # pass of a device's own has at least one: the mark at the start of its variables.
        spares = [position for position, row in enumerate(image.table.variables) if not row.table and not row.is_link]
        launches += [
            f"{{&{image.name}, {position}, {spares[0]}, {_count(row.teams)}, {_count(row.threads)}}}"
            for position, row in enumerate(image.table.kernels)
            if row.teams is not None or row.threads is not None
        ]
    return array("OMPPD_HIDDEN const struct omppd_launch omppd_launches", launches) if launches else ""


def embedded_glue(table: HostTable, images: Mapping[str, str], empty_plugin: Mapping[str, str], common: str) -> str:
    """`images` are paths by the target's label, and `empty_plugin` has at most one, by its name."""
    devices = [f"{{{c_string(label)}, {_blob(f'image_{number}')}}}" for number, label in enumerate(images)]
    plugin = "".join(f"{c_string(name)}, {_blob('no_devices')}" for name in empty_plugin) or "0"
    fields = f"&host_table, devices, {{{plugin}}}, {common}"
    return (
        "".join(_included(f"image_{number}", path) for number, path in enumerate(images.values()))
        + "".join(_included("no_devices", path) for path in empty_plugin.values())
        + table_definition("host_table", table)
        + array("static const struct omppd_device devices", devices)
        + f"OMPPD_HIDDEN const struct omppd_embedded omppd_embedded = {{{fields}}};\n"
    )
