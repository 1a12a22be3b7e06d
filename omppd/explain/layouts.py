"""The structs, unions and enums that cross, as each pass lays them out."""

from collections.abc import Sequence

from omppd.abi.facts import Facts
from omppd.abi.flow.link.across_units import cast_types, flow_of
from omppd.abi.report import layout_rows
from omppd.abi.types import AGGREGATES
from omppd.build.located_facts import located
from omppd.build.plan import types_of
from omppd.explain.model import LayoutTable
from omppd.project.configuring import Configured
from omppd.targets.target import Target
from omppd.toolchains.interface import Compiled
from omppd.unit.passes import open_passes


def explain_layouts(unit: Configured, targets: Sequence[Target]) -> tuple[list[LayoutTable], list[str]]:
    """The layouts, and a remark for each pass that does not compile. `targets` starts with the host."""
    passes = open_passes(unit.configuration._replace(devices=targets[1:]))
    texts = passes.texts if passes.host else []
    setup = unit.trial_setup(texts)
    compiled: dict[str, Compiled] = {}
    layouts: dict[str, LayoutTable] = {}
    failed = [target.label for target in targets]
    for text in texts:
        if text.lowered.text not in compiled:
            compiled[text.lowered.text] = types_of(setup, text.label)
        result = compiled[text.lowered.text]
        if result.status:
            continue
        failed.remove(text.label)
        variables = [entry.symbol for entry in result.facts(()).variable_table]
        facts = located(result.facts(variables), text.lowered)
        for name, index in _crossing(facts, variables).items():
            empty = LayoutTable(name, facts.types[index].location, {target.label: [] for target in targets})
            layouts.setdefault(name, empty).rows[text.label] = layout_rows(facts.types, index)
    remarks = [f"The pass for {label} does not compile, so it has no layouts; omppd lint says why." for label in failed]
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
