"""`omppd inspect`, and what happens to a manifest that is damaged or too new."""

import json
import random
import struct
import zlib

import pytest

from omppd import manifest
from omppd.abi.comparison import Comparison
from omppd.abi.flow.link.across_units import Program, UnitCode, check_casts
from omppd.binary.elf import Elf, amended
from omppd.link.inspection import describe_file
from omppd.link.units import read_manifests
from omppd.support.errors import Refusal
from project import BOTH_GPUS, FIXTURES, NVPTX

SOURCE = FIXTURES / "layout/format1.c"
OBJECT = FIXTURES / "layout/format1.o"
MAIN = "struct cell; double weigh(struct cell *, int); int main(void) { return weigh(0, 0); }\n"
ODD_VALUES = [None, True, -2, -1, 0, 1, 2, 3, 5, 1 << 70, 0.5, "", "typedef", "struct", "array", "\ud800", [], [[]], {}]


def inspected(project, name):
    return json.loads(project.run("omppd", "inspect", "--format", "json", name).stdout)


def stored_manifest():
    elf = Elf.open(str(OBJECT))
    return elf.find(manifest.SECTION).offset, bytes(elf.contents(elf.find(manifest.SECTION)))


def test_an_object_of_format_1_still_opens():
    (unit,) = describe_file(str(OBJECT))["units"]
    assert unit["passes"] == [{"target": "nvptx:sm_80@cpu", "agrees_with_host": False, "own_variables": []}]
    assert unit["variables"] == [{"symbol": "launches", "size": 4}]
    (kernel,) = unit["kernels"]
    assert kernel["location"] == "format1.c:13:9"
    arguments = {argument["name"]: argument["type"] for argument in kernel["arguments"]}
    assert arguments == {"cells": "struct cell *", "count": "int", "sum": "double"}
    cell, colour = unit["types"]
    assert (cell["size"], cell["alignment"]) == (32, 8)
    places = [(member["name"], member["bit_offset"], member["bit_width"]) for member in cell["members"]]
    assert places == [("colour", 0, None), ("flags", 32, 3), ("weights", 64, None), ("next", 192, None)]
    assert colour["members"] == [{"name": "RED", "value": 0}, {"name": "GREEN", "value": 4}]


def test_every_kind_of_file_shows_its_units(project):
    project.write("main.c", MAIN)
    project.cc(NVPTX, "-fPIC", "-c", SOURCE, "main.c")
    project.run("ar", "rcs", "libcell.a", "main.o", "format1.o")
    project.run("ar", "rcsT", "libthin.a", "format1.o")
    project.cc("-r", "main.o", "format1.o", "-o", "joined.o")
    project.cc("-shared", "format1.o", "-o", "libcell.so")
    project.cc("main.o", "libcell.a", "-o", "program")
    project.run("strip", "program")
    for name in ("format1.o", "libcell.a", "libthin.a", "joined.o", "libcell.so", "program"):
        (unit,) = inspected(project, name)["units"]
        assert [found["target"] for found in unit["passes"]] == ["nvptx:sm_80@cpu"]
        assert [found["name"] for found in unit["types"]] == ["struct cell", "enum colour"]
    text = project.run("omppd", "inspect", "libcell.a").stdout
    for line in ("libcell.a(format1.o): ", "nvptx:sm_80@cpu: its own device code", "8  double weights[2]"):
        assert line in text
    assert project.run("omppd", "inspect", "main.o").stdout == "main.o: no device code from omppd\n"


def test_units_without_passes_of_their_own(gcc):
    gcc.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    gcc.cc(BOTH_GPUS, "-c", "a.c")
    assert "any other GPU: the host's device code" in gcc.run("omppd", "inspect", "a.o").stdout
    gcc.run("gcc", "-fopenmp", "-c", "a.c", "-o", "plain.o")
    assert inspected(gcc, "plain.o")["foreign"] == ["plain.o"]


@pytest.mark.parametrize("content", [b"", b"int x;\n", b"\x7fELF\x02\x01", OBJECT.read_bytes()[:2000]])
def test_a_file_that_is_none_of_those_is_refused(gcc, content):
    gcc.write("odd", content)
    completed = gcc.run("omppd", "inspect", "odd", status=None)
    assert completed.returncode
    assert completed.stderr.startswith("omppd: error: odd ")


