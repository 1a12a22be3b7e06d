"""One object from a unit's compiled passes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from omppd import __version__
from omppd.abi.facts import Construct, Facts, TableEntry
from omppd.abi.flow.record import Flow, unchecked_flow
from omppd.abi.pairing import pair
from omppd.manifest import NO_PART, Manifest, Parts, Pass, Placed
from omppd.session import Session
from omppd.support.errors import Refusal, ToolFailed
from omppd.support.text import digest
from omppd.targets.target import Target
from omppd.toolchains.interface import Compiled, UnitBuild
from omppd.unit.source import Unit


class Built(NamedTuple):
    target: Target
    compiled: Compiled | None  # None where the host pass's code serves
    checked: Facts | None  # None where it has the host's text
    agrees: bool = True
    flow: Flow | None = None  # of a pass that is checked


def uniform_object(session: Session, unit: Unit, build: UnitBuild, native_object: str, generic: bool) -> bytes:
    """The compiler's own object with a manifest, and with a compile of its own for each target that needs one."""
    twins = {build.kind_of(target): target for target in session.targets if build.why_twin(target)}
    compiled = dict(
        zip(twins, session.runner.map(lambda target: build.twin(target, None), twins.values()), strict=True)
    )
    for kind, twin in compiled.items():
        if twin.status:
            raise ToolFailed(f"{twin.messages}omppd: note: in the pass for {twins[kind].label}\n", twin.status)
    passes = [Built(target, compiled.get(build.kind_of(target)), None) for target in session.targets]
    host = Built(session.host, build.native(native_object), None)
    return make_object(session, unit, build, host, passes, "object", session.given_specs is not None, generic)


def make_object(
    session: Session,
    unit: Unit,
    build: UnitBuild,
    host: Built,
    passes: Sequence[Built],
    stage: str,
    targets_given: bool,
    generic: bool,
) -> bytes:
    assert host.compiled
    for built in passes:
        session.toolchain.check_isa(built.target)
    parts, facts = Parts(), host.checked or host.compiled.facts([])
    codes = session.runner.map(lambda built: _code(built, facts), passes)
    records = [_pass_record(built, facts, code, parts) for built, code in zip(passes, codes, strict=True)]
    manifest = Manifest(
        id=digest(unit.source, host.compiled.essence(), records, *parts).hex()[:16],
        source=unit.source,
        language="c++" if unit.cxx else "c",
        models=host.compiled.models(),
        compiler=session.toolchain.family,
        made_by=f"omppd {__version__}, {session.toolchain.version}",
        targets_given=targets_given,
        generic=generic and not any(built.target.includes for built in passes),
        kernels=facts.kernel_table,
        variables=facts.variable_table,
        indirect=host.compiled.indirect_functions(),
        defines=facts.defines,
        needs=facts.needs,
        fingerprints=_fingerprints(host.checked),
        details=parts.add_facts(host.checked) if host.checked else NO_PART,
        passes=records,
        parts=parts,
    )
    if manifest.indirect and any(record.embedded or not record.agrees for record in records):
        text = (
            f"{unit.source}: 'indirect' functions work only where the host pass's code serves the device [unsupported]"
        )
        raise Refusal(text, "move them to a unit with no variants, and build for a GPU")
    return build.seal(host.compiled, manifest, stage)


def _fingerprints(facts: Facts | None) -> dict[str, str]:
    return {symbol: facts.types.fingerprint(entity.type) for symbol, entity in facts.entities.items()} if facts else {}


def _code(built: Built, host: Facts) -> bytes | None:
    return built.compiled.code(_host_kernel_names(host, built.checked), host.variable_table) if built.compiled else None


def _pass_record(built: Built, host: Facts, code: bytes | None, parts: Parts) -> Pass:
    facts = built.checked or (built.compiled.facts([]) if built.compiled else None)
    flow = built.flow
    if not built.checked and built.compiled and (untyped := built.compiled.untyped_code()):
        flow = unchecked_flow(*untyped, host.variable_table)
    return Pass(
        target=built.target.label,
        embedded=built.target.embedded,
        triples=built.target.triples,
        isa=built.target.isa,
        agrees=built.agrees,
        code=NO_PART if code is None else parts.add(code),
        kernels=_placed_kernels(host, facts, built.checked is not None) if facts else [],
        variables=_placed_variables(host.variable_table, facts.variable_table) if facts else [],
        defines=facts.defines if facts else [],
        needs=facts.needs if facts else [],
        fingerprints=_fingerprints(built.checked),
        details=parts.add_facts(built.checked) if built.checked else NO_PART,
        flow=parts.add_flow(flow) if flow else NO_PART,
        hazards=len(flow.hazards) if flow else 0,
    )


def _kernel_pairs(host: Facts, device: Facts) -> list[tuple[Construct, Construct]]:
    pairs = zip(host.constructs, pair(host.constructs, device.constructs), strict=True)
    return [(mine, theirs) for mine, theirs in pairs if mine.symbol and theirs]


def _host_kernel_names(host: Facts, device: Facts | None) -> dict[str, str]:
    return {theirs.symbol: mine.symbol for mine, theirs in _kernel_pairs(host, device)} if device else {}


def _placed_kernels(host: Facts, device: Facts, is_own_text: bool) -> list[Placed]:
    indexes = {entry.symbol: index for index, entry in enumerate(host.kernel_table)}
    if not is_own_text:
        return [Placed(entry.symbol, indexes.get(entry.symbol, -1)) for entry in device.kernel_table]
    placed = {
        theirs.symbol: Placed(theirs.symbol, indexes[mine.symbol], _teams_to_launch(mine, theirs))
        for mine, theirs in _kernel_pairs(host, device)
    }
    return [placed.get(entry.symbol, Placed(entry.symbol, -1)) for entry in device.kernel_table]


def _teams_to_launch(host: Construct, device: Construct) -> int | None:
    """The host pass works out a launch's shape. A body without `teams` must run once; one with it needs many."""
    is_left_to_host = not device.teams and host.teams != 1
    return None if device.teams == host.teams or is_left_to_host else device.teams


def _placed_variables(host: Sequence[TableEntry], device: Sequence[TableEntry]) -> list[Placed]:
    stems = Counter(entry.stem for entry in host)
    indexes = {entry.stem: index for index, entry in enumerate(host) if stems[entry.stem] == 1}
    alone = Counter(entry.stem for entry in device)
    return [Placed(entry.symbol, indexes.get(entry.stem, -1) if alone[entry.stem] == 1 else -1) for entry in device]
