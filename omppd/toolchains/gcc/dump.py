"""Kernels, their argument records and data directives, read from GCC's `omplower` dump. No other output has them."""

import re
from typing import NamedTuple

from omppd.abi.facts import START, Construct, Slot
from omppd.abi.types import UNKNOWN
from omppd.diagnostics import Location
from omppd.errors import Refusal
from omppd.selector.directive import Clause, parse_clauses

# The second dump states the type of every access. Only a kernel with an untyped pointer needs it read.
DUMP_FLAGS = {"records": "-fdump-tree-omplower-lineno", "accesses": "-fdump-tree-lower-gimple-lineno"}
PLACE = re.compile(r"\[(?:[^][]|\[[^][]*\])*:\d+:\d+(?: discrim \d+)?\] ")
FUNCTION = re.compile(r"^;; Function (.*) \((\S+), funcdef_no", re.MULTILINE)
_DIRECTIVE = re.compile(r"^ *\[(.*?):(\d+):(\d+)(?: discrim \d+)?\] #pragma omp target (.*)", re.MULTILINE)
_CHILD = re.compile(r" ?\[child fn: (\S+) \((\S+?),.*")
_FIELD = re.compile(r"(\.omp_data_arr\.\d+)\.(\S+) = ")
_MAP = re.compile(
    r"(?P<kind>[\w,]+):(?P<expression>.*?)(?: \[(?P<note>len|pointer assign, bias|bias|pointer set, len): (?P<size>[^]]*)\])?(?P<marks> ?\[.*)?"
)
_TEMPORARY = re.compile(r"D\.\d+|_\d+")
_ROUTINE = re.compile(r"oacc function \(([^)]*)\)")
_OTHER_DIRECTIVES = re.compile(r"(?:data|update|enter data|exit data|oacc_(?!parallel|kernels|serial)\w+)\b")
_SHAPE_CLAUSES = ("num_gangs", "num_workers", "vector_length")
_LEVELS = ("gang", "worker", "vector", "seq")
_OPENACC_CLAUSES = {"tofrom": "copy", "to": "copyin", "from": "copyout", "alloc": "create"}


class Dump(NamedTuple):
    constructs: list[Construct]
    routines: dict[str, str]
    functions: list[str]  # as the source names them, in order


def read_dump(text: str) -> Dump:
    dump = Dump([], {}, [])
    headers = list(FUNCTION.finditer(text))
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        body = text[header.end() : following.start() if following else len(text)]
        dump.functions.append(header[1])
        if routine := _ROUTINE.search(body.partition("\n{")[0]):
            # It lists, outermost first, whether each level is partitioned inside the routine.
            dump.routines[header[2]] = _LEVELS[[dimension.split()[0] for dimension in routine[1].split(",")].count("0")]
        if "#pragma omp target" in body:
            dump.constructs.extend(_constructs(body, header[2]))
    return dump


def _constructs(body: str, parent: str) -> list[Construct]:
    records: dict[str, list[str]] = {}
    for record, field in _FIELD.findall(body):
        records.setdefault(record, []).append(_plain_name(field))
    directives = _DIRECTIVE.findall(body)
    constructs = []
    for file, line, column, rest in directives:
        location, rest = Location(file, int(line), int(column)), PLACE.sub("", rest)
        child, is_kernel = _CHILD.search(rest), not _OTHER_DIRECTIVES.match(rest)
        clauses, unparsed = parse_clauses(_CHILD.sub("", rest))
        if is_kernel and (unparsed or not child):
            raise Refusal(
                f"{location}: omppd cannot read how this version of GCC describes this kernel", f"it says: {rest}"
            )
        record = tuple(records.get(child[2], ())) if child else ()
        slots = _slots(clauses, record if is_kernel else None, rest.startswith("oacc"))
        shape = " ".join(
            f"{name}({value if value.isdigit() else '…'})"
            for name, value in sorted(clauses)
            if name in _SHAPE_CLAUSES and value
        )
        symbol = child[1] if child and is_kernel else ""
        constructs.append(Construct(symbol, parent, location, slots, {}, {}, record, _teams(clauses), shape))
    return constructs


def _teams(clauses: list[Clause]) -> int:
    value = next((clause.argument or "" for clause in clauses if clause.name == "num_teams"), "1").rpartition(":")[2]
    # From GCC 13, -2 says that there is no `teams`.
    return 1 if value == "-2" else int(value) if value.isdigit() else 0


def _plain_name(name: str) -> str:
    """A copy of `n` is called `n.0`, and a temporary has no name."""
    return "" if _TEMPORARY.fullmatch(name) else name.partition(".")[0]


def _variable(expression: str) -> str:
    found = re.search(
        r"[^\W\d][\w$]*(?:\.\d+)?", re.sub(r"MEM ?(?:<.*>)? ?\[\((?:[^()]|\([^()]*\))*\)", "", expression)
    )
    return _plain_name(found[0]) if found else ""


def _slots(clauses: list[Clause], record: tuple[str, ...] | None, is_openacc: bool) -> tuple[Slot, ...]:
    slots: list[Slot] = []
    for name, argument in clauses:
        if name in ("firstprivate", "is_device_ptr", "has_device_addr") and argument:
            variable = _variable(argument)
            slots.append(Slot(variable, name, f"{name}({variable})" * bool(variable), implicit=name == "firstprivate"))
        elif name in ("map", "to", "from") and argument:
            found = _MAP.fullmatch(argument if name == "map" else f"{name}:{argument}")
            if not found:
                raise Refusal(f"omppd cannot read how this version of GCC describes a clause: {name}({argument})")
            variable, size = _variable(found["expression"]), found["size"] or ""
            extent = int(size) if size.isdigit() else UNKNOWN
            if found["kind"].startswith("firstprivate"):
                if slots and not slots[-1].variable:
                    slots[-1] = slots[-1]._replace(variable=variable, clause=slots[-1].clause.replace("?", variable))
                slots.append(Slot(variable, START if size.isdigit() else "variable start", "", extent))
            # A `declare target` variable has a clause, but no place in the record.
            elif record is None or found["expression"] != variable or variable in record:
                slots.append(_map_slot(found, variable, extent, is_openacc))
    return tuple(slots)


def _map_slot(found: re.Match[str], variable: str, extent: int, is_openacc: bool) -> Slot:
    kind, is_whole = found["kind"], found["expression"] == variable
    item = variable if is_whole else f"{variable or '?'}[{':0' if extent == 0 else '…'}]"
    direction = kind.removeprefix("force_").rpartition(",")[2]
    if direction not in _OPENACC_CLAUSES:
        return Slot(variable, kind, "")
    clause = f"{_OPENACC_CLAUSES[direction]}({item})" if is_openacc else f"map({direction}: {item})"
    return Slot(variable, kind, clause, extent, implicit="…" not in item)
