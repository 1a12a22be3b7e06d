"""Kernels, their arguments and the offload entries, as unoptimised IR shows them.

A kernel is named for its file's device and inode, its function and its line. The host launches it and lists it:

    define void @__omp_offloading_fe00_2260_main_l7(ptr %dyn_ptr, ptr dereferenceable(16) %a, i64 %n)
    call i32 @__tgt_target_kernel(ptr @1, i64 -1, i32 4, i32 0, ptr @.__omp_offloading_fe00_2260_main_l7.region_id, …)
    !omp_offload.info = !{!0, !1}
    !0 = !{i32 0, i32 65024, i32 8800, !"main", i32 7, i32 0, i32 1}
    !1 = !{i32 1, !"counter", i32 0, i32 0}
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from omppd.abi.facts import Construct, Slot, TableEntry
from omppd.support.diagnostics import Location, unsupported
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.clang.architectures import architecture_of_ir
from omppd.toolchains.clang.ir import NAME, Function, Module, Parameter, unquoted
from omppd.toolchains.common import CompilerBase

PREFIX = "__omp_offloading_"
KERNEL_NAME = lazy_pattern(rf"{PREFIX}[0-9a-f]+_[0-9a-f]+_(.*)_l(\d+)(?:_\d+)?")
LAUNCH = lazy_pattern(
    rf"@__tgt_target_kernel\(ptr @\S+, i64 (?P<device>\S+), i32 (?P<teams>\S+), i32 (?P<threads>\S+), "
    rf"ptr @(?P<quote>\"?)\.(?P<kernel>{PREFIX}\S+?)\.region_id(?P=quote),"
)
# The run time passes it to every kernel by itself: first from Clang 18, and last from Clang 23.
_LAUNCH_ENVIRONMENT = "dyn_ptr"
_ENTRY = lazy_pattern(
    rf"ptr @({NAME}), ptr @(\.offloading\.entry_name[.\d]*|\.omp_offloading\.entry_name[.\d]*), i64 (\d+)"
)
_LOCAL = lazy_pattern(r"\b(?:internal|private|linkonce\w*|weak\w*|available_externally|appending)\b")
_RUN_TIME = ("llvm.", "__kmpc_", "__tgt_", PREFIX)
# From Clang 23, a kernel for a processor has this one parameter: an array of its arguments' addresses.
ARGUMENT_ARRAY = "__context"


def takes_argument_array(function: Function) -> bool:
    return [parameter.name for parameter in function.parameters] == [ARGUMENT_ARRAY]


def argument_positions(function: Function) -> list[int]:
    """Of the parameters that the program's own launch fills."""
    return [position for position, each in enumerate(function.parameters) if each.name != _LAUNCH_ENVIRONMENT]


class Kernel(NamedTuple):
    function: Function
    parent: str
    location: Location

    @property
    def arguments(self) -> list[Parameter]:
        return [parameter for parameter in self.function.parameters if parameter.name != _LAUNCH_ENVIRONMENT]

    @property
    def can_reorder(self) -> bool:
        """Clang numbers the names that it makes up in their order, so those cannot be paired by name."""
        return not any(map(_is_made_up, (argument.name for argument in self.arguments)))


def _is_made_up(name: str) -> bool:
    return not name.isidentifier() or re.fullmatch(r"vla\d*", name) is not None


def find_kernels(module: Module, sites: Mapping[int, Location] | None) -> dict[str, Kernel]:
    """Without the `sites` of a marked text, a kernel's location has only its line."""
    kernels, gpu = {}, architecture_of_ir(module.text)
    for function in module.functions_named(PREFIX):
        found = KERNEL_NAME.fullmatch(function.name)
        if found and function.is_defined:
            location = Location("", int(found[2])) if sites is None else sites.get(int(found[2]))
            if not location:
                text = f"omppd cannot tell which directive this version of Clang calls {function.name}"
                raise unsupported(text, "if a template or inline function of a module has it, move that to a header")
            suffix = gpu.parameter_suffix if gpu else ""
            parameters = [each._replace(name=each.name.removesuffix(suffix)) for each in function.parameters]
            kernels[function.name] = Kernel(function._replace(parameters=parameters), found[1], location)
    return kernels


def kernel_list(clang: CompilerBase, host: Module) -> str:
    """A file of bitcode with the one part of a host's IR that a device's compile reads."""
    listed = re.search(r"^!omp_offload\.info = .*", host.text, re.MULTILINE)
    lines = []
    if listed:
        lines = [listed[0], *(f"{entry} = {host.metadata[entry]}" for entry in re.findall(r"!\d+", listed[0]))]
    source = clang.runner.write("kernels.ll", "".join(f"{line}\n" for line in lines))
    clang.runner.check([clang.driver, "-w", "-c", "-emit-llvm", source, "-o", f"{source}.bc"])
    return f"{source}.bc"


class Shape(NamedTuple):
    """As `Construct` has them."""

    teams: int = 1
    threads: int | None = 0


def launched_shapes(ir: str) -> dict[str, Shape]:
    """By kernel. One that has no `teams` is launched with -1, and runs once."""
    shapes = {}
    for launch in LAUNCH.finditer(ir):
        teams, threads = launch["teams"].replace("-1", "1"), launch["threads"].replace("-1", "0")
        shapes[launch["kernel"]] = Shape(
            int(teams) if teams.isdigit() else 0, int(threads) if threads.isdigit() else None
        )
    return shapes


def slot_of(argument: Parameter) -> Slot:
    variable = "" if _is_made_up(argument.name) else argument.name
    passing, clause = ("address", "map") if "dereferenceable" in argument.declared else ("value", "firstprivate")
    return Slot(variable, passing, f"{clause}({variable})" if variable else "")


def construct_of(symbol: str, kernel: Kernel, shape: Shape) -> Construct:
    """Arguments stand in the order of first use. That does not matter: a device's are put in the host's order."""
    slots = list(map(slot_of, kernel.arguments))
    slots = sorted(slots) if kernel.can_reorder else slots
    record = tuple(f"{slot.variable} {slot.passing}" for slot in slots)
    return Construct(
        symbol, kernel.parent, kernel.location, tuple(slots), {}, record, shape.teams, threads=shape.threads
    )


def variable_table(module: Module) -> list[TableEntry]:
    entries = []
    for line in re.findall(r"\n@.*offloading\.entry\..*__tgt_offload_entry .*", module.text):
        found = _ENTRY.search(line)
        if found and not module.string(found[2]).startswith(PREFIX):
            entries.append(TableEntry(module.string(found[2]), int(found[3]), is_local=False))
    # A static variable gets no entry, but devices have it all the same.
    listed = map(unquoted, re.findall(r'\n!\d+ = !\{i32 1, !("[^"]*"), i32 [02], i32 \d+\}', module.text))
    return entries + [TableEntry(name) for name in listed if module.globals.get(name, "").startswith("internal")]


def device_symbols(module: Module) -> tuple[list[str], list[str]]:
    """The external symbols that it defines, and those that it leaves to other units."""
    symbols = [(name, function.is_defined, function.qualifiers) for name, function in module.functions.items()]
    for name, definition in module.globals.items():
        qualifiers = re.split(r"\b(?:global|constant|alias)\b", definition)[0]
        symbols.append((name, "external" not in qualifiers.split(), qualifiers))
    external = [
        (name, is_defined)
        for name, is_defined, qualifiers in symbols
        if not _LOCAL.search(qualifiers) and not name.startswith(_RUN_TIME)
    ]
    defines = [name for name, is_defined in external if is_defined]
    return defines, [name for name, is_defined in external if not is_defined]
