"""The structs, unions and enums that cross, as each pass lays them out."""

from collections.abc import Sequence

from omppd.abi.facts import Facts
from omppd.abi.flow.across_units import cast_types, flow_of
from omppd.abi.report import layout_rows
from omppd.abi.types import AGGREGATES
from omppd.build.located_facts import located
from omppd.build.plan import types_of
from omppd.build.setup import Setup
from omppd.explain.model import Layout


def explain_layouts(setup: Setup) -> tuple[list[Layout], list[str]]:
    """The layouts, and a remark for each pass that does not compile. Every pass has the host's ABI."""
    passes = setup.texts
    distinct = {text.lowered.text: text for text in reversed(passes)}
    compiled = {spelled: types_of(setup, text.target.label) for spelled, text in distinct.items()}
    layouts: dict[str, Layout] = {}
    remarks = []
    for text in passes:
        result = compiled[text.lowered.text]
        if result.status:
            remarks.append(
                f"The pass for {text.target.label} does not compile, so it has no layouts; omppd lint says why."
            )
            continue
        variables = [entry.symbol for entry in result.facts(()).variable_table]
        facts = located(result.facts(variables), text.lowered)
        for name, index in _crossing(facts, variables).items():
            empty = Layout(name, facts.types[index].location, {other.target.label: [] for other in passes})
            layouts.setdefault(name, empty).rows[text.target.label] = layout_rows(facts.types, index)
    return sorted(layouts.values(), key=lambda layout: not layout.differs), remarks


def _crossing(facts: Facts, variables: Sequence[str]) -> dict[str, int]:
    types = facts.types
    roots = [index for construct in facts.constructs for index in construct.types.values()]
    roots += cast_types(flow_of(facts, variables))
    roots += [facts.entities[symbol].type for symbol in variables if symbol in facts.entities]
    reached = types.reachable(roots)
    aliases = {types[index].target: types[index].name for index in reached if types[index].kind == "typedef"}
    found = {}
    for index in reached:
        type_ = types[index]
        if type_.kind in (*AGGREGATES, "enum") and type_.members:
            unnamed = f"{types.spelling(index)} at line {type_.location.line if type_.location else 0}"
            found[types.spelling(index) if type_.name else aliases.get(index) or unnamed] = index
    return found
