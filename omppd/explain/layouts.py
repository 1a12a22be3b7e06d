"""The structs, unions and enums that cross, as each pass lays them out."""

from collections.abc import Sequence

from omppd.abi.facts import Facts
from omppd.abi.report import layout_rows
from omppd.abi.types import AGGREGATES
from omppd.driver.located_facts import located
from omppd.explain.model import Layout, Seen
from omppd.lower.sites import has_device_code
from omppd.passes.agreement import Agreement
from omppd.toolchains.interface import UnitBuild


def explain_layouts(passes: Sequence[Seen], build: UnitBuild) -> tuple[list[Layout], list[str]]:
    """The layouts, and a remark for each pass that does not compile. Every pass has the host's ABI."""
    if not any(has_device_code(seen.text.lowered) for seen in passes):
        return [], []
    agreement = Agreement([seen.text for seen in passes])
    texts = {seen.label: agreement.pruned(seen.text.lowered).text for seen in passes}
    compiled = {text: build.host_types(text) for text in set(texts.values())}
    layouts: dict[str, Layout] = {}
    remarks = []
    for seen in passes:
        result = compiled[texts[seen.label]]
        if result.status:
            remarks.append(f"The pass for {seen.label} does not compile, so it has no layouts; omppd lint says why.")
            continue
        variables = [entry.symbol for entry in result.facts(()).variable_table]
        facts = located(result.facts(variables), seen.text.lowered)
        for name, index in _crossing(facts, variables).items():
            empty = Layout(name, facts.types[index].location, {other.label: [] for other in passes})
            layouts.setdefault(name, empty).rows[seen.label] = layout_rows(facts.types, index)
    return sorted(layouts.values(), key=lambda layout: not layout.differs), remarks


def _crossing(facts: Facts, variables: Sequence[str]) -> dict[str, int]:
    types = facts.types
    roots = [
        index for construct in facts.constructs for index in (*construct.types.values(), *construct.casts.values())
    ]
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
