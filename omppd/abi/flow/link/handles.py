"""Pointers that a unit only hands on, so that it need not agree with others about what they point to.

    struct state;
    struct state *state = create();
    step(state);

A unit that compiled once has the host's layout for every struct that it knows, and its object does not say which those
are. But the layout cannot matter if no such unit makes, reads or writes the memory.
"""

from collections.abc import Iterator

from omppd.abi.flow.graph import Address, Memory
from omppd.abi.flow.link.across_units import Program, solver_for
from omppd.abi.flow.operations import RESULT, Kind, Procedure
from omppd.abi.flow.solver import THOROUGH

_ONLY_HAND_ON = (Kind.COPY, Kind.CALL)


class Handles:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._solver = solver_for(program, THOROUGH)
        compiled_once = [symbol for symbol, module in program.owners.items() if module.has_host_layouts]
        # Another link may have the kernels that call them.
        for symbol in compiled_once:
            self._solver.launch(symbol)
        self._solver.solve()
        self._used: set[Memory] = {
            address.memory.merged()
            for symbol in compiled_once
            for operand in _used_operands(program.functions[symbol])
            for address in self._solver.addresses(symbol, operand)
            if address.is_pointer
        }

    def is_handle(self, symbol: str, position: int) -> bool:
        """Of a function's parameter, or of its result if the position is -1."""
        function = self._program.functions.get(symbol)
        if not function or self._program.unseen:
            return False
        # The calling convention may add parameters, or split them.
        if len(function.parameters) != len(self._program.prototypes.get(symbol, ())):
            return False
        addresses = self._solver.addresses(symbol, RESULT if position < 0 else function.parameters[position])
        return not any(
            address.memory.is_hosts or address.memory.merged() in self._used for address in self._behind(addresses)
        )

    def _behind(self, addresses: list[Address]) -> Iterator[Address]:
        """Past a variable that holds the pointer, as in `create(&state)`."""
        for address in addresses:
            is_variable = self._program.types.definition(address.type).kind == "pointer"
            held = self._solver.stored_at(address) if is_variable and not address.memory.is_hosts else [address]
            yield from (each for each in held if each.is_pointer)


def _used_operands(function: Procedure) -> Iterator[str]:
    """Those whose memory the function makes, names or accesses."""
    for operation in function.operations:
        yield from (operand for operand in operation.operands if operand.startswith("@"))
        if operation.kind in (Kind.LOCAL, Kind.ALLOCATE):
            yield operation.target
        elif operation.kind is Kind.STORE:
            yield operation.operands[0]
        elif operation.kind not in _ONLY_HAND_ON:
            yield from operation.operands
