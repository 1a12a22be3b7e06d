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
