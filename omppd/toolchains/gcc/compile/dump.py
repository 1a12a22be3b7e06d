"""Kernels, their argument records and data directives, read from GCC's `omplower` dump. No other output has them.

    .omp_data_arr.3D.2762.tileD.2708 = D.2778;
    .omp_data_arr.3D.2762.D.2727 = &sD.2541.aD.2524;
    [a.cpp:6:9] #pragma omp target firstprivate(tileD.2507) map(to:sD.2541.aD.2524 [len: 4]) [child fn: main._omp_fn.0…

The number behind `D.` tells a declaration from others of its name, and is the same in every dump of one compile.
"""

import re
from collections import defaultdict
from collections.abc import Mapping

from omppd.abi.facts import START, Construct, Slot, at_elements, distinctly_named
from omppd.abi.types import UNKNOWN
from omppd.openmp.directive import Clause, parse_clauses
from omppd.support.diagnostics import Location
from omppd.support.errors import Refusal
from omppd.support.patterns import lazy_pattern

_POSITION = r":\d+:\d+(?: discrim \d+)?\] "
_BROKEN_PLACE = lazy_pattern(rf"\n *\[([^]\n]*\n[^]]*?){_POSITION}")
_NEWLINE = "\N{SYMBOL FOR NEWLINE}"
FUNCTION_HEADER = lazy_pattern(r"^;; Function .* \(\*?(\S+), funcdef_no.*", re.MULTILINE)
_DIRECTIVE = lazy_pattern(r"^ *\[(.*?):(\d+):(\d+)(?: discrim \d+)?\] #pragma omp target (.*)", re.MULTILINE)
_NUMBER = lazy_pattern(r"(?<=[\w$#>])D\.\d+(?!\d|D\.\d)")
_NUMBERED = lazy_pattern(r"([\w$#.]*?)D\.(\d+)(?!\d|D\.\d)")
# A star marks a name that comes from an `asm` label, and is no part of the symbol.
_CHILD = lazy_pattern(r" ?\[child fn: \*?(?P<symbol>\S+) \(\{?(?P<record>[^\s,)]+).*")
_FIELD = lazy_pattern(r"(\.omp_data_arr\.\d+)D\.\d+\.(\S+) = ")
_MAP = lazy_pattern(
    r"(?P<kind>[\w, ]+):(?P<expression>.*?)"
    r"(?: \[(?:len|(?:pointer assign, )?(?:zero-length array section, )?bias|pointer set, len): (?P<size>[^]]*)\])?"
    r"(?: ?\[[a-z_ ]{8,}\])*"
)
_ACCESS_TYPE = lazy_pattern(r"MEM ?(?:<.*>)? ?\[\((?:[^()]|\([^()]*\))*\)")
_TEMPORARY = lazy_pattern(r"D\.\d+|_\d+")
_OTHER_DIRECTIVES = lazy_pattern(r"(?:data|update|enter data|exit data|oacc_(?!parallel|kernels|serial)\w+)\b")
COMPUTED_START = "variable start"
_ATTACHES = ("attach", "detach", "attach_detach", "always_pointer")
_SHAPE_CLAUSES = ("num_gangs", "num_workers", "vector_length")
_OPENACC_CLAUSES = {"tofrom": "copy", "to": "copyin", "from": "copyout", "alloc": "create", "present": "present"}


def unreadable(what: str, place: Location) -> Refusal:
    text = f"{place}: omppd cannot read what this version of GCC reports of {what}, so it cannot check it"
    return Refusal(text, "use a version of GCC that omppd supports, or a newer omppd")


def with_places_on_one_line(dump: str) -> str:
    """GCC prints a newline in a file's name as it is."""
    for file in set(_BROKEN_PLACE.findall(dump)):
        dump = dump.replace(f"[{file}:", "[" + file.replace("\n", _NEWLINE) + ":")
    return dump


def file_named(name: str) -> str:
    return name.replace(_NEWLINE, "\n")


