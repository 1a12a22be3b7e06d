"""What a file's manifests record, as plain data."""

from typing import Any

from omppd.abi.facts import Construct, Facts
from omppd.abi.report import layout_rows
from omppd.abi.types import AGGREGATES, Member, Types
from omppd.binary import archive
from omppd.binary.elf import MAGIC, Elf
from omppd.link.units import read_manifests
from omppd.manifest import FORMAT, LINKED_SECTION, NO_PART, Manifest, PassRecord, decode
from omppd.support.errors import Refusal
from omppd.survey.link_inputs import device_members


def check_is_binary(path: str) -> None:
    data = archive.map_file(path)
    if not data or not (archive.is_archive(data) or data[:4] == MAGIC[:4]):
        raise Refusal(f"{path} is not an object, an archive, a shared library or an executable")
    if data[: len(MAGIC)] == MAGIC:
        # A truncated file would otherwise pass for one with no device code.
        Elf(memoryview(data), path)


def _records(elf: Elf) -> list[Manifest]:
    """A finished object has a linked file's record, which no later link reads."""
    finished = elf.find(LINKED_SECTION) if elf.relocatable else None
    return [*read_manifests(elf), *(decode(elf.contents(finished), elf.name) if finished else ())]


def describe_file(path: str) -> dict[str, Any]:
    check_is_binary(path)
    members = [(name, _records(Elf(content, name))) for _, name, content in device_members(path)]
    return {
        "file": path,
        "format": FORMAT,
        "units": [_describe_unit(name, manifest) for name, manifests in members for manifest in manifests],
        "foreign": [name for name, manifests in members if not manifests],
    }


def _describe_unit(name: str, manifest: Manifest) -> dict[str, Any]:
    """A unit whose passes are all equal records no types."""
    facts = manifest.facts(manifest) if manifest.details != NO_PART else Facts([], Types(), {}, {}, [], [], [], [])
    checked = {construct.symbol: construct for construct in facts.constructs}
    variables = [entry for entry in manifest.variables if entry.symbol]
    roots = [type_ for found in facts.constructs for type_ in found.types.values()]
    roots += [facts.entities[entry.symbol].type for entry in variables if entry.symbol in facts.entities]
    described = [_describe_type(facts.types, index) for index in _with_members(facts.types, roots)]
    for flow in filter(None, (manifest.flow(found) for found in manifest.passes if found.may_cast)):
        from omppd.abi.flow.link.across_units import cast_types

        known = {each["name"] for each in described}
        cast = (_describe_type(flow.types, index) for index in _with_members(flow.types, cast_types(flow)))
        described += [each for each in cast if each["name"] not in known]
    return {
        "object": name,
        "source": manifest.source,
        "made_by": manifest.made_by,
        "serves_any_gpu": manifest.generic,
        "passes": list(map(_describe_pass, manifest.passes)),
        "kernels": [
            _describe_kernel(entry.symbol, checked.get(entry.symbol), facts.types)
            for entry in manifest.kernels
            if entry.symbol
        ],
        "variables": [{"symbol": entry.symbol, "size": entry.size} for entry in variables],
        "types": described,
    }


def _with_members(types: Types, roots: list[int]) -> list[int]:
    return [index for index in types.reachable(roots) if types[index].kind in (*AGGREGATES, "enum")]


def _describe_pass(found: PassRecord) -> dict[str, Any]:
    own = [variable.symbol for variable in found.variables if variable.host_index < 0 and not found.agrees]
    return {"target": found.target, "agrees_with_host": found.agrees, "own_variables": own}


def _describe_kernel(symbol: str, kernel: Construct | None, types: Types) -> dict[str, Any]:
    if not kernel:
        return {"symbol": symbol, "location": None, "arguments": []}
    clauses = {slot.variable: slot.clause for slot in reversed(kernel.slots) if slot.clause}
    arguments = [
        {"name": variable, "clause": clauses.get(variable, variable), "type": types.spelling(type_)}
        for variable, type_ in kernel.types.items()
    ]
    return {"symbol": symbol, "location": str(kernel.location), "arguments": arguments}


def _describe_member(types: Types, member: Member) -> dict[str, Any]:
    spelling = types.spelling(member.type)
    return {"name": member.name, "type": spelling, "bit_offset": member.offset, "bit_width": member.width or None}


def _describe_type(types: Types, index: int) -> dict[str, Any]:
    type_ = types[index]
    alias = next(
        (entry.name for entry in types.entries if entry.kind == "typedef" and entry.target == index and entry.name), ""
    )
    if type_.kind == "enum":
        members: list[dict[str, Any]] = [{"name": member.name, "value": member.offset} for member in type_.members]
    else:
        members = [_describe_member(types, member) for member in type_.members]
    return {
        "name": types.spelling(index) if type_.name or not alias else alias,
        "location": type_.location and str(type_.location),
        "size": types.size(index),
        "alignment": types.alignment(index),
        "members": members,
        "rows": layout_rows(types, index),
    }
