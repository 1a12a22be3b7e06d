"""One object from a unit's compiled passes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from omppd import __version__
from omppd.abi.facts import Construct, Facts, TableEntry
from omppd.abi.fingerprints import fingerprints
from omppd.abi.flow.link.kernel_records import names_other_records
from omppd.abi.flow.link.record import Flow, unchecked_flow
from omppd.abi.pairing import pair
from omppd.command.prefix_maps import mapped_path, mapped_text
from omppd.command.properties import MAPS_DEBUG_PATHS, MAPS_MACRO_PATHS, PER_SOURCE, SIDE_OUTPUT
from omppd.compile.job import Job
from omppd.manifest import NO_PART, Manifest, Parts, PassRecord, Placed, bare_pass
from omppd.support.diagnostics import unsupported
from omppd.support.text import digest, read_text
from omppd.targets.target import Target
from omppd.toolchains.interface import Compiled, DeviceCode, UniformPasses


class BuiltPass(NamedTuple):
    target: Target
    compiled: Compiled | None  # None if the device takes the host pass's code
    checked: Facts | None = None  # None if the pass was not compared with another
    agrees: bool = True  # whether its device code is the host's
    flow: Flow | None = None  # of a pass that was checked


class Provenance(NamedTuple):
    source: str
    targets_given: bool
    generic: bool
    texts: Sequence[str] = ()  # of the devices' passes, if they have their own


def uniform_object(job: Job, passes: UniformPasses, generic: bool) -> bytes:
    """The object of a unit whose text is the same for every target."""
    session = job.session
    if not passes.has_device_code:
        return job.build.seal(passes.host, None, job.outputs.stage)
    devices = [BuiltPass(target, passes.devices.get(job.build.kind_of(target))) for target in session.targets]
    provenance = Provenance(job.unit.source, session.given_specs is not None, generic)
    return make_object(job, provenance, passes.host, None, devices)


def make_object(
    job: Job, provenance: Provenance, host: Compiled, checked: Facts | None, devices: Sequence[BuiltPass]
) -> bytes:
    """`checked` are the host's facts, if its pass was compared with another."""
    toolchain = job.session.toolchain
    for device in devices:
        toolchain.offloading.check_isa(device.target)
    parts, facts = Parts(job.unit.flags), checked or host.facts([])
    kernel_names = {device.compiled: host_kernel_names(facts, device.checked) for device in devices if device.compiled}
    contents = job.build.contents(host, kernel_names)
    job.say(*dict.fromkeys(code.messages for code in contents.devices.values()))
    records = [
        _pass_record(device, facts, contents.devices[device.compiled] if device.compiled else None, parts)
        for device in devices
    ]
    if contents.indirect and any(record.embedded or not record.agrees for record in records):
        text = "'indirect' functions work only where the host pass's code serves the device"
        raise unsupported(text, "move them to a unit with no variants, and build for a GPU", provenance.source)
    manifest = Manifest(
        id=_unit_id(job, provenance, contents.host_digest, records, parts),
        source=mapped_path(provenance.source, job.unit.flags),
        language="c++" if job.unit.cxx else "c",
        models=contents.models,
        compiler=toolchain.family,
        made_by=f"omppd {__version__}, {toolchain.version}",
        targets_given=provenance.targets_given,
        generic=provenance.generic and not any(device.target.includes for device in devices),
        kernels=facts.kernel_table,
        variables=facts.variable_table,
        indirect=contents.indirect,
        defines=facts.defines,
        needs=facts.needs,
        fingerprints=_fingerprints(checked),
        details=parts.add_facts(checked) if checked else NO_PART,
        passes=records,
        parts=parts,
    )
    return job.build.seal(host, manifest, job.outputs.stage)


def _unit_id(job: Job, provenance: Provenance, host: bytes, records: Sequence[PassRecord], parts: Parts) -> str:
    """Programs hold it. Device code names its folders whatever the flags map, so then its origins stand in for it."""
    flags = job.unit.flags
    if not flags.only(MAPS_DEBUG_PATHS):
        return digest(provenance.source, host, records, *parts).hex()[:16]
    texts = provenance.texts or [read_text(job.spool or job.source.value)]
    words = " ".join(flags.without(MAPS_DEBUG_PATHS, MAPS_MACRO_PATHS, PER_SOURCE, SIDE_OUTPUT))
    origins = [mapped_text(text, flags) for text in (words, *texts)]
    return digest(mapped_path(provenance.source, flags), host, records, *origins).hex()[:16]


