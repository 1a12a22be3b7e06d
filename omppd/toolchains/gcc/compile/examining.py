"""Compiling a text only to hear what GCC says of it."""

from omppd.process import Completed
from omppd.toolchains.common import CompilerBase
from omppd.unit.source import Unit


def examine(gcc: CompilerBase, unit: Unit, text: str, wants_assembly: bool) -> Completed:
    action = ["-O0", "-foffload=disable", "-S", "-o", "-"] if wants_assembly else ["-fsyntax-only"]
    source = ["-x", "c++-cpp-output" if unit.cxx else "cpp-output", gcc.runner.write("question.i", text)]
    command = [gcc.driver, *gcc.flags_for_examining(unit.flags), "-fno-diagnostics-show-caret", *action, *source]
    return gcc.runner.run(command, {"LC_ALL": "C"})
