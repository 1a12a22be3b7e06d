"""The compilers that omppd wraps, behind one interface. No other package tests a compiler's name."""

from collections.abc import Sequence

from omppd.errors import Refusal
from omppd.process import Runner
from omppd.toolchains.interface import Toolchain
from omppd.toolchains.probe import probe


def detect(driver: str, flags: Sequence[str], runner: Runner) -> Toolchain:
    found = probe(driver, flags, runner)
    if "__clang__" in found.macros:
        from omppd.toolchains.clang import Clang

        return Clang(driver, found, runner)
    if "COLLECT_GCC" in found.variables:
        from omppd.toolchains.gcc import Gcc

        return Gcc(driver, found, runner)
    raise Refusal(f"'{driver}' is neither GCC nor Clang", "name one of those with --omppd-compiler=PROGRAM")
