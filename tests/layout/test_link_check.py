"""Units that are each sound alone, and disagree with one another on a device."""

import pytest

from project import BOTH_GPUS, NVPTX

CELL = """
    struct cell {
    #if defined TUNED && defined __nvptx__
      int pad;
    #endif
      int value;
    };
    #pragma omp declare target
    int read_cell(const struct cell *);
    extern struct cell shared;
    #pragma omp end declare target
"""
CALLEE = '#include "cell.h"\nint read_cell(const struct cell *c) { return c->value; }\n'
CALLER = """
    #include "both.h"
    #include "cell.h"
    static int own_cell(void) { struct cell c = {0}; c.value = 7; return read_cell(&c); }
    int main(void) { BOTH(own_cell()); }
"""
# The same units, with nothing in them that depends on the target.
ONE_LAYOUT = CELL.replace("defined TUNED && defined __nvptx__", "0")


@pytest.fixture
def units(project):
    project.write("cell.h", CELL)
    project.write("once/cell.h", ONE_LAYOUT)
    for folder in (".", "once"):
        project.write(f"{folder}/callee.c", CALLEE)
        project.write(f"{folder}/caller.c", CALLER)
    return project


def test_a_type_that_stays_on_the_device_may_differ_if_every_unit_agrees(units):
    assert units.result(NVPTX, "-w", "-DTUNED", "caller.c", "callee.c") == "7 7"


def test_a_callee_built_with_other_macros_is_refused_wherever_it_is_kept(units):
    units.cc(NVPTX, "-c", "caller.c")
    units.cc(NVPTX, "-DTUNED", "-fPIC", "-c", "callee.c")
    units.run("ar", "rcs", "libcell.a", "callee.o")
    units.cc("-shared", "callee.o", "-o", "libcell.so")
    for holder, name in (("callee.o",) * 2, ("libcell.a", "libcell.a(callee.o)"), ("./libcell.so",) * 2):
        message = units.refusal("caller.o", holder)
        assert f"'struct cell' differs between {name} and caller.o [layout-mismatch]" in message
        assert f"on nvptx:sm_80@cpu through 'read_cell', which {name} defines and caller.o uses" in message
    units.cc("--omppd-allow=layout-mismatch:cell", "caller.o", "callee.o")


@pytest.mark.parametrize(("tuned", "plain"), [("callee", "caller"), ("caller", "callee")])
def test_a_unit_that_compiled_once_has_the_hosts_layouts(units, tuned, plain):
    units.cc(NVPTX, "-DTUNED", "-c", f"{tuned}.c")
    units.cc(NVPTX, "-I.", "-c", f"once/{plain}.c")
    assert "'struct cell' differs between callee.o and caller.o" in units.refusal("caller.o", "callee.o")


@pytest.mark.parametrize("suffix", [".c", ".cpp"])
def test_a_function_that_only_the_device_calls_is_checked(units, suffix):
    units.write(f"caller{suffix}", '#include "per.h"\n', CALLER.replace("read_cell(&c)", "PER(c.value, read_cell(&c))"))
    units.write(f"once/callee{suffix}", CALLEE)
    units.cc(NVPTX, "-c", f"once/callee{suffix}")
    units.cc(NVPTX, "-c", f"caller{suffix}")
    assert units.result("caller.o", "callee.o", cxx=True) == "7 7"
    units.cc(NVPTX, "-DTUNED", "-c", f"caller{suffix}")
    assert "'struct cell' differs between callee.o and caller.o" in units.refusal("caller.o", "callee.o", cxx=True)


def test_a_variable_that_only_devices_have(project):
    on_device = """
        #include "both.h"
        #include "per.h"
        #ifdef __nvptx__
        #pragma omp declare target
        %s
        #pragma omp end declare target
        #endif
    """
    project.write("table.c", on_device % "short table[] = {3, 4};")
    project.write("main.c", on_device % "extern ELEMENT table[2];", "int main(void) { BOTH(PER(0, table[1])); }\n")
    assert project.result(NVPTX, "-w", "-DELEMENT=short", "main.c", "table.c") == "0 4"
    message = project.refusal(NVPTX, "-DELEMENT=int", "main.c", "table.c")
    assert "'table[]' is 'short" in message
    assert "for table.c but 'int' for main.c [layout-mismatch]" in message


def test_only_the_gpu_that_disagrees_is_named(gcc):
    gcc.write("cell.h", CELL)
    gcc.cc(BOTH_GPUS, "-c", gcc.write("caller.c", CALLER))
    gcc.cc(BOTH_GPUS, "-DTUNED", "-c", gcc.write("callee.c", CALLEE))
    message = gcc.refusal("caller.o", "callee.o")
    assert "on nvptx:sm_80 through 'read_cell'" in message
    assert "amdgcn" not in message
