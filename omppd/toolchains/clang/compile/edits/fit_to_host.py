"""Edits to a pass's IR, which make it repeatable and fit it to the host's."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.facts import TableEntry
from omppd.kernels.markers import GPU_NUMBER
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit, apply_edits, encode
from omppd.toolchains.clang.architectures import architecture_of_ir
from omppd.toolchains.clang.compile.kernels import (
    ARGUMENT_ARRAY,
    KERNEL_NAME,
    LAUNCH,
    PREFIX,
    Kernel,
    takes_argument_array,
)
from omppd.toolchains.clang.ir import Function, Module, unquoted

_ANY_KERNEL = lazy_pattern(rf"{PREFIX}[0-9a-f]+_[0-9a-f]+_[\w$]*")
_STRING = lazy_pattern(r'^@(\S+) = (.*?)\[\d+ x i8\] c("[^"]*")', re.MULTILINE)
_SOURCE_LOCATION = lazy_pattern(
    r"i32 \d+, ptr ((?:addrspace\(\d\) )?(?:addrspacecast \(ptr addrspace\(\d\) )?@(\S+?))( |\b)"
)
_PLACE = lazy_pattern(r"constant %struct\.ident_t \{.*?@([^\s,]+)")
_FIELDS = lazy_pattern(r'";(.*)(;\d+;\d+;;\\00")')
_STORED_COUNTS = lazy_pattern(r"store \[3 x i32\] (.*?), (ptr [^,]*)")
_MARKED_FILE = lazy_pattern(r'(!DIFile\(filename: "[^"]*)/"')
_ENTRY = lazy_pattern(r'^@"?\.\w*offloading\.entry\.([^" ]+)"? = .*\n', re.MULTILINE)
_EXTERNAL = lazy_pattern(r'^@([^" ]+) = external [\w ]*?(addrspace\(\d\) )?(?:constant|global) .*', re.MULTILINE)


def lasting_names(kernels: Mapping[str, Kernel], unit_digest: str) -> dict[str, str]:
    """Names in Clang's form that depend on no inode, and that no other unit has."""
    names = {}
    turns: Counter[str] = Counter()
    for name, kernel in kernels.items():
        stem = f"{PREFIX}{unit_digest[:8]}_{unit_digest[8:16]}_{kernel.parent}_l{kernel.location.line}"
        names[name] = f"{stem}_{turns[stem]}" if turns[stem] else stem
        turns[stem] += 1
    return names


def renamed(ir: str, names: Mapping[str, str], host_digest: str) -> str:
    """IR with new names for its kernels, also inside longer names and in strings, and with unmarked file names.

    @__omp_offloading_fe00_2260_main_l7_omp_outlined  ->  @__omp_offloading_5f2c91aa_07d3e1b4_main_l7_omp_outlined
    [17 x i8] c";a.c/;main;7;1;;\\00"                  ->  [16 x i8] c";a.c;main;7;1;;\\00"
    """

    def rename(found: re.Match[str]) -> str:
        ends = (line.end() for line in re.finditer(r"_l\d+", found[0]))
        if end := next((end for end in ends if found[0][:end] in names), None):
            return names[found[0][:end]] + found[0][end:]
        # The entry of an `indirect` function has a name like a kernel's, which must be the same in every pass.
        function = KERNEL_NAME.fullmatch(found[0])
        return f"{PREFIX}{host_digest}_{function[1]}" if function else found[0]

    lengths = {}
    places = set(_PLACE.findall(ir))

    def resize(found: re.Match[str]) -> str:
        literal = re.sub(r'^(";.*)/(;[^;]*;\d+;\d+;;\\00")$', r"\1\2", found[3])
        # The program's own strings have names such as `.str.1`.
        literal = _with_plain_file(literal, found[1] in places) if found[1].isdigit() else literal
        lengths[found[1]] = len(encode(unquoted(literal)))
        return f"@{found[1]} = {found[2]}[{lengths[found[1]]} x i8] c{literal}"

    def relocate(found: re.Match[str]) -> str:
        return _SOURCE_LOCATION.sub(
            lambda use: f"i32 {lengths[use[2]] - 1}, ptr {use[1]}{use[3]}" if use[2] in lengths else use[0], found[0]
        )

    ir = _STRING.sub(resize, _ANY_KERNEL.sub(rename, _MARKED_FILE.sub(r'\1"', ir)))
    return re.sub(
        r"constant %struct\.ident_t \{.*\}", relocate, re.sub(r"^!omp_offload\.info = .*", "", ir, flags=re.MULTILINE)
    )


def _with_plain_file(literal: str, is_place: bool) -> str:
    """The run time splits `;FILE;FUNCTION;LINE;COLUMN;;` and `;ITEM;FILE;LINE;COLUMN;;` at every semicolon."""
    found = _FIELDS.fullmatch(literal)
    if not found or found[1].count(";") < 2:
        return literal
    fields = found[1].split(";")
    kept = (",".join(fields[:-1]), fields[-1]) if is_place else (fields[0], ",".join(fields[1:]))
    return f'";{";".join(kept)}{found[2]}'


