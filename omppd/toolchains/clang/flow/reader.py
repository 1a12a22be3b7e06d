"""The instructions of a function in IR, as operations on addresses.

    %p.addr = alloca ptr, addrspace(5)
    %p.addr.ascast = addrspacecast ptr addrspace(5) %p.addr to ptr
    store ptr %p, ptr %p.addr.ascast
    %0 = load ptr, ptr %p.addr.ascast, !dbg !21
    %mass = getelementptr inbounds nuw %struct.cell, ptr %0, i32 0, i32 1, !dbg !22
    %1 = load float, ptr %mass, !dbg !22

The first four lines are two copies, since a variable that is only loaded and stored is a value. Then come the member
of a `struct cell` at offset 4, and a load.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from typing import NamedTuple

from omppd.abi.flow.builder import Builder, Factor, is_library_routine, passed_as_values, reachable_functions
from omppd.abi.flow.operations import (
    MORE_ARGUMENTS,
    NOTHING,
    PIECE,
    RESULT,
    Code,
    Kind,
    Procedure,
    Variable,
    address_of,
)
from omppd.abi.types import INTEGER, UNKNOWN, VOID, Type
from omppd.support.diagnostics import Place
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.clang import ir
from omppd.toolchains.clang.compile.debug_types import DebugTypes
from omppd.toolchains.clang.flow.signs import kinds_of_values
from omppd.toolchains.clang.flow.type_names import TypeNames
from omppd.toolchains.clang.ir import NAME, Module, split_operands, unquoted

_INSTRUCTION = lazy_pattern(rf"^  (?:%({NAME}) = )?(?:(?:must|no)?tail )?(\w+) (.*?)(, !\w.*)?$", re.MULTILINE)
_FLAGS = lazy_pattern(r"^(?:(?:inbounds|nuw|nusw|nsw|volatile|atomic|weak|exact|disjoint|nneg|inrange\([^)]*\)) )*")
_LOCAL = lazy_pattern(rf"%({NAME})")
_GLOBAL = lazy_pattern(rf"@({NAME})")
_LAST_NAME = lazy_pattern(rf'(?:^| )([%@])({NAME})(?: syncscope\("[^"]*"\))?(?: (?:to .*|[a-z_]+))*$')
_CALLEE = lazy_pattern(rf'(?:([%@])({NAME})|asm [^"]*"[^"]*", "[^"]*")\((.*)\)')
_TYPE = lazy_pattern(rf"ptr(?: addrspace\(\d+\))?|%{NAME}|\w+")
# Integers that may be equal, one that is ordered against a constant, and that of a `switch`.
_COMPARED = lazy_pattern(rf"(?:eq|ne) i\d+ (?:%({NAME})|-?\d+)(?:, %({NAME}))?|(?:\w+ )?i\d+ %({NAME}), (?:-?\d|label)")
# Clang marks every scalar argument `noundef`, so a number without the mark is a piece of a struct.
_PIECE = lazy_pattern(rf"(?:^|, )(?:i\d+|float|double|<\d+ x \w+>) %({NAME})")
_INTEGER = lazy_pattern(r"i(?:16|32|64) ")
_COPIES = ("addrspacecast", "freeze", "ptrtoint", "inttoptr")
_ARITHMETIC = "add sub mul udiv sdiv urem srem or xor fptosi fptoui".split()
_REARRANGEMENTS = "shl lshr ashr and zext sext trunc extractelement insertelement shufflevector".split()
# Of two values they join the bits. With a constant they make a new number.
_JOINS = ("or", "add")
_BRANCHES = ("br", "switch", "indirectbr", "invoke", "callbr", "ret", "resume")
_FORKS = ("__kmpc_fork_call", "__kmpc_fork_teams")
_TASK_ALLOCATORS = ("__kmpc_omp_task_alloc", "__kmpc_omp_target_task_alloc")
# A GPU's threads get their arguments in an array of this name.
_CAPTURED = "captured_vars_addrs"


class _Instruction(NamedTuple):
    result: str
    operation: str
    rest: str
    debug: str


class Reader:
    def __init__(self, module: Module, debug: DebugTypes) -> None:
        self.module = module
        self.debug = debug
        self.names = TypeNames(module, debug)
        self.place = cache(self._place)
        self._variables: dict[str, Variable] = {}
        self._kernels: dict[str, str] = {}

    def code(self, kernels: Mapping[str, str], roots: Iterable[str]) -> Code:
        """`kernels` are Clang's names, by omppd's. `roots` are the other functions and variables that devices have."""
        # With debug information, a kernel that takes arguments hands them on to a function that has their true types.
        self._kernels = {
            symbol: f"{name}_debug__" if f"{name}_debug__" in self.module.functions else name
            for symbol, name in kernels.items()
        }
        # Another unit may call what this one instantiates explicitly.
        instances = [name for name in self.module.functions if self._is_explicit_instance(name)]
        functions = reachable_functions([*kernels, *roots, *instances], self._read, self._note_variable)
        listed = {operand[1:] for variable in self._variables.values() for operand in variable.initial or ()}
        for symbol in (listed | passed_as_values(functions.values())) & functions.keys():
            functions[symbol] = functions[symbol]._replace(is_address_taken=True)
        return Code(functions, self._variables)

    def _is_explicit_instance(self, symbol: str) -> bool:
        return symbol.startswith("_Z") and "weak_odr" in self.module.functions[symbol].qualifiers

    def defined_as(self, symbol: str) -> str:
        definition = self.module.globals.get(symbol, "")
        return unquoted(_GLOBAL.findall(definition)[-1]) if re.match(r"[\w ]*\balias ", definition) else symbol

    def _read(self, symbol: str) -> Procedure | None:
        function = self.module.functions.get(self._kernels.get(symbol, symbol))
        if not function or not function.is_defined:
            return None
        return _FunctionReader(self, function).read(is_kernel=symbol in self._kernels)

    def _note_variable(self, symbol: str) -> list[str]:
        if symbol not in self.module.globals:
            return []
        definition = self.module.globals[symbol]
        mentioned = [self.defined_as(unquoted(name)) for name in _GLOBAL.findall(re.sub(r'c"[^"]*"', "", definition))]
        described = re.search(r"!dbg (!\d+)", definition)
        node = self.module.node(self.module.node(described[1])["var"]) if described else None
        self._variables[symbol] = Variable(
            self.debug.read(node["type"]) if node else VOID, tuple(map(address_of, mentioned))
        )
        return mentioned

    def _place(self, reference: str) -> Place:
        location = self.module.node(reference)
        scope = self.debug.location(self.module.node(location.get("scope", "")))
        return scope.file if scope else "", int(location.get("line", "0"))


def _type_at_start(text: str) -> str:
    if text[0] not in "[{<":
        found = _TYPE.match(text)
        return found[0] if found else ""
    depth = 0
    for mark in re.finditer(r'"[^"]*"|[][{}<>]', text):
        depth += (mark[0] in "[{<") - (mark[0] in "]}>")
        if not depth:
            return text[: mark.end()]
    return text


def _constant(operand: str) -> int | None:
    word = operand.rpartition(" ")[2]
    return int(word) if word.removeprefix("-").isdigit() else None


class _FunctionReader:
    def __init__(self, unit: Reader, function: ir.Function) -> None:
        self._unit = unit
        self._names = unit.names
        self._function = function
        self._out = Builder()
        self._declared = unit.module.variables_of(function)
        self._instructions = [
            _Instruction(unquoted(result), operation, _FLAGS.sub("", rest), debug)
            for result, operation, rest, debug in _INSTRUCTION.findall(unit.module.body(function))
        ]
        self._same: dict[str, str] = {}  # the variable that an address in another address space is
        self._allocated = {
            each.result: _type_at_start(each.rest) for each in self._instructions if each.operation == "alloca"
        }
        self._values = self._variables_that_are_values()
        self._unsplit: set[str] = set()  # structs of numbers that are no address, such as a complex product
        self._computed: set[str] = set()  # by arithmetic
        self._loaded_from: dict[str, str] = {}
        self._assigned: dict[str, str] = {}  # the value that this block has last given to each integer variable

    def _variables_that_are_values(self) -> set[str]:
        """Those whose address goes nowhere but to loads and stores."""
        scalars: set[str] = set()
        mentions: Counter[str] = Counter()
        for result, operation, rest, _ in self._instructions:
            names = [unquoted(name) for name in _LOCAL.findall(rest)]
            if operation == "alloca":
                if not self._names.is_aggregate(rest) and not names:
                    scalars.add(result)
            elif operation == "addrspacecast" and names and names[0] in scalars:
                self._same[result] = names[0]
            elif operation in ("load", "store") and (names or "@" in rest):
                operands = split_operands(rest)
                escaping = _LOCAL.findall(operands[0]) if operation == "store" else []
                mentions.update(map(unquoted, escaping))
            elif "@llvm.lifetime" not in rest and "@llvm.dbg" not in rest:
                mentions.update(names)
        return scalars - {self._same.get(name, name) for name in mentions}

    @cached_property
    def _kinds(self) -> dict[str, str]:
        return kinds_of_values(self._instructions, self._values, self._same)

    @cached_property
    def _pieces(self) -> set[str]:
        """The arguments in which structs are passed."""
        calls = (_CALLEE.search(each.rest) for each in self._instructions if each.operation in ("call", "invoke"))
        of_users = (call for call in calls if call and call[1] and not is_library_routine(call[2]))
        return {unquoted(name) for call in of_users for name in _PIECE.findall(call[3])}

    def _used_as(self, result: str, spelling: str) -> int:
        """The integer type that the uses of a value show."""
        if spelling not in ("i8", "i16", "i32", "i64") or result not in self._kinds:
            return VOID
        kind, bits = self._kinds[result], int(spelling[1:])
        if kind == INTEGER:
            return self._names.spelled(spelling)
        return self._names.types.shared(Type(kind, f"{'u' if kind == 'unsigned' else ''}int{bits}_t", bits // 8))

    def read(self, is_kernel: bool) -> Procedure:
        out = self._out
        for instruction in self._instructions:
            if debug := re.search(r"!dbg (!\d+)", instruction.debug):
                place = self._unit.place(debug[1])
                out.place = place if place[1] else out.place
            self._instruction(*instruction[:3])
            if instruction.operation in _BRANCHES:
                self._assigned.clear()
        parameters = [MORE_ARGUMENTS if each.declared == "..." else each.name for each in self._function.parameters]
        variables = self._variables_of_parameters()
        pointees = [self._pointee(each, variables.get(each.name)) for each in self._function.parameters]
        if not is_kernel:
            return out.function(parameters, pointees)
        for parameter, pointee in zip(parameters, pointees, strict=True):
            name = variables[parameter].get("name", "") if parameter in variables else parameter
            out.emit(Kind.RECEIVE, parameter, name, type_=pointee)
        return out.function([], [])

    def _variables_of_parameters(self) -> dict[str, ir.Node]:
        variables = dict(self._declared)
        for _, operation, rest, _ in self._instructions:
            names = [unquoted(name) for name in _LOCAL.findall(rest)] if operation == "store" else []
            if len(names) == 2 and (node := self._declared.get(self._same.get(names[1], names[1]))) and "arg" in node:
                variables.setdefault(names[0], node)
        return variables

    def _pointee(self, parameter: ir.Parameter, variable: ir.Node | None) -> int:
        if not variable or not parameter.declared.startswith("ptr"):
            return VOID
        index = self._unit.debug.read(variable["type"])
        type_ = self._names.types.definition(index)
        return type_.target if type_.kind == "pointer" else index

    def _operand(self, text: str) -> str:
        if text.endswith(")") and (start := text.find("getelementptr ")) >= 0:
            inside = _FLAGS.sub("", text[start + len("getelementptr ") :])
            return self._element_pointer("", split_operands(ir.up_to_closing(inside[1:])))
        if text.startswith("{") and (function := _GLOBAL.search(text)):
            # A pointer to a member function is a constant struct, and a struct stands for its address.
            pair = self._out.value(Kind.LOCAL)
            self._out.emit(Kind.STORE, NOTHING, pair, self._operand(function[0]), type_=self._names.spelled("ptr"))
            return pair
        if found := _LAST_NAME.search(text):
            name = unquoted(found[2])
            return self._same.get(name, name) if found[1] == "%" else address_of(self._unit.defined_as(name))
        constant = _GLOBAL.search(text)
        return address_of(self._unit.defined_as(unquoted(constant[1]))) if constant else NOTHING

    def _factor(self, text: str) -> Factor:
        name = text.rpartition(" ")[2]
        return unquoted(name[1:]) if name.startswith("%") else _constant(text)

    def _count(self, text: str) -> Factor:
        return self._factor(text) if _INTEGER.match(text) else None

    def _instruction(self, result: str, operation: str, rest: str) -> None:
        out = self._out
        if operation in ("call", "invoke", "callbr"):
            self._call(result, rest)
            return
        if operation in ("icmp", "switch"):
            self._compare(rest)
            return
        if operation in ("br", "fcmp") or result in self._same or result in self._values:
            return
        operands = split_operands(rest)
        if operation in ("mul", "sext", "zext", "trunc"):
            out.note_product(result, *(self._factor(each.partition(" to ")[0]) for each in operands))
        if operation == "alloca":
            out.emit(Kind.LOCAL, result, type_=self._type_of_variable(result, operands[0]))
        elif operation == "load":
            self._load(result, operands[0], self._operand(operands[1]))
        elif operation == "store":
            amount = 0 if operands[0].endswith(" 0.000000e+00") else UNKNOWN
            address = self._operand(operands[1])
            self._store(address, _type_at_start(operands[0]), self._operand(operands[0]), amount)
            if address in self._values:
                out.note_product(address, self._count(operands[0]))
        elif operation in ("atomicrmw", "cmpxchg"):
            address, spelling = self._operand(operands[0]), _type_at_start(operands[1])
            self._unsplit.add(result)
            self._load(result, spelling, address)
            self._store(address, spelling, self._operand(operands[2 if operation == "cmpxchg" else 1]))
        elif operation == "getelementptr":
            out.emit(Kind.COPY, result, self._element_pointer(result, operands))
        elif operation == "ret" and rest != "void":
            out.emit(Kind.COPY, RESULT, self._operand(rest))
            if re.match(r"i\d+ %", rest) and (signature := self._unit.module.node(self._function.debug).get("type")):
                self._convert(self._operand(rest), self._names.types[self._unit.debug.read(signature)].target)
        elif operation in (*_COPIES, "select"):
            out.emit(Kind.COPY, result, *map(self._operand, operands[-2:]))
        elif operation == "phi":
            choices = (split_operands(operand[operand.rindex("[ ") + 2 : -1])[0] for operand in operands)
            out.emit(Kind.COPY, result, *map(self._operand, choices))
        elif operation == "bitcast":
            from_type, to_type = map(self._names.spelled, (_type_at_start(rest), rest.rpartition(" to ")[2]))
            out.reinterpret(result, self._operand(rest), from_type, to_type)
        elif operation in (*_ARITHMETIC, *_REARRANGEMENTS):
            values = list(map(self._operand, operands))
            is_rearranged = operation in _REARRANGEMENTS or (operation in _JOINS and all(values))
            # The top bit alone means the same in a number of any width.
            if operation in ("lshr", "ashr") and (count := _constant(operands[1])):
                is_rearranged = _type_at_start(rest) != f"i{count + 1}"
            if not is_rearranged:
                self._computed.add(result)
            amount = PIECE if result.startswith("bf.") else UNKNOWN
            out.emit(Kind.REARRANGE if is_rearranged else Kind.COMPUTE, result, *values, amount=amount)
        elif operation in ("extractvalue", "insertvalue"):
            self._part_of_value(result, operation, operands)
        elif operation == "va_arg":
            area = out.value(Kind.LOAD, out.anywhere_in(self._operand(operands[0])), type_=self._names.spelled("ptr"))
            self._load(result, "ptr", out.anywhere_in(area))

    def _compare(self, rest: str) -> None:
        found = _COMPARED.match(rest)
        for name in filter(None, found.groups() if found else ()):
            self._out.convert(unquoted(name))

    def _convert(self, value: str, type_: int) -> None:
        if self._names.types.definition(type_).kind == "enum":
            self._out.convert(value, type_)

    def _type_of_variable(self, name: str, spelling: str) -> int:
        declared = self._declared.get(name)
        if declared:
            return self._unit.debug.read(declared["type"])
        if spelling == "{ float, float }":
            # No calling convention has that for anything else.
            return self._names.types.shared(Type("complex", "complex float", 8))
        if spelling.startswith("{"):
            # A struct with no name holds another on its way to or from registers.
            return self._names.types.shared(Type("opaque", "(registers)"))
        return self._names.spelled(spelling)

    def _accessed(self, address: str, spelling: str) -> str:
        """IR needs no instruction to reach the first member of a struct outside functions."""
        definition = self._unit.module.globals.get(address[1:], "") if address.startswith("@") else ""
        if re.search(r"\b(?:global|constant) (?:%|<?\{)", definition) and not self._names.is_aggregate(spelling):
            return self._out.value(Kind.MEMBER, address, amount=0)
        return address

    def _is_pun(self, address: str, spelling: str) -> bool:
        """Whether a scalar of the user's is accessed as another number, as in `*(float *)&bits`."""
        declared = self._declared.get(address)
        if address not in self._values or not declared or "Artificial" in declared.get("flags", ""):
            return False
        allocated = self._allocated[address]
        return allocated != spelling and "ptr" not in (allocated, spelling)

    def _load(self, result: str, spelling: str, address: str) -> None:
        type_ = self._names.spelled(spelling)
        self._loaded_from[result] = address
        if self._is_pun(address, spelling):
            self._out.reinterpret(result, address, self._type_of_variable(address, ""), type_)
        elif address in self._values:
            self._out.emit(Kind.COPY, result, self._assigned.get(address, address))
            self._out.note_product(result, address)
        else:
            kind = Kind.INDEX if self._names.is_aggregate(spelling) else Kind.LOAD
            part, amount = self._used_as(result, spelling), PIECE if result in self._pieces else UNKNOWN
            self._out.emit(kind, result, self._accessed(address, spelling), type_=type_, part=part, amount=amount)

    def _store(self, address: str, spelling: str, value: str, amount: int = UNKNOWN) -> None:
        out, type_ = self._out, self._names.spelled(spelling)
        self._assigned.pop(address, None)
        if self._is_pun(address, spelling):
            out.reinterpret(address, value, type_, self._type_of_variable(address, ""))
        elif address in self._values or address.startswith(f"{_CAPTURED}:"):
            out.emit(Kind.COPY, address, value)
            # After `state = state * 5 + 1`, the variable no longer has the seed's bits.
            if value in self._computed:
                self._assigned[address] = value
            if address in self._declared:
                self._convert(value, self._type_of_variable(address, spelling))
        elif self._names.is_aggregate(spelling):
            out.emit(Kind.TRANSFER, NOTHING, address, value, type_=type_, amount=self._names.layout(spelling).size)
        else:
            out.emit(Kind.STORE, NOTHING, self._accessed(address, spelling), value, type_=type_, amount=amount)

    def _element_pointer(self, result: str, operands: list[str]) -> str:
        out, names = self._out, self._names
        spelling, address, indices = operands[0], self._operand(operands[1]), list(map(_constant, operands[2:]))
        if address.startswith(_CAPTURED):
            self._same[result] = f"{_CAPTURED}:{address}:{indices[-1]}"
            return NOTHING
        if spelling == "i8":
            return out.value(Kind.SHIFT, address, amount=max(UNKNOWN if indices[0] is None else indices[0], UNKNOWN))
        if len(indices) == 1 or result.startswith("coerce.dive"):
            # The second leads into a struct that is passed as its only member.
            return out.value(
                Kind.INDEX, address, type_=names.spelled(spelling), amount=self._span(indices[0], spelling)
            )
        for index in indices[1:]:
            fields, type_ = names.layout(spelling).fields, names.spelled(spelling)
            if not fields or index is None:
                spelling = spelling.partition(" x ")[2][:-1]
                amount = self._span(index, spelling) if indices[0] == 0 else UNKNOWN
                address = out.value(Kind.INDEX, address, type_=type_, amount=amount)
                continue
            offset, field = fields[index]
            if type_ != VOID:
                part = names.member(type_, offset, field)
                address = out.value(Kind.MEMBER, address, type_=type_, part=part, amount=offset)
            elif offset:
                # A struct with no name is how a calling convention sees another.
                address = out.value(Kind.SHIFT, address, amount=offset)
            spelling = field
        return address

    def _span(self, count: int | None, element: str) -> int:
        """The bytes of so many elements."""
        return UNKNOWN if count is None or count < 0 else count * self._names.layout(element).size

    def _part_of_value(self, result: str, operation: str, operands: list[str]) -> None:
        out, whole = self._out, self._operand(operands[0])
        if whole in self._unsplit:
            out.emit(Kind.COPY, result, whole)
            return
        spelling = _type_at_start(operands[0])
        fields = self._names.layout(spelling).fields
        offset, field = fields[int(operands[-1])] if fields else (0, spelling.partition(" x ")[2][:-1])
        if operation == "extractvalue":
            self._load(result, field, out.value(Kind.SHIFT, whole, amount=offset))
        else:
            out.emit(Kind.LOCAL, result)
            out.emit(Kind.TRANSFER, NOTHING, result, whole)
            self._store(out.anywhere_in(result), field, self._operand(operands[1]))

    def _call(self, result: str, rest: str) -> None:
        out, call = self._out, _CALLEE.search(rest)
        if not call:
            return
        texts = split_operands(ir.up_to_closing(rest[call.start(3) :]))
        symbol = self._unit.defined_as(unquoted(call[2])) if call[1] == "@" else ""
        if symbol.startswith(("llvm.lifetime", "llvm.dbg")):
            return
        arguments = list(map(self._operand, texts))
        function = self._unit.module.functions.get(symbol)
        if symbol and not (function and function.is_defined):
            for text, argument in zip(texts, arguments, strict=True):
                if text.startswith("ptr") and argument not in self._allocated:
                    out.hand_over(symbol, argument, self._declared_pointee(argument), self._names.spelled)
        used_as = self._used_as(result, rest[: call.start()].rstrip().rpartition(" ")[2])
        counts = list(map(self._count, texts))
        if not call[1]:
            self._assembly(result, arguments, texts)
        elif not symbol:
            out.call(result, unquoted(call[2]), arguments, counts, used_as)
        elif (function and function.is_defined) or not self._built_in(result, symbol, arguments, texts):
            out.call(result, address_of(symbol), arguments, counts, used_as)
        else:
            self._unsplit.add(result)

    def _declared_pointee(self, value: str) -> int:
        """What a value points to, if it is that of a variable in the source and points to more than bytes."""
        variable, types = self._loaded_from.get(value, ""), self._names.types
        if variable not in self._declared:
            return VOID
        type_ = types.definition(self._type_of_variable(variable, ""))
        return type_.target if type_.kind == "pointer" and types.size(type_.target) > 1 else VOID

    def _assembly(self, result: str, arguments: list[str], texts: list[str]) -> None:
        """Any output may be made from any input. An output in memory is marked with its type."""
        in_memory = [argument for argument, text in zip(arguments, texts, strict=True) if "elementtype(" in text]
        made = self._out.value(Kind.COMPUTE, *(argument for argument in arguments if argument not in in_memory))
        self._out.emit(Kind.COPY, result, made)
        for output in in_memory:
            self._out.emit(Kind.STORE, NOTHING, output, made)

    def _built_in(self, result: str, symbol: str, arguments: list[str], texts: list[str]) -> bool:
        out = self._out
        if symbol in _FORKS:
            out.emit(Kind.CALL, NOTHING, arguments[2], NOTHING, NOTHING, *arguments[3:])
        elif symbol.startswith("__kmpc_parallel_"):
            captured = (f"{_CAPTURED}:{arguments[7]}:{index}" for index in range(_constant(texts[8]) or 0))
            out.emit(Kind.CALL, NOTHING, arguments[5], NOTHING, NOTHING, *captured)
        elif symbol in _TASK_ALLOCATORS:
            # A task starts with a pointer to room for what it shares.
            out.emit(Kind.LOCAL, result)
            out.emit(Kind.STORE, NOTHING, result, out.value(Kind.LOCAL), type_=self._names.spelled("ptr"))
            out.emit(Kind.CALL, NOTHING, arguments[5], NOTHING, result)
        elif symbol == "__kmpc_alloc_shared":
            out.emit(Kind.LOCAL, result, type_=self._type_of_variable(result, ""))
        else:
            return out.library_call(result, symbol, arguments, list(map(self._count, texts)))
        return True
