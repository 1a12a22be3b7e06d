"""Programs on the embedded device. Its process is not the program's child, so only elapsed time counts."""

import subprocess
from pathlib import Path

from measure import Row, Way, seconds
from rows import CC, OPENMP

CPU = "--omppd-targets=cpu"
_STEPS = """
#include <stdlib.h>
#ifdef ON_HOST
#define LOOP _Pragma("omp parallel for")
#else
#define LOOP _Pragma("omp target teams distribute parallel for")
#endif
int main(void) {
  double *x = malloc(LENGTH * sizeof *x), *y = malloc(LENGTH * sizeof *y);
  for (int i = 0; i < LENGTH; i++) x[i] = 1, y[i] = 0;
  #pragma omp target data map(to: x[0:LENGTH]) map(tofrom: y[0:LENGTH])
  for (int step = 0; step < STEPS; step++) {
    LOOP
    for (int i = 0; i < LENGTH; i++) y[i] += 3 * x[i];
  }
  return y[LENGTH - 1] != 3 * STEPS;
}
"""
_SMALL = ["-DLENGTH=1000", "-DSTEPS=20000"]
_CLANG = ["omppdcc", "--omppd-compiler=clang-22"]


def _programs(folder: Path, size: list[str], own: list[str], peer: list[str]) -> tuple[Way, Way]:
    (folder / "a.c").write_text(_STEPS)
    seconds(
        Way([[*command, *OPENMP, *size, "a.c", "-o", name] for name, command in (("own", own), ("peer", peer))]), folder
    )
    return Way([["./own"]]), Way([["./peer"]])


def _time_steps(folder: Path, work: str, driver: list[str]) -> Row:
    def ask(question: str) -> str:
        return subprocess.check_output(["clang-22", question], text=True).strip()

    libraries = Path(ask("-print-resource-dir")).parent.parent
    peer = ["clang-22", f"-fopenmp-targets={ask('-dumpmachine')}", f"-L{libraries}", f"-Wl,-rpath,{libraries}"]
    return Row(work, "Clang's own CPU device", 1.0, *_programs(folder, _SMALL, [*driver, CPU], peer), 21)


def time_steps(folder: Path) -> Row:
    return _time_steps(folder, "20,000 small launches on the embedded device", CC)


def time_steps_clang(folder: Path) -> Row:
    return _time_steps(folder, "the same through Clang", _CLANG)


def _streaming(folder: Path, work: str, goal: float, steps: int, *flags: str) -> Row:
    peer = ["gcc", "-foffload=disable", "-DON_HOST"]
    size = ["-DLENGTH=4000000", f"-DSTEPS={steps}"]
    return Row(work, "the loop on the host", goal, *_programs(folder, size, [*CC, CPU, *flags], peer), 11)


def streaming(folder: Path) -> Row:
    return _streaming(folder, "streaming 64 MB on the embedded device, 300 times", 1.2, 300)


def streaming_sanitized(folder: Path) -> Row:
    return _streaming(folder, "30 times with `--omppd-sanitize`", 10, 30, "--omppd-sanitize")


DEVICE_ROWS = [time_steps, time_steps_clang, streaming, streaming_sanitized]
