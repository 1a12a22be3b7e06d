"""What the embedded device needs to know of a pass, read from GCC's `omplower` dump and kept in a section of its code.

GCC gives libgomp a construct's items without their names. The dump has them in the same order, though a section's
name is behind temporaries:

    _5 = pD.21 + 8;
    #pragma omp target data map(to:*_5 [len: _3]) map(attach:pD.21 [bias: 8])      ->      p[...]    p
"""

import json
import re
from typing import NamedTuple

from omppd.abi.member_helpers import as_written
from omppd.binary.elf import Elf
from omppd.openmp.directive import parse_clauses
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.gcc.compile.dump import FUNCTION_HEADER, place_pattern

SECTION = ".omppd.embedded"
_DIRECTIVE = lazy_pattern(r"^ *\[(.*?):(\d+):\d+(?: discrim \d+)?\] #pragma omp target (.*)", re.MULTILINE)
_KERNEL = lazy_pattern(r" ?\[child fn: \*?(\S+?)(?:D\.\d+)? \(.*")
_ASSIGNMENT = lazy_pattern(r"^ *([\w.$]+) = (.*);$", re.MULTILINE)
_FIELD = lazy_pattern(r"^ *\.omp_data_arr\.[\w.]+?D\.\d+\.(\S+) = ", re.MULTILINE)
_CAST = lazy_pattern(r"MEM ?(?:<.*?>)? ?|\((?:[^()]|\([^()]*\))*[ *&]\)|\([\w ]+D\.\d+\) ")
# A variable or temporary, and then any members.
_PATH = lazy_pattern(r"([A-Za-z_$][\w$#]*(?:\.\d+)?(?:D\.\d+|_\d+)?)\)?((?:(?:\.|->)[\w$#]*D\.\d+)*)")
_TEMPORARY = lazy_pattern(r"D\.\d+|_\d+|[\w$]+\.\d+(?:D\.\d+|_\d+)")
_NUMBER = lazy_pattern(r"D\.\d+")
_ALIGNMENT = lazy_pattern(r"__builtin_assume_aligned|#pragma omp .*\baligned\(|vector\(\d+\)")
# Among the forms of debug entries: a DW_TAG_variable with DW_AT_external and DW_AT_alignment. It may match too much.
_ALIGNED_VARIABLE = lazy_pattern(r"\x34\x00[^\x00]*\x3f[^\x00]*\x88\x01")
_PASSING = (
    "map",
    "to",
    "from",
    "firstprivate",
    "is_device_ptr",
    "has_device_addr",
    "use_device_ptr",
    "use_device_addr",
)


class NamedConstruct(NamedTuple):
    kernel: str  # its symbol; empty for a data construct
    place: str
    items: list[str]


class PassNotes(NamedTuple):
    constructs: list[NamedConstruct]
    assumes_alignment: bool  # more than that of its data's elements
    requires_unified_memory: bool
    aligns_variables: bool = False


def encoded_notes(host_dump: str, device_dump: str, code: Elf, requires_unified_memory: bool) -> str:
    forms = code.find(".debug_abbrev")
    aligns_variables = bool(forms and _ALIGNED_VARIABLE.search(code.contents(forms).tobytes().decode("latin-1")))
    assumes_alignment = bool(_ALIGNMENT.search(device_dump))
    return json.dumps(PassNotes(_constructs(host_dump), assumes_alignment, requires_unified_memory, aligns_variables))


def read_notes(code: Elf) -> PassNotes | None:
    """None for code that omppd 0.1 has compiled."""
    section = code.find(SECTION)
    if not section:
        return None
    constructs, *rest = json.loads(code.contents(section).tobytes())
    return PassNotes([NamedConstruct(*each) for each in constructs], *rest)


def _constructs(dump: str) -> list[NamedConstruct]:
    constructs = []
    for body in FUNCTION_HEADER.split(dump)[2::2]:
        if "#pragma omp target" not in body:
            continue
        place, position = place_pattern(body), 0
        values = dict(_ASSIGNMENT.findall(place.sub("", body)))
        for found in _DIRECTIVE.finditer(body):
            fields = _FIELD.findall(place.sub("", body[position : found.start()]))
            text, position = place.sub("", found[3]), found.end()
            kernel = _KERNEL.search(text)
            items = _items(_KERNEL.sub("", text), values, [_NUMBER.sub("", field) for field in fields])
            constructs.append(NamedConstruct(kernel[1] if kernel else "", f"{_short(found[1])}:{found[2]}", items))
    return constructs


def _short(path: str) -> str:
    """An object must not depend on the folder that it was built in."""
    return path.rpartition("/")[2] if path.startswith("/") else path


def _items(text: str, values: dict[str, str], fields: list[str]) -> list[str]:
    """`fields` are those of the construct's record. A whole variable that is passed has one of its name."""
    items: list[str] = []
    for clause, argument in parse_clauses(text)[0]:
        if clause not in _PASSING or not argument:
            continue
        kind, _, expression = argument.partition(":") if clause == "map" else ("", "", argument)
        expression = re.sub(r" ?\[[a-z][^]]*\]$| \[(?:len|bias|pointer).*", "", expression)
        if kind.startswith("firstprivate") and "pointer assign" in argument:
            # It is not passed. It says that the item before it was reached through a pointer, or is a reference.
            if kind.endswith("ref") and items:
                items[-1] = items[-1].removesuffix("[...]")
            continue
        name, whole = _name(expression, values), _PATH.fullmatch(expression)
        is_variable = whole and not whole[2] and not _TEMPORARY.fullmatch(whole[1])
        if is_variable and "[len: " in argument and name not in fields:
            continue
        is_section = not whole and "[len: 0]" not in argument and name != "this"
        items.append(f"{name}[...]" if name and is_section else name)
    return items


def _name(expression: str, values: dict[str, str], depth: int = 0) -> str:
    found = _PATH.search(_CAST.sub("", expression))
    if not found or depth > 8:
        return ""
    variable, members = found[1], re.sub(r"(\.|->)\.+", r"\1", _NUMBER.sub("", found[2])).rstrip(".")
    if _TEMPORARY.fullmatch(variable) and variable in values:
        origin = _name(values[variable], values, depth + 1)
        return origin and origin + members
    origin = re.sub(r"(?:\.\d+)?D\.\d+$|^_\d+$|\.\d+_\d+$", "", variable)
    return origin and as_written(origin) + members
