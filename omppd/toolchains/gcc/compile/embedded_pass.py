"""What a pass needs, or cannot have, because it runs on the embedded device."""

import re
from collections.abc import Sequence

from omppd.abi.demangling import demangled
from omppd.abi.dwarf_index import unmangled_name
from omppd.binary.elf import Elf
from omppd.support.diagnostics import unsupported
from omppd.support.patterns import lazy_pattern
from omppd.support.text import c_string
from omppd.toolchains.gcc.sections import has_reverse_offload, read_table
from omppd.unit.source import Unit

_SELF_MAPS = lazy_pattern(r"^#pragma\s+omp\s+requires\b.*\bself_maps\b", re.MULTILINE)


def check_requirements(elf: Elf, text: str, source: str, label: str) -> None:
    way_out = "build for a GPU, or for 'none'"
    if has_reverse_offload(elf):
        raise unsupported(f"{label} cannot give reverse offload", way_out, source)
    if _SELF_MAPS.search(text):
        raise unsupported(f"{label} cannot give 'self_maps'", way_out, source)


def check_link_variables(elf: Elf, source: str) -> None:
    if symbols := static_link_variables(elf):
        symbol = symbols[0]
        text = f"the embedded device cannot run 'declare target link' on the static variable '{demangled(symbol)}'"
        way_out = "declare it by itself, outside any function and not const, or give it external linkage"
        raise unsupported(text, way_out, source)


def static_link_variables(elf: Elf) -> list[str]:
    return [entry.symbol for entry in read_table(elf, "variables") if entry.is_link and entry.is_local]


def made_external(text: str, source: Unit, symbols: Sequence[str]) -> str:
    """libgomp moves a `declare target link` variable by changing its entry in the GOT, which a static one lacks.

        static int table[8];    ->    int table[8] __asm__("_ZL5table");

    The link later gives each a name that no other unit has. A declaration of another form is left as it is.
    """
    from omppd.syntax.tokens import Dialect
    from omppd.syntax.unit import Parsed

    unit = Parsed(text, Dialect(source.cxx, source.models, (), ()))
    tokens, edits = unit.tokens, []
    by_name = {unmangled_name(symbol): symbol for symbol in symbols}
    for item in unit.items:
        if item.name not in by_name or item.declares != {item.name} or "static" not in item.specifiers:
            continue
        behind = next(index for index in tokens.level(item.name_at + 1, item.last + 1) if tokens.words[index] != "[")
        if tokens.words[behind] in ("=", ";", "{", "__attribute__"):
            edits.append(tokens.replace(tokens.words.index("static", item.head), " " * len("static")))
            edits.append(tokens.before(behind, f"__asm__({c_string(by_name[item.name])})"))
    return unit.edited(edits).text
