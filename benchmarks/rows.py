"""Each row of the table: a job done by omppd and by its peer. Each function writes its inputs in `folder`."""

import itertools
import os
import shutil
import sys
from pathlib import Path

import sources
from measure import Row, Way, seconds

GPUS = "--omppd-targets=nvptx:sm_80,amdgcn:gfx906"
GCC_GPUS = [
    "-foffload=nvptx-none,amdgcn-amdhsa",
    "-foffload-options=nvptx-none=-misa=sm_80",
    "-foffload-options=amdgcn-amdhsa=-march=gfx906",
]
CLANG_GPUS = ["--offload-arch=sm_80,gfx90a", "-nogpulib", "-nogpuinc", "-foffload-lto"]
OPENMP = ["-O2", "-fopenmp"]
# Plain Clang cannot build Eigen for NVIDIA without that macro.
EIGEN = [*OPENMP, "-I/usr/include/eigen3", "-DEIGEN_NO_CUDA"]
CC = ["omppdcc", "--omppd-compiler=gcc"]
CXX = ["omppdc++", "--omppd-compiler=g++"]
PYTHON = [sys.executable, "-c", "pass"]
CORES = str(len(os.sched_getaffinity(0)))


def no_work(folder: Path) -> Row:
    own = Way([["omppdcc", "--omppd-compiler=true", "-c", "a.c"]])
    return Row("a call with no work, the compiler left out", "a bare Python start", None, own, Way([PYTHON]), 100)


def tiny(folder: Path) -> Row:
    (folder / "a.c").write_text('#include <stdio.h>\nint main(void) { return puts(""); }\n')
    own, peer = Way([[*CC, "-c", "a.c"]]), Way([PYTHON, ["gcc", "-c", "a.c"]])
    return Row("a tiny compile with no OpenMP", "a bare Python start plus gcc", 1.15, own, peer, 60)


def plain_kernels(folder: Path) -> Row:
    (folder / "a.c").write_text(sources.kernels(60))
    own, peer = Way([[*CC, *OPENMP, GPUS, "-c", "a.c"]]), Way([["gcc", *OPENMP, *GCC_GPUS, "-c", "a.c"]])
    return Row("a C unit with 60 kernels and no variants", "gcc", 1.1, own, peer, 11)


def _write_heavy(folder: Path) -> None:
    (folder / "a.cpp").write_text(sources.heavy_cxx("total", with_regions=True))
    (folder / "peer.cpp").write_text(sources.heavy_cxx("total", with_regions=False))


def heavy_gcc(folder: Path) -> Row:
    _write_heavy(folder)
    own = Way([[*CXX, *OPENMP, GPUS, "-c", "a.cpp"]])
    peer = Way([["g++", *OPENMP, f"-DTILE={tile}", "-c", "peer.cpp"] for tile in (16, 128, 64)])
    return Row("a heavy C++ unit, host and two GPUs", "one g++ run per target", 0.38, own, peer, 5, 0.5)


def heavy_clang(folder: Path) -> Row:
    _write_heavy(folder)
    own = Way([["omppdc++", "--omppd-compiler=clang++-22", *OPENMP, *CLANG_GPUS, "-c", "a.cpp"]])
    peer = Way([["clang++-22", *OPENMP, *CLANG_GPUS, "-c", "peer.cpp"]])
    return Row("the same through Clang", "Clang's own three passes", 0.8, own, peer, 5, 1.0)


def _write_eigen(folder: Path, in_kernel: bool = False) -> None:
    (folder / "a.cpp").write_text(sources.eigen_user(with_regions=True, in_kernel=in_kernel))
    (folder / "peer.cpp").write_text(sources.eigen_user(with_regions=False, in_kernel=in_kernel))


def eigen_gcc(folder: Path) -> Row:
    _write_eigen(folder)
    own, peer = Way([[*CXX, *EIGEN, GPUS, "-c", "a.cpp"]]), Way([["g++", *EIGEN, "-c", "peer.cpp"]])
    return Row("the Eigen unit, host and two GPUs", "one g++ run", None, own, peer, 3, 3.0)


def _eigen_through_clang(folder: Path, work: str, source: str, goal: float) -> Row:
    _write_eigen(folder)
    own = Way([["omppdc++", "--omppd-compiler=clang++-22", *EIGEN, *CLANG_GPUS, "-c", source]])
    peer = Way([["clang++-22", *EIGEN, *CLANG_GPUS, "-c", "peer.cpp"]])
    return Row(work, "Clang's own three passes", None, own, peer, 3, goal)


def eigen_clang(folder: Path) -> Row:
    return _eigen_through_clang(folder, "the Eigen unit through Clang", "a.cpp", 1.3)


def eigen_plain_clang(folder: Path) -> Row:
    return _eigen_through_clang(folder, "the Eigen unit with no variants, through Clang", "peer.cpp", 1.1)


def _eigen_lint(folder: Path, work: str, in_kernel: bool) -> Row:
    _write_eigen(folder, in_kernel)
    own = Way([["omppd", "lint", "a.cpp", "--", *EIGEN]])
    peer = Way([["clang++-22", *EIGEN, "-fsyntax-only", f"-DTILE={tile}", "peer.cpp"] for tile in (16, 128, 64)])
    return Row(work, "`clang -fsyntax-only` per target", None, own, peer, 3, 0.5)


def eigen_lint(folder: Path) -> Row:
    return _eigen_lint(folder, "lint of the Eigen unit", in_kernel=False)


def eigen_kernel_lint(folder: Path) -> Row:
    return _eigen_lint(folder, "the same with Eigen's types in a kernel", in_kernel=True)


