"""Kernels, their argument records and data directives, read from GCC's `omplower` dump. No other output has them."""

import re

from omppd.abi.facts import START, Construct, Slot
from omppd.abi.types import UNKNOWN
from omppd.diagnostics import Location
from omppd.errors import Refusal
from omppd.selector.directive import Clause, parse_clauses

DUMP_FLAGS = {"records": "-fdump-tree-omplower-lineno", "accesses": "-fdump-tree-ssa-lineno"}
_POSITION = r":\d+:\d+(?: discrim \d+)?\] "
_FUNCTION = re.compile(r"^;; Function .* \(\*?(\S+), funcdef_no", re.MULTILINE)
_DIRECTIVE = re.compile(r"^ *\[(.*?):(\d+):(\d+)(?: discrim \d+)?\] #pragma omp target (.*)", re.MULTILINE)
_CHILD = re.compile(r" ?\[child fn: (?P<symbol>\S+) \(\{?(?P<record>[^\s,)]+).*")
_FIELD = re.compile(r"(\.omp_data_arr\.\d+)\.(\S+) = ")
_MAP = re.compile(
    r"(?P<kind>[\w, ]+):(?P<expression>.*?)"
    r"(?: \[(?:len|pointer assign, bias|bias|pointer set, len): (?P<size>[^]]*)\])?(?: ?\[[a-z_ ]{8,}\])*"
)
_ACCESS_TYPE = re.compile(r"MEM ?(?:<.*>)? ?\[\((?:[^()]|\([^()]*\))*\)")
_NAME = re.compile(r"[^\W\d][\w$#]*(?:\.\d+)?")
_TEMPORARY = re.compile(r"D\.\d+|_\d+")
_OTHER_DIRECTIVES = re.compile(r"(?:data|update|enter data|exit data|oacc_(?!parallel|kernels|serial)\w+)\b")
_SHAPE_CLAUSES = ("num_gangs", "num_workers", "vector_length")
_OPENACC_CLAUSES = {"tofrom": "copy", "to": "copyin", "from": "copyout", "alloc": "create", "present": "present"}


def unreadable(what: str, place: Location) -> Refusal:
    text = f"{place}: omppd cannot read what this version of GCC reports of {what}, so it cannot check it"
    return Refusal(text, "use a version of GCC that omppd supports, or a newer omppd")


def place_pattern(function: str) -> re.Pattern[str]:
    """Matches the `[FILE:LINE:COLUMN] ` before a statement or operand, whatever brackets the file's name holds."""
    files = set(re.findall(rf"^ *\[(.*?){_POSITION}", function, re.MULTILINE))
    unbalanced = [re.escape(file) for file in files if file.count("[") != file.count("]")]
    names = "|".join([*unbalanced, r"(?:[^][]|\[[^][]*\])*"])
    return re.compile(rf"\[(?:{names}){_POSITION}")


def read_constructs(dump: str) -> list[Construct]:
    constructs = []
    _, *functions = _FUNCTION.split(dump)
    for symbol, body in zip(functions[::2], functions[1::2], strict=True):
        if "#pragma omp target" in body:
            records: dict[str, list[str]] = {}
            for record, field in _FIELD.findall(body):
                records.setdefault(record, []).append(_plain_name(field))
            place = place_pattern(body)
            for file, line, column, rest in _DIRECTIVE.findall(body):
                location = Location(file, int(line), int(column))
                constructs.append(_construct(place.sub("", rest), location, symbol, records))
    return constructs


def _construct(text: str, location: Location, parent: str, records: dict[str, list[str]]) -> Construct:
    clauses, unparsed = parse_clauses(_CHILD.sub("", text))
    slots = _slots(clauses, text.startswith("oacc"), location)
    if _OTHER_DIRECTIVES.match(text):
        return Construct("", parent, location, tuple(slot for slot, _ in slots), {}, {})
    child = _CHILD.search(text)
    if unparsed or not child or (child["record"] != "???" and child["record"] not in records):
        raise unreadable("this kernel", location)
    record = tuple(records.get(child["record"], ()))
    # A `declare target` variable has a clause, but no place in the record.
    passed = tuple(slot for slot, is_whole in slots if not is_whole or slot.variable in record)
    return Construct(child["symbol"], parent, location, passed, {}, {}, record, _teams(clauses), _shape(clauses))


def _shape(clauses: list[Clause]) -> str:
    values = {clause.name: clause.argument for clause in clauses if clause.name in _SHAPE_CLAUSES}
    return " ".join(f"{name}({value if value.isdigit() else '…'})" for name, value in sorted(values.items()) if value)


def _teams(clauses: list[Clause]) -> int:
    value = next((clause.argument or "" for clause in clauses if clause.name == "num_teams"), "1").rpartition(":")[2]
    # From GCC 13, -2 says that there is no `teams`.
    return 1 if value == "-2" else int(value) if value.isdigit() else 0


def _plain_name(name: str) -> str:
    """A copy of `n` is called `n.0`, and a temporary has no name."""
    return "" if _TEMPORARY.fullmatch(name) else name.partition(".")[0]


def _variable(expression: str) -> str:
    found = _NAME.search(_ACCESS_TYPE.sub("", expression))
    return _plain_name(found[0]) if found else ""


def _slots(clauses: list[Clause], is_openacc: bool, location: Location) -> list[tuple[Slot, bool]]:
    """Each with whether it maps a whole variable."""
    slots: list[tuple[Slot, bool]] = []
    for name, argument in clauses:
        if name in ("firstprivate", "is_device_ptr", "has_device_addr") and argument:
            variable = _variable(argument)
            clause = f"{name}({variable})" if variable else ""
            slots.append((Slot(variable, name, clause, implicit=name == "firstprivate"), False))
        elif name in ("map", "to", "from") and argument:
            found = _MAP.fullmatch(argument if name == "map" else f"{name}:{argument}")
            if not found or " [" in _ACCESS_TYPE.sub("", found["expression"]):
                raise unreadable(f"the clause {name}({argument})", location)
            slot = _map_slot(found, name, is_openacc)
            if slots and not slots[-1][0].variable and found["kind"].startswith("firstprivate"):
                # A section is mapped through a temporary. The pointer that follows it says whose it is.
                section = slots.pop()[0]
                slots.append(
                    (section._replace(variable=slot.variable, clause=section.clause.replace("?", slot.variable)), False)
                )
            slots.append((slot, found["expression"] == slot.variable and not found["kind"].startswith("firstprivate")))
    return slots


def _map_slot(found: re.Match[str], clause_name: str, is_openacc: bool) -> Slot:
    kind, variable, size = found["kind"], _variable(found["expression"]), found["size"] or ""
    extent = int(size) if size.isdigit() else UNKNOWN
    if kind.startswith("firstprivate"):
        return Slot(variable, START if size.isdigit() else "variable start", "", extent)
    direction = kind.removeprefix("force_").rpartition(",")[2]
    if direction not in _OPENACC_CLAUSES:
        return Slot(variable, kind, "")
    item = variable if found["expression"] == variable else f"{variable or '?'}[{':0' if extent == 0 else '…'}]"
    if is_openacc:
        clause = f"{_OPENACC_CLAUSES[direction]}({item})"
    else:
        clause = f"map({direction}: {item})" if clause_name == "map" else f"{direction}({item})"
    return Slot(variable, kind, clause, extent, implicit="…" not in item)