def place_pattern(function: str) -> re.Pattern[str]:
    """Matches the `[FILE:LINE:COLUMN] ` before a statement or operand, whatever brackets the file's name holds."""
    files = set(re.findall(rf"^ *\[(.*?(?:{_POSITION}[^[\n]*?)*){_POSITION}", function, re.MULTILINE))
    unbalanced = [re.escape(file) for file in sorted(files) if file.count("[") != file.count("]")]
    names = "|".join([*unbalanced, r"(?:[^][]|\[[^][]*\])*"])
    return re.compile(rf"\[(?:{names}){_POSITION}")


def read_constructs(dump: str, outer: Mapping[str, str]) -> list[Construct]:
    """`outer` has the full names of C++ variables outside functions, by their numbers."""
    constructs = []
    _, *functions = FUNCTION_HEADER.split(dump)
    for symbol, body in zip(functions[::2], functions[1::2], strict=True):
        if "#pragma omp target" in body:
            records: dict[str, list[str]] = defaultdict(list)
            for record, field in _FIELD.findall(body):
                records[record].append(_plain_name(_NUMBER.sub("", field)))
            place = place_pattern(body)
            for file, line, column, rest in _DIRECTIVE.findall(body):
                location = Location(file_named(file), int(line), int(column))
                constructs.append(_construct(place.sub("", rest), location, symbol, records, outer))
    return constructs


def _construct(
    text: str, location: Location, parent: str, records: dict[str, list[str]], outer: Mapping[str, str]
) -> Construct:
    clauses, unparsed = parse_clauses(_CHILD.sub("", text))
    # A temporary such as `tile.3_7` has its variable's name and not its number, so both lead to the full name.
    outer = {
        key: outer[number] for name, number in _NUMBERED.findall(text) if number in outer for key in (name, number)
    }
    slots = _slots(clauses, text.startswith("oacc"), location, outer)
    if _OTHER_DIRECTIVES.match(text):
        return Construct("", parent, location, distinctly_named([slot for slot, _ in slots]), {})
    child = _CHILD.search(_NUMBER.sub("", text))
    if unparsed or not child or (child["record"] != "???" and child["record"] not in records):
        raise unreadable("this kernel", location)
    record = tuple(records.get(child["record"], ()))
    # A `declare target` variable has a clause, but no place in the record.
    passed = distinctly_named([slot for slot, is_whole in slots if not is_whole or slot.name in record])
    # A kernel in the version `f.avx2` of a function gets that ending too, but only after this dump.
    version = parent.partition(".")[2] if "._omp_" not in parent else ""
    symbol = f"{child['symbol']}.{version}" if version and parent.startswith("_Z") else child["symbol"]
    kernel = Construct(symbol, parent, location, passed, {}, record, _teams(clauses), _shape(clauses))
    return kernel._replace(threads=_threads(clauses))


def _shape(clauses: list[Clause]) -> str:
    values = {clause.name: clause.argument for clause in clauses if clause.name in _SHAPE_CLAUSES}
    return " ".join(f"{name}({value if value.isdigit() else '…'})" for name, value in sorted(values.items()) if value)


def _teams(clauses: list[Clause]) -> int:
    value = next((clause.argument or "" for clause in clauses if clause.name == "num_teams"), "1").rpartition(":")[2]
    # From GCC 13, -2 says that there is no `teams`.
    if value == "-2":
        return 1
    return int(value) if value.isdigit() else 0


def _threads(clauses: list[Clause]) -> int | None:
    value = next((clause.argument or "" for clause in clauses if clause.name == "thread_limit"), "0")
    return int(value) if value.isdigit() else None


def _plain_name(name: str) -> str:
    """A copy of `n` is called `n.0`, and a temporary has no name."""
    return "" if _TEMPORARY.fullmatch(name) else name.partition(".")[0]


