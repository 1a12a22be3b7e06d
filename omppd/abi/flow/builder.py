"""What the readers of both compilers share: collecting a function's operations, and the library's routines."""

from collections.abc import Callable, Iterable, Sequence

from omppd.abi.flow.operations import (
    MORE_ARGUMENTS,
    NOTHING,
    OF_VALUES,
    Kind,
    Length,
    Operation,
    Procedure,
    symbols_in,
    without_dead_values,
)
from omppd.abi.types import UNKNOWN, VOID
from omppd.support.diagnostics import Place
from omppd.support.patterns import lazy_pattern

_NOWHERE: Place = ("", 0)
_COUNT_SIZE = 8
_MOST_FACTORS = 32
_PREFIX = r"(?:__builtin_|llvm\.)?(?:__)?"
_COPIES = lazy_pattern(rf"{_PREFIX}(?:w?mem(?:cpy|move|pcpy|ccpy)|st[rp]n?cpy|strn?cat)(?:_chk|\..*)?")
_COPIES_TO_SECOND = lazy_pattern(rf"{_PREFIX}(?:bcopy|swab)")
_SWAPS_BYTES = lazy_pattern(rf"{_PREFIX}bswap.*|(?:ntoh|hton)[sl]")
_ON_THE_STACK = lazy_pattern(r"(?:__builtin_)?alloca\w*|__kmpc_alloc_shared")
_ALLOCATES = lazy_pattern(
    r"(?:__builtin_)?(?:malloc|calloc|aligned_alloc|memalign|GOMP_alloc|omp_(?:aligned_)?c?alloc)"
    r"|__kmpc_(?:aligned_)?alloc|_Zn[wa]m(?:St11align_val_t)?(?:RKSt9nothrow_t)?"
)
_REALLOCATES = lazy_pattern(r"(?:__builtin_|omp_)?realloc")
_STARTS_ARGUMENTS = lazy_pattern(rf"{_PREFIX}va_start(?:\..*)?")
_COPIES_ARGUMENTS = lazy_pattern(rf"{_PREFIX}va_copy(?:\..*)?")
# They keep no address, and return none but what they were given.
_RUN_TIME = lazy_pattern(
    r"__builtin_|llvm\.|\.[A-Z]|GOMP_|GOACC_|__kmpc_|__tgt_|__cxa_|_Zd[la]Pv|__(?:nv|ocml|ockl|asan|ubsan|tsan)_"
    r"|(?:omp_(?:get|set|is|in)_\w+|omp_free|free|memset|memcmp|printf|puts|putchar|abort|__assert_fail)$"
    r"|(?:(?:modf|frexp|remquo|sincos)[fl]?|lgamma[fl]?_r|__(?:mul|div)[hsdxt]c3)$"
)
_STORES_FLOATING = lazy_pattern(rf"{_PREFIX}(?:modf|sincos)(f?)")
_FILLS = lazy_pattern(rf"{_PREFIX}(?:(?:isoc\d+_)?[sf]?scanf|fread|(?:explicit_)?bzero|memset_chk)")
# The compiler calls these itself, or they need no type for the memory that they are given.
_TOUCHES_NOTHING = lazy_pattern(
    r"(?:__builtin_|llvm\.)?(?:GOMP_|GOACC_|omp_|free$|printf$|prefetch|assume)|\.[A-Z]|__kmpc_|__tgt_|__cxa_|_Zd[la]Pv"
)


Factor = int | str | None  # a constant, the name of an integer, or anything else


def is_library_routine(symbol: str) -> bool:
    return bool(_RUN_TIME.match(symbol)) or any(each.fullmatch(symbol) for each in (_COPIES, _ALLOCATES))


