"""What a link gains: the images, their host tables, and the code that registers them with libgomp."""

from collections.abc import Callable, Sequence
from functools import partial

from omppd.abi.flow.operations import Code
from omppd.abi.types import Types
from omppd.binary.elf import Elf
from omppd.kernels.markers import FIRST_VALUES_SECTION, INITIALIZERS_SECTION
from omppd.manifest import Manifest
from omppd.process.reruns import Rerun
from omppd.support.errors import Refusal
from omppd.support.patterns import lazy_pattern
from omppd.targets.isas import processor_of
from omppd.toolchains.assembly import linked_record
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.gcc.architectures import GPUS, Gpu, gpu_of
from omppd.toolchains.gcc.compile.sealing import link_symbols
from omppd.toolchains.gcc.link import glue
from omppd.toolchains.gcc.link.cpu_image import build_cpu_image
from omppd.toolchains.gcc.link.embedded_device import embedded_parts
from omppd.toolchains.gcc.link.foreign import adopt
from omppd.toolchains.gcc.link.gpu_code import codes_by_model
from omppd.toolchains.gcc.link.gpu_image import GpuImage, ImageBuilder
from omppd.toolchains.gcc.link.runtime_files import compile_generated, gate, prebuilt
from omppd.toolchains.gcc.link.shared_variables import without_shared_variables
from omppd.toolchains.gcc.offload import GccOffloading
from omppd.toolchains.gcc.quirks import FORGETS_POINTER_MEMBERS, LACKS_MAPPED_POINTER
from omppd.toolchains.gcc.sections import DEVICE_CODE, ENTRY_SIZES, TABLES
from omppd.toolchains.interface import LinkAdditions, Linker, LinkRequest, LinkTarget, LinkUnit

_REQUESTS = (
    "GOMP_target_ext GOMP_target_data_ext GOMP_target_update_ext GOMP_target_enter_exit_data omp_get_mapped_ptr "
    "omp_target_alloc omp_target_is_present omp_target_associate_ptr omp_target_memcpy omp_target_memcpy_rect"
)
_OPENACC_REQUESTS = (
    "GOACC_parallel_keyed GOACC_update GOACC_data_start GOACC_enter_data GOACC_exit_data acc_deviceptr acc_shutdown "
    "acc_update_device acc_update_device_async acc_update_self acc_update_self_async"
)
# The routines of libgomp's that parts of omppd's run time intercept.
_WRAPPED = {
    "requests": _REQUESTS.split(),
    "first_values": _OPENACC_REQUESTS.split(),
    "both_models": ["acc_init"],
    "constants": ["GOMP_target_ext"],
    "attachments": ["GOMP_target_end_data"],
}
_DATA_ROUTINE = lazy_pattern(
    r"GOMP_target_(?!ext$)|omp_target_|GOACC_(?:data|enter|update|declare)|acc_(?:cop|cre|mal)"
)
# A unit that has one of these sections needs that part.
_PARTS_BY_SECTION = {INITIALIZERS_SECTION: "initializers", FIRST_VALUES_SECTION: "first_values"}
_SERVED_BY_REQUESTS = {"launch", "both_models", "initializers", "members"}


class GccLinker(Linker):
    # GCC's plugin takes device code for link-time optimisation's, and would choose this itself, with a warning.
    flags_for_partial_link = ("-flinker-output=nolto-rel",)

    def __init__(self, gcc: CompilerBase, offloading: GccOffloading) -> None:
        self._gcc = gcc
        self._offloading = offloading
        # With -fopenmp, later releases put a private copy of libgomp in the object of a partial link.
        self.flags_for_no_images = ["-foffload=disable", "-fno-openmp", "-fno-openacc"]

    def adopt(self, elf: Elf, manifests: Sequence[Manifest]) -> str | None:
        return adopt(self._gcc, elf, manifests)

    def additions(self, request: LinkRequest) -> LinkAdditions:
        return _additions(self._gcc, self._offloading, request)

    def unit_symbols(self, elf: Elf, unit_id: str) -> dict[str, str | None]:
        return link_symbols(elf, unit_id)

    def finishing_edits(self, joined: Elf, tag: str) -> list[str]:
        renames = [f"--rename-section={name}=.data.omppd.{table}" for table, name in TABLES.items()]
        return [f"--remove-section={DEVICE_CODE}*", *renames]

    def has_other_kernels(self, linked: Elf, units: Sequence[LinkUnit]) -> bool:
        table = linked.find(TABLES["kernels"])
        known = sum(bool(entry.symbol) for unit in units for entry in unit.manifest.kernels)
        return table is not None and table.size // ENTRY_SIZES["kernels"] > known

    def recovered_code(self, unit: LinkUnit, target: LinkTarget) -> tuple[Code, Types] | None:
        from omppd.toolchains.gcc.flow.recovering import recovered_code

        code = recovered_code(self._gcc.runner, self._offloading, unit, target)
        if code:
            self._gcc.runner.log.again(f"{unit.name} was compiled", Rerun.CODE_UNREAD)
        return code


def _check_one_image_per_processor(targets: Sequence[LinkTarget]) -> None:
    """A running program chooses among images by the processor's name alone."""
    seen: dict[str, LinkTarget] = {}
    for target in targets:
        if not target.embedded and (other := seen.setdefault(processor_of(target.isa), target)).isa != target.isa:
            text = f"under GCC a program cannot have images for both {other.label} and {target.label}"
            raise Refusal(text, "name the processor without features, which serves either setting")


