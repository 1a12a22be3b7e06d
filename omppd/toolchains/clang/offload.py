"""Clang's offload targets: the flags that name them, and the jobs that its driver plans for them."""

import os
import re
from collections.abc import Callable, Sequence

from omppd.command import options
from omppd.command.arguments import Argument, Command, Flags
from omppd.command.properties import ADDRESS_SANITIZER, HARDENING, NAMES_CLANG_TARGETS
from omppd.support.errors import Refusal, ToolFailed
from omppd.support.patterns import lazy_pattern
from omppd.targets.catalog import Catalog
from omppd.targets.target import Spec, Target
from omppd.toolchains.clang import quirks
from omppd.toolchains.clang.architectures import ARCHITECTURES, architecture_of
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.description import succeeded
from omppd.toolchains.interface import LinkTarget
from omppd.unit.source import Unit

# Each of omppd's steps gets the user's flags, and needs only some.
QUIET = "-Qunused-arguments"
# Without it, Clang refuses the host's -march in a command that has no job for the host.
_ALL_COUNT_AS_USED = "--start-no-unused-arguments"
_WORD = lazy_pattern(r'"((?:[^"\\]|\\.)*)"')
# A word may hold a line break.
_JOB = lazy_pattern(r'^(?: "(?:[^"\\]|\\.)*+")+', re.MULTILINE)
# In the job that packages device code: "--image=file=/tmp/a.o,triple=nvptx64-nvidia-cuda,arch=sm_80,kind=openmp"
_IMAGE = lazy_pattern(r"triple=([\w.-]+),arch=([^,\"]*)")


def _sets_isa(argument: Argument) -> bool:
    """As `-Xopenmp-target=TRIPLE -march=sm_80` does, or `-Xarch_nvptx64 --offload-arch=sm_80`."""
    if not argument.option.startswith(options.FOR_SOME_PASSES):
        return False
    is_for_devices = argument.option.startswith("-Xopenmp-target") or argument.option == "-Xarch_device"
    is_for_gpu = any(gpu.triple.startswith(argument.option.removeprefix("-Xarch_") + "-") for gpu in ARCHITECTURES)
    return _names_target(argument) or ((is_for_devices or is_for_gpu) and argument.value.startswith("-march="))


def _names_target(argument: Argument) -> bool:
    if argument.option.startswith(options.FOR_SOME_PASSES):
        return bool(Command([argument.value]).flags(options.OFFLOAD).only(NAMES_CLANG_TARGETS))
    return argument.has([NAMES_CLANG_TARGETS])


def without_isa_flags(flags: Flags) -> Flags:
    return Flags(argument for argument in flags.arguments if not _sets_isa(argument))


def unwrapped(flags: Flags, is_meant: Callable[[str], bool]) -> Flags:
    """For a command with one job: `-Xarch_device -O3` becomes `-O3` if its option is meant, and else nothing."""
    arguments: list[Argument] = []
    for argument in without_isa_flags(flags).arguments:
        if not argument.option.startswith(options.FOR_SOME_PASSES):
            arguments.append(argument)
        elif is_meant(argument.option):
            arguments += Command([argument.value]).arguments
    return Flags(arguments)


