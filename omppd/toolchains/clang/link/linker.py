"""What a link gains: one object that holds the images and registers them.

Clang's own link would take device code from every member of an archive, wanted or not. So its linker wrapper is run
apart, on the code of the units that the host's link takes.
"""

import os
import re
from collections.abc import Sequence
from functools import partial

from omppd.binary.elf import Elf, with_only
from omppd.command.arguments import Argument, Flags
from omppd.command.properties import FOR_CLANG_IMAGES, FOR_LLVM
from omppd.manifest import Manifest
from omppd.support import cache
from omppd.support.diagnostics import unsupported
from omppd.support.environment import find_on_path
from omppd.support.patterns import lazy_pattern
from omppd.support.text import digest, read_bytes
from omppd.toolchains.assembly import linked_record
from omppd.toolchains.clang import quirks
from omppd.toolchains.clang.architectures import ARCHITECTURES, architecture_of
from omppd.toolchains.clang.images import SECTION, as_device_code
from omppd.toolchains.clang.link.embedded_device import embedded_parts
from omppd.toolchains.clang.link.foreign import adopt, kernels_in
from omppd.toolchains.clang.offload import QUIET, ClangOffloading, without_isa_flags
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.device_failures import explain_failure
from omppd.toolchains.embedded import run_time_files
from omppd.toolchains.interface import LinkAdditions, Linker, LinkRequest, LinkTarget, LinkUnit

_FOR_THE_WRAPPER = lazy_pattern(r"-L|-l(?:omptarget\.|\w*gpu)|--(?:embed-bitcode|device-|ptxas-|offload-|opt-level)")
_TOOL_OR_LIBRARY = lazy_pattern(r"/bin/[^/]*$|/lib(?:omp|LLVM|clang|c\.|m\.|\w*gpu)[^/]*$")
# The wrapper hands its input on to the host's link, so that input has a section which programs leave out.
_CARRIED = ".omppd.unlinked"
_ENTRY_SECTIONS = ("omp_offloading_entries", "llvm_offload_entries")
_WRAP_LAUNCHES = "-Wl,--wrap=__tgt_target_kernel"
# Registering an image starts the run time. With no image, a launch would crash before it could fall back on the host.
_START_RUN_TIME = """
extern void __tgt_rtl_init(void) __attribute__((weak));
__attribute__((constructor(101))) static void omppd_start_run_time(void) { if (__tgt_rtl_init) __tgt_rtl_init(); }
"""


