"""GCC's offload compilers: which are installed, what they can build, and the flags that name them."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from omppd.process import Runner
from omppd.support import cache, environment
from omppd.support.errors import Refusal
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


def _named_triples(flags: Sequence[str]) -> list[str] | None:
    """What `-foffload=` lists; None if it leaves the choice to the compiler."""
    values = [flag.removeprefix("-foffload=") for flag in flags if flag.startswith("-foffload=")]
    names = [name for value in values if value[:1] != "-" for name in value.partition("=")[0].split(",")]
    triples: list[str] | None = None
    for name in names:
        if name in ("disable", "default"):
            triples = [] if name == "disable" else None
        else:
            triple = next((gpu.triple for gpu in GPUS if name and gpu.triple.startswith(name)), name)
            triples = [*(triples or []), triple]
    return triples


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

    def installed_folders(self, gpu: Gpu) -> list[str]:
        """Those of its programs and of its libraries, which some distributions keep apart."""
        paths = f"{self._probe.variables['COMPILER_PATH']}:{self._probe.variables.get('LIBRARY_PATH', '')}".split(":")
        folders = [os.path.join(path, "accel", gpu.triple) for path in paths if path]
        folders.append(os.path.join(os.path.dirname(os.path.dirname(self.driver(gpu))), gpu.triple, "lib"))
        return list(dict.fromkeys(os.path.normpath(folder) for folder in folders if os.path.isdir(folder)))

    def driver(self, gpu: Gpu) -> str:
        """The GPU's own driver stands beside the host's, or on PATH. Empty if it does neither."""
        host = os.path.realpath(environment.find_on_path(self._probe.variables["COLLECT_GCC"])[0])
        machine = re.findall(r"^Target: (\S+)", self._probe.banner, re.MULTILINE)[0]
        names = [f"{machine}-accel-{gpu.triple}-gcc{suffix}" for suffix in (f"-{self._major}", "")]
        candidates = [os.path.join(place, name) for name in names for place in (os.path.dirname(host), "")]
        return next((path for candidate in candidates for path in environment.find_on_path(candidate)), "")

    def _ask(self, gpu: Gpu, *arguments: str) -> tuple[int, str]:
        def ask() -> tuple[int, str]:
            if not (driver := self.driver(gpu)):
                return 0, ""
            completed = self._runner.run([driver, *arguments], {"LC_ALL": "C"})
            return completed.status, completed.stdout + completed.stderr

        return cache.remember(("offload driver", cache.stamp(f"{self.folder(gpu)}/lto1"), arguments), ask)

    def default_specs(self, catalog: Catalog) -> list[Spec]:
        installed = [gpu for triple in self._configured for gpu in GPUS if gpu.triple == triple and self.folder(gpu)]
        return [catalog.canonical(Spec(gpu.triple)) for gpu in installed if self._is_64_bit]

    def specs_in_flags(self, flags: Sequence[str], catalog: Catalog) -> list[Spec] | None:
        named = _named_triples(flags)
        specs = self.default_specs(catalog) if named is None else [catalog.canonical(Spec(name)) for name in named]
        with_isas = [spec._replace(isa=self._isa_in_flags(flags, catalog.target(spec, ""))) for spec in specs]
        return None if named is None and with_isas == specs else with_isas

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
        plan = self._ask(gpu, *flags, "-###", "-c", "-xlto", os.devnull)[1]
        compiler_step = plan.partition("\nThread model")[2].rpartition("\n /")[0]
        handed_on = re.findall(r"-m(?:isa|arch)=([\w-]+)", compiler_step)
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
        if status or "error" in said:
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
        if gpu is AMDGCN and not self._has_libraries(gpu, target.isa):
            raise Refusal(f"this installation of GCC has no libgomp for {target.label}", "choose another ISA", embedded)

    def _has_libraries(self, gpu: Gpu, isa: str) -> bool:
        """Code for one AMD processor links with no other's, though it may with those of its family."""
        if isa == self._chosen_isa(gpu) or "-generic" in self._ask(gpu, "-print-multi-lib")[1]:
            return True
        library = self._ask(gpu, gpu.isa_option + isa, "-print-file-name=libgomp.a")[1]
        return not library or f"/{isa}/" in library
