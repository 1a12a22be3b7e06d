"""GCC's offload compilers: which are installed, what they can build, and the flags that name them."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omppd import cache, environment
from omppd.errors import Refusal
from omppd.process import Runner
from omppd.targets.catalog import Catalog
from omppd.targets.target import Spec, Target
from omppd.toolchains.interface import LinkTarget
from omppd.toolchains.probe import Probe

_ISA_OPTION = re.compile(r"-m(?:isa|arch|arch-map)=([\w-]+)")


class Gpu(NamedTuple):
    triple: str
    isa_option: str
    plugin: str  # libgomp's name for it
    device_type: int


NVPTX = Gpu("nvptx-none", "-misa=", "nvptx", 5)
AMDGCN = Gpu("amdgcn-amdhsa", "-march=", "gcn", 8)
GPUS = (NVPTX, AMDGCN)


def gpu_of(target: Target | LinkTarget) -> Gpu | None:
    return next((gpu for gpu in GPUS if gpu.triple in target.triples), None)


def device_options(flags: Sequence[str], gpu: Gpu) -> Iterator[str]:
    """What `-foffload-options=`, and the older form of `-foffload=`, hand to this GPU's compiler."""
    for flag in flags:
        option, _, value = flag.partition("=")
        names, _, options = ("", "", value) if value[:1] == "-" else value.partition("=")
        is_meant = not names or any(gpu.triple.startswith(name) for name in names.split(","))
        if option in ("-foffload", "-foffload-options") and is_meant:
            yield from options.split()


def without_isa(options: Iterator[str]) -> list[str]:
    return [option for option in options if not _ISA_OPTION.match(option)]


