"""One GPU image, built by GCC's own `lto-wrapper` and `mkoffload` from the device code of the units."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from omppd import cache
from omppd.binary.elf import Elf, with_only
from omppd.environment import find_on_path
from omppd.errors import Refusal, ToolFailed
from omppd.manifest import Pass
from omppd.text import digest, read_bytes, write_file
from omppd.toolchains.common import CompilerBase, asks_for_debug_information
from omppd.toolchains.device_failures import explain_failure
from omppd.toolchains.gcc.foreign import foreign_modules
from omppd.toolchains.gcc.host_tables import HostTable, table_for_image, uses_host_code
from omppd.toolchains.gcc.image_tables import ImageTables, read_image_tables
from omppd.toolchains.gcc.offload import NVPTX, Gpu, OffloadCompilers, device_options, gpu_of, without_isa
from omppd.toolchains.gcc.sealing import module_id
from omppd.toolchains.gcc.sections import OPTIONS, device_sections, module_ids
from omppd.toolchains.interface import LinkJob, LinkTarget, LinkUnit

_MODEL_FLAGS = {"omp": "-fopenmp", "acc": "-fopenacc"}
_OPTIMISATION = re.compile(
    r"-O|-f(?:no-)?(?:fast-math|math-errno|unsafe-math|signed-zeros|trapping-math|fp-contract|wrapv)|-w$|-Wno-|-f(?:no-)?diagnostics"
)


class GpuImage(NamedTuple):
    target: LinkTarget
    gpu: Gpu
    path: str
    table: HostTable
    messages: str


class ImageBuilder:
    def __init__(self, gcc: CompilerBase, compilers: OffloadCompilers, job: LinkJob, target: LinkTarget) -> None:
        gpu = gpu_of(target)
        assert gpu
        self._gcc = gcc
        self._job = job
        self._target = target
        self._gpu = gpu
        self._folder = compilers.folder(gpu) or ""
        self._units = sorted(
            (unit for unit in job.units if unit.serves(target)), key=lambda unit: not uses_host_code(unit, target)
        )
        self._model = self._choose_model()

    def _choose_model(self) -> str:
        """The two need different code from a GPU's compiler, which builds an image for one."""
        users = {model: unit.name for unit in reversed(self._units) for model in unit.manifest.models}
        if len(users) > 1:
            text = f"GCC cannot put OpenMP kernels ({users['omp']}) and OpenACC kernels ({users['acc']}) in one image for {self._target.label} [unsupported]"
            raise Refusal(text, "put one kind in a shared library of its own; OpenMP on the host can stay")
        return next(
            iter(users), "acc" if "-fopenacc" in self._job.flags and "-fopenmp" not in self._job.flags else "omp"
        )

    def build(self, descriptor: str) -> GpuImage:
        """The image registers itself through omppd's run time, passing the symbol `descriptor` for its table."""
        codes = [self._device_code(unit) for unit in self._units]
        options = self._options()
        # The user's own libraries, specs and plugins could change unseen.
        names_files = any(
            not re.match(
                r"-(?:[fmOgW](?!l,|plugin|profile|dump|opt-info)|l(?:m|c|atomic|gfortran|gomp|stdc\+\+)$)", option
            )
            for option in options
        )
        if names_files or "-save-temps" in self._job.flags:
            content, tables, messages = self._make(codes, options)
        else:
            content, tables, messages = cache.remember(self._key(codes, options), lambda: self._make(codes, options))
        original = self._gcc.runner.write("original.o", content)
        path = self._gcc.runner.temporary(f"{self._target.label}.o".replace(":", "-"))
        renames = {
            "__OFFLOAD_TABLE__": descriptor,
            "GOMP_offload_register_ver": "omppd_register_gpu",
            "GOMP_offload_unregister_ver": "omppd_unregister_gpu",
        }
        self._gcc.runner.check(
            [
                self._gcc.tool("objcopy"),
                *(f"--redefine-sym={old}={new}" for old, new in renames.items()),
                original,
                path,
            ]
        )
        return GpuImage(
            self._target,
            self._gpu,
            path,
            table_for_image(self._units, self._target, ImageTables._make(tables)),
            messages,
        )

    def _key(self, codes: Sequence[bytes], options: Sequence[str]) -> tuple[object, ...]:
        tools = [os.path.join(folder, name) for folder, _, names in os.walk(self._folder) for name in names]
        tools += [
            *self._gcc.probe.programs,
            self._gcc.tool("lto-wrapper"),
            *find_on_path("ptxas")[:1],
        ]
        stamps = sorted(map(cache.stamp, [*tools, __file__]))
        return (
            "image",
            self._gpu.triple,
            digest(*codes),
            digest(stamps),
            options,
            self._link_flags(),
            os.environ.get("LIBRARY_PATH"),
        )

    def _device_code(self, unit: LinkUnit) -> bytes:
        code = unit.code_for(self._target)
        elf = Elf(unit.manifest.part(code.code), unit.name) if isinstance(code, Pass) else unit.elf
        if isinstance(code, Pass):
            modules = module_ids(elf)
        elif unit.is_foreign:
            modules = foreign_modules(elf, [other.manifest for other in self._job.units if not other.is_foreign])
        else:
            modules = [module_id(unit.manifest.id)]
        if not set(modules) <= set(module_ids(elf)):
            raise Refusal(f"{unit.name} has lost its device code", "was it stripped? build it again")
        sections = device_sections(elf, modules)
        # Each compile records its flags, and `mkoffload` refuses to see both -fopenmp and -fopenacc.
        other = next(flag for model, flag in _MODEL_FLAGS.items() if model != self._model)
        sections[OPTIONS] = sections[OPTIONS].replace(f"'{other}'".encode(), f"'-fno-{other[2:]}'".encode())
        return with_only(elf, sections)

    def _options(self) -> list[str]:
        needs_fortran = any(
            symbol.startswith("_gfortran_") for unit in self._units for symbol in unit.code_for(self._target).needs
        )
        libraries = [
            name
            for name in ["gfortran"] * needs_fortran + ["m", "atomic"]
            if os.path.exists(f"{self._folder}/lib{name}.a")
        ]
        own = [self._gpu.isa_option + self._target.isa, "-fcf-protection=none", "-fno-stack-protector"]
        own += ["-g0"] * (not asks_for_debug_information(self._job.flags))
        return [*own, *without_isa(device_options(self._job.flags, self._gpu)), *(f"-l{name}" for name in libraries)]

    def _link_flags(self) -> list[str]:
        debug = ["-g"] * asks_for_debug_information(self._job.flags)
        return [
            _MODEL_FLAGS[self._model],
            "-fPIC",
            "-fcf-protection=none",
            *debug,
            *filter(_OPTIMISATION.match, self._job.flags),
        ]

    def _make(self, codes: Sequence[bytes], options: list[str]) -> tuple[bytes, tuple[object, ...], str]:
        status, messages, stem = self._run(codes, options)
        if (
            status > 0
            and self._gpu is NVPTX
            and re.search(r"ptxas.*(?:gpu-name|Unsupported \.version|\.target)", messages)
        ):
            # The `ptxas` on PATH only checks the code, and has dropped this ISA. The GPU's driver has not.
            status, messages, stem = self._run(codes, [*options, "-Wa,--no-verify"])
        if status:
            units = dict(zip(codes, self._units, strict=True))

            def culprit(pattern: str) -> LinkUnit | None:
                return next(
                    (unit for code, unit in units.items() if re.search(pattern, self._run([code], options)[1])), None
                )

            raise ToolFailed(explain_failure(messages, self._units, self._target, culprit), status)
        return read_bytes(f"{stem}.o"), tuple(read_image_tables(self._gpu, stem)), messages

    def _run(self, codes: Sequence[bytes], options: Sequence[str]) -> tuple[int, str, str]:
        runner, variables = self._gcc.runner, self._gcc.probe.variables
        listing = runner.temporary("objects")
        folder = os.path.dirname(listing)
        for number, code in enumerate(codes):
            write_file(f"{folder}/{number}.o", code)
        write_file(listing, f"{len(codes)}\n" + "".join(f"{folder}/{number}.o\n" for number in range(len(codes))))
        flags = [
            *self._link_flags(),
            f"-foffload-options={' '.join(options)}",
            "-save-temps",
            "-dumpdir",
            f"{folder}/image.",
        ]
        environment = {
            "COLLECT_GCC": variables["COLLECT_GCC"],
            "COMPILER_PATH": variables["COMPILER_PATH"],
            "COLLECT_GCC_OPTIONS": " ".join("'" + flag.replace("'", "'\\''") + "'" for flag in flags),
            "OFFLOAD_TARGET_NAMES": self._gpu.triple,
        }
        completed = runner.run([self._gcc.tool("lto-wrapper"), f"-foffload-objects={listing}"], environment)
        noise = re.compile(
            r"\[Leaving .*|compilation terminated\.|(?:mkoffload|lto-wrapper|collect2): .*returned \d+ exit status"
        )
        lines = (line for line in completed.stderr.splitlines(keepends=True) if not noise.fullmatch(line.strip()))
        messages = re.sub(rf"{re.escape(folder)}/[\w.-]*", f"<image for {self._target.label}>", "".join(lines))
        return completed.status, messages, completed.stdout.partition("\n")[0].removesuffix(".o")
