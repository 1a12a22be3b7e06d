"""One GPU image: the flags that it is built with, its reuse, and its host table."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from omppd.command.properties import FOR_GCC_GPU_IMAGE, MAPS_DEBUG_PATHS, OPTIMISATION_REPORT
from omppd.process.reruns import Rerun
from omppd.support import cache
from omppd.support.environment import find_on_path
from omppd.support.patterns import lazy_pattern
from omppd.support.text import decode, digest, read_bytes, read_text
from omppd.toolchains.common import CompilerBase, asks_for_debug_information
from omppd.toolchains.device_failures import explain_failure
from omppd.toolchains.gcc.architectures import NVPTX, Gpu, gpu_of
from omppd.toolchains.gcc.link import image_tables, mkoffload, ptx
from omppd.toolchains.gcc.link.gpu_code import MODEL_FLAGS, GpuCode
from omppd.toolchains.gcc.link.host_tables import table_for_image
from omppd.toolchains.gcc.link.image_tables import ImageTables, read_image_tables
from omppd.toolchains.gcc.link.rows import HostTable
from omppd.toolchains.gcc.link.runtime_files import FOLDER, prebuilt
from omppd.toolchains.gcc.offload import GccOffloading, device_options, without_isa
from omppd.toolchains.gcc.quirks import IMAGE_FAULTS
from omppd.toolchains.interface import LinkRequest, LinkTarget, LinkUnit

# An image is cached only with such options. Any other may name a file, which could change unseen.
_NAMES_NO_FILE = lazy_pattern(
    r"-[fmOgW](?![alp],|plugin|profile|auto-profile|dump|opt-info.*=)|-Wa,--no-verify$|-w$"
    r"|-l(?:_GCC_)?(?:m|c|atomic|gfortran|gomp|stdc\+\+)$"
)
_RECORDED_DEVICE_OPTIONS = lazy_pattern(r"'(-foffload(?:-options)?=[^']*)'")
_ENVIRONMENT = ("LIBRARY_PATH", "GCC_EXEC_PREFIX", "LANG", "LC_ALL", "LC_MESSAGES")
_UNHARDENED = ("-fcf-protection=none", "-fno-stack-protector")
_UNVERIFIED = "-Wa,--no-verify"
_ALIASES = "omppd-aliases.o"
_SUPPORTED = lazy_pattern(
    r"__assert_fail|_ZSt21__glibcxx_assert_failPKciS0_S0_|__cxa_throw_bad_array_new_length"
    r"|_Zn[wa]mRKSt9nothrow_t|_Z(?:n[wa]m|d[la]Pvm?)(?:St11align_val_t)?"
)
# The object, its tables, and the compiler's messages.
_Made = tuple[bytes, tuple[object, ...], str]


class GpuImage(NamedTuple):
    target: LinkTarget
    gpu: Gpu
    name: str  # of its `struct omppd_gpu`
    path: str
    table: HostTable
    messages: str


class ImageBuilder:
    def __init__(
        self,
        gcc: CompilerBase,
        compilers: GccOffloading,
        request: LinkRequest,
        target: LinkTarget,
        model: str,
        codes: Sequence[GpuCode],
    ) -> None:
        gpu = gpu_of(target)
        assert gpu
        self._gcc = gcc
        self._request = request
        self._target = target
        self._model = model
        self._codes = codes
        self._gpu = gpu
        self._folders = compilers.installed_folders(gpu)
        self._gpu_driver = compilers.driver(gpu)
        self._name = f"omppd_gpu_{model}_{digest(target.label).hex()[:8]}"

    def build(self) -> GpuImage:
        objects = [code.object_for(self._model) for code in self._codes]
        content, tables, messages = self._made(objects, {})
        table, padded = table_for_image(self._codes, self._target, ImageTables._make(tables))
        if padded:
            self._log_rerun(Rerun.PTX_PADDING)
            content, _, _ = self._made(objects, padded)
        path = self._gcc.runner.write("omppd-image.o", content)
        return GpuImage(self._target, self._gpu, self._name, path, table, self._with_names(messages))

    def _made(self, objects: Sequence[bytes], sizes: Mapping[str, int]) -> _Made:
        """`sizes` are for the variables that must lose their padding."""
        options = self._options()
        if not all(map(_NAMES_NO_FILE.match, [*options, *self._recorded_options()])):
            return self._make(objects, options, sizes)
        key = (*self._key(objects, options), sorted(sizes.items()))
        return cache.remember(key, lambda: self._make(objects, options, sizes))

    def _log_rerun(self, reason: Rerun) -> None:
        self._gcc.runner.log.again(f"the image for {self._target.label} was built", reason)

    def _with_names(self, messages: str) -> str:
        names = [*(code.unit.name for code in self._codes), "<omppd>"]
        return mkoffload.INPUT.sub(lambda found: names[int(found[1])], messages)

    def _recorded_options(self) -> list[str]:
        """What the compiles were told to hand to this GPU's compiler."""
        recorded = decode(b"".join({code.recorded_options for code in self._codes}))
        return list(device_options(_RECORDED_DEVICE_OPTIONS.findall(recorded), self._gpu))

    def _key(self, objects: Sequence[bytes], options: Sequence[str]) -> tuple[object, ...]:
        walks = (entry for folder in self._folders for entry in os.walk(folder))
        files = [os.path.join(folder, name) for folder, _, names in walks for name in names]
        files += [
            *self._gcc.description.programs,
            self._gcc.tool("lto-wrapper"),
            self._gpu_driver,
            *find_on_path("ptxas")[:1],
        ]
        files += [
            __file__,
            mkoffload.__file__,
            image_tables.__file__,
            ptx.__file__,
            os.path.join(FOLDER, "device_support.c"),
        ]
        stamps = digest([cache.stamp(path) for path in sorted(files)])
        variables = [os.environ.get(name) for name in _ENVIRONMENT]
        return ("image", self._name, digest(*objects), stamps, options, self._link_flags(), variables)

    def _options(self) -> list[str]:
        own = [*self._gpu.isa_flags(self._target.isa), *_UNHARDENED]
        if not asks_for_debug_information(self._request.flags):
            own.append("-g0")
        else:
            own += self._request.flags.only(MAPS_DEBUG_PATHS)
        # A report that goes to a file of the user's is for the host alone.
        own += [flag for flag in self._request.flags.only(OPTIMISATION_REPORT) if "=" not in flag]
        return [*own, *without_isa(device_options(self._request.flags, self._gpu)), *self._libraries()]

    def _libraries(self) -> list[str]:
        needs = [symbol for code in self._codes for symbol in code.record.needs]
        by_prefix = {"gfortran": ("_gfortran_",), "stdc++": ("_Z", "__cxa_")}
        wanted = [name for name, prefixes in by_prefix.items() if any(need.startswith(prefixes) for need in needs)]
        return [
            f"-l{name}"
            for name in (*wanted, "m", "atomic")
            if any(os.path.exists(f"{folder}/lib{name}.a") for folder in self._folders)
        ]

    def _link_flags(self) -> list[str]:
        debug = ["-g"] if asks_for_debug_information(self._request.flags) else []
        handed_on = self._request.flags.only(FOR_GCC_GPU_IMAGE)
        return [MODEL_FLAGS[self._model], "-fPIC", "-fcf-protection=none", *debug, *handed_on]

    def _run(self, objects: Sequence[bytes], options: Sequence[str]) -> mkoffload.MkoffloadRun:
        # GCC splits these options at blanks, but not those in a response file.
        words = [self._gcc.runner.response_file([each]) if " " in each else each for each in options]
        flags = [*self._link_flags(), f"-foffload-options={' '.join(words)}"]
        return mkoffload.run_mkoffload(self._gcc, self._gpu, self._gpu_driver, [*objects, *self._support], flags)

    @cached_property
    def _support(self) -> list[bytes]:
        """The routines of runtime/device_support.c that are called, and that no unit defines."""
        needed = {symbol for code in self._codes for symbol in code.record.needs if _SUPPORTED.fullmatch(symbol)}
        macros = [
            f"-DNEEDS_{name}" for name in sorted(needed) if all(name not in code.definitions for code in self._codes)
        ]
        flags = ("-c", "-O0", MODEL_FLAGS[self._model], f"-foffload={self._gpu.triple}", *_UNHARDENED, *macros)
        return [read_bytes(prebuilt(self._gcc, "device_support", flags))] if macros else []

    def _make(self, objects: Sequence[bytes], options: list[str], sizes: Mapping[str, int]) -> _Made:
        outcome, is_unchecked = self._run(objects, options), False
        while outcome.status > 0 and (known := self._remedy(outcome, options)):
            reason, remedy = known
            self._log_rerun(reason)
            options = [*options, remedy]
            is_unchecked |= remedy == _UNVERIFIED and reason is not Rerun.PTXAS_LACKS_ISA
            outcome = self._run(objects, options)
        if outcome.status:
            units, culprit = [code.unit for code in self._codes], partial(self._culprit, objects, options)
            raise explain_failure(self._with_names(outcome.messages), outcome.status, units, self._target, culprit)
        tables = read_image_tables(self._gpu, outcome.stem)
        edit = partial(ptx.edited, sizes=sizes, label=self._target.label) if self._gpu is NVPTX else str
        text = edit(read_text(f"{outcome.stem}.c"))
        if is_unchecked:
            self._check_edited(ptx.own_module(text))
        return mkoffload.compile_image(self._gcc, outcome.stem, self._name, text), tuple(tables), outcome.messages

    def _check_edited(self, module: str) -> None:
        """`ptxas` rejected GCC's text for a fault that the edits mend. It may have had others."""
        isa = re.findall(r"\.target (\w+)", module)[0]
        source = self._gcc.runner.write("image.ptx", module)
        completed = self._gcc.runner.run(["ptxas", "-c", "-O0", "--gpu-name", isa, source, "-o", os.devnull])
        messages = completed.stderr.replace(source, f"<image for {self._gpu.triple}>")
        known = _known_fault(messages, self._options())
        if completed.status and not (known and known[0] is Rerun.PTXAS_LACKS_ISA):
            units = [code.unit for code in self._codes]
            raise explain_failure(messages, completed.status, units, self._target, lambda _: units[0])

    def _remedy(self, outcome: mkoffload.MkoffloadRun, options: Sequence[str]) -> tuple[Rerun, str] | None:
        if known := _known_fault(outcome.messages, options):
            return known
        if "ptxas" in outcome.messages and _UNVERIFIED not in options:
            if ptx.has_quotation_mark_in_a_file(outcome.folder):
                return Rerun.PTX_FILE_NAME, _UNVERIFIED
            if ptx.may_return_empty_struct(outcome.messages):
                return Rerun.EMPTY_STRUCT_RESULT, _UNVERIFIED
        if options[-1].endswith(_ALIASES) or not (aliases := ptx.alias_definitions(outcome.folder, outcome.messages)):
            return None
        return Rerun.PTX_ALIASES, f"-Wl,{self._gcc.runner.write(_ALIASES, aliases)}"

    def _culprit(self, objects: Sequence[bytes], options: Sequence[str], pattern: str) -> LinkUnit:
        """A unit whose code causes a message that matches `pattern`, found by bisection."""
        first, stop = 0, len(objects)
        while stop - first > 1:
            middle = (first + stop) // 2
            self._log_rerun(Rerun.CULPRIT_WANTED)
            is_in_front = re.search(pattern, self._run(objects[first:middle], options).messages)
            first, stop = (first, middle) if is_in_front else (middle, stop)
        return self._codes[first].unit


def _known_fault(messages: str, options: Sequence[str]) -> tuple[Rerun, str] | None:
    """The reason for another attempt, and an option for it that has not been tried."""
    for fault in IMAGE_FAULTS:
        applies = any(re.match(fault.only_with, option) for option in options)
        found = re.search(fault.sign, messages) if applies else None
        if found and found.expand(fault.remedy) not in options:
            return fault.reason, found.expand(fault.remedy)
    return None
