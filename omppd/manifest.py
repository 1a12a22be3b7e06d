"""What an object records of its passes, and how that is stored. docs/manifest.md describes the format."""

import json
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from omppd.abi.facts import Construct, Entity, Facts, Slot, TableEntry
from omppd.abi.flow.link.record import Flow
from omppd.abi.flow.link.stored import flow_from_json, flow_to_json
from omppd.abi.link_check import Details, Typing
from omppd.abi.types import Type, Types
from omppd.command.arguments import Flags
from omppd.command.prefix_maps import mapped_text
from omppd.support.diagnostics import Location
from omppd.support.errors import Refusal
from omppd.support.records import decoded
from omppd.support.text import digest

SECTION = ".omppd.manifest"
LINKED_SECTION = ".omppd.linked"
FORMAT = 2
_MAGIC = b"OMPPD\0"
_HEADER = struct.Struct("<6sHQI")  # magic, format, length of the rest, its CRC-32
_PART_LIMIT = 1 << 30
NO_PART = -1


class Placed(NamedTuple):
    """A kernel or variable of a device pass."""

    symbol: str
    host_index: int  # in the host's table; -1 for one that only the device has
    teams: int | None = None  # how many a launch must ask for, if the host pass's number is wrong for this device
    threads: int | None = None  # likewise, the limit for each team


class PassRecord(NamedTuple):
    target: str
    embedded: bool
    triples: Sequence[str]
    isa: str
    agrees: bool  # whether its device code is the host pass's
    code: int  # the part that holds it; NO_PART where the object's own sections do
    kernels: Sequence[Placed]
    variables: Sequence[Placed]
    defines: Sequence[str]
    needs: Sequence[str]
    fingerprints: dict[str, str]
    details: int
    flow: int = NO_PART  # the part that says what its code does with addresses
    hazards: int = 0  # how many of its casts are wrong if other units give it the host's memory
    may_cast: bool = False  # whether its kernels may cast to a struct that is not among their arguments' types
    unified_memory: bool = False  # as its trait file says


class Manifest(NamedTuple):
    id: str
    source: str
    language: str
    models: Sequence[str]  # of omp and acc, those that its kernels use
    compiler: str  # its family
    made_by: str
    targets_given: bool  # false if they were the compiler's default
    generic: bool  # nothing in it depends on the target, so it serves any GPU
    kernels: Sequence[TableEntry]
    variables: Sequence[TableEntry]
    indirect: int
    defines: Sequence[str]
    needs: Sequence[str]
    fingerprints: dict[str, str]
    details: int
    passes: Sequence[PassRecord]
    parts: Sequence[bytes | memoryview] = ()  # each compressed

    def part(self, index: int) -> bytes:
        with _damage_reported(self.source):
            return _inflate(self.parts[index])

    def typing(self, of: "PassRecord | Manifest") -> Typing | None:
        def details() -> Details:
            facts = self.facts(of)
            return facts.types, facts.entities

        return None if of.details == NO_PART else Typing(of.fingerprints, details)

    def facts(self, of: "PassRecord | Manifest") -> Facts:
        with _damage_reported(self.source):
            facts = _decode_facts(self.part(of.details))
            _require(of.fingerprints.keys() <= facts.entities.keys())
        return facts

    def flow(self, of: PassRecord) -> Flow | None:
        with _damage_reported(self.source):
            return None if of.flow == NO_PART else flow_from_json(json.loads(self.part(of.flow)))

    def without_code(self) -> "Manifest":
        """The manifest as a linked file keeps it."""
        code = {found.code for found in self.passes}
        return self._replace(parts=[b"" if index in code else part for index, part in enumerate(self.parts)])


def bare_pass(target: str, embedded: bool, triples: Sequence[str], isa: str, code: int = NO_PART) -> PassRecord:
    """A pass that agrees with the host's, and of which nothing more is recorded."""
    return PassRecord(target, embedded, triples, isa, True, code, [], [], [], [], {}, NO_PART)


def foreign_manifest(name: str, content: memoryview, family: str, title: str) -> Manifest:
    """An empty one, for an object that the compiler made without omppd."""
    unit_id = digest(name, content).hex()[:16]
    return Manifest(unit_id, name, "", [], family, f"{title} alone", False, False, [], [], 0, [], [], {}, NO_PART, [])


