"""What a file's manifests record, as plain data."""

from typing import Any

from omppd.abi.facts import Facts
from omppd.abi.report import layout_rows
from omppd.abi.types import AGGREGATES, Types
from omppd.binary import archive
from omppd.binary.elf import MAGIC, Elf
from omppd.driver.link_inputs import device_members
from omppd.driver.link_units import read_manifests
from omppd.errors import Refusal
from omppd.manifest import FORMAT, NO_PART, Manifest


def describe_file(path: str) -> dict[str, Any]:
    data = archive.map_file(path)
    if not data or not (archive.is_archive(data) or data[:4] == MAGIC[:4]):
        raise Refusal(f"{path} is not an object, an archive, a shared library or an executable")
    if data[: len(MAGIC)] == MAGIC:
        # A truncated file would otherwise pass for one with no device code.
        Elf(memoryview(data), path)
    members = [(name, read_manifests(Elf(content, name))) for _, name, content in device_members(path)]
    return {
        "file": path,
        "format": FORMAT,
        "units": [_describe_unit(name, manifest) for name, manifests in members for manifest in manifests],
        "foreign": [name for name, manifests in members if not manifests],
    }


def _describe_unit(name: str, manifest: Manifest) -> dict[str, Any]:
    facts = manifest.facts(manifest) if manifest.details != NO_PART else Facts([], Types(), {}, {}, [], [], [], [])
    checked = {construct.symbol: construct for construct in facts.constructs}
    kernels = []
    for entry in filter(lambda entry: entry.symbol, manifest.kernels):
        kernel = checked.get(entry.symbol)
        clauses = {slot.variable: slot.clause for slot in reversed(kernel.slots) if slot.clause} if kernel else {}
        arguments = [
            {"name": variable, "clause": clauses.get(variable, variable), "type": facts.types.spelling(type_)}
            for variable, type_ in (kernel.types.items() if kernel else ())
        ]
        kernels.append({"symbol": entry.symbol, "location": kernel and str(kernel.location), "arguments": arguments})
    roots = [
        type_ for construct in facts.constructs for type_ in (*construct.types.values(), *construct.casts.values())
    ]
    roots += [facts.entities[entry.symbol].type for entry in manifest.variables if entry.symbol in facts.entities]
    crossing = [index for index in facts.types.reachable(roots) if facts.types[index].kind in (*AGGREGATES, "enum")]
    return {
        "object": name,
        "source": manifest.source,
        "made_by": manifest.made_by,
        "serves_any_gpu": manifest.generic,
        "passes": [{"target": found.target, "agrees_with_host": found.agrees} for found in manifest.passes],
        "kernels": kernels,
        "variables": [{"symbol": entry.symbol, "size": entry.size} for entry in manifest.variables if entry.symbol],
        "types": [_describe_type(facts.types, index) for index in crossing],
    }


def _describe_type(types: Types, index: int) -> dict[str, Any]:
    type_ = types[index]
    alias = next(
        (entry.name for entry in types.entries if entry.kind == "typedef" and entry.target == index and entry.name), ""
    )
    members = [
        {"name": member.name, "value": member.offset}
        if type_.kind == "enum"
        else {
            "name": member.name,
            "type": types.spelling(member.type),
            "bit_offset": member.offset,
            "bit_width": member.width or None,
        }
        for member in type_.members
    ]
    return {
        "name": types.spelling(index) if type_.name or not alias else alias,
        "location": type_.location and str(type_.location),
        "size": types.size(index),
        "alignment": types.alignment(index),
        "members": members,
        "rows": layout_rows(types, index),
    }