class OffloadCompilers:
    def __init__(self, found: Probe, runner: Runner) -> None:
        self._probe = found
        self._runner = runner
        self._major = found.macros["__GNUC__"]
        self._is_64_bit = found.macros.get("__SIZEOF_POINTER__") == "8"
        self._configured = [name for name in found.variables.get("OFFLOAD_TARGET_NAMES", "").split(":") if name]

    def folder(self, gpu: Gpu) -> str | None:
        """Where its `mkoffload` is, if it is installed."""
        folders = (
            os.path.join(path, "accel", gpu.triple) for path in self._probe.variables["COMPILER_PATH"].split(":")
        )
        installed = (folder for folder in folders if os.path.exists(os.path.join(folder, "mkoffload")))
        return next(installed, None) if gpu.triple in self._configured else None

    def _ask(self, gpu: Gpu, *arguments: str) -> tuple[int, str]:
        """The GPU's own driver stands beside the host's, or on PATH."""

        def ask() -> tuple[int, str]:
            host = os.path.realpath(environment.find_on_path(self._probe.variables["COLLECT_GCC"])[0])
            machine = re.findall(r"^Target: (\S+)", self._probe.banner, re.MULTILINE)[0]
            names = [f"{machine}-accel-{gpu.triple}-gcc{suffix}" for suffix in (f"-{self._major}", "")]
            paths = [
                path
                for name in names
                for place in (os.path.dirname(host), "")
                for path in environment.find_on_path(os.path.join(place, name))
            ]
            if not paths:
                return 0, ""
            completed = self._runner.run([paths[0], *arguments], {"LC_ALL": "C"})
            return completed.status, completed.stdout + completed.stderr

        return cache.remember(("offload", cache.stamp(f"{self.folder(gpu)}/lto1"), arguments), ask)

    def default_specs(self, catalog: Catalog) -> list[Spec]:
        installed = [gpu for triple in self._configured for gpu in GPUS if gpu.triple == triple and self.folder(gpu)]
        return [catalog.canonical(Spec(gpu.triple)) for gpu in installed if self._is_64_bit]

    def specs_in_flags(self, flags: Sequence[str], catalog: Catalog) -> list[Spec] | None:
        specs: list[Spec] | None = None
        for flag in flags:
            value = flag.removeprefix("-foffload=") if flag.startswith("-foffload=") else "-"
            for name in value.partition("=")[0].split(",") if value[:1] != "-" else ():
                gpus = [gpu.triple for gpu in GPUS if name and gpu.triple.startswith(name)] or [name]
                named = [] if name in ("disable", "default") else [catalog.canonical(Spec(gpus[0]))]
                specs = [] if name == "disable" else None if name == "default" else [*(specs or []), *named]
        chosen = self.default_specs(catalog) if specs is None else specs
        with_isas = [spec._replace(isa=self._isa_in_flags(flags, catalog.target(spec, ""))) for spec in chosen]
        return None if specs is None and with_isas == chosen else with_isas

    def _isa_in_flags(self, flags: Sequence[str], target: Target) -> str:
        gpu = gpu_of(target)
        found = [
            match for option in (device_options(flags, gpu) if gpu else ()) if (match := _ISA_OPTION.match(option))
        ]
        if not gpu or not found:
            return ""
        is_mapped = found[-1][0].startswith("-march-map=") and self.folder(gpu)
        return (self._chosen_isa(gpu, found[-1][0]) if is_mapped else "") or found[-1][1]

    def _chosen_isa(self, gpu: Gpu, *flags: str) -> str:
        """What the driver hands on, else the compiler's own default."""
        handed_on = re.findall(
            r"-m(?:isa|arch)=([\w-]+)",
            self._ask(gpu, *flags, "-###", "-c", "-xlto", os.devnull)[1]
            .rpartition("\n /")[0]
            .partition("\nThread model")[2],
        )
        if handed_on:
            return str(handed_on[-1])
        compiler = f"{self.folder(gpu)}/lto1"
        listing = cache.remember(
            ("options", cache.stamp(compiler)),
            lambda: self._runner.run([compiler, "-Q", "--help=target"], {"LC_ALL": "C"}).stdout,
        )
        return "".join(re.findall(rf"^ *{gpu.isa_option}\s+(\w+)$", listing, re.MULTILINE)[:1])

    def default_isa(self, target: Target) -> str:
        gpu = gpu_of(target)
        return self._chosen_isa(gpu) if gpu and self.folder(gpu) else ""

    def check_isa(self, target: Target | LinkTarget) -> None:
        gpu = gpu_of(target)
        if not self._configured or not self._is_64_bit:
            text = f"this GCC cannot offload, so it cannot build for {target.label}"
            raise Refusal(text, "use a 64-bit GCC that was configured for offloading, such as Debian's or Ubuntu's")
        if target.embedded or not gpu or not self.folder(gpu):
            return
        status, said = self._ask(gpu, gpu.isa_option + target.isa, "-print-multi-directory")
        if status:
            known = re.findall(r"are: ([^;\n]*)", said)
            notes = [f"it knows {', '.join(known[0].split())}"] if known else []
            raise Refusal(
                f"GCC {self._major} cannot build for {target.label}",
                *notes,
                f"{target.label}@cpu runs that code on the embedded device",
            )

    def check_installed(self, target: Target | LinkTarget) -> None:
        self.check_isa(target)
        gpu = gpu_of(target)
        if target.embedded:
            return
        embedded = f"or run its code on the embedded device: {target.label}@cpu"
        if not gpu:
            raise Refusal(f"GCC has no offload compiler for {target.label}", embedded.removeprefix("or "))
        if not self.folder(gpu):
            package = f"gcc-{self._major}-offload-{gpu.triple.partition('-')[0]}"
            text = f"GCC's offload compiler for {target.label} is not installed"
            raise Refusal(text, f"install it (on Debian and Ubuntu: apt install {package})", embedded)
        if gpu is AMDGCN and target.isa != self._chosen_isa(gpu):
            # Code for one AMD processor links with no other's libraries.
            library = self._ask(gpu, gpu.isa_option + target.isa, "-print-file-name=libgomp.a")[1]
            if library and f"/{target.isa}/" not in library:
                raise Refusal(
                    f"this installation of GCC has no libgomp for {target.label}", "choose another ISA", embedded
                )
