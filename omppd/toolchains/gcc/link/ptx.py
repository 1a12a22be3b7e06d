"""Edits to an image's PTX, for faults of GCC's tools. They are made in the C text, which has a string for each line."""

import glob
import re
from collections.abc import Mapping

from omppd.abi.demangling import demangled
from omppd.support.diagnostics import unsupported
from omppd.support.patterns import lazy_pattern
from omppd.support.text import read_text
from omppd.toolchains.gcc.link.image_tables import source_symbol

_ALIAS = lazy_pattern(r"\.alias ([\w$]+), ?([\w$]+);")
_PREAMBLE = lazy_pattern(r"// BEGIN PREAMBLE\n(?s:.*?)// END PREAMBLE\n")
_FILE = lazy_pattern(r"\.file \d.*")
_COMPLETE_OBJECT = lazy_pattern(r"(?<=[CD])1(?=[EI])")  # in the symbol of a constructor or a destructor
_NAME = r"(?<![\w$%.])[\w$]+"


def alias_definitions(folder: str, messages: str) -> str:
    """If the linker has missed an alias: an object that claims to define them all, in the comments that it goes by."""
    assembly = _assembly(folder)
    names, preamble = [alias for alias, _ in _ALIAS.findall(assembly)], _PREAMBLE.search(assembly)
    if not preamble or set(re.findall(r"unresolved symbol (\S+)", messages)).isdisjoint(names):
        return ""
    return preamble[0].replace("\t", " ") + "".join(f"// BEGIN GLOBAL FUNCTION DEF: {name}\n" for name in names)


def has_quotation_mark_in_a_file(folder: str) -> bool:
    """PTX has no way to write one."""
    return bool(re.search(r'(?m)^\s*\.file\s.*\\"', _assembly(folder)))


def _assembly(folder: str) -> str:
    return "".join(map(read_text, glob.glob(f"{glob.escape(folder)}/*.mkoffload*.s")))


def edited(text: str, sizes: Mapping[str, int], label: str) -> str:
    """With no alias, no quotation mark in a file's name, and with the variables of `sizes` cut to those."""
    for name, size in sizes.items():
        text = _without_padding(text, name, size, label)
    text = _FILE.sub(lambda line: line[0].replace(r"\\\"", "'"), text)
    if ".alias " in text:
        text = _without_aliases(text)
    if _COMPLETE_OBJECT.search(text):
        text = _without_local_aliases(text)
    # A recursive function calls itself by such a name, which GCC may leave undefined.
    return re.sub(r"(\bcall\b[^;\n]*\w)\$localalias\b(?!\$)", r"\1", text) if "$localalias" in text else text


def _without_aliases(text: str) -> str:
    """Each use of one names its function instead, so that nothing depends on how a driver links aliases."""
    functions = dict(_ALIAS.findall(text))
    text = _ALIAS.sub("", text)
    declaration = rf"(?:\.\w+ )*\.func (?:\([^()]*\) ?)?({_NAME}) ?(?:\([^()]*\))?;"
    text = re.sub(declaration, lambda found: "" if found[1] in functions else found[0], text)
    # The comments stay, and so do the names by which `mkoffload` lists kernels and variables.
    return re.sub(rf"// BEGIN .*|{_NAME}", lambda found: functions.get(found[0], found[0]), text)


def _without_local_aliases(text: str) -> str:
    """GCC declares no second name for a constructor or destructor that is local to the image, yet calls it by that."""
    declared = set(re.findall(rf"FUNCTION (?:DECL|DEF): ({_NAME})", text))

    def function_of(symbol: re.Match[str]) -> str:
        name = symbol[0]
        others = (f"{name[: found.start()]}2{name[found.end() :]}" for found in _COMPLETE_OBJECT.finditer(name))
        return name if name in declared else next((other for other in others if other in declared), name)

    return re.sub(r"(?<![\w$])_Z[\w$]+", function_of, text)


def _without_padding(text: str, name: str, size: int, label: str) -> str:
    """GCC writes a struct as whole words, but libgomp demands the host's size, which a flexible member can make odd.

    .u64 table[2] = {3,197121}     ->     .u8 table[11] = {3,0,0,0,0,0,0,0,1,2,3}
    """

    def in_bytes(found: re.Match[str]) -> str:
        head = f".u8 {name}[{size}]"
        if found["values"] is None:
            return head
        values, width = re.findall(r'[^\s,"]+', found["values"].replace("\\n", "")), int(found["bits"]) // 8
        if not all(re.fullmatch(r"-?\d+", value) for value in values):
            problem = f"GCC pads '{demangled(source_symbol(name))}' for {label}, so it cannot be paired with the host's"
            raise unsupported(problem, f"give its flexible member a multiple of {width} bytes")
        data = b"".join((int(value) % 256**width).to_bytes(width, "little") for value in values)
        return f"{head} = {{{','.join(map(str, data[:size]))}}}"

    definition = rf'\.[usb](?P<bits>\d+) {re.escape(name)}\[\d+\](?: ?=(?:[\s"]|\\n)*\{{(?P<values>[^}}]*)\}})?'
    return re.sub(definition, in_bytes, text)
