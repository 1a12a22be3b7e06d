"""Assembler text for what C cannot say: named sections, and bytes from a file."""

from omppd.manifest import LINKED_SECTION, SECTION, bare_pass, encode
from omppd.process import Runner
from omppd.support.text import c_string
from omppd.toolchains.interface import GUARD, LinkRequest, unit_symbol

# `R` keeps the reference alive under --gc-sections, so that every linker reports it.
GUARD_REFERENCE = f'.pushsection .data.omppd,"awR"\n.balign 8\n.hidden {GUARD}\n.quad {GUARD}\n.popsection\n'


def in_c(assembly: str) -> str:
    return f"__asm__({c_string(assembly)});\n"


def manifest_section(record: bytes) -> str:
    rows = (",".join(map(str, record[start : start + 64])) for start in range(0, len(record), 64))
    return f'.section {SECTION},"e"\n' + "".join(f".byte {row}\n" for row in rows)


def linked_record(runner: Runner, request: LinkRequest) -> str:
    """C that defines the guard, and keeps what `inspect` and later links need of each unit."""
    records = []
    for unit in request.units:
        served = [target for target in request.targets if unit.serves(target)]
        passes = [unit.pass_for(target) or bare_pass(*target) for target in served]
        records.append(unit.manifest.without_code()._replace(passes=passes))
    path = runner.write("linked", b"".join(map(encode, records)))
    hidden = "".join(f".hidden {unit_symbol(unit.manifest.id)}\n" for unit in request.units)
    section = f'.pushsection {LINKED_SECTION},""\n.incbin {c_string(path)}\n.popsection\n'
    return in_c(hidden + section) + f'__attribute__((visibility("hidden"))) const char {GUARD} = 0;\n'


def included_bytes(name: str, path: str) -> str:
    """The file's bytes, from the symbol `name` to the symbol `name_end`."""
    return f".pushsection .rodata\n.balign 16\n{name}:\n.incbin {c_string(path)}\n{name}_end:\n.popsection\n"
