"""The statements of a function in the `ssa` dump, as operations on addresses.

    _3 = MEM[(struct cell *)p_2(D) + 8B].massD.2369;

is a shift of `p` by 8 bytes, the member `mass` of a `struct cell` there, and a load.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from omppd.abi.demangling import demangled
from omppd.abi.dwarf_index import DwarfIndex
from omppd.abi.dwarf_types import TypeReader
from omppd.abi.flow.aliases import with_body
from omppd.abi.flow.builder import Builder, Factor, passed_as_values, reachable_functions
from omppd.abi.flow.operations import (
    MORE_ARGUMENTS,
    NOTHING,
    PIECE,
    RESULT,
    VIRTUAL_TABLE,
    Code,
    Kind,
    Procedure,
    Variable,
    address_of,
    symbols_in,
)
from omppd.abi.types import AGGREGATES, EITHER, INTEGER, UNKNOWN, VOID, Type, Types
from omppd.support.diagnostics import Location
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.gcc.compile.dump import unreadable
from omppd.toolchains.gcc.flow.listing import (
    DECLARED,
    RETURNED,
    UNNAMED_UNION,
    VALUE,
    Body,
    is_device_code,
    parse_body,
    split_functions,
    split_list,
    without_number,
)
from omppd.toolchains.gcc.flow.type_names import TypeNames

_DECLARED = lazy_pattern(DECLARED)
_VALUE = lazy_pattern(rf"(?!{DECLARED}){VALUE}")
_ASSIGNMENT = lazy_pattern(r"(?:(.+?) =(?:\{v\})? )?(.*)")
_PHI = lazy_pattern(r"# (\S+) = PHI <(.*)>")
_CALL = lazy_pattern(rf"(OBJ_TYPE_REF\(([^;]*);.*?->\w+\)|{DECLARED}|{VALUE}|\.[A-Z_]+) \((.*)\)")
_TYPE_IN_BRACKETS = r"\(((?:[^()]|\((?:[^()]|\([^()]*\))*\))*)\)"
_CONVERSION = lazy_pattern(rf"{_TYPE_IN_BRACKETS} (.*)")
_CONVERTED = lazy_pattern(rf"(?:\([\w .]*\) |VIEW_CONVERT_EXPR<[\w .]*>\()?((?!{DECLARED}){VALUE})\)?")
_MEMORY = lazy_pattern(
    rf"MEM ?(?:<(.*?)> )?\[{_TYPE_IN_BRACKETS}(&?[^] ]+)(?: \+ (-?\d+)B?)?(?: clique \d+ base \d+)?\]"
)
_POINTED_AT = lazy_pattern(rf"\(\*(\S+?)\)(?=[.[]|$)|\*({VALUE}|\d+B)|({VALUE}|\d+B)(?=->)")
_WRAPPED = lazy_pattern(
    r"(?:REALPART_EXPR|IMAGPART_EXPR|BIT_FIELD_REF) <(.*)>|VIEW_CONVERT_EXPR<(.*?)>\((.*)\)(\..*|\[.*)?"
)
_COMPONENT = lazy_pattern(rf"(?:\.|->)({DECLARED})|\[[^]]*\](?:\{{[^}}]*\}})?")
_REINTERPRETED = lazy_pattern(rf"(?:VIEW_CONVERT_EXPR<.*?>\(|BIT_FIELD_REF <)((?!{DECLARED}){VALUE})(?:\)|, \d+, \d+>)")
# A shift, rotation or mask; or two values that are joined. With a constant, `|` and `+` make a new number.
_REARRANGED = lazy_pattern(rf"\S+ (?:r?<<|r?>>|&) \S+|{VALUE} [|+] {VALUE}|BIT_INSERT_EXPR <.*")
# An address stays one as an integer, and a floating number leaves its bits behind.
_CONVERSION_FROM = {"pointer": Kind.COPY, "float": Kind.COMPUTE}
_PRODUCT = lazy_pattern(r"(?:\([\w ]*\) )?([^ *&]+)(?: \* (\S+))?")
_CONDITION = lazy_pattern(r"if \((.*)\)|switch \((.*?)\) <")
# A value alone, two that may be equal, or one that is ordered against a constant.
_COMPARED = lazy_pattern(r"(\S+)(?: [=!]= (\S+)| [<>]=? -?\d+)?")
_ATOMIC = lazy_pattern(r"__(?:atomic|sync)_(\w+?)_(\d+)")
_IS_WEAK = 256  # added to the size that an atomic exchange is given
_STARTS_THREADS = lazy_pattern(r"(?:__builtin_)?GOMP_(?:parallel\w*|teams_reg|task|taskloop\w*)")
_STARTS_LOOP = lazy_pattern(r"(?:__builtin_)?GOMP_loop_\w*start")
_NEXT_BOUNDS = ("&.istart", "&.iend")
_RECORD = ".omp_data_"
# The members of GCC's own records have no offsets in debug information. Each gets room of its own, by its number.
_ROOM = 1 << 24
_BROADCAST = "(copyprivate)"


class _Reference(NamedTuple):
    address: str
    type: int


def read_untyped_code(dump: str, is_cxx: bool) -> tuple[Code, Types]:
    """Of a compile without debug information. Its types are only those that the dump spells out."""
    names = TypeNames(TypeReader([]), DwarfIndex([]), is_cxx)
    return read_code(dump, names), names.types


def read_code(dump: str, names: TypeNames) -> Code:
    try:
        return _Reader(dump, names).code()
    except ValueError as error:
        raise unreadable(f"device code ({error})", Location("<device pass>")) from None


class _Reader:
    def __init__(self, dump: str, names: TypeNames) -> None:
        self.names = names
        self.texts = split_functions(dump)
        self.variables: dict[str, Variable] = {}
        self._unsure: list[str] = []

    def code(self) -> Code:
        roots = [symbol for symbol, text in self.texts.items() if is_device_code(text)]
        functions = reachable_functions(roots, self._read, self._mentioned_by)
        # What the other functions showed of members may settle which types these use.
        count = -1
        while count != len(self._unsure):
            unsure, count, self._unsure = self._unsure, len(self._unsure), []
            for symbol in unsure:
                functions[symbol] = self._read(symbol) or functions[symbol]
        used = (operation.operands for function in functions.values() for operation in function.operations)
        named = set(symbols_in(operand for operands in used for operand in operands))
        passed = passed_as_values(functions.values())
        for symbol, function in functions.items():
            is_taken = symbol not in named or symbol in passed or self._fits_a_table(symbol, function)
            functions[symbol] = function._replace(is_address_taken=is_taken and "._omp_" not in symbol)
        return Code(functions, self.variables)

    @cached_property
    def _tables(self) -> list[Variable]:
        """The dump does not show the initializers of variables outside functions."""
        return [variable for variable in self.variables.values() if variable.initial is None]

    @cached_property
    def _listed_signatures(self) -> set[tuple[str, ...]]:
        types = self.names.types
        reached = map(types.__getitem__, types.reachable([table.type for table in self._tables]))
        functions = (type_ for type_ in reached if type_.kind == "function")
        return {self._signature(self.names.pointee(each.type) for each in type_.members) for type_ in functions}

    def _signature(self, pointees: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.names.types.spelling(pointee, resolve=True).partition("<")[0] for pointee in pointees)

    def _fits_a_table(self, symbol: str, function: Procedure) -> bool:
        """A table of virtual functions has no type."""
        is_member = function.parameters[:1] == ("this",)
        if is_member and any(table.type == VOID for table in self._tables) and self.names.may_be_virtual(symbol):
            return True
        return self._signature(function.pointees) in self._listed_signatures

    def _read(self, symbol: str) -> Procedure | None:
        if symbol not in self.texts:
            return None
        self.names.was_unsure = False
        function = _FunctionReader(self, symbol, parse_body(self.texts[symbol])).read()
        if self.names.was_unsure:
            self._unsure.append(symbol)
        return function

    def _mentioned_by(self, symbol: str) -> Iterable[str]:
        if symbol.startswith(VIRTUAL_TABLE):
            # The dump does not show the table, and GCC does not mark what only a table names as device code.
            scope = demangled(symbol).removeprefix("vtable for ") + "::"
            virtual = filter(self.names.may_be_virtual, self.texts)
            return [function for function in virtual if demangled(function).startswith(scope)]
        return symbols_in(self.variables[symbol].initial or ()) if symbol in self.variables else ()


class _FunctionReader:
    def __init__(self, unit: _Reader, symbol: str, body: Body) -> None:
        self._unit = unit
        self._names = unit.names
        self._types = unit.names.types
        self._body = body
        self._out = Builder()
        self._spellings: dict[str, list[str]] = defaultdict(list)  # of each name's types
        for declaration in (*body.parameters, *body.variables):
            self._spellings[declaration.name].append(declaration.type)
            if _DECLARED.fullmatch(declaration.name):
                self._spellings[without_number(declaration.name)].append(declaration.type)
        self._described = unit.names.variables_of(symbol)
        self._statics = {declaration.name for declaration in body.variables if declaration.is_static}
        self._in_memory: set[str] = set()
        self._untyped_arguments: set[str] = set()
        # GCC turns a `memcpy` of one number into a move of bytes and a conversion, which alone has the number's type.
        self._bytes_from: dict[str, str] = {}  # the address of each value's bytes
        self._bytes_of: dict[str, int] = {}  # the type that each value was converted from
        self._numbers: dict[str, str] = {}  # the variable whose bits each temporary has
        self._bit_fields: set[str] = set()  # words that were loaded to mask bit-fields from them

    def read(self) -> Procedure:
        body, out = self._body, self._out
        for declaration in body.variables:
            if declaration.is_static:
                mentioned = _DECLARED.findall(declaration.initializer)
                initial = tuple(address_of(without_number(name)) for name in mentioned)
                variable = Variable(self._type_of(declaration.name), initial)
                self._unit.variables.setdefault(without_number(declaration.name), variable)
        for parameter in body.parameters:
            if parameter.name and self._kind(self._type_of(parameter.name)) == "enum":
                out.convert(without_number(parameter.name), self._type_of(parameter.name))
        for out.place, statement in body.statements:
            self._statement(statement)
        parameters = [without_number(each.name) or each.name for each in body.parameters if each.name]
        pointees = [self._names.pointee(self._type_of(each.name)) for each in body.parameters if each.name]
        if any("va_start" in statement for _, statement in body.statements):
            parameters.append(MORE_ARGUMENTS)
        return out.function(parameters, pointees)

    # Types

    def _type_of(self, name: str) -> int:
        """Of a variable or a value."""
        if name == RETURNED:
            return self._described.get(name, VOID)
        plain = without_number(name)
        spellings = self._spellings.get(name.partition("(")[0]) or self._spellings.get(plain or name, [])
        spelled = self._types.either([self._names.spelled(spelling) for spelling in spellings])
        described = self._described.get(plain) if len(self._spellings.get(plain, ())) == 1 else None
        if described is None:
            return spelled
        # An object that is passed or returned by value may be a reference in the dump.
        is_reference = self._kind(spelled) == "pointer" and self._kind(described) != "pointer"
        if is_reference:
            return self._names.pointer_to(described) if self._kind(described) in AGGREGATES else spelled
        return described

    def _kind(self, index: int) -> str:
        return self._types.definition(self._types.alternatives(index)[0]).kind

    def _lane(self, index: int) -> int:
        """A `memcpy` of a vector, like that of an array, may take any number of elements."""
        return self._types.definition(index).target if self._types.definition(index).kind == "vector" else index

    def _narrowed(self, accessed: int, of_value: int) -> int:
        """The type of a load or store, with what the type of its value says of it."""
        if self._kind(accessed) in ("opaque", "void") and of_value != VOID:
            return of_value
        alike = [index for index in self._types.alternatives(accessed) if self._names.is_like(index, of_value)]
        return self._types.either(alike) if alike else accessed

    # Operands

    def _operand(self, text: str) -> str:
        """A value, an address or a constant; or a struct, which stands for its address."""
        if _VALUE.fullmatch(text):
            return self._value(text)
        if text.startswith("&"):
            reference = self._reference(text[1:])
            return reference.address if reference else NOTHING
        if self._is_function(text):
            return address_of(with_body(without_number(text), self._unit.texts))
        reference = self._reference(text.removeprefix("WITH_SIZE_EXPR <").partition(", D.")[0])
        return self._out.value(Kind.INDEX, reference.address, type_=reference.type) if reference else NOTHING

    def _value(self, text: str) -> str:
        name = text.partition("(")[0]
        if "(D)" not in text:
            return name
        if any(without_number(each.name) == without_number(text) for each in self._body.parameters):
            return without_number(text) or self._unnamed_parameter(name)
        # What has no value at the start and yet is used points to the place for the result.
        if name not in self._in_memory:
            self._in_memory.add(name)
            self._out.emit(Kind.LOCAL, name, type_=self._names.pointee(self._type_of(text)))
        return name

    def _count(self, text: str) -> Factor:
        if text.isdigit():
            return int(text)
        is_integer = _VALUE.fullmatch(text) and self._kind(self._type_of(text)) != "pointer"
        return self._value(text) if is_integer else None

    def _unnamed_parameter(self, name: str) -> str:
        """The dump does not say which of them a value is, so it is any that has its type."""
        unnamed = [each for each in self._body.parameters if not without_number(each.name)]
        alike = [each for each in unnamed if each.type in self._spellings.get(f"{name}(D)", ())]
        self._out.emit(Kind.COPY, name, *(each.name for each in alike or unnamed))
        return name

    def _is_function(self, text: str) -> bool:
        if not _DECLARED.fullmatch(text) or text in self._spellings or text == RETURNED:
            return False
        symbol = without_number(text)
        return symbol in self._unit.texts or self._names.is_function(symbol)

    def _variable(self, name: str) -> _Reference:
        symbol, out = without_number(name), self._out
        if name in self._statics:
            return _Reference(address_of(symbol), self._type_of(name))
        if name not in self._spellings and name != RETURNED:
            # A kernel of C uses a static local as `table.2`, and declares it as `table`.
            declared, dot, _ = symbol.partition(".")
            type_ = self._names.of_variable(symbol) or (self._static_local(declared) if dot and declared else VOID)
            return _Reference(address_of(symbol), self._unit.variables.setdefault(symbol, Variable(type_, None)).type)
        type_ = self._type_of(name)
        if name not in self._in_memory:
            self._in_memory.add(name)
            out.emit(Kind.LOCAL, f"&{name}", type_=type_)
            if any(each.name == name for each in self._body.parameters):
                is_struct = re.search(r"\b(?:struct|union) [^*&]*$", self._spellings[name][0])
                kind, amount = (Kind.TRANSFER, self._types.size(type_)) if is_struct else (Kind.STORE, UNKNOWN)
                out.emit(kind, NOTHING, f"&{name}", symbol or name, type_=type_, amount=amount)
        return _Reference(f"&{name}", type_)

    def _static_local(self, name: str) -> int:
        """Its type. With optimization, only debug information may have it."""
        return self._type_of(name) or self._described.get(name) or self._names.of_static_local(name)

    def _reference(self, text: str, of_value: int = VOID) -> _Reference | None:
        """None unless the text names memory. `of_value` is the type of what is loaded or stored."""
        if wrapped := _WRAPPED.fullmatch(text):
            inner = self._reference(split_list(wrapped[1] or wrapped[3])[0])
            if inner and wrapped[2]:
                # The dump takes a vector's element from a view of it as an array.
                is_element = self._kind(inner.type) == "vector" and (wrapped[4] or "").startswith("[")
                view = inner if is_element else _Reference(inner.address, self._names.spelled(wrapped[2]))
                return self._components(view, wrapped[4] or "", of_value)
            return inner
        if found := _MEMORY.match(text):
            base = self._at(self._operand(found[3]), int(found[4] or 0), found[1] or "", found[2])
            if found[4]:
                self._step_over(found[3], base.type)
        elif found := _POINTED_AT.match(text):
            pointer = found[1] or found[2] or found[3]
            base = _Reference(self._operand(pointer), self._names.pointee(self._type_of(pointer)))
        elif (found := _DECLARED.match(text)) and not self._is_function(text):
            base = self._variable(found[0])
        elif text.startswith(("MEM", "*", "(*")):
            raise ValueError(text)
        else:
            return None
        return self._components(base, text[found.end() :], of_value)

    def _at(self, pointer: str, offset: int, accessed: str, cast: str) -> _Reference:
        """`MEM <accessed> [(cast)pointer + offset]`. The first type is left out where it is what the cast points to."""
        address = self._out.value(Kind.SHIFT, pointer, amount=max(offset, UNKNOWN)) if offset else pointer
        pointee = self._names.pointee(self._names.spelled(cast))
        if accessed and "{ref-all}" in cast:
            # What is left of a small `memcpy`.
            size = self._types.size(self._names.spelled(accessed))
            return _Reference(address, self._bytes(size))
        return _Reference(address, self._names.spelled(accessed) if accessed else pointee)

    def _bytes(self, count: int) -> int:
        return self._types.shared(Type("array", target=self._names.spelled("unsigned char"), length=count))

    def _components(self, base: _Reference, text: str, of_value: int) -> _Reference | None:
        position = 0
        while found := _COMPONENT.match(text, position):
            position = found.end()
            hint = of_value if position == len(text) else VOID
            base = self._member(base, found[1], hint) if found[1] else self._element(base, found[0][1:-1])
        if text[position:].startswith((".", "->", "[")):
            raise ValueError(text)
        return base if position == len(text) else None

    def _element(self, array: _Reference, index: str) -> _Reference:
        arrays = map(self._types.definition, self._types.alternatives(array.type))
        element = self._types.either([each.target for each in arrays if each.kind in ("array", "vector")])
        size = self._types.size(element)
        amount = int(index) * size if index.isdigit() and size > 0 else UNKNOWN
        return _Reference(self._out.value(Kind.INDEX, array.address, type_=array.type, amount=amount), element)

    def _member(self, holder: _Reference, name: str, of_value: int) -> _Reference:
        types, out = self._types, self._out
        if types[holder.type].name.startswith(_RECORD):
            amount = int(name.rpartition(".")[2]) * _ROOM
            field = out.value(Kind.MEMBER, holder.address, part=of_value, amount=amount)
            if not without_number(name):
                field = out.value(Kind.COPY, field, self._loop_bounds(holder.address))
            return _Reference(field, of_value)
        found = self._names.member(holder.type, name, out.place[1], of_value)
        if not found and types[holder.type].name == UNNAMED_UNION:
            # Debug information lacks the type of a kernel's compound literal. Its members share untyped bytes.
            if (room := f"{holder.address}(bytes)") not in self._in_memory:
                self._in_memory.add(room)
                out.emit(Kind.LOCAL, room)
            return _Reference(room, of_value)
        type_ = types.either([index for index, _ in found]) if found else holder.type
        part = types.either([member.type for _, member in found]) if found else of_value
        if self._kind(type_) == "union":
            return _Reference(out.value(Kind.INDEX, holder.address, type_=type_), part)
        offsets = {member.offset // 8 for _, member in found}
        amount = offsets.pop() if len(offsets) == 1 else UNKNOWN
        return _Reference(out.value(Kind.MEMBER, holder.address, type_=type_, part=part, amount=amount), part)

    def _loop_bounds(self, record: str) -> str:
        """Where a `taskloop` has them. libgomp puts them in two members with no name, and each of those may be one."""
        return self._out.value(Kind.MEMBER, record, amount=0)

    def _all_operands(self, text: str) -> list[str]:
        """Of an expression in any form."""
        words = re.findall(rf"&[^ ,]+(?<![>)])|(?<![\w$.#])(?!{DECLARED}){VALUE}", text)
        return [self._operand(word) for word in words]

    # Statements

    def _statement(self, statement: str) -> None:
        out = self._out
        if phi := _PHI.fullmatch(statement):
            choices = (choice.rpartition("(")[0] for choice in split_list(phi[2]))
            out.emit(Kind.COPY, self._value(phi[1]), *map(self._operand, choices))
        elif condition := _CONDITION.match(statement):
            self._compare(condition[1] or condition[2])
        elif statement.startswith("return"):
            out.emit(Kind.COPY, RESULT, self._operand(statement.partition(" ")[2]))
        elif statement.startswith("__asm__"):
            _, _, outputs, inputs, *_ = ["", *statement.split(" :"), "", ""]
            for output in self._all_operands(outputs):
                out.emit(Kind.COMPUTE, output, *self._all_operands(inputs))
        elif (parts := _ASSIGNMENT.fullmatch(statement)) and not parts[2].startswith("{CLOBBER"):
            target, source = parts[1] or "", parts[2]
            if not _MEMORY.match(source) and (call := _CALL.fullmatch(source)):
                self._call(target, call[2] or call[1], split_list(call[3]))
            elif not self._receive(target, source):
                self._assign(target, source)

    def _compare(self, condition: str) -> None:
        found = _COMPARED.fullmatch(condition)
        for text in filter(None, found.groups() if found else ()):
            if _VALUE.fullmatch(text) and self._kind(self._type_of(text)) in ("signed", "unsigned", "enum"):
                self._convert(text)

    def _convert(self, text: str) -> None:
        type_ = self._type_of(text)
        self._out.convert(self._value(text), type_ if self._kind(type_) == "enum" else VOID)

    def _receive(self, target: str, source: str) -> bool:
        """A kernel loads each argument from its record, some as `void *` that it then copies to the variable."""
        if not self._body.is_kernel:
            return False
        field = source.partition("->")[2] if source.startswith(f"{_RECORD}i") else ""
        if source.startswith(f"*{_RECORD}i"):
            field = source.partition("(D).")[2]
        if not field and source.partition(" + ")[0] not in self._untyped_arguments:
            return False
        name = (without_number(field) or without_number(target)).partition(".")[0]
        pointee = self._names.pointee(self._type_of(target))
        if self._types[pointee].kind in ("opaque", EITHER) and name in self._described:
            described = self._described[name]
            pointee = self._names.pointee(described) if self._kind(described) == "pointer" else described
        if not name and pointee == VOID:
            self._untyped_arguments.add(target)
        # GCC maps the virtual table of a kernel's local object.
        is_table = name.startswith(VIRTUAL_TABLE)
        argument = self._variable(field).address if is_table else self._out.value(Kind.RECEIVE, name, type_=pointee)
        if _VALUE.fullmatch(target):
            self._out.emit(Kind.COPY, self._value(target), argument)
        elif variable := self._reference(target):
            self._out.emit(Kind.STORE, NOTHING, variable.address, argument, type_=variable.type)
        return True

    def _assign(self, target: str, source: str) -> None:
        out = self._out
        if _VALUE.fullmatch(target):
            self._define(self._value(target), self._type_of(target), source)
            if self._kind(self._type_of(target)) == "enum":
                self._convert(target)
            return
        of_value = self._type_of(source) if _VALUE.fullmatch(source) else VOID
        to = self._reference(target, of_value)
        if not to:
            raise ValueError(f"{target} = {source}")
        if (found := _REINTERPRETED.fullmatch(source)) and self._kind(to.type) in (*AGGREGATES, "opaque"):
            # `bit_cast` makes a struct from a value.
            self._copy_value(to.address, found[1])
        elif "{ref-all}" in target and self._kind(to.type) == "array" and source in self._numbers:
            self._copy_value(to.address, self._numbers[source])
        elif not source.startswith("&") and (from_ := self._reference(source)):
            type_ = to.type if self._kind(to.type) not in ("opaque", "void") else from_.type
            out.emit(Kind.TRANSFER, NOTHING, to.address, from_.address, type_=type_, amount=self._types.size(type_))
        else:
            if "{ref-all}" in target and of_value != VOID and (source in self._bytes_of or without_number(source)):
                out.value(Kind.INDEX, to.address, type_=self._lane(self._bytes_of.get(source, of_value)))
            type_, amount = self._narrowed(to.type, of_value), 0 if source == "0.0" else UNKNOWN
            # No source names this type. `new[]` keeps its count as one.
            if self._types[to.type].name != "sizetype":
                out.emit(Kind.STORE, NOTHING, to.address, self._operand(source), type_=type_, amount=amount)

    def _copy_value(self, address: str, text: str) -> None:
        """As a `memcpy` from a variable, which the value would be without optimization."""
        out, type_ = self._out, self._type_of(text)
        variable = out.value(Kind.LOCAL, type_=type_)
        out.emit(Kind.STORE, NOTHING, variable, self._value(text), type_=type_)
        out.emit(Kind.TRANSFER, NOTHING, address, variable, amount=self._types.size(type_))

    def _define(self, target: str, type_: int, source: str) -> None:
        out, kind = self._out, self._kind(type_)
        base, plus, offset = source.partition(" + ")
        if kind in ("signed", "unsigned") and (product := _PRODUCT.fullmatch(source)):
            out.note_product(target, *map(self._count, filter(None, product.groups())))
        if converted := _CONVERTED.fullmatch(source):
            if without_number(target) and converted[1] in self._bytes_from:
                out.value(Kind.INDEX, self._bytes_from[converted[1]], type_=self._lane(type_))
            elif converted[1] in self._bytes_from:
                self._bytes_from[target] = self._bytes_from[converted[1]]
            is_number = self._kind(self._type_of(converted[1])) in ("float", "signed", "unsigned")
            if is_number and without_number(converted[1]) and not without_number(target) and source[0] != "(":
                self._numbers[target] = converted[1]
            if converted[1] in self._bytes_of or without_number(converted[1]):
                self._bytes_of[target] = self._bytes_of.get(converted[1]) or self._type_of(converted[1])
        if _VALUE.fullmatch(source) or self._is_function(source):
            out.emit(Kind.COPY, target, self._operand(source))
        elif (found := _REINTERPRETED.fullmatch(source)) and kind != "pointer":
            out.reinterpret(target, self._value(found[1]), self._type_of(found[1]), type_)
        elif source.startswith("&") and (reference := self._reference(source[1:], self._names.pointee(type_))):
            out.emit(Kind.COPY, target, reference.address)
        elif reference := self._reference(source, type_):
            out.emit(Kind.LOAD, target, reference.address, type_=self._narrowed(reference.type, type_))
            if "{ref-all}" in source:
                self._bytes_from[target] = reference.address
            elif source.startswith("BIT_FIELD_REF"):
                self._bit_fields.add(target)
        elif kind == "pointer" and plus and " " not in offset:
            self._advance(target, self._names.pointee(type_), base, offset)
        elif kind == "pointer" and not _CONVERSION.fullmatch(source) and " & " not in source:
            out.emit(Kind.COPY, target, *self._all_operands(source))
        elif kind == "pointer":
            out.emit(Kind.COMPUTE, target, *self._all_operands(source))
        elif kind == "bool":
            self._compare(source)
        elif kind != "float":
            self._calculate(target, source)

    def _calculate(self, target: str, source: str) -> None:
        operands = self._all_operands(source)
        if converted := _CONVERSION.fullmatch(source):
            from_kind = self._kind(self._type_of(converted[2])) if _VALUE.fullmatch(converted[2]) else "pointer"
            self._out.emit(_CONVERSION_FROM.get(from_kind, Kind.REARRANGE), target, *operands)
        elif _REARRANGED.fullmatch(source) and not self._is_sign(source):
            amount = UNKNOWN if self._bit_fields.isdisjoint(operands) else PIECE
            self._out.emit(Kind.REARRANGE, target, *operands, NOTHING, amount=amount)
        elif source.startswith(("MAX_EXPR", "MIN_EXPR")):
            self._out.emit(Kind.COPY, target, *operands)
        else:
            self._out.emit(Kind.COMPUTE, target, *operands)

    def _is_sign(self, source: str) -> bool:
        """The top bit alone means the same in a number of any width."""
        value, _, count = source.partition(" >> ")
        return count.isdigit() and int(count) == 8 * self._types.size(self._type_of(value)) - 1

    def _advance(self, target: str, pointee: int, base: str, offset: str) -> None:
        """The dump counts in bytes. It is a step from element to element where the pointer keeps its type."""
        types, size = self._types, self._types.size(pointee)
        from_type = self._names.pointee(self._type_of(base)) if _VALUE.fullmatch(base) else pointee
        is_kept = types.resolved(from_type) == types.resolved(pointee) or types.size(from_type) == size
        amount = int(offset) if offset.isdigit() and int(offset) < 1 << 63 else UNKNOWN
        is_whole = amount == UNKNOWN or size <= 0 or amount % size == 0
        self._step_over(base, pointee)
        if is_kept and is_whole and size != 1 and pointee != VOID:
            # Debug information may lack the type; what is loaded there says more.
            self._out.emit(Kind.INDEX, target, self._operand(base), type_=pointee if size > 0 else VOID, amount=amount)
        else:
            self._out.emit(Kind.SHIFT, target, self._operand(base), amount=amount)

    def _step_over(self, base: str, pointee: int) -> None:
        """`(int *)(reals + 2)` is one step in bytes, in which only the variable shows what is stepped over."""
        stepped = self._declared_pointee(base)
        if stepped != VOID and self._types.resolved(stepped) != self._types.resolved(pointee):
            self._out.value(Kind.INDEX, self._operand(base), type_=stepped)

    def _declared_pointee(self, text: str) -> int:
        """What a value points to, if it is that of a variable in the source and points to more than bytes."""
        if not _VALUE.fullmatch(text) or without_number(text) not in self._described:
            return VOID
        pointee = self._names.pointee(self._type_of(text))
        return pointee if self._types.size(pointee) > 1 else VOID

    def _call(self, target: str, callee: str, texts: list[str]) -> None:
        out, arguments = self._out, [self._operand(text) for text in texts]
        result = self._value(target) if _VALUE.fullmatch(target) else f"(call {target})"
        symbol = "" if _VALUE.fullmatch(callee) else with_body(without_number(callee), self._unit.texts)
        counts = list(map(self._count, texts))
        if symbol and symbol not in self._unit.texts:
            for text, argument in zip(texts, arguments, strict=True):
                if _VALUE.fullmatch(text) and self._kind(self._type_of(text)) == "pointer":
                    out.hand_over(symbol, argument, self._declared_pointee(text), self._names.spelled)
        if not symbol:
            out.call(result, self._value(callee), arguments, counts)
        elif symbol in self._unit.texts or not self._built_in(result, symbol, arguments, counts):
            out.call(result, address_of(symbol), arguments, counts)
        if target and not _VALUE.fullmatch(target) and (to := self._reference(target)):
            is_struct = self._kind(to.type) in (*AGGREGATES, "opaque", "void")
            kind = Kind.TRANSFER if is_struct else Kind.STORE
            out.emit(kind, NOTHING, to.address, result, type_=to.type, amount=self._types.size(to.type))

    def _built_in(self, result: str, symbol: str, arguments: list[str], counts: list[Factor]) -> bool:
        out = self._out
        if _STARTS_THREADS.fullmatch(symbol):
            body, record = arguments[:2]
            records = [record]
            if "task" in symbol and arguments[2]:
                records.append(out.value(Kind.LOCAL))
                out.emit(Kind.CALL, NOTHING, arguments[2], records[1], record)
            for each in records:
                out.emit(Kind.CALL, NOTHING, body, each)
                if "taskloop" in symbol:
                    out.emit(Kind.STORE, NOTHING, self._loop_bounds(each), out.value(Kind.COMPUTE, *arguments[-3:]))
        elif _STARTS_LOOP.fullmatch(symbol):
            # The loop's variable may be a pointer, and libgomp hands out its values.
            bounds = [each for each in arguments if not each.startswith(_NEXT_BOUNDS)]
            for next_ in (each for each in arguments if each.startswith(_NEXT_BOUNDS)):
                out.emit(Kind.STORE, NOTHING, next_, out.value(Kind.COMPUTE, *bounds))
        elif symbol.endswith("GOMP_single_copy_end"):
            out.emit(Kind.COPY, _BROADCAST, *arguments)
        elif symbol.endswith("GOMP_single_copy_start"):
            out.emit(Kind.COPY, result, _BROADCAST)
        elif symbol == ".VA_ARG":
            area = out.value(Kind.LOAD, out.anywhere_in(arguments[0]), type_=self._names.pointer_to(VOID))
            out.emit(Kind.LOAD, result, out.anywhere_in(area), type_=self._names.pointer_to(VOID))
        elif symbol == ".ATOMIC_COMPARE_EXCHANGE":
            self._built_in(result, f"__atomic_exchange_{int(counts[3] or 0) % _IS_WEAK}", arguments[:3:2], counts)
        elif atomic := _ATOMIC.fullmatch(symbol):
            type_ = self._types.shared(Type(INTEGER, f"int{8 * int(atomic[2])}_t", int(atomic[2])))
            out.emit(Kind.LOAD, result, arguments[0], type_=type_)
            # A load may start an update, whose store shows no type.
            for value in [each for each in arguments[1:] if each and atomic[1] != "load"] or [NOTHING]:
                out.emit(Kind.STORE, NOTHING, arguments[0], value, type_=type_)
        else:
            return out.library_call(result, symbol, arguments, counts)
        return True
