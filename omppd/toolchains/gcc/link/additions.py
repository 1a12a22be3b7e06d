"""What a link gains: the images, their host tables, and the code that registers them with libgomp."""

from collections.abc import Callable, Sequence
from functools import partial

from omppd.binary.archive import map_file
from omppd.binary.elf import MAGIC, Elf
from omppd.support.errors import Refusal
from omppd.toolchains.assembly import linked_record
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.device_failures import unseen_input
from omppd.toolchains.gcc.link import glue
from omppd.toolchains.gcc.link.cpu_image import build_cpu_image, whole_host_table
from omppd.toolchains.gcc.link.gpu_code import codes_by_model
from omppd.toolchains.gcc.link.gpu_image import GpuImage, ImageBuilder
from omppd.toolchains.gcc.link.runtime_files import compile_generated, plugin, prebuilt
from omppd.toolchains.gcc.link.shared_variables import without_shared_variables
from omppd.toolchains.gcc.offload import GPUS, Gpu, OffloadCompilers, gpu_of
from omppd.toolchains.gcc.sections import ENTRY_SIZES, TABLES
from omppd.toolchains.interface import LinkAdditions, LinkJob, LinkTarget, LinkUnit

# The routines that a part of the run time stands in front of.
_WRAPPED = {"launch": "GOMP_target_ext", "both_models": "acc_init"}


def link_additions(gcc: CompilerBase, compilers: OffloadCompilers, job: LinkJob) -> LinkAdditions:
    embedded = [target for target in job.targets if target.embedded]
    shares = [
        (target, model, codes)
        for target in job.targets
        if not target.embedded
        for model, codes in codes_by_model(job, target).items()
    ]
    slots = _free_slots(job, embedded[0], [target for target, _, _ in shares]) if embedded else []

    builds: list[Callable[[], GpuImage | str]] = [ImageBuilder(gcc, compilers, job, *share).build for share in shares]
    builds += [partial(build_cpu_image, gcc, job, target) for target in embedded]
    built = gcc.runner.map(lambda build: build(), builds)
    gpu_images = without_shared_variables([image for image in built if isinstance(image, GpuImage)], job.units)
    cpu_images = {target.label: str(path) for target, path in zip(embedded, built[len(shares) :], strict=True)}

    with_choice = [gpu for gpu in GPUS if len({image.target.isa for image in gpu_images if image.gpu is gpu}) > 1]
    # By the part of the run time that reads it.
    descriptions = {
        "gpus": glue.gpu_glue(gpu_images, with_choice) if gpu_images else "",
        "launch": glue.launch_glue(gpu_images),
        "embedded": glue.embedded_glue(whole_host_table(job.units), cpu_images, slots) if embedded else "",
    }
    plugins = [glue.plugin_glue(gpu, plugin(gcc, gpu.plugin)) for gpu in [*slots, *with_choice]]
    text = "".join([linked_record(gcc.runner, job), glue.hidden_symbols(job.units), *plugins, *descriptions.values()])
    parts = [part for part, description in descriptions.items() if description]
    if parts and len({model for unit in job.units for model in unit.manifest.models}) > 1:
        parts.append("both_models")
    compiles = [partial(compile_generated, gcc, "omppd-images", text)]
    compiles += [partial(prebuilt, gcc, part) for part in (["tables", *parts] if parts else [])]
    objects = gcc.runner.map(lambda compile_: compile_(), compiles)

    wrapping = [f"-Wl,--wrap={routine}" for part, routine in _WRAPPED.items() if part in parts]
    paths = [*(image.path for image in gpu_images), *objects]
    words = ["-x", "none", *paths, "-fopenmp", "-foffload=disable", *wrapping, *_libraries(job)]
    return LinkAdditions(words, "".join(dict.fromkeys(image.messages for image in gpu_images)))


def _libraries(job: LinkJob) -> list[str]:
    """libtool links with -nostdlib. Before glibc 2.34, dlopen has a library of its own."""
    c_library = ["-lc"] if {"-nostdlib", "-nodefaultlibs"} & set(job.flags) else []
    return ["-lgomp", "-Wl,--push-state,--as-needed", "-ldl", *c_library, "-Wl,--pop-state"]


def _free_slots(job: LinkJob, embedded: LinkTarget, real: Sequence[LinkTarget]) -> list[Gpu]:
    """libgomp looks for two plugins by name. The embedded device takes every name that no listed GPU needs."""
    free = [gpu for gpu in GPUS if all(gpu_of(target) is not gpu for target in real)]
    if not free:
        text = f"{embedded.label} cannot stand beside both kinds of real GPU: libgomp has room for two kinds of device"
        raise Refusal(text, "leave one GPU out, or run it on the embedded device too")
    if {"-static", "-static-pie"} & set(job.flags):
        text = f"{embedded.label} needs a dynamic link, since libgomp loads devices at run time"
        raise Refusal(text, "leave out -static")
    return free


def verify_linked(path: str, units: Sequence[LinkUnit]) -> None:
    data = map_file(path)
    section = Elf(memoryview(data), path).find(TABLES["kernels"]) if data and data[: len(MAGIC)] == MAGIC else None
    known = sum(bool(entry.symbol) for unit in units for entry in unit.manifest.kernels)
    if section and section.size // ENTRY_SIZES["kernels"] > known:
        raise unseen_input()
