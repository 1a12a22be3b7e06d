"""Objects that travel by value: a payload, the carriers that it passes, and a direction.

`T` is the payload's type and `@` the journey's number. A payload is written into `X` and read from it as the host and
the device each see fit. A carrier makes `TO` a copy of `FROM`.
"""

import re
from itertools import product
from typing import NamedTuple


class Payload(NamedTuple):
    type: str
    write: str
    read: str
    ways: tuple[str, ...] = ("in", "out")  # in which it is misread. It is right wherever it stays on the device.


PAYLOADS = {
    "union": Payload("union { float f; double d; }", "X.PER(d, f) = 2;", "seen = X.PER(d, f);"),
    "tagged": Payload("struct { int tag; union { float f; double d; }; }", "X.PER(d, f) = 2;", "seen = X.PER(d, f);"),
    "arrays": Payload("union { float f[4]; double d[2]; }", "X.PER(d, f)[1] = 2;", "seen = X.PER(d, f)[1];"),
    "bytes cast": Payload(
        "struct { unsigned char raw[16]; }",
        "{ real *at = (real *)X.raw; at[1] = 2; }",
        "{ real *at = (real *)X.raw; seen = at[1]; }",
    ),
    "bytes copied": Payload(
        "struct { long size; unsigned char raw[24]; }",
        "{ real own[2] = {1, 2}; memcpy(X.raw, own, sizeof own); }",
        "{ real own[2]; memcpy(own, X.raw, sizeof own); seen = own[1]; }",
    ),
    "pool": Payload(
        "struct { double pool[2]; }",
        "{ real *at = (real *)X.pool; at[1] = 2; }",
        "{ real *at = (real *)X.pool; seen = at[1]; }",
    ),
    "pool copied": Payload(
        "struct { double pool[4]; }",
        "{ real own[2] = {1, 2}; memcpy(X.pool, own, sizeof own); }",
        "{ real own[2]; memcpy(own, X.pool, sizeof own); seen = own[1]; }",
    ),
    "id last": Payload("struct { real key; int id; }", "X.key = 1; X.id = ids[0];", "seen = X.id;", ()),
    "id first": Payload("struct { int id; real key; }", "X.key = floats[0]; X.id = ids[0];", "seen = X.id;", ()),
    "odd size": Payload("struct { real x, y; int id; }", "X.x = X.y = floats[0]; X.id = ids[0];", "seen = X.id;", ()),
    "wide id": Payload("struct { long id; real x, y; }", "X.x = X.y = floats[0]; X.id = ids[0];", "seen = X.id;", ()),
}


class Carrier(NamedTuple):
    code: str
    outside: str = ""
    elsewhere: str = ""  # in another unit
    needs: str = ""  # in the payload's type


_BY_VALUE = "static void put@_TO(T *to, T from) { *to = from; }"
CARRIERS = {
    "assigned": Carrier("TO = FROM;"),
    "memcpy": Carrier("memcpy(&TO, &FROM, sizeof TO);"),
    "parameter": Carrier("put@_TO(&TO, FROM);", _BY_VALUE),
    "result": Carrier("TO = get@_TO(&FROM);", "static T get@_TO(T *from) { return *from; }"),
    "both": Carrier("TO = same@_TO(FROM);", "static T same@_TO(T from) { return from; }"),
    "parameter elsewhere": Carrier(
        "put@_TO(&TO, FROM);", "void put@_TO(T *, T);", "void put@_TO(T *to, T from) { *to = from; }"
    ),
    "result elsewhere": Carrier("TO = get@_TO(&FROM);", "T get@_TO(T *);", "T get@_TO(T *from) { return *from; }"),
    "member": Carrier(
        "{ struct box@_TO one, other; one.held = FROM; other = one; TO = other.held; }",
        "struct box@_TO { long id; T held; };",
    ),
    "element": Carrier("{ T all[2]; all[ids[1]] = FROM; TO = all[1]; }"),
    "buffer": Carrier("{ char kept[sizeof(T)]; memcpy(kept, &FROM, sizeof kept); memcpy(&TO, kept, sizeof kept); }"),
    "byte loop": Carrier("for (unsigned i = 0; i < sizeof TO; i++) ((char *)&TO)[i] = ((char *)&FROM)[i];"),
    "word loop": Carrier("for (unsigned i = 0; i < sizeof TO / 4; i++) ((int *)&TO)[i] = ((int *)&FROM)[i];"),
    "numbers": Carrier("for (int i = 0; i < 2; i++) TO.pool[i] = FROM.pool[i];", needs="pool"),
    "allocation": Carrier("{ T *at = (T *)malloc(sizeof *at); put@_TO(at, FROM); put@_TO(&TO, *at); }", _BY_VALUE),
}

