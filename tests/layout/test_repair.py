"""A kernel that mentions other variables on a device, or the same in another order, runs with the device's meaning."""

import pytest

from project import BOTH_GPUS, FIXTURES, NVPTX

ON_THE_DEVICE = {
    "plain": 110,
    "combined": 113,
    "collapsed": 110,
    "nested_teams": 110,
    "reduced": 440,
    "default_none": 110,
    "no_default_map": 110,
    "loop_bound": 110,
    "sections": 4,
    "clauses_reordered": 13,
    "written_on_the_device": 7,
    "nothing_on_the_host": 5,
    "variable_length": 14,
    "in_a_register": 100,
    "constants": 101,
    "scanned": 220,
    "declared_in_another_order": 12,
    "spelled_differently": 110,
    "teams_on_the_host": 110,
    "only_a_member": 4,
}
PICKS = """
    #include <stdio.h>
    #include "per.h"
    int main(int argc, char **argv) {
      int a = argc, b = 10 * argc, c = 100 * argc, r = 0;
      (void)argv, (void)a, (void)c;
      %s
      printf("%%d\\n", r);
    }
"""


def shown(output):
    return {name: int(value) for name, value in (word.split("=") for word in output.split())}


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_every_kind_of_kernel_is_repaired(project, level):
    assert (
        shown(project.result(NVPTX, level, FIXTURES / "layout/repairs.c", "-lm", "-Wno-pass-failed")) == ON_THE_DEVICE
    )


def test_repaired_kernels_link_for_gpus_and_keep_the_hosts_meaning_in_fallback(gcc):
    gcc.cc(BOTH_GPUS, "-O1", FIXTURES / "layout/repairs.c", "-o", "program")
    on_host = shown(gcc.prints(OMP_TARGET_OFFLOAD="disabled"))
    assert [on_host[name] for name in ("plain", "reduced", "sections", "written_on_the_device")] == [11, 44, 2, 70]


def test_a_target_that_agreed_with_the_host_is_repaired_too(gcc):
    kernel = """
      for (int device = 0; device < 2; device++) {
    #pragma omp target map(r) device(device)
        r = 1000 * r + PER(a, c) + b;
      }"""
    gcc.write("a.c", PICKS % kernel)
    assert gcc.result("--omppd-targets=nvptx:sm_80@cpu,amdgcn:gfx906@cpu", "-Wall", "-Wextra", "a.c") == "110011"


def test_openacc_kernels_are_repaired(gcc):
    kernels = """
    #pragma acc parallel loop reduction(+: r) copy(r)
      for (int i = 0; i < 2; i++) r += PER(a, c) + b;
    #pragma acc kernels copy(r)
      r += PER(a, c);
    #pragma acc serial copy(r)
      r += 1000 * PER(c, a);"""
    gcc.write("a.c", PICKS % kernels)
    assert gcc.result(NVPTX, "-fopenacc", "a.c") == "1320"


def test_templates_and_references_are_repaired(project):
    project.write(
        "a.cpp",
        """
        #include <cstdio>
        #include "per.h"
        template <class T> T pick(T a, const T &c) {
          T r;
        #pragma omp target map(from: r)
          r = PER(a, c);
          return r;
        }
        int main() { std::printf("%d %g\\n", pick(1, 2), pick(3., 4.5)); }
        """,
    )
    assert project.result(NVPTX, "a.cpp") == "2 4.5"


def test_a_member_that_only_the_device_uses_is_passed(gcc):
    gcc.write(
        "a.cpp",
        """
        #include "both.h"
        #include "per.h"
        struct holder {
          int member = 7;
          void show(int a) { BOTH(PER(a, member)); }
        };
        int main() { holder().show(5); }
        """,
    )
    assert gcc.result(NVPTX, "a.cpp") == "5 7"


def test_a_pack_that_only_the_device_uses_is_passed(project):
    source = """
        #include "both.h"
        #include "per.h"
        template <class... Terms> void show(Terms... terms) { BOTH(PER(1, (terms + ...))); }
        int main() { show(1, 2L, 3); }
        """
    assert project.result(NVPTX, "-std=c++17", project.write("a.cpp", source)) == "1 6"


def test_the_bounds_of_parameters_are_passed_alike(project):
    source = """
        #include <stdio.h>
        #include "per.h"
        double pick(int n, int m, double (*a)[n], double (*b)[m]) {
          double picked;
        #pragma omp target data map(a[0:2], b[0:2])
        #pragma omp target map(from: picked)
          picked = PER(a[1][1], b[1][0]);
          return picked;
        }
        int main(void) {
          double a[2][3] = {{0}, {0, 6}}, b[2][5] = {{0}, {7}};
          printf("%g", pick(3, 5, a, b));
        }
        """
    assert project.result(NVPTX, project.write("a.c", source)) == "7"


def test_a_variable_that_crosses_only_after_repair_is_checked(project):
    project.write("a.c", PICKS % "PER(int, float) d = 1;\n#pragma omp target map(from: r)\nr = PER(a + b, d);")
    assert "'d' is 'int' for host but 'float' for nvptx:sm_80@cpu [layout-mismatch]" in project.refusal(NVPTX, "a.c")


def test_a_variable_that_one_pass_lacks_is_beyond_repair(project):
    project.write("a.c", PICKS % "PER(, int own = b;)\n#pragma omp target map(from: r)\nr = PER(a, own);")
    message = project.refusal(NVPTX, "a.c")
    assert "the kernel in 'main' takes other arguments on nvptx:sm_80@cpu than on the host" in message
    assert "[capture-mismatch]" in message
    assert "the pass for host cannot take them all" in message
    assert "own" in message


def test_clauses_that_move_a_variable_differently_are_beyond_repair(gcc):
    gcc.write("a.c", PICKS % "#pragma omp target map(from: r) PER(firstprivate(b), map(b))\nr = b;")
    message = gcc.refusal(NVPTX, "a.c")
    assert "firstprivate(b)" in message.partition("the host passes")[2].partition("\n")[0]
    assert "map(tofrom: b)" in message.partition("expects")[2].partition("\n")[0]
