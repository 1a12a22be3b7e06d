"""Random pairs of types: omppd refuses exactly those in which the compiler places something differently."""

import copy
import random
import re
from dataclasses import dataclass

import pytest

from project import NVPTX

PAIRS = 150
INTEGERS = ["signed char", "unsigned char", "short", "int", "unsigned", "long", "long long", "unsigned long"]
SCALARS = [*INTEGERS, "float", "double", "long double"]
# Prints what it is asked, and nothing that omppd has worked out.
JUDGE = r"""
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#define KIND(T) ((T)0.5 ? "real" : (T)-1 < 0 ? "signed" : "unsigned")
#define EXTENT(T) printf("(%zu %zu)", sizeof(T), _Alignof(T));
#define BITS(T, m) { T t; memset(&t, 0, sizeof t); t.m = -1; printf("%d", t.m < 0); \
  for (size_t i = 0; i < 8 * sizeof t; i++) if (((unsigned char *)&t)[i / 8] >> i % 8 & 1) printf(" %zu", i); }
"""


@dataclass
class Field:
    name: str
    type: "str | Record"
    bounds: tuple = ()
    is_pointer: bool = False
    width: int = 0
    attribute: str = ""
    gap: str = ""  # a bit-field with no name, before it


@dataclass
class Record:
    tag: str
    keyword: str
    fields: list
    attribute: str = ""
    packing: int = 0

    def __str__(self):
        return f"{self.keyword} {self.tag}"


def attribute(rng):
    return rng.choice(["", "", "", "packed", f"aligned({rng.choice([2, 4, 8, 16])})"])


def new_field(rng, name, tag, depth):
    roll = rng.random()
    if roll < 0.25:
        return Field(name, rng.choice(INTEGERS), width=rng.randint(2, 7))
    type_ = new_record(rng, f"{tag}_{name}", depth + 1) if roll < 0.5 and depth < 2 else rng.choice(SCALARS)
    bounds = tuple(rng.randint(1, 3) for _ in range(rng.choice([0, 0, 0, 1, 2])))
    return Field(name, type_, bounds, rng.random() < 0.2, attribute=attribute(rng) if rng.random() < 0.3 else "")


def new_record(rng, tag, depth=0):
    fields = [new_field(rng, f"m{number}", tag, depth) for number in range(rng.randint(1, 4))]
    keyword = rng.choice(["struct", "struct", "struct", "union"])
    return Record(tag, keyword, fields, attribute(rng), rng.choice([0, 0, 0, 0, 0, 1, 2, 4]))


def records_in(record):
    """Each before those that use it."""
    inner = [found for field in record.fields if isinstance(field.type, Record) for found in records_in(field.type)]
    return [*inner, record]


def changed(rng, original):
    """By one edit, which often leaves the layout as it was."""
    root = copy.deepcopy(original)
    record = rng.choice(records_in(root))
    field = rng.choice(record.fields)
    match rng.randrange(9):
        case 0:
            record.attribute = attribute(rng)
        case 1:
            record.packing = rng.choice([0, 1, 2, 4, 8])
        case 2:
            rng.shuffle(record.fields)
        case 3:
            record.fields.append(Field("added", rng.choice(SCALARS)))
        case 4:
            field.gap = f"int : {rng.choice([0, 1, 8])};" if record.keyword == "struct" else ""
        case 5 if field.width:
            field.width = rng.randint(2, 7)
        case 5:
            field.attribute = attribute(rng)
        case 6 if field.bounds:
            field.bounds = tuple(rng.randint(1, 3) for _ in field.bounds)
        case _ if not isinstance(field.type, Record):
            field.type = rng.choice(INTEGERS if field.width else SCALARS)
    return root


def definitions(root):
    lines = []
    for record in records_in(root):
        fields = []
        for field in record.fields:
            declarator = "*" * field.is_pointer + field.name + "".join(f"[{bound}]" for bound in field.bounds)
            ending = f": {field.width}" if field.width else f"__attribute__(({field.attribute}))"
            fields.append(f"{field.gap} {field.type} {declarator} {ending};")
        line = f"{record} {{ {' '.join(fields)} }} __attribute__(({record.attribute}));"
        lines += [f"#pragma pack(push, {record.packing})", line, "#pragma pack(pop)"] if record.packing else [line]
    return "\n".join(lines)


def measurements(root):
    code = []
    for record in sorted(records_in(root), key=lambda record: record.tag):
        code.append(f"EXTENT({record})")
        for field in sorted(record.fields, key=lambda field: field.name):
            code.append(f'printf(" {field.name}{field.bounds} ");')
            if field.width:
                code.append(f"BITS({record}, {field.name})")
                continue
            code.append(f'printf("%zu", offsetof({record}, {field.name}));')
            if not isinstance(field.type, Record):
                code.append(f'EXTENT({field.type}) printf("%s", KIND({field.type}));')
    return "\n".join([*code, 'puts("");'])


def judged(project, roots):
    body = "\n".join(map(measurements, roots))
    project.write("judge.c", JUDGE, "\n".join(map(definitions, roots)), f"\n\nint main(void) {{ {body} }}\n")
    project.run(project.compiler.c, "-w", "judge.c", "-o", "judge")
    return project.run("./judge").stdout.splitlines()


@pytest.mark.parametrize("seed", [1, 2])
def test_refusals_agree_with_sizeof_and_offsetof(project, seed):
    rng = random.Random(seed)
    on_host = [new_record(rng, f"t{number}") for number in range(PAIRS)]
    on_device = [changed(rng, root) for root in on_host]
    verdicts = enumerate(zip(judged(project, on_host), judged(project, on_device), strict=True))
    differing = {number for number, (host, device) in verdicts if host != device}
    assert PAIRS / 4 < len(differing) < PAIRS * 3 / 4

    device_text, host_text = ("\n".join(map(definitions, roots)) for roots in (on_device, on_host))
    project.write("types.h", f"#ifdef __nvptx__\n{device_text}\n#else\n{host_text}\n#endif\n")
    kernels = [f"CROSSES(crosses_{root.tag}, {root})\n" for root in on_host]
    project.write("pairs.c", '#include "per.h"\n#include "types.h"\n', *kernels)
    message = project.refusal(NVPTX, "-w", "-c", "pairs.c")
    refused = {int(line) - 3 for line in re.findall(r"^pairs.c:(\d+):.*\[layout-mismatch\]$", message, re.MULTILINE)}
    wrong = [f"{definitions(on_host[number])}\n{definitions(on_device[number])}" for number in refused ^ differing]
    assert not wrong, f"missed {differing - refused}, false alarms {refused - differing}\n" + "\n\n".join(wrong)