def _additions(gcc: CompilerBase, compilers: GccOffloading, request: LinkRequest) -> LinkAdditions:
    _check_one_image_per_processor(request.targets)
    embedded = [target for target in request.targets if target.embedded]
    shares = [
        (target, model, codes)
        for target in request.targets
        if not target.embedded
        for model, codes in codes_by_model(request, target).items()
    ]
    slots = _free_slots(request, embedded[0], [target for target, _, _ in shares]) if embedded else []

    builds: list[Callable[[], GpuImage | str]] = [
        ImageBuilder(gcc, compilers, request, *share).build for share in shares
    ]
    builds += [partial(build_cpu_image, gcc, request, target) for target in embedded]
    built = gcc.runner.map(lambda build: build(), builds)
    gpu_images = without_shared_variables([image for image in built if isinstance(image, GpuImage)], request.units)
    cpu_images = {target: str(path) for target, path in zip(embedded, built[len(shares) :], strict=True)}
    embedded_text, embedded_objects = embedded_parts(gcc, request, cpu_images, slots) if embedded else ("", [])

    has_kernels = any(entry.symbol for unit in request.units for entry in unit.manifest.kernels)
    makers = [gpu for gpu in GPUS if gpu not in slots] if gpu_images or has_kernels else []
    gates = dict(zip(makers, gcc.runner.map(partial(_gate, gcc, request), makers), strict=True))
    # C text, by the file of runtime/ that reads it.
    descriptions = {
        "gpus": glue.gpu_glue(gpu_images, gates, has_kernels and _may_hold_data(request)) if gates else "",
        "launch": glue.launch_glue(gpu_images),
    }
    text = "".join(
        [linked_record(gcc.runner, request), glue.hidden_symbols(request.units), embedded_text, *descriptions.values()]
    )
    parts = [part for part, description in descriptions.items() if description]
    has_devices = bool(parts or embedded)
    if has_devices and len({model for unit in request.units for model in unit.manifest.models}) > 1:
        parts.append("both_models")
    if has_devices:
        parts += dict.fromkeys(
            part for name, part in _PARTS_BY_SECTION.items() if any(unit.elf.find(name) for unit in request.units)
        )
    # Any object may map members, even one that has no device code.
    if (gpu_images or embedded) and gcc.has(FORGETS_POINTER_MEMBERS):
        parts += ["members", "attachments"]
    if (gpu_images or embedded) and any(unit.has_cxx_kernels for unit in request.units):
        parts.append("constants")
    if not _SERVED_BY_REQUESTS.isdisjoint(parts):
        parts.append("requests")
    compiles = [partial(compile_generated, gcc, "omppd-images", text)]
    if has_devices:
        compiles += [partial(prebuilt, gcc, part) for part in ("tables", *parts)]
    objects = gcc.runner.map(lambda compile_: compile_(), compiles)

    # Code that asks by a weak reference whether libgomp has a routine would find the wrapper.
    absent = ["omp_get_mapped_ptr"] if gcc.has(LACKS_MAPPED_POINTER) else []
    wrapping = [f"-Wl,--wrap={name}" for part in parts for name in _WRAPPED.get(part, ()) if name not in absent]
    paths = [*(image.path for image in gpu_images), *objects, *embedded_objects]
    words = ["-x", "none", *paths, "-fopenmp", "-foffload=disable", *wrapping, *_libraries(request)]
    return LinkAdditions(words, "".join(dict.fromkeys(image.messages for image in gpu_images)))


def _gate(gcc: CompilerBase, request: LinkRequest, gpu: Gpu) -> str:
    """A static program cannot load one, and gets an empty file."""
    return gcc.runner.write("gate", "") if _is_static(request) else gate(gcc, gpu.plugin)


def _is_static(request: LinkRequest) -> bool:
    return request.flags.has("-static", "-static-pie")


def _may_hold_data(request: LinkRequest) -> bool:
    """Whether a device may keep data between the launches of these kernels. A library is judged by its own units."""
    needed = (symbol.name for unit in request.units for symbol in unit.elf.symbols if not symbol.section)
    return not request.flags.has("-shared") or any(map(_DATA_ROUTINE.match, needed))


def _libraries(request: LinkRequest) -> list[str]:
    """libtool links with -nostdlib. Before glibc 2.34, dlopen has a library of its own."""
    c_library = ["-lc"] if request.flags.has("-nostdlib", "-nodefaultlibs") else []
    return ["-lgomp", "-Wl,--push-state,--as-needed", "-ldl", *c_library, "-Wl,--pop-state"]


def _free_slots(request: LinkRequest, embedded: LinkTarget, real: Sequence[LinkTarget]) -> list[Gpu]:
    """libgomp looks for two plugins by name. The embedded device takes every name that no listed GPU needs."""
    free = [gpu for gpu in GPUS if all(gpu_of(target) is not gpu for target in real)]
    if not free:
        text = f"{embedded.label} cannot stand beside both kinds of real GPU: libgomp has room for two kinds of device"
        raise Refusal(text, "leave one GPU out, or run it on the embedded device too")
    if _is_static(request):
        text = f"{embedded.label} needs a dynamic link, since libgomp loads devices at run time"
        raise Refusal(text, "leave out -static")
    return free
