"""Clang's offload targets: the flags that name them, and the jobs that its driver plans for them."""

import os
import re
from collections.abc import Sequence

from omppd.support.errors import Refusal, ToolFailed
from omppd.targets.catalog import Catalog
from omppd.targets.target import Spec, Target
from omppd.toolchains.common import CompilerBase
from omppd.toolchains.interface import LinkTarget
from omppd.unit.source import Unit

# Each of omppd's steps gets the user's flags, and needs only some.
QUIET = "-Qunused-arguments"
GPU_TRIPLES = ("nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa")
_NAMES_TARGETS = ("-fopenmp-targets=", "--offload-targets=", "--offload-arch=")
_NOT_FOR_GPUS = re.compile(r"-m(?!llvm)|-fcf-protection|-fstack-(?:protector|clash)|-f(?:no-)?sanitize")
_WORD = re.compile(r'"((?:[^"\\]|\\.)*)"')
_IMAGE = re.compile(r"triple=([\w.-]+),arch=([^,\"]*)")
# Clang's names for the processors that trait files know by GCC's.
_PROCESSORS = {"fiji": "gfx803"}


def _pairs(flags: Sequence[str]) -> list[tuple[str, str, str]]:
    return list(zip(["", *flags], flags, [*flags[1:], ""], strict=False))


def _sets_isa(option: str, value: str) -> bool:
    return option.startswith("-Xopenmp-target") and value.startswith("-march=")


def _names_target(before: str, flag: str) -> bool:
    return flag.startswith(_NAMES_TARGETS) or _sets_isa(before, flag)


def without_isa_flags(flags: Sequence[str]) -> list[str]:
    return [
        flag for before, flag, behind in _pairs(flags) if not _sets_isa(before, flag) and not _sets_isa(flag, behind)
    ]


def gpu_triple(target: Target | LinkTarget) -> str | None:
    return None if target.embedded else next((triple for triple in GPU_TRIPLES if triple in target.triples), None)


class Offloading:
    def __init__(self, clang: CompilerBase) -> None:
        self._clang = clang
        self._major = clang.probe.macros["__clang_major__"]
        self.host_triple: str = re.findall(r"^Target: (\S+)", clang.probe.banner, re.MULTILINE)[0]
        self.programs: str = re.findall(r"^InstalledDir: (.*)", clang.probe.banner, re.MULTILINE)[0]

    def target_flags(self, targets: Sequence[Target | LinkTarget]) -> list[str]:
        triples = dict.fromkeys(gpu_triple(target) or self.host_triple for target in targets)
        flags = [f"-fopenmp-targets={','.join(triples)}"]
        for target in targets:
            if triple := gpu_triple(target):
                flags += [f"-Xopenmp-target={triple}", f"--offload-arch={_PROCESSORS.get(target.isa, target.isa)}"]
        return flags

    def flags_for(self, target: Target, flags: Sequence[str]) -> list[str]:
        """The user's flags, made to build for this target alone."""
        flags = without_isa_flags(flags)
        if gpu_triple(target):
            flags = [
                flag
                for before, flag, _ in _pairs(flags)
                if not _NOT_FOR_GPUS.match(flag) or before.startswith(("-X", "-mllvm"))
            ]
        return [*flags, *self.target_flags([target])]

    def host_isa_macros(self, unit: Unit) -> list[str]:
        """Flags for the macros that the host's -m flags define, which a GPU's pass would lack."""
        plain = self._clang.predefined(unit._replace(flags=()), "")
        return [f"-D{macro}=1" for macro in sorted(self._clang.predefined(unit, "") - plain)]

    def jobs(self, arguments: Sequence[str]) -> list[list[str]]:
        """The commands that the driver would run."""
        completed = self._clang.runner.run([self._clang.driver, *arguments, QUIET, "-###"])
        lines = completed.stderr.splitlines()
        errors = [line for line in lines if "error: " in line and not line.startswith(' "')]
        if completed.status or errors:
            raise ToolFailed("".join(f"{line}\n" for line in errors) or completed.stderr, completed.status or 1)
        return [
            [re.sub(r"\\(.)", r"\1", word) for word in _WORD.findall(line)] for line in lines if line.startswith(' "')
        ]

    def _images(self, flags: Sequence[str]) -> list[tuple[str, str]]:
        question = ["-fopenmp", *flags, "-nogpulib", "-nogpuinc", "-###", "-c", "-x", "c", os.devnull]
        # What `native` means depends on the GPUs that are present now.
        is_lasting = not any(flag.endswith("native") for flag in flags)
        said = (
            self._clang.ask(*question)[1]
            if is_lasting
            else self._clang.runner.run([self._clang.driver, *question]).stderr
        )
        if errors := re.findall(r"error: (.*)", said):
            raise Refusal(errors[0])
        return _IMAGE.findall(said)

    def specs_in_flags(self, flags: Sequence[str], catalog: Catalog) -> list[Spec] | None:
        naming = [
            flag
            for before, flag, behind in _pairs(flags)
            if _names_target(before, flag) or (flag.startswith("-Xopenmp-target") and _names_target(flag, behind))
        ]
        if not any(flag.startswith(_NAMES_TARGETS) for flag in naming):
            return None
        specs = []
        for triple, processor in self._images(naming):
            if ":" in processor:
                raise Refusal(
                    f"omppd cannot build for the target features in '{processor}' [unsupported]",
                    "name the processor alone",
                )
            is_host = triple.partition("-")[0] == self.host_triple.partition("-")[0]
            specs.append(Spec("cpu") if is_host else catalog.canonical(Spec(triple, processor)))
        return specs

    def check_isa(self, target: Target | LinkTarget) -> None:
        if target.embedded:
            return
        embedded = f"{target.label}@cpu runs that code on the embedded device"
        if not gpu_triple(target):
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
        needs = {
            f"clang-tools-{self._major}": os.path.exists(os.path.join(self.programs, "clang-linker-wrapper")),
            f"liboffload-{self._major}-dev": not target.embedded or self.library_folder is not None,
        }
        if missing := [package for package, is_there in needs.items() if not is_there]:
            text = f"Clang's offload tools for {target.label} are not installed"
            raise Refusal(text, f"install them (on Debian and Ubuntu: apt install {' '.join(missing)})")
