"""Gathering the device code of a link's units, to learn whether the host's memory reaches a cast that differs."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

from omppd.abi.dwarf_index import is_template_instance
from omppd.abi.flow.aliases import with_body
from omppd.abi.flow.link.across_units import Program, UnitCode, check_casts
from omppd.abi.flow.link.handles import Handles
from omppd.abi.flow.link.record import Flow, unchecked_flow
from omppd.manifest import NO_PART
from omppd.session import Session
from omppd.support.diagnostics import Diagnostic
from omppd.toolchains.interface import LinkTarget, LinkUnit


def wrong_casts(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> list[Diagnostic]:
    return check_casts(Program(_modules(session, units, target)), target.label)


def handles_in(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> Handles:
    return Handles(Program(_modules(session, units, target)))


def _modules(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> list[UnitCode]:
    """Those whose device code has a hazard, or shares a symbol with another's."""
    codes = [unit.code_for(target) for unit in units]
    defined, needed = {each for code in codes for each in code.defines}, {each for code in codes for each in code.needs}

    @cache
    def flow_in(position: int) -> Flow | None:
        own = units[position].pass_for(target)
        return units[position].manifest.flow(own) if own else None

    with_hazards = [position for position, unit in enumerate(units) if (own := unit.pass_for(target)) and own.hazards]
    hazards = (hazard for position in with_hazards if (flow := flow_in(position)) for hazard in flow.hazards)
    # The host's side of a choice is judged by device code that no device may call.
    needed |= {symbol for hazard in hazards if hazard.choice for symbol in hazard.choice.hosts_callees}
    defines = [list(code.defines) for code in codes]
    # No object lists its instances of templates, so the first whose code has one defines it.
    instances = set(filter(is_template_instance, needed - defined))
    for position in range(len(units)):
        if instances and (flow := flow_in(position)):
            found = {each for each in instances if with_body(each, flow.code.functions) in flow.code.functions}
            defines[position] += found
            instances -= found
    between = needed.intersection(chain.from_iterable(defines))

    def module(position: int) -> UnitCode | None:
        unit, code = units[position], codes[position]
        manifest, own = unit.manifest, unit.pass_for(target)
        if between.isdisjoint([*defines[position], *code.needs]) and position not in with_hazards:
            return None
        flow = flow_in(position)
        # The lint may have another compiler than the one that made the object.
        is_readable = manifest.compiler == session.toolchain.family
        if not flow and is_readable and (recovered := session.toolchain.linker.recovered_code(unit, target)):
            flow = unchecked_flow(*recovered, manifest.variables)
        compiled_once = not own or own.details == NO_PART
        return UnitCode(unit.name, defines[position], code.needs, bool(manifest.variables), flow, compiled_once)

    return list(filter(None, session.runner.map(module, range(len(units)))))