class ClangLinker(Linker):
    def __init__(self, clang: CompilerBase, offloading: ClangOffloading) -> None:
        self._clang = clang
        self._offloading = offloading
        self.flags_for_no_images = [QUIET]

    def adopt(self, elf: Elf, manifests: Sequence[Manifest]) -> str | None:
        return adopt(self._clang, elf, manifests)

    def finishing_edits(self, joined: Elf, tag: str) -> list[str]:
        """The run time finds the entries by the symbols that a linker gives to the two ends of their section."""
        edits = [f"--remove-section={_CARRIED}", f"--rename-section={SECTION}=.rodata.omppd.images"]
        for name in filter(joined.find, _ENTRY_SECTIONS):
            edits.append(f"--rename-section={name}={name}_{tag}")
            edits += [f"--redefine-sym=__{end}_{name}=__{end}_{name}_{tag}" for end in ("start", "stop")]
        # Another object may hold an instance of the same template, with an image of its own.
        for kernel in kernels_in(joined):
            edits.append(f"--redefine-sym=.{kernel}.region_id=.{kernel}.region_id.{tag}")
        return edits

    def has_other_kernels(self, linked: Elf, units: Sequence[LinkUnit]) -> bool:
        return not {entry.symbol for unit in units for entry in unit.manifest.kernels}.issuperset(kernels_in(linked))

    def additions(self, request: LinkRequest) -> LinkAdditions:
        embedded = [target.label for target in request.targets if target.embedded]
        if len(embedded) > 1:
            text = f"under Clang a program has one embedded device, and this one lists {', '.join(embedded)}"
            raise unsupported(text, "link once for each with --omppd-targets, or use GCC")
        builds = [partial(_record, self._clang, request)]
        if request.units and request.targets:
            builds.insert(0, partial(_images, self._clang, self._offloading, request))
        built = self._clang.runner.map(lambda build: build(), builds)
        words = ["-x", "none", *(path for paths, _ in built for path in paths), QUIET, "-fopenmp"]
        if request.targets:
            if any(unit.has_cxx_kernels for unit in request.units):
                words += [run_time_files.linked_object(self._clang, "constants_clang"), _WRAP_LAUNCHES]
            words += self._run_time(request.flags)
            if self._clang.has(quirks.PLUGINS_BY_NAME):
                words += self._needing_plugins(request.targets)
        return LinkAdditions(words, "".join(said for _, said in built))

    def _needing_plugins(self, targets: Sequence[LinkTarget]) -> list[str]:
        """Empty libraries under the names that the run time opens, so that the program loads the real ones first."""
        clang, stand_ins = self._clang, []
        gpus = map(architecture_of, targets)
        plugins = sorted({quirks.PLUGIN_NAMES.get(gpu.name, "") if gpu else clang.machine for gpu in gpus})
        for name in ["libomp.so", *(f"libomptarget.rtl.{plugin}.so" for plugin in plugins)]:
            if os.path.exists(f"{self._offloading.library_folder}/{name}"):
                stand_ins.append(clang.runner.temporary(name))
                empty = ["-shared", "-nostdlib", "-x", "c", os.devnull, f"-Wl,-soname,{name}"]
                clang.runner.check([clang.driver, *clang.description.flags, *empty, "-o", stand_ins[-1]])
        return [f"-Wl,--push-state,--no-as-needed,{path},--pop-state" for path in stand_ins]

    def _run_time(self, flags: Flags) -> list[str]:
        folder = self._offloading.library_folder
        words = [f"-L{folder}", f"-Wl,-rpath,{folder}"] if folder else []
        if any(each.option in ("-fuse-ld=", "--ld-path=") and "lld" in each.value for each in flags.arguments):
            # lld would drop the table of entries, since only the symbols for its two ends refer to it.
            words.append("-Wl,-z,nostart-stop-gc")
        words += ["-lomp", "-lomptarget"]
        if flags.has("-nostdlib", "-nodefaultlibs"):
            # libtool names the C library itself, but before omppd's objects, which need its `atexit`.
            words.append("-lc")
        return words


def _record(clang: CompilerBase, request: LinkRequest) -> tuple[list[str], str]:
    """The objects that keep the units' manifests and start the embedded device, and what the compiler said."""
    embedded = next((target for target in request.targets if target.embedded), None)
    text, objects = embedded_parts(clang, request, embedded) if embedded else ("", [])
    if request.targets and not request.units:
        text += _START_RUN_TIME
    source = clang.runner.write("omppd-record.c", linked_record(clang.runner, request) + text)
    command = [clang.driver, *clang.description.flags, "-fPIC", "-w", "-c", "-x", "c", source, "-o", f"{source}.o"]
    return [f"{source}.o", *objects], clang.runner.check(command).stderr


def _shapes_images(argument: Argument) -> bool:
    is_gpu_library = argument.option == "-l" and "gpu" in argument.value
    return is_gpu_library or argument.has([FOR_CLANG_IMAGES])


def _code(units: Sequence[LinkUnit], targets: Sequence[LinkTarget]) -> bytes:
    passes = ((unit, unit.pass_for(target)) for target in targets for unit in units)
    return b"".join(unit.manifest.part(found.code) for unit, found in passes if found)


