"""A `Flow` as the JSON that a manifest holds. docs/manifest.md describes it."""

from typing import Any

from omppd.abi.flow.operations import FEWEST_OPERANDS, Code, Function, Kind, Operation, Variable
from omppd.abi.flow.record import Flow, Hazard
from omppd.abi.stored import FLOW, fits
from omppd.abi.types import Types
from omppd.support.diagnostics import Diagnostic, Location, Note


def flow_to_json(flow: Flow) -> dict[str, Any]:
    flow = flow.moved_to(Types())
    return {
        "functions": flow.code.functions,
        "variables": flow.code.variables,
        "shared": flow.shared,
        "prototypes": flow.prototypes,
        "hazards": [(paths, (each.text, each.location, each.notes, each.names)) for paths, each in flow.hazards],
        "types": flow.types.to_json(),
    }


def flow_from_json(stored: Any) -> Flow:
    """Raises ValueError unless it is whole."""
    if not fits(stored, FLOW):
        raise ValueError
    functions = {
        symbol: Function(tuple(parameters), tuple(pointees), list(map(_operation, operations)), is_address_taken)
        for symbol, (parameters, pointees, operations, is_address_taken) in stored["functions"].items()
    }
    variables = {
        symbol: Variable(type_, None if initial is None else tuple(initial))
        for symbol, (type_, initial) in stored["variables"].items()
    }
    prototypes = {symbol: tuple(pointees) for symbol, pointees in stored["prototypes"].items()}
    hazards = [_hazard(*hazard) for hazard in stored["hazards"]]
    flow = Flow(Code(functions, variables), Types.from_json(stored["types"]), stored["shared"], prototypes, hazards)
    flow.types.verify(flow.used_types())
    return flow


def _operation(row: list[Any]) -> Operation:
    kind, target, operands, place, *numbers = row
    if len(operands) < FEWEST_OPERANDS.get(Kind(kind), 1):
        raise ValueError
    return Operation(Kind(kind), target, tuple(operands), tuple(place), *numbers)


def _hazard(paths: list[Any], row: list[Any]) -> Hazard:
    text, place, notes, names = row
    if not notes or not all(paths):
        raise ValueError
    diagnostic = Diagnostic(
        "layout-mismatch",
        text,
        Location(*place),
        tuple(Note(said, Location(*at) if at else None) for said, at in notes),
        names=tuple(names),
    )
    return Hazard(tuple(tuple(map(tuple, path)) for path in paths), diagnostic)
