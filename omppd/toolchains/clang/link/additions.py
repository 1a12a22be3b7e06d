"""What a link gains: one object that holds the images and registers them.

Clang's own link would take device code from every member of an archive, wanted or not. So its linker wrapper is run
apart, on the code of the units that the host's link takes.
"""

import os
import re
from collections.abc import Sequence

from omppd.binary.archive import map_file
from omppd.binary.elf import MAGIC, Elf, with_only
from omppd.support import cache
from omppd.support.environment import find_on_path
from omppd.support.errors import Refusal, ToolFailed
from omppd.support.text import digest, read_bytes
from omppd.toolchains.assembly import linked_record
from omppd.toolchains.clang.images import SECTION, with_section_type
from omppd.toolchains.clang.link.foreign import kernels_in
from omppd.toolchains.clang.offload import GPU_TRIPLES, QUIET, Offloading, without_isa_flags
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.device_failures import explain_failure, unseen_input
from omppd.toolchains.interface import LinkAdditions, LinkJob, LinkTarget, LinkUnit

_SHAPES_IMAGES = re.compile(
    r"-O|-g|-L|-l(?:omptarget|\w*gpu)|-nogpu|--no-offload|--(?:cuda|rocm|ptxas|libomptarget)-|-foffload-lto|-f(?:no-)?sanitize|-fopenmp-(?!targets)"
)
_FOR_THE_WRAPPER = re.compile(r"-L|-l(?:omptarget\.|\w*gpu)|--(?:embed-bitcode|device-|ptxas-|offload-|opt-level)")
_TOOL_OR_LIBRARY = re.compile(r"/bin/[^/]*$|/lib(?:omp|LLVM|clang|c\.|m\.|\w*gpu)[^/]*$")
_GPU_LINKERS = {"ld.lld: error": GPU_TRIPLES[1], "nvlink": GPU_TRIPLES[0]}
_WITH_VALUE = ("-Xoffload-linker", "-Xopenmp-target", "-Xoffload-compiler", "-Xcuda-ptxas")


def link_additions(clang: CompilerBase, offloading: Offloading, job: LinkJob) -> LinkAdditions:
    embedded = [target.label for target in job.targets if target.embedded]
    if len(embedded) > 1:
        text = f"under Clang a program has one embedded device, and this one lists {', '.join(embedded)} [unsupported]"
        raise Refusal(text, "link once for each with --omppd-targets, or use GCC")
    folder = offloading.library_folder
    libraries = [f"-L{folder}", f"-Wl,-rpath,{folder}"] if folder else []
    record = clang.runner.write("omppd-record.c", linked_record(clang.runner, job))

    def build(step: str) -> tuple[str, str]:
        if step == "images":
            return _images(clang, offloading, job)
        return f"{record}.o", clang.runner.check(
            [clang.driver, *clang.probe.flags, "-fPIC", "-c", "-x", "c", record, "-o", f"{record}.o"]
        ).stderr

    built = clang.runner.map(build, ["images"] * bool(job.units and job.targets) + ["record"])
    # libtool names the C library itself, before these objects, which need its `atexit`.
    names_libc = not {"-nostdlib", "-nodefaultlibs"}.isdisjoint(job.flags)
    # lld would drop the table of entries, to which only its bounds refer.
    libraries += ["-Wl,-z,nostart-stop-gc"] * any(re.match(r"-fuse-ld=lld|--ld-path=.*lld", flag) for flag in job.flags)
    run_time = [*libraries, "-lomp", "-lomptarget", *["-lc"] * names_libc] * bool(job.targets)
    return LinkAdditions(
        ["-x", "none", *(path for path, _ in built), QUIET, "-fopenmp", *run_time], "".join(said for _, said in built)
    )


def _image_flags(flags: Sequence[str]) -> list[str]:
    flags = without_isa_flags(flags)
    return [
        flag
        for before, flag in zip(["", *flags], flags, strict=False)
        if _SHAPES_IMAGES.match(flag) or before == "-L" or any(word.startswith(_WITH_VALUE) for word in (before, flag))
    ]