def in_host_order(module: Module, kernels: Mapping[str, Kernel], host_arguments: Mapping[str, Sequence[str]]) -> str:
    """Only the run time calls a kernel, so its parameters can be reordered where it is defined."""
    edits: list[Edit] = []
    for name, kernel in kernels.items():
        own, wanted = {argument.name: argument for argument in kernel.arguments}, host_arguments.get(name, ())
        if not kernel.can_reorder or sorted(wanted) != sorted(own):
            continue
        if takes_argument_array(module.functions[name]):
            edits += _renumbered(module, module.functions[name], [wanted.index(argument) for argument in own])
        else:
            order = iter(wanted)
            parameters = [
                own[next(order)] if parameter.name in own else parameter for parameter in kernel.function.parameters
            ]
            edits.append(
                Edit(*kernel.function.parameter_span, ", ".join(parameter.declared for parameter in parameters))
            )
    return apply_edits(module.text, edits)


def _renumbered(module: Module, kernel: Function, positions: Sequence[int]) -> Iterator[Edit]:
    """Makes it read each argument at its new position in the array:

    %0 = load ptr, ptr %__context.addr
    %3 = getelementptr inbounds ptr, ptr %0, i32 1
    """
    start = kernel.parameter_span[1]
    body = module.text[start : module.text.index("\n}", start)]
    for array in re.findall(rf"(%\d+) = load ptr, ptr %{ARGUMENT_ARRAY}\.addr\b", body):
        for read in re.finditer(rf"= getelementptr [\w ]*ptr, ptr {array}, i32 (\d+)", body):
            if int(read[1]) < len(positions):
                yield Edit(start + read.start(1), start + read.end(1), str(positions[int(read[1])]))


def without_entries(host_ir: str, names: Collection[str]) -> str:
    """The run time pairs a variable with the device's by an entry such as `@.offloading.entry.table = …`."""
    if not names:
        return host_ir
    return _ENTRY.sub(lambda entry: "" if unmangled_name(entry[1]) in names else entry[0], host_ir)


def with_constants(device: Module, as_host: Module) -> Module:
    """Clang gives a device no inline constant or instance of one, but defines it when it compiles that text as a host.

    @_Z5lanesIiE = external constant i32     ->     @_Z5lanesIiE = linkonce_odr constant i32 32
    """

    def defined(declaration: re.Match[str]) -> str:
        own = as_host.variable(declaration[1])
        if not own or not own.head.startswith("linkonce_odr ") or not own.is_constant or "@" in own.contents:
            return declaration[0]
        contents = as_host.with_literal_types(own.contents) + "".join(re.findall(r", align \d+", own.tail))
        return f"@{declaration[1]} = linkonce_odr hidden {declaration[2] or ''}constant {contents}"

    text = _EXTERNAL.sub(defined, device.text)
    return device if text == device.text else Module(text)


def spare_variables(module: Module, host_variables: Sequence[TableEntry]) -> str:
    """IR that defines the variables which only the host has. The run time refuses an image that lacks one."""
    gpu = architecture_of_ir(module.text)
    space = gpu.address_space if gpu else ""
    missing = (entry for entry in host_variables if not entry.is_local and entry.symbol not in module.globals)
    return "".join(
        f'@"{entry.symbol}" = weak protected {space} global [{entry.size} x i8] zeroinitializer, align 16\n'
        for entry in missing
    )


def with_shape(ir: str, kernel: str, teams: int | None, threads: int | None) -> str:
    """Host IR whose launch of a kernel has these numbers; None keeps one."""
    call, stores = _launch(ir, kernel)
    edits = []
    for stored, name, value in zip(stores, ("teams", "threads"), (_as_launched(teams), threads), strict=True):
        if value is not None:
            edits += [Edit(*stored.span(1), f"[i32 {value}, i32 0, i32 0]"), Edit(*call.span(name), str(value))]
    return apply_edits(ir, edits)


def with_teams_by_gpu(ir: str, kernel: str, teams: Mapping[int, int]) -> str:
    """Host IR whose launch asks the device for its `gpu_number`, and has that GPU's teams if they are listed."""
    call, (stored, _) = _launch(ir, kernel)
    start = ir.rindex("\n", 0, call.start()) + 1
    place = "".join(re.findall(r", !dbg !\d+", ir[start : ir.index("\n", start)]))
    (question,) = re.findall(rf"^define [^@\n]*(@(?:_ZL\d+)?{GPU_NUMBER}l?)\(", ir, re.MULTILINE)
    gpu, chosen = f"%omppd.gpu.{start}", call["teams"]
    lines = [f"{gpu} = call i32 {question}(i64 {call['device']}){place}"]
    for number, count in teams.items():
        lines.append(f"{gpu}.is.{number} = icmp eq i32 {gpu}, {number}")
        lines.append(f"{gpu}.teams.{number} = select i1 {gpu}.is.{number}, i32 {_as_launched(count)}, i32 {chosen}")
        chosen = f"{gpu}.teams.{number}"
    lines.append(f"store i32 {chosen}, {stored[2]}\n")
    return apply_edits(ir, [Edit(start, start, "\n".join(lines)), Edit(*call.span("teams"), chosen)])


def _as_launched(teams: int | None) -> int | None:
    """One team is launched as having no `teams`."""
    return -1 if teams == 1 else teams


def _launch(ir: str, kernel: str) -> tuple[re.Match[str], list[re.Match[str]]]:
    """The call, and the stores of its teams and its threads, with which its record ends."""
    call = next(launch for launch in LAUNCH.finditer(ir) if launch["kernel"] == kernel)
    return call, list(_STORED_COUNTS.finditer(ir, max(0, call.start() - 4096), call.start()))[-2:]
