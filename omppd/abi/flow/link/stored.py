"""A `Flow` as the JSON that a manifest holds. docs/manifest.md describes it."""

from typing import Any, NamedTuple

from omppd.abi.flow.link.record import ChosenReaders, Flow, Hazard
from omppd.abi.flow.operations import FEWEST_OPERANDS, Code, Path, Pool, Procedure, Variable
from omppd.abi.types import Type, Types
from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.support.records import decoded


def flow_to_json(flow: Flow) -> dict[str, Any]:
    flow = flow.moved_to(Types())
    return {
        "functions": flow.code.functions,
        "variables": flow.code.variables,
        "shared": flow.shared,
        "prototypes": flow.prototypes,
        "hazards": [
            (paths, (each.text, each.location, each.notes, each.names), choice) for paths, each, choice in flow.hazards
        ],
        "pools": flow.pools,
        "types": flow.types.to_json(),
    }


class _StoredDiagnostic(NamedTuple):
    text: str
    location: Location
    notes: tuple[Note, ...]
    names: tuple[str, ...]


class _StoredHazard(NamedTuple):
    paths: tuple[Path, ...]
    diagnostic: _StoredDiagnostic
    choice: ChosenReaders | None = None


class _StoredFlow(NamedTuple):
    functions: dict[str, Procedure]
    variables: dict[str, Variable]
    shared: list[str]
    prototypes: dict[str, tuple[int, ...]]
    hazards: list[_StoredHazard]
    types: list[Type]
    pools: tuple[Pool, ...] = ()


def flow_from_json(data: object) -> Flow:
    """Raises ValueError unless it is whole."""
    stored = decoded(data, _StoredFlow)
    operations = (operation for function in stored.functions.values() for operation in function.operations)
    if any(len(operation.operands) < FEWEST_OPERANDS.get(operation.kind, 1) for operation in operations):
        raise ValueError
    if not all(found.notes and all(paths) for paths, found, _ in stored.hazards):
        raise ValueError
    hazards = [
        Hazard(paths, Diagnostic("layout-mismatch", found.text, found.location, found.notes, names=found.names), choice)
        for paths, found, choice in stored.hazards
    ]
    code = Code(stored.functions, stored.variables)
    flow = Flow(code, Types(stored.types), stored.shared, stored.prototypes, hazards, stored.pools)
    flow.types.verify(flow.used_types())
    return flow