def _item(expression: str, outer: Mapping[str, str]) -> Slot:
    """The variable and the members in `(*sD.12).innerD.9.tileD.7[2]`. A base class is a member with no name."""
    expression = re.sub(r"\[[^][]*\]", "", _ACCESS_TYPE.sub("*", expression))
    found = _NUMBERED.search(expression)
    # A pointer may have been read into a temporary first, as in `p.28_1->itemsD.3228`.
    if copy := re.search(r"([\w$]*?)(?:\.\d+)?_\d+(?![\w$]|\.\d)", expression[: found.start() if found else 0]):
        found = copy if copy[1] else None
    if not found:
        return Slot("", "", "")
    key = _plain_name(found[1]) if copy or "." in found[1] else found[2]
    members = re.findall(r"(\.|->)([\w$#]*?)D\.\d+", expression[found.end() :])
    path = "".join(separator + name for separator, name in members)
    path = re.sub(r"(\.|->)\.+", r"\1", path).removesuffix(".").removesuffix("->")
    is_through_pointer = path.startswith(".") and not expression.startswith(found[0])
    variable = outer.get(key) or _plain_name(found[1])
    member = f"->{path[1:]}" if is_through_pointer else path
    return Slot(variable, "", "", member=member if variable else "", is_outer=key in outer)


def _slots(
    clauses: list[Clause], is_openacc: bool, location: Location, outer: Mapping[str, str]
) -> list[tuple[Slot, bool]]:
    """Each slot, and whether it maps a whole variable."""
    slots: list[tuple[Slot, bool]] = []
    for name, argument in clauses:
        if name in ("firstprivate", "is_device_ptr", "has_device_addr") and argument:
            item = _item(argument, outer)
            clause = f"{name}({item.variable})" if item.variable else ""
            slots.append((item._replace(passing=name, clause=clause, implicit=name == "firstprivate"), False))
        elif name in ("map", "to", "from") and argument:
            found = _MAP.fullmatch(argument if name == "map" else f"{name}:{argument}")
            if not found or " [" in _ACCESS_TYPE.sub("", found["expression"]):
                raise unreadable(f"the clause {name}({_NUMBER.sub('', argument)})", location)
            item, is_pointer = _item(found["expression"], outer), found["kind"].startswith("firstprivate")
            is_whole = bool(item.variable and not item.member and _NUMBERED.fullmatch(found["expression"]))
            if slots and not slots[-1][0].variable and (is_pointer or found["kind"] in _ATTACHES):
                # `map(p[0:4])` is dumped as `map(tofrom:*_1 [len: 16]) map(firstprivate:p …)`. Only the second names p.
                section = slots.pop()[0]
                clause = section.clause.replace("?", item.variable + item.member)
                slots.append((item._replace(passing=section.passing, clause=clause, extent=section.extent), False))
            slots.append((_map_slot(found, item, name, is_openacc), is_whole and not is_pointer))
    return slots


def _map_slot(found: re.Match[str], item: Slot, clause_name: str, is_openacc: bool) -> Slot:
    kind, size = found["kind"], found["size"] or ""
    extent = int(size) if size.isdigit() else UNKNOWN
    if kind.startswith("firstprivate"):
        return item._replace(passing=START if size.isdigit() else COMPUTED_START, extent=extent)
    direction = kind.removeprefix("force_").rpartition(",")[2]
    if direction not in _OPENACC_CLAUSES:
        return item._replace(passing=kind)
    spelled, is_section = item.variable + item.member or "?", not item.variable or "[" in found["expression"]
    if is_section or found["expression"].startswith(("*", "(*")):
        spelled += "[:0]" if extent == 0 else "[…]"
    if is_openacc:
        clause = f"{_OPENACC_CLAUSES[direction]}({spelled})"
    else:
        clause = f"map({direction}: {spelled})" if clause_name == "map" else f"{direction}({spelled})"
    passing = at_elements(kind, found["expression"]) if item.member else kind
    return item._replace(passing=passing, clause=clause, extent=extent, implicit="…" not in spelled and not item.member)
