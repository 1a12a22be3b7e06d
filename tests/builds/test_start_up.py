"""omppd sits in every compile, so what each kind of call may import is fixed."""

import sys

from project import BIN, NVPTX, ROOT

ENTRY = {"omppd", "omppd.cc", "omppd.support.environment", "omppd.support.errors", "omppd.support"}
ENTRY |= {"omppd.command", "omppd.command.arguments", "omppd.command.options"}
HOST_ONLY = """
    #include <math.h>
    #include <omp.h>
    #include <stdio.h>
    int main(void) {
      double target = 0;
    #pragma omp parallel reduction(+: target)
      target += fabs(0.0);
      return target;
    }
"""
# An editable installation's finder imports half of the standard library, which would hide omppd's own imports.
PATHS = [str(ROOT), *(path for path in sys.path if path.endswith("-packages"))]
ALONE = f"import os, sys; sys.path += {PATHS}; sys.argv.pop(0); os.write(2, b'START'); exec(open(sys.argv[0]).read())"


def imported(project, program, *arguments):
    """The modules that are not built in, in a second run."""
    for _ in range(2):
        log = project.run(sys.executable, "-S", "-X", "importtime", "-c", ALONE, BIN / program, *arguments).stderr
    names = {line.rpartition("|")[2].strip() for line in log.partition("START")[2].splitlines() if "|" in line}
    return names - {*sys.builtin_module_names, "zlib", "mmap"}


def of_others(modules):
    return {name for name in modules if not name.startswith("omppd")}


def test_a_call_with_no_work_imports_only_the_entry(gcc):
    gcc.write("a.c", HOST_ONLY)
    assert imported(gcc, "omppdcc", "-fopenmp", "--version") == ENTRY
    assert imported(gcc, "omppdcc", NVPTX, "-c", "a.c") == ENTRY
    assert imported(gcc, "omppd", "wrap", "gcc", "-c", "a.c") == ENTRY | {"omppd.entry"}
    for_link = imported(gcc, "omppdcc", "-fopenmp", "a.o", "-lm")
    assert of_others(for_link) == set()
    assert len(for_link - ENTRY) <= 6


def test_a_unit_with_no_device_code_needs_no_toolchain(project):
    project.write("a.c", HOST_ONLY.replace("target", "sum"))
    for flags in (["-c"], ["-c", "-MMD"], ["-E"], []):
        modules = imported(project, *project.driver(), "-fopenmp", *flags, "a.c")
        assert of_others(modules) == {"__future__"}
        assert not [name for name in modules if name.startswith(("omppd.toolchains", "omppd.targets"))]


def test_plain_kernels_need_no_front_half(gcc):
    gcc.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    modules = imported(gcc, "omppdcc", "-fopenmp", "--omppd-targets=nvptx:sm_80,amdgcn:gfx906", "-c", "a.c")
    assert "omppd.manifest" in modules
    front_half = ("omppd.syntax", "omppd.variants", "omppd.kernels", "omppd.regions", "omppd.openmp")
    assert not [name for name in modules if name.startswith(front_half)]
    assert modules.isdisjoint({"yaml", "click", "subprocess", "threading", "shutil", "tempfile", "dataclasses"})