def _code(units: Sequence[LinkUnit], targets: Sequence[LinkTarget]) -> bytes:
    passes = ((unit, unit.pass_for(target)) for target in targets for unit in units)
    return b"".join(unit.manifest.part(found.code) for unit, found in passes if found)


def _images(clang: CompilerBase, offloading: Offloading, job: LinkJob) -> tuple[str, str]:
    """The object, and what the tools said."""
    runner, flags = clang.runner, _image_flags(job.flags)
    code = _code(job.units, job.targets)
    carrier = runner.write(
        "device-code.o", with_section_type(with_only(job.units[0].elf, {SECTION: code, ".note.GNU-stack": b""}))
    )
    planned = offloading.jobs([*clang.probe.flags, "-fopenmp", *offloading.target_flags(job.targets), *flags, carrier])[
        -1
    ]
    own = next(index for index, word in enumerate(planned) if word.startswith("--linker-path="))
    # Behind the linker's path stands the host's link, and among it some options that are the wrapper's.
    libraries = [word for word in planned[own:] if _FOR_THE_WRAPPER.match(word)]
    cxx = ["-lstdc++"] * any(unit.manifest.language != "c" for unit in job.units)
    for_cpu = [f"-L{offloading.library_folder}", "-lomp", "-lomptarget", "--as-needed", *cxx, "-lm", "-latomic"]
    command = [*planned[:own], *(f"--device-linker={offloading.host_triple}={word}" for word in for_cpu)]
    # `-i` is `-r` to the linker, but unknown to the wrapper, which would otherwise register nothing.
    command += [
        f"--wrapper-jobs={len(job.targets)}",
        f"--linker-path={find_on_path(clang.tool('ld'))[0]}",
        "-i",
        *libraries,
    ]

    def link() -> tuple[bytes, str]:
        output = runner.temporary("images.o")
        completed = runner.run([*command, carrier, "-o", output])
        messages = re.sub(rf"{re.escape(runner.scratch)}/\S*", "<device code>", completed.stderr)
        if completed.status:
            culprit = _failed_target(job.targets, messages)
            raise ToolFailed(explain_failure(messages, job.units, culprit, lambda _: None), completed.status)
        return read_bytes(output), messages

    if any(word.startswith("-X") for word in flags):
        # The user's own flags may name files that could change unseen.
        content, messages = link()
    else:
        content, messages = cache.remember(("images", digest(code), command, _stamps(offloading, command)), link)
    return runner.write("omppd-images.o", content), messages


def _failed_target(targets: Sequence[LinkTarget], messages: str) -> LinkTarget:
    """The wrapper does not say. A message may name the ISA, and each kind of device has a linker of its own."""
    linker = next((triple for sign, triple in _GPU_LINKERS.items() if sign in messages), None)

    def evidence(target: LinkTarget) -> tuple[bool, bool, bool]:
        has_linker = linker in target.triples and not target.embedded
        return has_linker, bool(target.isa and target.isa in messages), target.embedded

    return max(targets, key=evidence)


def _stamps(offloading: Offloading, command: Sequence[str]) -> str:
    """Every tool and library that could go into an image."""
    root = os.path.dirname(offloading.programs)
    folders = [offloading.programs, f"{root}/lib", *(word[2:] for word in command if word.startswith("-L"))]
    folders += [f"{root}/lib/{triple}" for triple in GPU_TRIPLES]
    folders += [f"{word.partition('=')[2]}/bin" for word in command if word.startswith("--cuda-path=")]
    listed = [entry for folder in folders if os.path.isdir(folder) for entry in os.scandir(folder)]
    files = sorted(entry.path for entry in listed if _TOOL_OR_LIBRARY.search(entry.path))
    return digest(
        [cache.stamp(path) for path in [*files, *find_on_path("ptxas"), *find_on_path("nvlink"), __file__]]
    ).hex()


def verify_linked(path: str, units: Sequence[LinkUnit]) -> None:
    data = map_file(path)
    linked = set(kernels_in(Elf(memoryview(data), path))) if data and data[: len(MAGIC)] == MAGIC else set()
    if linked - {entry.symbol for unit in units for entry in unit.manifest.kernels}:
        raise unseen_input()
