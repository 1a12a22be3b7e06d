"""What a link gains: the images, their host tables, and the code that registers them with libgomp."""

from collections.abc import Sequence
from functools import partial

from omppd.binary.archive import map_file
from omppd.binary.elf import MAGIC, Elf
from omppd.errors import Refusal
from omppd.text import c_string
from omppd.toolchains.assembly import in_c, included_bytes, linked_record
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.gcc.c_tables import table_definition
from omppd.toolchains.gcc.cpu_image import build_cpu_image, whole_host_table
from omppd.toolchains.gcc.gpu_image import GpuImage, ImageBuilder
from omppd.toolchains.gcc.offload import AMDGCN, GPUS, Gpu, OffloadCompilers, gpu_of
from omppd.toolchains.gcc.runtime_files import compile_generated, plugin, prebuilt
from omppd.toolchains.gcc.sections import TABLES
from omppd.toolchains.interface import LinkAdditions, LinkJob, LinkTarget, LinkUnit


def link_additions(gcc: CompilerBase, compilers: OffloadCompilers, job: LinkJob) -> LinkAdditions:
    embedded = [target for target in job.targets if target.embedded]
    real = [target for target in job.targets if not target.embedded and any(unit.serves(target) for unit in job.units)]
    free_slots = _free_slots(job, embedded, real)

    def build(target: LinkTarget) -> GpuImage | str:
        if target.embedded:
            return build_cpu_image(gcc, job, target)
        return ImageBuilder(gcc, compilers, job, target).build(f"omppd_gpu_{real.index(target)}")

    slowest_first = sorted([*real, *embedded], key=lambda target: (target.embedded, gpu_of(target) is not AMDGCN))
    built = dict(zip(slowest_first, gcc.runner.map(build, slowest_first), strict=True))
    gpu_images = [image for target in real if isinstance(image := built[target], GpuImage)]
    cpu_images = [path for target in embedded if isinstance(path := built[target], str)]

    with_choice = [gpu for gpu in GPUS if sum(image.gpu is gpu for image in gpu_images) > 1]
    glue = [
        linked_record(gcc.runner, job),
        *(_included(f"plugin_{gpu.plugin}", plugin(gcc, gpu.plugin)) for gpu in [*free_slots, *with_choice]),
    ]
    glue += [_gpu_glue(number, image, gpu_images) for number, image in enumerate(gpu_images)]
    glue.append(
        f"OMPPD_HIDDEN struct omppd_gpu *const omppd_gpus[] = {{{''.join(f'&omppd_gpu_{n}, ' for n in range(len(real)))}0}};\n"
    )
    if embedded:
        glue.append(_embedded_glue(job.units, dict(zip(embedded, cpu_images, strict=True)), free_slots))
    corrects_launches = any(row.teams is not None for image in gpu_images for row in image.table.kernels)
    parts = (
        ["tables"] * bool(job.targets)
        + ["gpus"] * bool(real)
        + ["embedded"] * bool(embedded)
        + ["launch"] * corrects_launches
    )
    objects = gcc.runner.map(
        lambda work: work(),
        [
            partial(compile_generated, gcc, "omppd-images", "".join(glue)),
            *(partial(prebuilt, gcc, part) for part in parts),
        ],
    )

    words = ["-x", "none", *(image.path for image in gpu_images), *objects, "-fopenmp", "-foffload=disable"]
    words += ["-Wl,--wrap=GOMP_target_ext"] * corrects_launches
    # libtool links with -nostdlib. Before glibc 2.34, dlopen has a library of its own.
    words += ["-lgomp", "-Wl,--push-state,--as-needed", "-ldl", "-Wl,--pop-state"]
    return LinkAdditions(words, "".join(image.messages for image in gpu_images))


def _free_slots(job: LinkJob, embedded: Sequence[LinkTarget], real: Sequence[LinkTarget]) -> list[Gpu]:
    """libgomp looks for two plugins by name. The embedded device takes every name that no listed GPU needs."""
    if not embedded:
        return []
    free = [gpu for gpu in GPUS if all(gpu_of(target) is not gpu for target in real)]
    if not free:
        text = (
            f"{embedded[0].label} cannot stand beside both kinds of real GPU: libgomp has room for two kinds of device"
        )
        raise Refusal(text, "leave one GPU out, or run it on the embedded device too")
    if {"-static", "-static-pie"} & set(job.flags):
        raise Refusal(
            f"{embedded[0].label} needs a dynamic link, since libgomp loads devices at run time", "leave out -static"
        )
    return free


def _included(name: str, path: str) -> str:
    declarations = f"extern OMPPD_HIDDEN const char omppd_{name}[], omppd_{name}_end[];\n"
    return in_c(included_bytes(f"omppd_{name}", path)) + declarations


def _blob(name: str) -> str:
    return f"{{omppd_{name}, omppd_{name}_end}}"


def _gpu_glue(number: int, image: GpuImage, images: Sequence[GpuImage]) -> str:
    has_rivals = sum(other.gpu is image.gpu for other in images) > 1
    stand_in = _blob(f"plugin_{image.gpu.plugin}") if has_rivals else "{0, 0}"
    fields = f"&table_{number}, {image.gpu.device_type}, {c_string(image.target.isa)}, {stand_in}, 0"
    return (
        table_definition(f"table_{number}", image.table)
        + f"OMPPD_HIDDEN struct omppd_gpu omppd_gpu_{number} = {{{fields}}};\n"
    )


def _embedded_glue(units: Sequence[LinkUnit], images: dict[LinkTarget, str], slots: Sequence[Gpu]) -> str:
    devices = "".join(
        f"{{{c_string(target.label)}, {_blob(f'image_{number}')}}}, " for number, target in enumerate(images)
    )
    plugins = ", ".join(f'{{"libgomp-plugin-{gpu.plugin}.so.1", {_blob(f"plugin_{gpu.plugin}")}}}' for gpu in slots)
    return (
        "".join(_included(f"image_{number}", path) for number, path in enumerate(images.values()))
        + table_definition("host_table", whole_host_table(units))
        + f"static const struct omppd_device devices[] = {{{devices}{{0, {{0, 0}}}}}};\n"
        + f"OMPPD_HIDDEN const struct omppd_embedded omppd_embedded = {{&host_table, devices, {{{plugins}}}}};\n"
    )


def verify_linked(path: str, units: Sequence[LinkUnit]) -> None:
    data = map_file(path)
    section = Elf(memoryview(data), path).find(TABLES["kernels"]) if data and data[: len(MAGIC)] == MAGIC else None
    known = sum(bool(entry.symbol) for unit in units for entry in unit.manifest.kernels)
    if section and section.size // 8 > known:
        text = "this link took kernels from an input that omppd did not find, so they would have no image"
        raise Refusal(text, "name that object or library on the command line by its path, not in a linker script")
