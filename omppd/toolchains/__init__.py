"""The compilers that omppd wraps, behind one interface. No other package tests a compiler's name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from omppd.command.arguments import Flags
from omppd.command.properties import CHOOSES_PROGRAMS
from omppd.process import Runner
from omppd.support.errors import Refusal

if TYPE_CHECKING:
    from omppd.binary.elf import Elf
    from omppd.toolchains.interface import Toolchain

_LAUNCH_ROUTINES = {"GOMP_target_ext": "gcc", "GOACC_parallel_keyed": "gcc", "__tgt_target_kernel": "clang"}


def detect(driver: str, flags: Flags, runner: Runner) -> Toolchain:
    # Imported here, because Python can deadlock if one thread imports this package while another imports `description`.
    from omppd.toolchains.description import describe

    found = describe(driver, list(flags.only(CHOOSES_PROGRAMS)), runner)
    if "__clang__" in found.macros:
        from omppd.toolchains.clang import Clang

        return Clang(driver, found, runner)
    if "COLLECT_GCC" in found.variables:
        from omppd.toolchains.gcc import Gcc

        return Gcc(driver, found, runner)
    raise Refusal(f"'{driver}' is neither GCC nor Clang", "name one of those with --omppd-compiler=PROGRAM")


def families_launching(elf: Elf) -> set[str]:
    """The compilers through whose run time an object starts kernels."""
    return {_LAUNCH_ROUTINES[symbol.name] for symbol in elf.symbols if symbol.name in _LAUNCH_ROUTINES}