class ClangOffloading:
    def __init__(self, clang: CompilerBase) -> None:
        self._clang = clang
        self._major = clang.major
        self.host_triple: str = re.findall(r"^Target: (\S+)", clang.description.banner, re.MULTILINE)[0]
        # Before Clang 19, the banner's InstalledDir is that of the link by which it was called.
        self.programs = os.path.dirname(os.path.realpath(clang.programs[0]))

    def target_flags(self, targets: Sequence[Target | LinkTarget]) -> list[str]:
        triples, isa_flags = [], []
        for target in targets:
            gpu = architecture_of(target)
            triples.append(gpu.triple if gpu else self.host_triple)
            if gpu and target.isa:
                processor = gpu.processors.get(target.isa, target.isa)
                isa_flags += [f"-Xopenmp-target={gpu.triple}", f"--offload-arch={processor}"]
        return [f"-fopenmp-targets={','.join(dict.fromkeys(triples))}", *isa_flags]

    def flags_for(self, target: Target, flags: Flags) -> list[str]:
        """The user's flags, made to build for this target alone."""
        if architecture_of(target):
            # Clang itself sorts the -m flags by target. AMD's address sanitizer works only with xnack.
            kept = flags.only(ADDRESS_SANITIZER) if "xnack" in target.isas else Flags()
            flags = Flags([*flags.without(HARDENING).arguments, *kept.arguments])
        return [_ALL_COUNT_AS_USED, *without_isa_flags(flags), *self.target_flags([target])]

    def host_isa_macros(self, unit: Unit) -> list[str]:
        """Flags for the macros that the host's -m flags define, which a GPU's pass would lack."""
        plain = self._clang.predefined(unit._replace(flags=Flags()), "")
        for_all = unit._replace(flags=unwrapped(unit.flags, lambda _: False))
        return [f"-D{macro}=1" for macro in sorted(self._clang.predefined(for_all, "") - plain)]

    def jobs(self, arguments: Sequence[str]) -> list[list[str]]:
        """The commands that the driver would run. `-###` prints each on one line:

        "/usr/lib/llvm-22/bin/clang" "-cc1" "-triple" "x86_64-pc-linux-gnu" "-emit-obj" … "-x" "c" "a.c"
        """
        completed = self._clang.runner.run([self._clang.driver, *arguments, QUIET, "-###"])
        errors = [line for line in _JOB.sub("", completed.stderr).splitlines() if "error: " in line]
        if completed.status or errors:
            raise ToolFailed("".join(f"{line}\n" for line in errors) or completed.stderr, completed.status or 1)
        return [
            [re.sub(r"\\(.)", r"\1", word) for word in _WORD.findall(job)] for job in _JOB.findall(completed.stderr)
        ]

    def _images(self, flags: Sequence[str]) -> list[tuple[str, str]]:
        question = ["-fopenmp", *flags, "-nogpulib", "-nogpuinc", "-###", "-c", "-x", "c", os.devnull]
        # What `native` means depends on the GPUs that are present now.
        is_lasting = not any(flag.endswith("native") for flag in flags)
        clang = self._clang
        plan = clang.ask(*question) if is_lasting else clang.runner.run([clang.driver, *question])
        if errors := re.findall(r"error: (.*)", plan.stderr):
            raise Refusal(errors[0])
        return _IMAGE.findall(succeeded(plan).stderr)

    def specs(self, flags: Flags, catalog: Catalog) -> tuple[list[Spec], bool]:
        """Clang builds for no device unless it is asked to."""
        if not any(map(_names_target, flags.arguments)):
            return [], False
        naming = Flags(argument for argument in flags.arguments if _names_target(argument) or _sets_isa(argument))
        specs = []
        for triple, processor in self._images(list(naming)):
            is_host = triple.partition("-")[0] == self.host_triple.partition("-")[0]
            specs.append(Spec("cpu") if is_host else Spec(triple, "" if processor == "generic" else processor))
        return specs, True

    def default_isa(self, target: Target) -> str:
        """Clang's own default is the GPU of the machine that builds, which would make objects differ by machine."""
        return ""

    def check_isa(self, target: Target | LinkTarget) -> None:
        if target.embedded:
            return
        embedded = f"{target.label}@cpu runs that code on the embedded device"
        if not architecture_of(target):
            raise Refusal(f"Clang has no offload compiler for {target.label}", embedded)
        try:
            self._images(self.target_flags([target]))
        except Refusal as refusal:
            raise Refusal(f"Clang {self._major} cannot build for {target.label}: {refusal.text}", embedded) from None

    @property
    def library_folder(self) -> str | None:
        """Where the offload run time is, which Debian keeps off the linker's path."""
        root = os.path.dirname(self.programs)
        folders = (os.path.join(root, name) for name in (f"lib/{self.host_triple}", "lib", "lib64"))
        return next((folder for folder in folders if os.path.exists(os.path.join(folder, "libomptarget.so"))), None)

    def check_installed(self, target: Target | LinkTarget) -> None:
        self.check_isa(target)
        run_time = "liboffload" if self._clang.has(quirks.OFFLOAD_PACKAGE) else "libomp"
        needs = {
            f"clang-tools-{self._major}": os.path.exists(os.path.join(self.programs, "clang-linker-wrapper")),
            f"{run_time}-{self._major}-dev": not target.embedded or self.library_folder is not None,
        }
        if missing := [package for package, is_there in needs.items() if not is_there]:
            text = f"Clang's offload tools for {target.label} are not installed"
            raise Refusal(text, f"install them (on Debian and Ubuntu: apt install {' '.join(missing)})")
