"""What the units of a link must agree on. The lint asks the same of the objects that it is given."""

from collections.abc import Iterator, Sequence
from functools import cache

from omppd.abi.link_check import IsHandle, Party, check_link
from omppd.manifest import NO_PART
from omppd.session import Session
from omppd.support.diagnostics import Diagnostic
from omppd.toolchains.interface import LinkTarget, LinkUnit


def differing_layouts(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> Iterator[Diagnostic]:
    yield from check_link(_parties(units, target), target.label, _is_handle(session, units, target))


def differing_casts(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> Iterator[Diagnostic]:
    if any(own.hazards for unit in units if (own := unit.pass_for(target))):
        from omppd.link.casts import wrong_casts

        yield from wrong_casts(session, units, target)


def _is_handle(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> IsHandle:
    """The units' code is read only when the first question is asked."""

    @cache
    def handles() -> IsHandle:
        from omppd.link.casts import handles_in

        return handles_in(session, units, target).is_handle

    return lambda symbol, position: handles()(symbol, position)


def _parties(units: Sequence[LinkUnit], target: LinkTarget) -> list[Party]:
    parties = []
    for unit in units:
        manifest, own = unit.manifest, unit.pass_for(target)
        code = unit.code_for(target)
        host = manifest.typing(manifest)
        device = manifest.typing(own) if own and own.details != NO_PART else host
        parties.append(Party(unit.name, code.defines, code.needs, device, host))
    return parties
