"""Compiling a text only to hear what Clang says of it."""

from omppd.process import Completed
from omppd.targets.target import Target
from omppd.toolchains.clang.offload import Offloading, gpu_triple, without_isa_flags
from omppd.toolchains.common import CompilerBase
from omppd.unit.source import Unit

_PLAIN_MESSAGES = ("-ferror-limit=0", "-fno-caret-diagnostics", "-fno-spell-checking", "-ftemplate-backtrace-limit=0")


def examine(
    clang: CompilerBase, offloading: Offloading, unit: Unit, target: Target, text: str, wants_assembly: bool
) -> Completed:
    flags = [*without_isa_flags(clang.flags_for_examining(unit.flags)), *_PLAIN_MESSAGES]
    if gpu_triple(target):
        flags = [*offloading.flags_for(target, flags), "--offload-device-only"]
    path = clang.runner.write("question.ii" if unit.cxx else "question.i", text)
    # Clang offloads only a source, so the job is planned for one and then given the preprocessed text.
    job = offloading.jobs([*flags, "-fsyntax-only", "-x", "c++" if unit.cxx else "c", path])[-1][:-3]
    words = [word for before, word in zip(["", *job], job, strict=False) if "-include" not in (before, word)]
    action = ["-emit-llvm", "-disable-llvm-passes", "-o", "-"] if wants_assembly else []
    return clang.runner.run([*words, *action, "-x", "c++-cpp-output" if unit.cxx else "cpp-output", path])
