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
    needs: str = ""  # in the payload's type


_BY_VALUE = "static void put@_TO(T *to, T from) { *to = from; }"
CARRIERS = {
    "assigned": Carrier("TO = FROM;"),
    "memcpy": Carrier("memcpy(&TO, &FROM, sizeof TO);"),
    "parameter": Carrier("put@_TO(&TO, FROM);", _BY_VALUE),
    "result": Carrier("TO = get@_TO(&FROM);", "static T get@_TO(T *from) { return *from; }"),
    "both": Carrier("TO = same@_TO(FROM);", "static T same@_TO(T from) { return from; }"),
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

    def text(self, number):
        """One that stays on the device prints 2. Each has a file name of its own, which messages then have."""
        payload = PAYLOADS[self.payload]
        names = [f"stop{position}" for position in range(len(self.carriers) + 1)]
        shared = {"in": 0, "out": -1}.get(self.way)
        if shared is not None:
            names[shared] = "shared"
        steps = [
            [text.replace("FROM", source).replace("TO", target) for text in CARRIERS[carrier][:2]]
            for carrier, source, target in zip(self.carriers, names, names[1:], strict=False)
        ]
        write, read = payload.write.replace("X", names[0]), payload.read.replace("X", names[-1])
        lines = [
            f'#line 1 "journey@"\ntypedef {payload.type} T;',
            "#pragma omp declare target",
            *(outside for _, outside in steps),
            "#pragma omp end declare target",
            "void journey@(int *ids, float *floats) { int seen = 0;",
            "" if shared is None else "T shared;",
            write if self.way == "in" else "",
            f"#pragma omp target map(seen, ids[0:2], floats[0:1]{'' if shared is None else ', shared'})",
            "{ " + " ".join(f"T {name};" for name in names if name != "shared"),
            "" if self.way == "in" else write,
            *(code for code, _ in steps),
            "" if self.way == "out" else read,
            "}",
            read if self.way == "out" else "",
            'printf("%d\\n", seen); }\n',
        ]
        text = re.sub(r"\bT\b", "cargo@", "\n".join(lines)).replace("@", str(number))
        return text.replace("real", "widened").replace("PER(d, f)", "PER(f, d)") if self.is_mirrored else text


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


def program(journeys):
    calls = " ".join(f"journey{number}(ids, floats);" for number in range(len(journeys)))
    main = f"int main(void) {{ int ids[2] = {{2, 1}}; float floats[1] = {{1}}; {calls} }}\n"
    return PROLOGUE + "".join(journey.text(number) for number, journey in enumerate(journeys)) + main
