"""Which targets a link builds, and whether each unit has them."""

from collections.abc import Callable, Iterator, Sequence

from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.targets.target import Spec, Target, parse_spec
from omppd.toolchains.interface import LinkTarget, LinkUnit

Resolver = Callable[[Sequence[Spec]], list[Target]]

_FORTRAN = (".f", ".for", ".ftn", ".fpp", ".f90", ".f95", ".f03", ".f08")


def _from_target(target: Target) -> LinkTarget:
    return LinkTarget(target.label, target.embedded, tuple(target.triples), target.isa)


def recorded_targets(units: Sequence[LinkUnit]) -> list[LinkTarget]:
    passes = (found for unit in units for found in unit.manifest.passes)
    return list(
        dict.fromkeys(LinkTarget(found.target, found.embedded, tuple(found.triples), found.isa) for found in passes)
    )


def _asks_for_targets(unit: LinkUnit) -> bool:
    """False for a unit that was compiled with no list of targets and that can run on any GPU."""
    return unit.manifest.targets_given or not unit.manifest.generic


def _given(resolve: Resolver, specs: Sequence[Spec], recorded: Sequence[LinkTarget]) -> list[LinkTarget]:
    """A target with no ISA, such as `nvptx`, stands for every ISA that the objects were compiled for."""
    targets = []
    for spec in specs:
        target = _from_target(resolve([spec])[0])
        family = parse_spec(target.label)._replace(isa="")
        relatives = [found for found in recorded if parse_spec(found.label)._replace(isa="") == family]
        targets += relatives if relatives and not spec.isa else [target]
    return list(dict.fromkeys(targets))


def choose_targets(
    units: Sequence[LinkUnit], given: Sequence[Spec] | None, resolve: Resolver, defaults: Sequence[Target]
) -> list[LinkTarget]:
    """The list that is given; else the targets of the objects named; else those of the library members pulled in."""
    own = [unit for unit in units if not unit.is_shared]
    deciding = list(filter(_asks_for_targets, own))
    shared = [unit for unit in units if unit.is_shared]
    if given is not None:
        return _given(resolve, given, recorded_targets(deciding) or recorded_targets(shared))
    if deciding:
        return recorded_targets([unit for unit in deciding if not unit.is_member]) or recorded_targets(deciding)
    if not own:
        return []
    # The images of a shared library are built, so the program follows them.
    return recorded_targets(shared[:1]) or [_from_target(target) for target in defaults]


def missing_passes(units: Sequence[LinkUnit], targets: Sequence[LinkTarget]) -> Iterator[Diagnostic]:
    for unit in units:
        manifest = unit.manifest
        lacking = [target.label for target in targets if not unit.serves(target)]
        if lacking:
            has = ", ".join(found.target for found in manifest.passes) or "the host alone"
            wanted = ",".join(target.label for target in targets)
            how = "by the compiler alone" if unit.is_foreign else f"for {has}"
            notes = [Note(f"it was compiled {how}; compile {manifest.source} with --omppd-targets={wanted}")]
            # One of an object's symbols is the name of its source.
            if unit.is_foreign and any(symbol.name.lower().endswith(_FORTRAN) for symbol in unit.elf.symbols):
                notes = [Note("kernels in Fortran run only on real GPUs, so leave out the embedded device (@cpu)")]
            text = f"this link builds {', '.join(lacking)}, for which {unit.name} has no pass"
            yield Diagnostic(
                "missing-pass", text, Location(unit.name), tuple(notes), names=(unit.name, manifest.source)
            )
