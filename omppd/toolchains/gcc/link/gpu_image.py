"""One GPU image: the flags that it is built with, its reuse, and its host table."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from omppd.support import cache
from omppd.support.environment import find_on_path
from omppd.support.errors import ToolFailed
from omppd.support.text import decode, digest
from omppd.toolchains.common import CompilerBase, asks_for_debug_information
from omppd.toolchains.device_failures import explain_failure
from omppd.toolchains.gcc.link import image_tables, mkoffload
from omppd.toolchains.gcc.link.gpu_code import MODEL_FLAGS, GpuCode
from omppd.toolchains.gcc.link.host_tables import table_for_image
from omppd.toolchains.gcc.link.image_tables import ImageTables, read_image_tables
from omppd.toolchains.gcc.link.rows import HostTable
from omppd.toolchains.gcc.offload import Gpu, OffloadCompilers, device_options, gpu_of, without_isa
from omppd.toolchains.interface import LinkJob, LinkTarget, LinkUnit

# The link's flags that GCC itself would hand to a GPU's compiler.
_HANDED_ON = re.compile(
    r"-O|-f(?:no-)?(?:fast-math|math-errno|unsafe-math|signed-zeros|trapping-math|fp-contract|wrapv|diagnostics)"
    r"|-w$|-Wno-|-fopenacc-dim="
)
_REPORT = re.compile(r"-fopt-info[\w-]*$")
# Any other option may read or write a file of the user's, which could change unseen.
_NAMES_NO_FILE = re.compile(
    r"-[fmOgW](?![alp],|plugin|profile|auto-profile|dump|opt-info.*=)|-Wa,--no-verify$|-w$"
    r"|-l(?:_GCC_)?(?:m|c|atomic|gfortran|gomp|stdc\+\+)$"
)
_RECORDED_DEVICE_OPTIONS = re.compile(r"'(-foffload(?:-options)?=[^']*)'")
# The `ptxas` on PATH only checks the code, and may have dropped an ISA that the GPU's driver has not.
_PTXAS_LACKS_ISA = re.compile(r"ptxas.*(?:gpu-name|Unsupported \.version|\.target)")
# From GCC 16, one set of libraries may serve a whole family of AMD processors.
_FAMILY_ISA = re.compile(r"generic architecture .(-march=[\w-]+)")
# GCC 13 to 15 crash for AMD on the sine and cosine of one value under -ffast-math.
_SINCOS_CRASH = "GIMPLE pass: sincos"
_ENVIRONMENT = ("LIBRARY_PATH", "GCC_EXEC_PREFIX", "LANG", "LC_ALL", "LC_MESSAGES")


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
        compilers: OffloadCompilers,
        job: LinkJob,
        target: LinkTarget,
        model: str,
        codes: Sequence[GpuCode],
    ) -> None:
        gpu = gpu_of(target)
        assert gpu
        self._gcc = gcc
        self._job = job
        self._target = target
        self._model = model
        self._codes = codes
        self._gpu = gpu
        self._folders = compilers.installed_folders(gpu)
        self._gpu_driver = compilers.driver(gpu)
        self._name = f"omppd_gpu_{model}_{digest(target.label).hex()[:8]}"

    def build(self) -> GpuImage:
        objects = [code.object_for(self._model) for code in self._codes]
        options = self._options()
        if all(map(_NAMES_NO_FILE.match, [*options, *self._recorded_options()])):
            content, tables, messages = cache.remember(
                self._key(objects, options), lambda: self._make(objects, options)
            )
        else:
            content, tables, messages = self._make(objects, options)
        table = table_for_image(self._codes, self._target, ImageTables._make(tables))
        path = self._gcc.runner.write("omppd-image.o", content)
        return GpuImage(self._target, self._gpu, self._name, path, table, self._with_names(messages))

    def _with_names(self, messages: str) -> str:
        return mkoffload.INPUT.sub(lambda found: self._codes[int(found[1])].unit.name, messages)

    def _recorded_options(self) -> list[str]:
        """What the compiles were told to hand to this GPU's compiler."""
        recorded = decode(b"".join({code.recorded_options for code in self._codes}))
        return list(device_options(_RECORDED_DEVICE_OPTIONS.findall(recorded), self._gpu))

    def _key(self, objects: Sequence[bytes], options: Sequence[str]) -> tuple[object, ...]:
        walks = (entry for folder in self._folders for entry in os.walk(folder))
        files = [os.path.join(folder, name) for folder, _, names in walks for name in names]
        files += [
            *self._gcc.probe.programs,
            self._gcc.tool("lto-wrapper"),
            self._gpu_driver,
            *find_on_path("ptxas")[:1],
        ]
        files += [__file__, mkoffload.__file__, image_tables.__file__]
        stamps = digest([cache.stamp(path) for path in sorted(files)])
        variables = [os.environ.get(name) for name in _ENVIRONMENT]
        return ("image", self._name, digest(*objects), stamps, options, self._link_flags(), variables)

    def _options(self) -> list[str]:
        own = [self._gpu.isa_option + self._target.isa, "-fcf-protection=none", "-fno-stack-protector"]
        if not asks_for_debug_information(self._job.flags):
            own.append("-g0")
        own += filter(_REPORT.match, self._job.flags)
        return [*own, *without_isa(device_options(self._job.flags, self._gpu)), *self._libraries()]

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
        debug = ["-g"] if asks_for_debug_information(self._job.flags) else []
        handed_on = filter(_HANDED_ON.match, self._job.flags)
        return [MODEL_FLAGS[self._model], "-fPIC", "-fcf-protection=none", *debug, *handed_on]

    def _run(self, objects: Sequence[bytes], options: Sequence[str]) -> mkoffload.Outcome:
        flags = [*self._link_flags(), f"-foffload-options={' '.join(options)}"]
        return mkoffload.run_mkoffload(self._gcc, self._gpu, self._gpu_driver, objects, flags)

    def _make(self, objects: Sequence[bytes], options: list[str]) -> tuple[bytes, tuple[object, ...], str]:
        outcome = self._run(objects, options)
        while outcome.status > 0 and (remedy := _remedy(outcome.messages)) and remedy not in options:
            options = [*options, remedy]
            outcome = self._run(objects, options)
        if outcome.status:
            units = [code.unit for code in self._codes]
            text = explain_failure(
                self._with_names(outcome.messages),
                units,
                self._target,
                lambda pattern: self._culprit(objects, options, pattern),
            )
            raise ToolFailed(text, outcome.status)
        tables = read_image_tables(self._gpu, outcome.stem)
        return mkoffload.compile_image(self._gcc, outcome.stem, self._name), tuple(tables), outcome.messages

    def _culprit(self, objects: Sequence[bytes], options: Sequence[str], pattern: str) -> LinkUnit:
        """A unit whose code draws a message that all of them together drew, found by halving."""
        first, stop = 0, len(objects)
        while stop - first > 1:
            middle = (first + stop) // 2
            is_in_front = re.search(pattern, self._run(objects[first:middle], options).messages)
            first, stop = (first, middle) if is_in_front else (middle, stop)
        return self._codes[first].unit


def _remedy(messages: str) -> str:
    """An option with which another attempt can succeed."""
    if family := _FAMILY_ISA.search(messages):
        return family[1]
    if _SINCOS_CRASH in messages:
        return "-fdisable-tree-sincos"
    return "-Wa,--no-verify" if _PTXAS_LACKS_ISA.search(messages) else ""
