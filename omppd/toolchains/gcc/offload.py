"""GCC's offload compilers: which are installed, what they can build, and the flags that name them."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache as cache_in_memory

from omppd.command.arguments import Flags
from omppd.process import Completed, Runner
from omppd.support import cache, environment
from omppd.support.errors import Refusal
from omppd.support.patterns import lazy_pattern
from omppd.targets.catalog import Catalog
from omppd.targets.isas import processor_of
from omppd.targets.target import Spec, Target
from omppd.toolchains.description import Description, answer, succeeded
from omppd.toolchains.gcc.architectures import GPUS, Gpu, gpu_of
from omppd.toolchains.interface import LinkTarget

_ISA_OPTION = lazy_pattern(r"-m(?:isa|arch|arch-map)=([\w-]+)")


def device_options(flags: Iterable[str], gpu: Gpu) -> Iterator[str]:
    """What `-foffload-options=`, and the older form of `-foffload=`, hand to this GPU's compiler.

    For NVIDIA, `-foffload-options=-O3 -foffload-options=nvptx-none=-lm` gives `-O3` and `-lm`.
    """
    for flag in flags:
        option, _, value = flag.partition("=")
        names, _, options = ("", "", value) if value[:1] == "-" else value.partition("=")
        is_meant = not names or any(gpu.triple.startswith(name) for name in names.split(","))
        if option in ("-foffload", "-foffload-options") and is_meant:
            yield from options.split()


def without_isa(options: Iterator[str]) -> list[str]:
    return [option for option in options if not _ISA_OPTION.match(option)]


def _named_triples(flags: Flags) -> list[str] | None:
    """What `-foffload=` lists; None if it leaves the choice to the compiler."""
    values = [argument.value for argument in flags.arguments if argument.option == "-foffload="]
    names = [name for value in values if value[:1] != "-" for name in value.partition("=")[0].split(",")]
    triples: list[str] | None = None
    for name in names:
        if name in ("disable", "default"):
            triples = [] if name == "disable" else None
        else:
            triple = next((gpu.triple for gpu in GPUS if name and gpu.triple.startswith(name)), name)
            triples = [*(triples or []), triple]
    return triples


class GccOffloading:
    def __init__(self, found: Description, runner: Runner) -> None:
        self._description = found
        self._runner = runner
        self._major = found.macros["__GNUC__"]
        self._is_64_bit = found.macros.get("__SIZEOF_POINTER__") == "8"
        self._configured = [name for name in found.variables.get("OFFLOAD_TARGET_NAMES", "").split(":") if name]
        self.folder, self.driver = cache_in_memory(self._folder), cache_in_memory(self._driver)

    def _folder(self, gpu: Gpu) -> str | None:
        """Where its `mkoffload` is, if it is installed."""
        folders = (
            os.path.join(path, "accel", gpu.triple) for path in self._description.variables["COMPILER_PATH"].split(":")
        )
        installed = (folder for folder in folders if os.path.exists(os.path.join(folder, "mkoffload")))
        return next(installed, None) if gpu.triple in self._configured else None

    def installed_folders(self, gpu: Gpu) -> list[str]:
        """Those of its programs and of its libraries, which some distributions keep apart."""
        variables = self._description.variables
        paths = f"{variables['COMPILER_PATH']}:{variables.get('LIBRARY_PATH', '')}".split(":")
        folders = [os.path.join(path, "accel", gpu.triple) for path in paths if path]
        folders.append(os.path.join(os.path.dirname(os.path.dirname(self.driver(gpu))), gpu.triple, "lib"))
        return list(dict.fromkeys(os.path.normpath(folder) for folder in folders if os.path.isdir(folder)))

    def _driver(self, gpu: Gpu) -> str:
        """The GPU's own driver stands beside the host's, or on PATH. Empty if it does neither."""
        host = os.path.realpath(environment.find_on_path(self._description.variables["COLLECT_GCC"])[0])
        machine = re.findall(r"^Target: (\S+)", self._description.banner, re.MULTILINE)[0]
        names = [f"{machine}-accel-{gpu.triple}-gcc{suffix}" for suffix in (f"-{self._major}", "")]
        candidates = [os.path.join(place, name) for name in names for place in (os.path.dirname(host), "")]
        return next((path for candidate in candidates for path in environment.find_on_path(candidate)), "")

    def _ask(self, gpu: Gpu, *arguments: str) -> Completed:
        if not (driver := self.driver(gpu)):
            return Completed(0, "", "")
        key = ("offload driver", cache.stamp(driver), cache.stamp(f"{self.folder(gpu)}/lto1"), arguments)
        return answer(key, [driver, *arguments], self._runner)

    def specs(self, flags: Flags, catalog: Catalog) -> tuple[list[Spec], bool]:
        named = _named_triples(flags)
        specs = [catalog.canonical(Spec(triple)) for triple in (self._default_triples() if named is None else named)]
        with_isas = [spec._replace(isa=self._isa_in_flags(flags, catalog.target(spec, ""))) for spec in specs]
        return with_isas, named is not None or with_isas != specs

    def _default_triples(self) -> list[str]:
        installed = {gpu.triple for gpu in GPUS if self._is_64_bit and self.folder(gpu)}
        return [triple for triple in self._configured if triple in installed]

    def _isa_in_flags(self, flags: Flags, target: Target) -> str:
        gpu = gpu_of(target)
        if not gpu:
            return ""
        choices = list(filter(None, map(_ISA_OPTION.match, device_options(flags, gpu))))
        if not choices:
            return ""
        option, isa = choices[-1].group(0, 1)
        if option.startswith("-march-map=") and self.folder(gpu):
            return self._chosen_isa(gpu, option) or isa
        return isa

    def _chosen_isa(self, gpu: Gpu, *flags: str) -> str:
        """The ISA in the command that the GPU's driver would run; if there is none, its compiler's default."""
        plan = succeeded(self._ask(gpu, *flags, "-###", "-c", "-xlto", os.devnull)).stderr
        compiler_step = plan.partition("\nThread model")[2].rpartition("\n /")[0]
        handed_on = re.findall(r"-m(?:isa|arch)=([\w-]+)", compiler_step)
        if handed_on:
            return str(handed_on[-1])
        compiler = f"{self.folder(gpu)}/lto1"
        question = [compiler, "-Q", "--help=target"]
        listing = succeeded(answer(("target options", cache.stamp(compiler)), question, self._runner)).stdout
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
        asked = self._ask(gpu, *gpu.isa_flags(target.isa), "-print-multi-directory")
        if asked.status or "error" in asked.stderr:
            known = re.findall(r"are: ([^;\n]*)", asked.stderr)
            notes = [f"it knows {', '.join(known[0].split())}"] if known else re.findall(r"error: (.*)", asked.stderr)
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
        if gpu.has_libraries_per_isa and not self._has_libraries(gpu, processor_of(target.isa)):
            raise Refusal(f"this installation of GCC has no libgomp for {target.label}", "choose another ISA", embedded)

    def _has_libraries(self, gpu: Gpu, isa: str) -> bool:
        """They are built for the default ISA, for a few others, and from GCC 16 for whole families."""
        if isa == self._chosen_isa(gpu) or "-generic" in succeeded(self._ask(gpu, "-print-multi-lib")).stdout:
            return True
        library = succeeded(self._ask(gpu, gpu.isa_option + isa, "-print-file-name=libgomp.a")).stdout
        return not library or f"/{isa}/" in library
