"""A quick bound on the structs to which a unit's kernels may cast, so that most objects need no solver to inspect."""

from collections.abc import Collection

from omppd.abi.flow.link.record import Flow
from omppd.abi.flow.operations import Kind, symbols_in
from omppd.abi.types import AGGREGATES


def names_other_records(flow: Flow, kernels: Collection[str], known: Collection[str]) -> bool:
    """Whether code that the kernels may run names a struct, union or enumeration whose name is not `known`."""
    functions = flow.code.functions
    pending = list(kernels)
    by_pointer = [symbol for symbol, function in functions.items() if function.is_address_taken]
    reached: set[str] = set()
    named: set[int] = set()
    while pending:
        symbol = pending.pop()
        if symbol in reached or symbol not in functions:
            continue
        reached.add(symbol)
        for operation in functions[symbol].operations:
            pending += symbols_in(operation.operands)
            if operation.kind is Kind.CALL and not symbols_in(operation.operands[:1]):
                pending += by_pointer
                by_pointer = []
            named.update((operation.type, operation.part))
    records = (index for index in flow.types.reachable(list(named)) if flow.types[index].kind in (*AGGREGATES, "enum"))
    # GCC's name for a kernel's argument record starts with a dot.
    return any(not name.startswith(".") and name not in known for name in map(flow.types.spelling, records))
