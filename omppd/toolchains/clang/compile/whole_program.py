"""Flags with which Clang takes link-time optimisation to see every unit, though omppd leaves its own out of it."""

from omppd.command.arguments import Flags
from omppd.support.diagnostics import unsupported
from omppd.support.patterns import lazy_pattern
from omppd.unit.source import Unit

# The standard library's classes are public, so Clang assumes nothing about them.
_OWN_VTABLE = lazy_pattern(r'\n@"?_ZTV(?!N?St|N9__gnu_cxx)\S+ = (?!external|available_externally)')


def _devirtualizes(flags: Flags) -> bool:
    return flags.is_on("lto") and flags.is_on("whole-program-vtables")


def without_lto(flags: Flags) -> list[str]:
    return ["-fno-lto", "-fno-whole-program-vtables"] if _devirtualizes(flags) else ["-fno-lto"]


def _checks_control_flow(flags: Flags) -> bool:
    checks: set[str] = set()
    for flag in flags:
        option, _, value = flag.partition("=")
        names = set(value.split(","))
        if option == "-fsanitize":
            checks |= {name for name in names if name.startswith("cfi")}
        elif option == "-fno-sanitize":
            checks = checks - names if names.isdisjoint(("cfi", "all")) else set()
    return bool(checks)


def check_flags(unit: Unit) -> None:
    """The other units would trap on this one's functions, or drop the virtual functions that it alone calls."""
    if not unit.flags.is_on("lto"):
        return
    if _checks_control_flow(unit.flags):
        _refuse(unit, "-fsanitize=cfi", "every unit")
    if unit.cxx and unit.flags.is_on("virtual-function-elimination"):
        _refuse(unit, "-fvirtual-function-elimination", "every unit")


def check_classes(unit: Unit, ir: str) -> None:
    """The other units would call a base's function where a class of this unit overrides it."""
    if _devirtualizes(unit.flags) and _OWN_VTABLE.search(ir):
        _refuse(unit, "-fwhole-program-vtables", "every unit that defines a class's virtual table")


def _refuse(unit: Unit, flag: str, needed: str) -> None:
    text = f"{flag} needs {needed} in link-time optimisation, and omppd must leave {unit.source} out of it"
    raise unsupported(text, f"build the whole program without {flag}", unit.source)