PROLOGUE = """\
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __nvptx__
#define PER(host, device) device
#else
#define PER(host, device) host
#endif
typedef PER(double, float) real;
typedef PER(float, double) widened;
"""


class Journey(NamedTuple):
    payload: str
    way: str  # "in", "out" or "stays"
    carriers: tuple[str, ...]
    is_mirrored: bool = False  # whether the device has the wider number

    def stops(self):
        names = [f"stop{position}" for position in range(len(self.carriers) + 1)]
        if self.way != "stays":
            names[0 if self.way == "in" else -1] = "shared"
        return names

    def steps(self):
        names = self.stops()
        for carrier, source, target in zip(self.carriers, names, names[1:], strict=False):
            yield Carrier(*(text.replace("FROM", source).replace("TO", target) for text in CARRIERS[carrier]))

    def spelled(self, number, for_devices, lines=()):
        """In a file of its own, so that a message names its journey."""
        start = f'#line 1 "journey@"\ntypedef {PAYLOADS[self.payload].type} T;\n#pragma omp declare target'
        text = "\n".join([start, *for_devices, "#pragma omp end declare target", *lines, ""])
        text = re.sub(r"\bT\b", "cargo@", text).replace("@", str(number))
        return text.replace("real", "widened").replace("PER(d, f)", "PER(f, d)") if self.is_mirrored else text

    def kernel(self, number):
        """One that stays on the device prints 2."""
        payload, names, is_shared = PAYLOADS[self.payload], self.stops(), self.way != "stays"
        write, read = payload.write.replace("X", names[0]), payload.read.replace("X", names[-1])
        lines = [
            "void journey@(int *ids, float *floats) { int seen = 0;",
            "T shared;" if is_shared else "",
            write if self.way == "in" else "",
            f"#pragma omp target map(seen, ids[0:2], floats[0:1]{', shared' if is_shared else ''})",
            "{ " + " ".join(f"T {name};" for name in names if name != "shared"),
            "" if self.way == "in" else write,
            *(step.code for step in self.steps()),
            "" if self.way == "out" else read,
            "}",
            read if self.way == "out" else "",
            'printf("%d\\n", seen); }',
        ]
        return self.spelled(number, [step.outside for step in self.steps()], lines)

    def elsewhere(self, number):
        return self.spelled(number, [step.elsewhere for step in self.steps()])


def all_journeys(length):
    """With so many carriers each."""
    return [
        Journey(name, way, carriers, is_mirrored)
        for name, payload in PAYLOADS.items()
        for way in (*payload.ways, "stays")
        for carriers in product(CARRIERS, repeat=length)
        if all(CARRIERS[carrier].needs in payload.type for carrier in carriers)
        for is_mirrored in (False, True)
    ]


def write_program(project, journeys, suffix):
    """`journeys` are by their numbers. Returns the names of the units."""
    calls = " ".join(f"journey{number}(ids, floats);" for number in journeys)
    main = f"int main(void) {{ int ids[2] = {{2, 1}}; float floats[1] = {{1}}; {calls} }}\n"
    units = {
        "main": "".join(journey.kernel(number) for number, journey in journeys.items()) + main,
        "other": "".join(journey.elsewhere(number) for number, journey in journeys.items()),
    }
    return [project.write(name + suffix, (PROLOGUE + text).encode()) for name, text in units.items()]