@pytest.mark.parametrize(
    ("position", "expected"),
    [(6, "a.o was made by a newer omppd: its manifest has format 3"), (60, "the omppd manifest of a.o is damaged")],
)
def test_a_changed_manifest_stops_inspection_and_linking(gcc, position, expected):
    content = bytearray(OBJECT.read_bytes())
    content[stored_manifest()[0] + position] ^= 2
    gcc.write("a.o", bytes(content))
    assert expected in gcc.run("omppd", "inspect", "a.o", status=None).stderr
    assert expected in gcc.refusal("a.o")


def test_every_truncation_and_changed_byte_is_noticed():
    record = stored_manifest()[1]
    for position in range(1, len(record)):
        changed = record[:position] + bytes([record[position] ^ 0x10]) + record[position + 1 :]
        for damaged in (record[:position], changed):
            with pytest.raises(Refusal):
                list(manifest.decode(memoryview(damaged), "a.o"))


def mutated(value, rng):
    """With one value somewhere inside it replaced, removed or repeated."""
    if not value or not isinstance(value, list | dict) or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    copy = value.copy()
    key = rng.choice(list(copy)) if isinstance(copy, dict) else rng.randrange(len(copy))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mutated(copy[key], rng)
    return copy


def record_with(index, parts):
    packed = [zlib.compress(json.dumps(index).encode()), *parts]
    body = struct.pack("<I", len(packed[0])) + b"".join(packed)
    return struct.pack("<6sHQI", b"OMPPD\0", 1, len(body), zlib.crc32(body)) + body


def fuzz(count, seed, folder):
    """Feed records with a right checksum and wrong contents to all that reads them. Returns how many were refused."""
    rng, refused = random.Random(seed), 0
    record = stored_manifest()[1]
    (original,) = manifest.decode(memoryview(record), "a.o")
    index = json.loads(zlib.decompressobj().decompress(record[24:]))
    details, intact = json.loads(original.part(original.details)), original.facts(original)
    for _ in range(count):
        parts, changed_index = list(map(bytes, original.parts)), index
        if rng.random() < 0.3:
            changed_index = mutated(index, rng)
        else:
            parts[original.details] = zlib.compress(json.dumps(mutated(details, rng)).encode())
            changed_index = index | {"parts": list(map(len, parts))}
        changed = record_with(changed_index, parts)
        (folder / "fuzzed.o").write_bytes(amended(Elf.open(str(OBJECT)), {manifest.SECTION: changed}, {}, {}))
        try:
            json.dumps(describe_file(str(folder / "fuzzed.o")))
            (decoded,) = manifest.decode(memoryview(changed), "a.o")
            facts = decoded.facts(decoded)
            for symbol in facts.entities.keys() & intact.entities.keys():
                Comparison(facts.types, intact.types).differences(
                    facts.entities[symbol].type, intact.entities[symbol].type
                )
        except Refusal:
            refused += 1
    return refused


def test_wrong_contents_under_a_right_checksum_never_crash(tmp_path):
    assert 500 < fuzz(1000, 1, tmp_path) < 1000


def test_a_wrong_flow_under_a_right_checksum_never_crashes(gcc):
    gcc.cc(NVPTX, "-w", "-c", "--omppd-allow=layout-mismatch", FIXTURES / "layout/casts.cpp")
    (unit,) = read_manifests(Elf.open(str(gcc / "casts.o")))
    (own,) = unit.passes
    stored, rng, refused = json.loads(unit.part(own.flow)), random.Random(1), 0
    for _ in range(150):
        parts = list(unit.parts)
        parts[own.flow] = zlib.compress(json.dumps(mutated(stored, rng)).encode())
        try:
            flow = unit._replace(parts=parts).flow(own)
            check_casts(Program([UnitCode("a.o", own.defines, own.needs, True, flow, False)]), own.target)
        except Refusal:
            refused += 1
    assert 50 < refused < 150