class Parts(list[bytes]):
    """The parts of a manifest that is being made. `flags` may map the paths in them."""

    def __init__(self, flags: Flags | None = None) -> None:
        self._flags = flags or Flags()

    def _add_json(self, value: object) -> int:
        return self.add(mapped_text(_json(value).decode(), self._flags).encode())

    def add(self, content: bytes) -> int:
        part = zlib.compress(content, 1)
        if part not in self:
            self.append(part)
        return self.index(part)

    def add_facts(self, facts: Facts) -> int:
        types = Types()
        roots = [index for construct in facts.constructs for index in construct.types.values()]
        moved = types.copy_from(facts.types, [*roots, *(entity.type for entity in facts.entities.values())])
        constructs = [
            (
                *(each.symbol, each.parent, each.location),
                [(slot.variable, slot.passing, slot.clause, slot.extent, slot.implicit) for slot in each.slots],
                {variable: moved[index] for variable, index in each.types.items()},
            )
            for each in facts.constructs
        ]
        entities = {symbol: entity._replace(type=moved[entity.type]) for symbol, entity in facts.entities.items()}
        return self._add_json({"constructs": constructs, "entities": entities, "types": types.to_json()})

    def add_flow(self, flow: Flow) -> int:
        return self._add_json(flow_to_json(flow))


def _json(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _inflate(part: bytes | memoryview) -> bytes:
    inflater = zlib.decompressobj()
    content = inflater.decompress(part, _PART_LIMIT)
    if not inflater.eof:
        raise zlib.error("incomplete")
    return content


def encode(manifest: Manifest) -> bytes:
    index = manifest._asdict() | {"passes": [found._asdict() for found in manifest.passes]}
    parts = [zlib.compress(_json(index | {"parts": [len(part) for part in manifest.parts]}), 1), *manifest.parts]
    body = struct.pack("<I", len(parts[0])) + b"".join(parts)
    return _HEADER.pack(_MAGIC, FORMAT, len(body), zlib.crc32(body)) + body


@contextmanager
def _damage_reported(name: str) -> Iterator[None]:
    try:
        yield
    except (zlib.error, struct.error, ValueError, RecursionError):
        raise Refusal(f"the omppd manifest of {name} is damaged", "build the file again") from None


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def decode(section: memoryview, file: str) -> Iterator[Manifest]:
    """A partial link concatenates the records of its inputs."""
    position = 0
    while position < len(section):
        with _damage_reported(file):
            magic, version, length, checksum = _HEADER.unpack_from(section, position)
            if magic == _MAGIC and version > FORMAT:
                text = (
                    f"{file} was made by a newer omppd: its manifest has format {version}, and this one reads {FORMAT}"
                )
                raise Refusal(text, "upgrade omppd, or build the file again with this one")
            body = section[position + _HEADER.size :][:length]
            _require(version >= 1 and (magic, length, checksum) == (_MAGIC, len(body), zlib.crc32(body)))
            manifest = _decode_record(body)
        yield manifest
        position += _HEADER.size + length


def _decode_record(body: memoryview) -> Manifest:
    position = 4 + struct.unpack_from("<I", body)[0]
    index = json.loads(_inflate(body[4:position]))
    _require(isinstance(index, dict))
    # The index has the length of each part, and the parts follow it.
    parts = []
    for length in decoded(index.pop("parts", None), list[int]):
        _require(0 <= length <= len(body) - position)
        parts.append(body[position : position + length])
        position += length
    manifest = decoded(index, Manifest)._replace(parts=parts)
    _require(manifest.id.isalnum() and NO_PART <= manifest.details < len(parts))
    for found in manifest.passes:
        _require(all(NO_PART <= part < len(parts) for part in (found.code, found.details, found.flow)))
        _require(all(-1 <= placed.host_index < len(manifest.kernels) for placed in found.kernels))
        _require(all(-1 <= placed.host_index < len(manifest.variables) for placed in found.variables))
    return manifest


class _StoredConstruct(NamedTuple):
    symbol: str
    parent: str
    location: Location
    slots: tuple[Slot, ...]
    types: dict[str, int]
    cast_types: dict[str, int] | None = None  # only format 1 has them, and nothing reads them


class _StoredFacts(NamedTuple):
    constructs: list[_StoredConstruct]
    entities: dict[str, Entity]
    types: list[Type]


def _decode_facts(content: bytes) -> Facts:
    stored = decoded(json.loads(content), _StoredFacts)
    constructs = [
        Construct(each.symbol, each.parent, each.location, each.slots, each.types) for each in stored.constructs
    ]
    types, roots = Types(stored.types), [type_ for construct in constructs for type_ in construct.types.values()]
    types.verify([*roots, *(entity.type for entity in stored.entities.values())])
    return Facts(constructs, types, stored.entities, {}, [], [], [], [])
