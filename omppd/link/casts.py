"""Gathering the device code of a link's units, to learn whether the host's memory reaches a cast that differs."""

from collections.abc import Sequence

from omppd.abi.flow.link.across_units import Module, Program, check_casts
from omppd.abi.flow.link.handles import Handles
from omppd.abi.flow.link.record import unchecked_flow
from omppd.manifest import NO_PART
from omppd.session import Session
from omppd.support.diagnostics import Diagnostic
from omppd.toolchains.interface import LinkTarget, LinkUnit


def wrong_casts(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> list[Diagnostic]:
    return check_casts(Program(_modules(session, units, target)), target.label)


def handles_in(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> Handles:
    return Handles(Program(_modules(session, units, target)))


def _modules(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> list[Module]:
    """Those whose device code has a hazard, or shares a symbol with another's."""
    codes = [unit.code_for(target) for unit in units]
    between = {symbol for code in codes for symbol in code.defines} & {
        symbol for code in codes for symbol in code.needs
    }

    # The host's side of a choice is judged by device code that no device may call.
    with_hazards = [(unit, own) for unit in units if (own := unit.pass_for(target)) and own.hazards]
    flows = {id(unit): unit.manifest.flow(own) for unit, own in with_hazards}
    hazards = (hazard for flow in flows.values() if flow for hazard in flow.hazards)
    between |= {symbol for hazard in hazards if hazard.choice for symbol in hazard.choice.hosts_callees}

    def module(unit: LinkUnit) -> Module | None:
        manifest, own, code = unit.manifest, unit.pass_for(target), unit.code_for(target)
        if between.isdisjoint([*code.defines, *code.needs]) and not (own and own.hazards):
            return None
        flow = flows.get(id(unit)) or (manifest.flow(own) if own else None)
        # The lint may have another compiler than the one that made the object.
        is_readable = manifest.compiler == session.toolchain.family
        if not flow and is_readable and (recovered := session.toolchain.linker.recovered_code(unit, target)):
            flow = unchecked_flow(*recovered, manifest.variables)
        compiled_once = not own or own.details == NO_PART
        return Module(unit.name, code.defines, code.needs, bool(manifest.variables), flow, compiled_once)

    return list(filter(None, session.runner.map(module, units)))