def _fingerprints(facts: Facts | None) -> dict[str, str]:
    if not facts:
        return {}
    by_type = fingerprints(facts.types, [entity.type for entity in facts.entities.values()])
    return {symbol: by_type[entity.type] for symbol, entity in facts.entities.items()}


def _pass_record(built: BuiltPass, host: Facts, code: DeviceCode | None, parts: Parts) -> PassRecord:
    target = built.target
    record = bare_pass(target.label, target.embedded, target.triples, target.isa)._replace(agrees=built.agrees)
    if not built.compiled or not code:
        return record
    facts = built.checked or built.compiled.facts([])
    flow = unchecked_flow(*code.untyped, host.variable_table) if code.untyped else built.flow
    return record._replace(
        code=parts.add(code.content),
        unified_memory=target.unified_memory,
        kernels=_placed_kernels(host, facts, built.checked is not None),
        variables=_placed_variables(host.variable_table, facts.variable_table),
        defines=facts.defines,
        needs=facts.needs,
        fingerprints=_fingerprints(built.checked),
        details=parts.add_facts(built.checked) if built.checked else NO_PART,
        flow=parts.add_flow(flow) if flow else NO_PART,
        hazards=len(flow.hazards) if flow else 0,
        may_cast=bool(built.flow and _may_cast(built.flow, facts)),
    )


def _may_cast(flow: Flow, facts: Facts) -> bool:
    received = facts.types.reachable([type_ for construct in facts.constructs for type_ in construct.types.values()])
    kernels = [construct.symbol for construct in facts.constructs]
    return names_other_records(flow, kernels, set(map(facts.types.spelling, received)))


def _kernel_pairs(host: Facts, device: Facts) -> list[tuple[Construct, Construct]]:
    pairs = zip(host.constructs, pair(host.constructs, device.constructs), strict=True)
    return [(mine, theirs) for mine, theirs in pairs if mine.symbol and theirs]


def host_kernel_names(host: Facts, device: Facts | None) -> dict[str, str]:
    return {theirs.symbol: mine.symbol for mine, theirs in _kernel_pairs(host, device)} if device else {}


def _placed_kernels(host: Facts, device: Facts, is_own_text: bool) -> list[Placed]:
    indexes = {entry.symbol: index for index, entry in enumerate(host.kernel_table)}
    if not is_own_text:
        return [Placed(entry.symbol, indexes.get(entry.symbol, -1)) for entry in device.kernel_table]
    placed = {
        theirs.symbol: Placed(
            theirs.symbol, indexes[mine.symbol], _teams_to_launch(mine, theirs), _threads_to_launch(mine, theirs)
        )
        for mine, theirs in _kernel_pairs(host, device)
    }
    return [placed.get(entry.symbol, Placed(entry.symbol, -1)) for entry in device.kernel_table]


def _teams_to_launch(host: Construct, device: Construct) -> int | None:
    """None if the device can take the number of teams that the host's pass asks for.

    It cannot if only one side has `teams`, since a body without it must run once, or if both give a number.
    """
    is_left_to_host = not device.teams and host.teams != 1
    return None if device.teams == host.teams or is_left_to_host else device.teams


def _threads_to_launch(host: Construct, device: Construct) -> int | None:
    """None if the host's limit serves, or if the device's is computed, which the host does."""
    return None if device.threads == host.threads else device.threads


def _placed_variables(host: Sequence[TableEntry], device: Sequence[TableEntry]) -> list[Placed]:
    """Variables are paired by name, where each side has only one of that name."""
    on_host, on_device = Counter(entry.stem for entry in host), Counter(entry.stem for entry in device)
    indexes = {
        entry.stem: index for index, entry in enumerate(host) if on_host[entry.stem] == on_device[entry.stem] == 1
    }
    return [Placed(entry.symbol, indexes.get(entry.stem, -1)) for entry in device]