def _images(clang: CompilerBase, offloading: ClangOffloading, request: LinkRequest) -> tuple[list[str], str]:
    """The object, and what the tools said."""
    runner, flags = clang.runner, Flags(filter(_shapes_images, without_isa_flags(request.flags).arguments))
    has_embedded = any(target.embedded for target in request.targets)
    if has_embedded:
        # Clang would hand them to the host's linker too.
        flags = flags.without(FOR_LLVM)
    code = _code(request.units, request.targets)
    holder = with_only(request.units[0].elf, {_CARRIED: code, ".note.GNU-stack": b""})
    carrier = runner.write("device-code.o", as_device_code(holder, _CARRIED))
    target_flags = offloading.target_flags(request.targets)
    planned = offloading.jobs([*clang.description.flags, "-fopenmp", *target_flags, *flags, carrier])[-1]
    # The wrapper's job is its own options, `--linker-path=`, and then the host's link with a few more of its own.
    own = next(index for index, word in enumerate(planned) if word.startswith("--linker-path="))
    libraries = [word for word in planned[own:] if _FOR_THE_WRAPPER.match(word)]
    cxx = ["-lstdc++"] if any(unit.manifest.language != "c" for unit in request.units) else []
    folders = [f"-L{offloading.library_folder}"] if offloading.library_folder else []
    for_cpu = [*folders, "-lomp", "--as-needed", "-lomptarget", *cxx, "-lm", "-latomic"]
    if run_time_files.sanitizers(flags):
        # Their run time is in the program that loads the image.
        for_cpu.append("--unresolved-symbols=ignore-all")
    if clang.has(quirks.LINKER_FLAGS_REACH_DRIVER):
        for_cpu = [f"-Wl,{word}" for word in for_cpu]
    command = [*planned[:own], *(f"--device-linker={offloading.host_triple}={word}" for word in for_cpu)]
    # To the linker `-i` means `-r`. Given `-r` itself, the wrapper would leave out the code that registers the images.
    command += [
        f"--wrapper-jobs={len(request.targets)}",
        f"--linker-path={find_on_path(clang.tool('ld'))[0]}",
        "-i",
    ]

    def link() -> tuple[bytes, str]:
        output = runner.temporary("images.o")
        hooks = run_time_files.hooks(clang, flags, in_image=True) if has_embedded else []
        words = [command[0], *(f"--device-linker={offloading.host_triple}={path}" for path in hooks), *command[1:]]
        runner.log.command([*words, carrier, *libraries, "-o", output])
        completed = runner.run([*words, carrier, *libraries, "-o", output])
        messages = re.sub(rf"{re.escape(runner.scratch)}/\S*", "<device code>", completed.stderr)
        if completed.status:
            culprit = _failed_target(request.targets, messages)
            raise explain_failure(messages, completed.status, request.units, culprit)
        return read_bytes(output), messages

    if any(word.startswith("-X") for word in flags):
        # The user's own flags may name files that could change unseen.
        content, messages = link()
    else:
        stamps = _stamps(offloading, [*command, *libraries])
        key = ("images", digest(code), command, libraries, stamps, run_time_files.stamp(clang))
        content, messages = cache.remember(key, link)
    return [runner.write("omppd-images.o", content)], messages


def _failed_target(targets: Sequence[LinkTarget], messages: str) -> LinkTarget:
    """The wrapper does not say. A message may name the ISA, and each kind of device has a linker of its own."""

    def evidence(target: LinkTarget) -> tuple[bool, bool, bool]:
        gpu = architecture_of(target)
        return bool(gpu and gpu.linker_sign in messages), bool(target.isa and target.isa in messages), target.embedded

    return max(targets, key=evidence)


def _stamps(offloading: ClangOffloading, command: Sequence[str]) -> str:
    """Every tool and library that could go into an image."""
    root = os.path.dirname(offloading.programs)
    folders = [offloading.programs, f"{root}/lib", *(word[2:] for word in command if word.startswith("-L"))]
    folders += [f"{root}/lib/{gpu.triple}" for gpu in ARCHITECTURES]
    folders += [f"{word.partition('=')[2]}/bin" for word in command if word.startswith("--cuda-path=")]
    listed = [entry for folder in folders if os.path.isdir(folder) for entry in os.scandir(folder)]
    files = sorted(entry.path for entry in listed if _TOOL_OR_LIBRARY.search(entry.path))
    return digest(
        [cache.stamp(path) for path in [*files, *find_on_path("ptxas"), *find_on_path("nvlink"), __file__]]
    ).hex()
