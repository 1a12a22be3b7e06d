"""Which targets a link builds, and whether each unit has them."""

from collections.abc import Iterator, Sequence

from omppd.diagnostics import Diagnostic, Location, Note
from omppd.driver.session import Session
from omppd.targets.target import Target, parse_spec
from omppd.toolchains.interface import LinkTarget, LinkUnit


def _from_target(target: Target) -> LinkTarget:
    return LinkTarget(target.label, target.embedded, tuple(target.triples), target.isa)


def _recorded(units: Sequence[LinkUnit]) -> list[LinkTarget]:
    passes = (found for unit in units for found in unit.manifest.passes)
    return list(
        dict.fromkeys(LinkTarget(found.target, found.embedded, tuple(found.triples), found.isa) for found in passes)
    )


def choose_targets(session: Session, units: Sequence[LinkUnit]) -> list[LinkTarget]:
    """The list that is given; else the targets of the objects named; else those of the library members pulled in."""
    own = [unit for unit in units if not unit.is_shared]
    if session.given_specs is not None:
        targets = []
        for spec in session.given_specs:
            target = _from_target(session.resolve([spec])[0])
            # Without an ISA, the one that the objects were compiled for is meant.
            bare = parse_spec(target.label)._replace(isa="")
            given = _recorded([unit for unit in own if unit.manifest.targets_given or not unit.manifest.generic])
            recorded = [found for found in given if parse_spec(found.label)._replace(isa="") == bare]
            targets += [target] if spec.isa or not recorded else recorded
        return list(dict.fromkeys(targets))
    # A unit that would serve any GPU, and was given no list, has no say while another has.
    decided = [unit for unit in own if unit.manifest.targets_given or not unit.manifest.generic]
    for group in ([unit for unit in decided if not unit.is_member], decided):
        if group and (_recorded(group) or group is decided):
            return _recorded(group)
    return [_from_target(target) for target in session.targets] if own else []


def missing_passes(units: Sequence[LinkUnit], targets: Sequence[LinkTarget]) -> Iterator[Diagnostic]:
    for unit in units:
        manifest = unit.manifest
        lacking = [target.label for target in targets if not unit.serves(target)]
        if lacking:
            has = ", ".join(found.target for found in manifest.passes) or "the host alone"
            wanted = ",".join(target.label for target in targets)
            how = "by the compiler alone" if unit.is_foreign else f"for {has}"
            notes = [Note(f"it was compiled {how}; compile {manifest.source} with --omppd-targets={wanted}")]
            text = f"this link builds {', '.join(lacking)}, for which {unit.name} has no pass"
            yield Diagnostic(
                "missing-pass", text, Location(unit.name), tuple(notes), names=(unit.name, manifest.source)
            )
