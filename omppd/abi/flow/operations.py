"""Device code, reduced to what it does with addresses. Each compiler's reader gives this, and nothing more.

    int mass(void *p) { return ((struct cell *)p)->mass; }

becomes

    MEMBER  t1 <- p    type: struct cell, part: float, amount: 4
    LOAD    t2 <- t1   type: float

Where the output has no signs, the `part` of a LOAD or CALL is the integer type as which the function uses the result.
It is an integer without a sign if the function only returns it. A STORE of a floating zero has the `amount` 0.
A LOAD of a piece of a struct that is passed in registers has the `amount` PIECE. So has a REARRANGE that reads
or writes a bit-field.

An operand is the name of a value in its function, `@symbol` for the address of a function or variable, or NOTHING.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from math import prod
from typing import NamedTuple

from omppd.abi.types import UNKNOWN, VOID
from omppd.support.diagnostics import Place

NOTHING = ""  # a constant, or a value that can be no address
RESULT = "(result)"  # what a function returns is copied to this
MORE_ARGUMENTS = "..."  # the last parameter of a variadic function
PIECE = 0
VIRTUAL_TABLE = "_ZTV"  # how the symbol of one starts

Position = tuple[str, int]  # a function's symbol, and which of its operations
Path = tuple[Position, ...]  # the calls that lead to an operation, as far as they are told apart; then the operation
Pool = tuple[Position, int]  # what makes a variable, and the offset of floating numbers in it; see pools.py


class Kind(StrEnum):
    COPY = "copy"  # the target is any of the operands
    COMPUTE = "compute"  # the target is an integer made from the operands
    REARRANGE = "rearrange"  # likewise, but their bits are only converted, shifted, masked or joined
    LOCAL = "local"  # the target is the address of a new variable of `type`
    ALLOCATE = "allocate"  # the target is the address of memory that outlasts the kernel
    RECEIVE = "receive"  # the target is the kernel's argument of the operand's name, which points to `type`
    MEMBER = "member"  # the target is the address of a member of type `part`, `amount` bytes into a `type`
    INDEX = "index"  # the target is the address of another element of `type`, `amount` bytes on
    SHIFT = "shift"  # the target is the operand moved by `amount` bytes
    LOAD = "load"  # the target is the `type` at the operand
    STORE = "store"  # the second operand goes to the `type` at the first
    TRANSFER = "transfer"  # `amount` bytes go to the first operand from the second, as a `type` or as VOID
    CONVERT = "convert"  # the operand is taken as a value of the enumeration `type`; with VOID it is only compared
    CALL = "call"  # the first operand is called with the others


# The kinds that touch no memory.
OF_VALUES = (Kind.COPY, Kind.COMPUTE, Kind.REARRANGE, Kind.SHIFT)
# One, where it is not listed.
FEWEST_OPERANDS = {Kind.LOCAL: 0, Kind.ALLOCATE: 0, Kind.STORE: 2, Kind.TRANSFER: 2}


class Length(NamedTuple):
    """An integer that may count bytes: a constant times some of its function's parameters."""

    factor: int = UNKNOWN
    parameters: tuple[str, ...] = ()

    def given(self, constants: Mapping[str, int]) -> int:
        factors = [self.factor, *(constants.get(name, UNKNOWN) for name in self.parameters)]
        return UNKNOWN if UNKNOWN in factors else prod(factors)


class Operation(NamedTuple):
    kind: Kind
    target: str
    operands: tuple[str, ...]
    place: Place
    type: int = VOID
    part: int = VOID
    amount: int = UNKNOWN
    lengths: tuple[Length, ...] = ()  # of a CALL: its arguments, if any is one; of a `memcpy`: its computed length


class Procedure(NamedTuple):
    """A struct that is passed or returned as one value is passed as its address."""

    parameters: tuple[str, ...]
    pointees: tuple[int, ...]  # what each parameter is declared to point to
    operations: Sequence[Operation]
    is_address_taken: bool = False  # whether a call by pointer may reach it


class Variable(NamedTuple):
    type: int
    initial: tuple[str, ...] | None  # the addresses in its initializer; None where the compiler does not show it


class Code(NamedTuple):
    """The mappings are by symbol."""

    functions: Mapping[str, Procedure]
    variables: Mapping[str, Variable]


def address_of(symbol: str) -> str:
    return f"@{symbol}"


def is_of_variable(value: str, name: str) -> bool:
    """Whether it is the value or the address of a variable in the source, as the compilers name those."""
    return re.fullmatch(rf"&?{re.escape(name)}(?:_\d+|D\.\d+|\.addr)?", value) is not None


def symbols_in(operands: Iterable[str]) -> list[str]:
    return [operand[1:] for operand in operands if operand.startswith("@")]


def without_dead_values(operations: Sequence[Operation]) -> list[Operation]:
    """Most arithmetic makes counters and indices, which never become addresses."""
    makers: dict[str, list[int]] = defaultdict(list)
    kept, pending = set(), [RESULT]
    for position, operation in enumerate(operations):
        if operation.kind in (*OF_VALUES, Kind.LOCAL):
            makers[operation.target].append(position)
        else:
            kept.add(position)
            pending += operation.operands
    while pending:
        for position in makers.pop(pending.pop(), ()):
            kept.add(position)
            pending += operations[position].operands
    return [operations[position] for position in sorted(kept)]
