"""Each command on an input of the usual size and on one ten times as large. Each function writes inputs of a size."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import sources
from measure import Command, Way, peak_megabytes, seconds

OPENMP = ["omppdcc", "--omppd-compiler=gcc", "-fopenmp"]
NVPTX = "--omppd-targets=nvptx:sm_80"
KERNEL = "int main(void) {\n  int n = 0;\n#pragma omp target map(from: n)\n  n = VALUE;\n  return n;\n}\n"
EIGHT = [f"nvptx:sm_{n}" for n in (35, 53, 70, 75, 80)] + [f"amdgcn:{isa}" for isa in ("fiji", "gfx900", "gfx906")]


class Scaled(NamedTuple):
    what: str
    sizes: tuple[int, int]
    write: Callable[[Path, int], dict[str, Command]]


def _front_commands() -> dict[str, Command]:
    return {
        "omppdcc": [*OPENMP, NVPTX, "-c", "a.c"],
        "wrap": ["omppd", "wrap", NVPTX, "gcc", "-fopenmp", "-c", "a.c"],
        "lint": ["omppd", "lint", "a.c"],
        "explain": ["omppd", "explain", "a.c"],
        "preprocess": ["omppd", "preprocess", "--target", "nvptx", "a.c"],
    }


def _per_target(name: str) -> str:
    return sources.region("arch(nvptx)", f"#define {name} 2") + f"#ifndef {name}\n#define {name} 1\n#endif\n"


def regions(folder: Path, count: int) -> dict[str, Command]:
    (folder / "a.c").write_text("".join(_per_target(f"M{n}") for n in range(count)) + KERNEL.replace("VALUE", "M0"))
    return _front_commands()


def headers(folder: Path, count: int) -> dict[str, Command]:
    for n in range(count):
        (folder / f"h{n}.h").write_text(f"#pragma once\nint f{n}(int);\n" + _per_target(f"M{n}") * (n % 10 == 0))
    (folder / "a.c").write_text("".join(f'#include "h{n}.h"\n' for n in range(count)) + KERNEL.replace("VALUE", "M0"))
    return _front_commands()


def _with_one_macro(folder: Path, code: str) -> dict[str, Command]:
    (folder / "a.c").write_text(_per_target("M") + code)
    return {name: command for name, command in _front_commands().items() if name != "wrap"}


def connected_types(folder: Path, count: int) -> dict[str, Command]:
    """Each struct leads to every other, and has a device function."""
    numbers = range(count)
    structs = (
        f"struct s{n} {{ int v; struct s{(n + 1) % count} *a; struct s{7 * n % count} *b; }};\n" for n in numbers
    )
    functions = "".join(f"int get{n}(struct s{n} *p) {{ return p->v + M; }}\n" for n in numbers)
    return _with_one_macro(
        folder, f"{''.join(structs)}#pragma omp declare target\n{functions}#pragma omp end declare target\n"
    )


def kernels(folder: Path, count: int) -> dict[str, Command]:
    """All in one function, each with a constant of its own."""
    steps = (f"const int c{n} = n + {n};\n#pragma omp target map(a[0:n])\na[0] += M * c{n};\n" for n in range(count))
    return _with_one_macro(folder, f"void f(double *a, int n) {{\n{''.join(steps)}}}\n")


def terms(folder: Path, count: int) -> dict[str, Command]:
    """All on one line."""
    line = " + ".join(f"a[{n} + M]" for n in range(count))
    return _with_one_macro(folder, f"void f(double *a, int n) {{\n#pragma omp target map(a[0:n])\n*a = {line};\n}}\n")


def table(folder: Path, count: int) -> dict[str, Command]:
    rows = (",".join(str(n % 251) for n in range(start, start + 20)) for start in range(0, count, 20))
    elements = ",\n".join(rows)
    return _with_one_macro(folder, f"const unsigned char picture[] = {{{elements}}};\n" + KERNEL.replace("VALUE", "M"))


def targets(folder: Path, count: int) -> dict[str, Command]:
    per_isa = "".join(
        sources.region(f"isa({name.partition(':')[2]})", f"#define VALUE {n + 2}") for n, name in enumerate(EIGHT)
    )
    (folder / "a.c").write_text(per_isa + "#ifndef VALUE\n#define VALUE 1\n#endif\n" + KERNEL)
    listed = ",".join(EIGHT[:count])
    return {
        "omppdcc": [*OPENMP, f"--omppd-targets={listed}", "-c", "a.c"],
        "lint": ["omppd", "lint", "--targets", listed, "a.c"],
        "explain": ["omppd", "explain", "--targets", listed, "a.c"],
    }


def trait_files(folder: Path, count: int) -> dict[str, Command]:
    (folder / "traits").mkdir()
    for n in range(count):
        (folder / "traits" / f"board{n}.yaml").write_text(f"kind: [nohost, fpga]\narch: [board{n}]\n")
    return {"targets": ["omppd", "targets", "--selectors", "traits"]}


def objects(folder: Path, count: int) -> dict[str, Command]:
    """Each unit's passes differ, and each calls a device function of the next through a struct."""
    declared = "struct cell { double density; int material; };\n#pragma omp declare target\n"
    for n in range(count):
        call = f"f{n + 1}(c)" if n + 1 < count else "0"
        functions = f"int f{n + 1}(struct cell *);\nint f{n}(struct cell *c) {{ return c->material ? {call} : M; }}\n"
        (folder / f"u{n}.c").write_text(
            _per_target("M") + declared + functions + "#pragma omp end declare target\n" + sources.kernel(f"k{n}", "M")
        )
    (folder / "main.c").write_text("int main(void) {}\n")
    names = [f"u{n}.o" for n in range(count)]
    compile_ = [*OPENMP, "--omppd-targets=nvptx:sm_80@cpu", "-c", *(f"u{n}.c" for n in range(count)), "main.c"]
    seconds(Way([compile_, ["ar", "rcs", "libunits.a", *names]]), folder)
    return {
        "the link check alone": [
            sys.executable,
            str(Path(__file__).with_name("link_check.py")),
            *OPENMP[1:],
            "--omppd-plan",
            "main.o",
            *names,
        ],
        "omppdcc, linking": [*OPENMP, "main.o", *names],
        "inspect": ["omppd", "inspect", "libunits.a"],
    }


SCALED = [
    Scaled("regions", (500, 5000), regions),
    Scaled("headers", (200, 2000), headers),
    Scaled("connected types", (60, 600), connected_types),
    Scaled("kernels in a function", (100, 1000), kernels),
    Scaled("terms in a line", (500, 5000), terms),
    Scaled("elements of a table", (100_000, 1_000_000), table),
    Scaled("targets", (1, 8), targets),
    Scaled("trait files", (10, 100), trait_files),
    Scaled("objects", (100, 1000), objects),
]


def scale(scaled: Scaled, folder: Path) -> list[str]:
    """Rows of the table: the best of three runs at each size, after one that fills the caches."""
    results: dict[str, list[tuple[float, float]]] = {}
    for size in scaled.sizes:
        place = folder / str(size)
        place.mkdir()
        for name, command in scaled.write(place, size).items():
            way = Way([command])
            memory = peak_megabytes(way, place)
            results.setdefault(name, []).append((min(seconds(way, place) for _ in range(3)), memory))
    sizes = f"{scaled.sizes[0]:,} and {scaled.sizes[1]:,} {scaled.what}"
    return [
        f"| {sizes} | {name} | {small:.2f} | {large:.2f} | {large / small:.1f} | {memory:.0f} |"
        for name, ((small, _), (large, memory)) in results.items()
    ]