class Builder:
    def __init__(self) -> None:
        self.place = _NOWHERE  # of the operations that follow
        self._operations: list[Operation] = []
        self._new_arrays: set[str] = set()
        self._products: dict[str, Sequence[Factor]] = {}
        self._counts: dict[int, Sequence[Factor]] = {}  # what becomes `lengths`, by the operation's position

    def emit(
        self, kind: Kind, target: str, *operands: str, type_: int = VOID, part: int = VOID, amount: int = UNKNOWN
    ) -> None:
        is_constant = kind in OF_VALUES and not (target and any(operands))
        if kind is Kind.SHIFT and operands[0] in self._new_arrays and amount >= _COUNT_SIZE:
            self._forget_count()
        if not is_constant:
            self._operations.append(Operation(kind, target, operands, self.place, type_, part, amount))

    def _forget_count(self) -> None:
        """`new[]` stores the number of elements and steps over it. No code of the user's reads that."""
        last = self._operations[-1]
        if last.kind is Kind.STORE:
            self._operations[-1] = last._replace(operands=(NOTHING, NOTHING))

    def value(self, kind: Kind, *operands: str, type_: int = VOID, part: int = VOID, amount: int = UNKNOWN) -> str:
        """Emit an operation whose target needs no name of the compiler's."""
        target = f"#{len(self._operations)}"
        count = len(self._operations)
        self.emit(kind, target, *operands, type_=type_, part=part, amount=amount)
        return target if len(self._operations) > count else NOTHING

    def note_product(self, target: str, *factors: Factor) -> None:
        """The integer is assigned this. Nothing is known of one that is assigned twice."""
        self._products[target] = [None] if target in self._products else factors

    def call(
        self, target: str, callee: str, arguments: Sequence[str], counts: Sequence[Factor], part: int = VOID
    ) -> None:
        """`counts` are the arguments as integers."""
        self._counts[len(self._operations)] = counts
        self.emit(Kind.CALL, target, callee, *arguments, part=part)

    def _copy_bytes(self, target: str, source: str, count: Factor) -> None:
        size = count if isinstance(count, int) else UNKNOWN
        if size == UNKNOWN:
            self._counts[len(self._operations)] = [count]
        self.emit(Kind.TRANSFER, NOTHING, target, source, amount=size)

    def _length(self, count: Factor, parameters: Sequence[str]) -> Length:
        constant, names, pending = 1, [], [count]
        for _ in range(_MOST_FACTORS):
            factor = pending.pop()
            if isinstance(factor, int) and factor >= 0:
                constant *= factor
            elif isinstance(factor, str) and factor in self._products:
                pending += self._products[factor]
            elif isinstance(factor, str) and factor in parameters:
                names.append(factor)
            else:
                break
            if not pending:
                return Length(constant, tuple(names))
        return Length()

    def anywhere_in(self, address: str) -> str:
        return self.value(Kind.SHIFT, address)

    def hand_over(self, symbol: str, address: str, pointee: int, spelled: Callable[[str], int]) -> None:
        """A routine of the C library may work on what a variable points to. The pointee is VOID if it is unknown."""
        if pointee == VOID and (found := _STORES_FLOATING.fullmatch(symbol)):
            pointee = spelled("float" if found[1] else "double")
        is_library = is_library_routine(symbol) or _FILLS.fullmatch(symbol)
        if address and is_library and not _TOUCHES_NOTHING.match(symbol):
            self.value(Kind.INDEX, address, type_=pointee)

    def convert(self, value: str, enumeration: int = VOID) -> None:
        if value and not value.startswith("@"):
            self.emit(Kind.CONVERT, NOTHING, value, type_=enumeration)

    def reinterpret(self, target: str, value: str, from_type: int, to_type: int) -> None:
        """The target has the value's bits. That is written as a store to a variable, and a load of the other type."""
        variable = self.value(Kind.LOCAL, type_=from_type)
        self.emit(Kind.STORE, NOTHING, variable, value, type_=from_type)
        self.emit(Kind.LOAD, target, variable, type_=to_type)

    def library_call(self, target: str, symbol: str, arguments: Sequence[str], counts: Sequence[Factor]) -> bool:
        """Emit what a routine of the C library or the OpenMP run time does. False if the symbol is none.

        `counts` are the arguments as integers.
        """
        count = counts[2] if len(counts) > 2 else None
        if _COPIES.fullmatch(symbol) and len(arguments) > 1:
            self._copy_bytes(arguments[0], arguments[1], count)
            self.emit(Kind.COPY, target, arguments[0])
        elif _COPIES_TO_SECOND.fullmatch(symbol) and len(arguments) > 1:
            self._copy_bytes(arguments[1], arguments[0], count)
        elif symbol == "qsort" and len(arguments) == 4:
            self.emit(Kind.CALL, NOTHING, arguments[3], arguments[0], arguments[0])
            self.emit(Kind.TRANSFER, NOTHING, arguments[0], arguments[0])
        elif symbol == "bsearch" and len(arguments) == 5:
            self.emit(Kind.CALL, NOTHING, arguments[4], *arguments[:2])
            self.emit(Kind.COPY, target, arguments[1])
        elif _SWAPS_BYTES.fullmatch(symbol):
            self.emit(Kind.REARRANGE, target, *arguments)
        elif _ON_THE_STACK.fullmatch(symbol):
            self.emit(Kind.LOCAL, target)
        elif _ALLOCATES.fullmatch(symbol):
            self.emit(Kind.ALLOCATE, target)
            if symbol.startswith("_Zna"):
                self._new_arrays.add(target)
        elif _REALLOCATES.fullmatch(symbol):
            self.emit(Kind.ALLOCATE, target)
            self.emit(Kind.COPY, target, *arguments[:1])
        elif symbol.endswith("posix_memalign") and arguments:
            self.emit(Kind.STORE, NOTHING, arguments[0], self.value(Kind.ALLOCATE))
        elif _STARTS_ARGUMENTS.fullmatch(symbol):
            area = self.value(Kind.LOCAL)
            self.emit(Kind.STORE, NOTHING, self.anywhere_in(area), MORE_ARGUMENTS)
            self.emit(Kind.STORE, NOTHING, self.anywhere_in(arguments[0]), area)
        elif _COPIES_ARGUMENTS.fullmatch(symbol):
            self.emit(Kind.TRANSFER, NOTHING, *arguments[:2])
        elif _RUN_TIME.match(symbol):
            self.emit(Kind.COMPUTE, target, *arguments)
        else:
            return False
        return True

    def function(self, parameters: Sequence[str], pointees: Iterable[int]) -> Procedure:
        for position, counts in self._counts.items():
            operation, lengths = self._operations[position], tuple(self._length(each, parameters) for each in counts)
            if operation.kind is Kind.TRANSFER or any(each.factor != UNKNOWN for each in lengths):
                self._operations[position] = operation._replace(lengths=lengths)
        # What a function does on entry has no line of its own.
        start = next((each.place for each in self._operations if each.place != _NOWHERE), _NOWHERE)
        kept = without_dead_values(self._operations)
        operations = [each._replace(place=start) if each.place == _NOWHERE else each for each in kept]
        return Procedure(tuple(parameters), tuple(pointees), operations)


def reachable_functions(
    roots: Iterable[str], read: Callable[[str], Procedure | None], mentions: Callable[[str], Iterable[str]]
) -> dict[str, Procedure]:
    """Read these symbols and all that they use. `mentions` gives the symbols in a variable's initializer."""
    functions: dict[str, Procedure] = {}
    pending = list(dict.fromkeys(roots))
    seen = set(pending)
    while pending:
        symbol = pending.pop()
        if function := read(symbol):
            functions[symbol] = function
            used = symbols_in(operand for operation in function.operations for operand in operation.operands)
        else:
            used = list(mentions(symbol))
        new = [each for each in dict.fromkeys(used) if each not in seen]
        seen.update(new)
        pending += new
    return functions


def passed_as_values(functions: Iterable[Procedure]) -> set[str]:
    """The symbols that these functions use other than by calling them."""
    symbols: set[str] = set()
    for function in functions:
        for operation in function.operations:
            symbols.update(symbols_in(operation.operands[1:] if operation.kind is Kind.CALL else operation.operands))
    return symbols