def small(folder: Path) -> Row:
    for name, with_regions in (("a.c", True), ("peer.c", False)):
        (folder / name).write_text(sources.small_c(with_regions))
    own = Way([[*CC, *OPENMP, GPUS, "-c", "a.c"]])
    peer = Way([["gcc", *OPENMP, f"-DTILE={tile}", "-c", "peer.c"] for tile in (16, 128, 64)])
    return Row("a small C unit with regions", "one gcc run per target", 1.1, own, peer, 21)


def plain_clang(folder: Path) -> Row:
    (folder / "a.c").write_text(sources.kernels(20))
    own = Way([["omppdcc", "--omppd-compiler=clang-22", *OPENMP, *CLANG_GPUS, "-c", "a.c"]])
    peer = Way([["clang-22", *OPENMP, *CLANG_GPUS, "-c", "a.c"]])
    return Row(
        "a C unit with 20 kernels and no variants, through Clang", "Clang's own three passes", None, own, peer, 5
    )


def _check(work: str, driver: list[str], source: str, rounds: int) -> Row:
    words = [*driver[1:], *OPENMP, GPUS, "-c", source]
    peer = Way([[sys.executable, str(Path(__file__).with_name("unchecked.py")), *words]])
    return Row(work, "omppd with the check cut out", 1.1, Way([[driver[0], *words]]), peer, rounds)


def check_heavy(folder: Path) -> Row:
    _write_heavy(folder)
    return _check("the layout check, on the heavy unit", CXX, "a.cpp", 5)


def check_small(folder: Path) -> Row:
    (folder / "a.c").write_text(sources.small_c(with_regions=True))
    return _check("the layout check, on a C unit with one kernel", CC, "a.c", 21)


def _link(folder: Path, work: str, goal: float, edits_kernel: bool) -> Row:
    versions = itertools.count(2)

    def edited(compiler: list[str]) -> Way:
        def edit() -> None:
            version = next(versions)
            main = f"int main(void) {{ double x = {version}; return step(1, &x, &x) < 0; }}\n"
            (folder / "a.c").write_text(sources.kernel("step", version if edits_kernel else 2) + main)
            seconds(Way([[*compiler, "-c", "a.c"]]), folder)

        return Way([[*compiler, "a.o"]], edit)

    return Row(work, "gcc's link", goal, edited([*CC, *OPENMP, GPUS]), edited(["gcc", *OPENMP, *GCC_GPUS]), 7)


def relink(folder: Path) -> Row:
    return _link(folder, "relink for two GPUs after a host-only edit", 0.2, edits_kernel=False)


def link(folder: Path) -> Row:
    return _link(folder, "link after a kernel edit", 1.0, edits_kernel=True)


def lint(folder: Path) -> Row:
    names = [f"unit{n}.cpp" for n in range(8)]
    for name in names:
        (folder / name).write_text(sources.heavy_cxx(name.removesuffix(".cpp"), with_regions=True))
    jobs = [f"{name}-{tile}" for name in names for tile in (16, 128, 64)]
    recipes = "".join(
        f"{job}:\n\tclang++-22 -fopenmp -fsyntax-only -w -DTARGET={job.rpartition('-')[2]} {job.rpartition('-')[0]}\n"
        for job in jobs
    )
    (folder / "Makefile").write_text(f"all: {' '.join(jobs)}\n{recipes}")
    own, peer = Way([["omppd", "lint", *names]]), Way([["make", "-s", "-j", CORES]])
    return Row("lint of 8 such units, three passes", "`clang -fsyntax-only` per target", 0.1, own, peer, 5)


def cmake(folder: Path) -> Row:
    for n in range(200):
        (folder / f"u{n}.c").write_text(sources.host_unit(f"u{n}") + sources.kernel(f"k{n}") * (n % 10 == 0))
    (folder / "main.c").write_text("int main(void) {}\n")
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(many C)\nfind_package(OpenMP REQUIRED)\nfile(GLOB units *.c)\n"
        "add_executable(many ${units})\ntarget_link_libraries(many OpenMP::OpenMP_C)\n"
    )
    toolchain = Path(__file__).resolve().parent.parent / "omppd" / "hooks" / "omppd.cmake"

    def clean() -> None:
        shutil.rmtree(folder / "build", ignore_errors=True)
        shutil.rmtree(folder / "cache", ignore_errors=True)

    def built(*flags: str) -> Way:
        configure = ["cmake", "-G", "Ninja", "-B", "build", "-DCMAKE_BUILD_TYPE=Release", *flags]
        return Way([configure, ["cmake", "--build", "build", "-j", CORES]], clean)

    own = built("--toolchain", str(toolchain), f"-DOMPPD_TARGETS={GPUS.partition('=')[2]}")
    peer = built(f"-DCMAKE_EXE_LINKER_FLAGS=-fopenmp {' '.join(GCC_GPUS)}")
    return Row("CMake configure and a clean build of 200 units", "the same with gcc", 1.15, own, peer, 3)


def program(folder: Path) -> Row:
    (folder / "a.c").write_text(sources.inner_loop(with_variants=True))
    (folder / "peer.c").write_text(sources.inner_loop(with_variants=False))
    builds = [[*CC, *OPENMP, GPUS, "a.c", "-o", "own"], ["gcc", *OPENMP, *GCC_GPUS, "peer.c", "-o", "peer"]]
    seconds(Way(builds), folder)
    return Row(
        "the compiled program on the host", "the variants picked by hand", 1.0, Way([["./own"]]), Way([["./peer"]]), 11
    )


ROWS = [
    no_work,
    tiny,
    plain_kernels,
    plain_clang,
    heavy_gcc,
    heavy_clang,
    small,
    eigen_gcc,
    eigen_clang,
    eigen_plain_clang,
    eigen_lint,
    eigen_kernel_lint,
    check_heavy,
    check_small,
    relink,
    link,
    lint,
    cmake,
    program,
]
