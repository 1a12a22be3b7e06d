"""Faults of Clang's own offloading, which omppd cures for plain kernels too."""

import shutil

from project import NVPTX, per_target

CPU = "-fopenmp-targets=x86_64-pc-linux-gnu"
PLAIN = '#include "both.h"\nint main(void) { BOTH(6 * 7); }\n'
SHIFT = """
    static inline int shift(int x) {
    #pragma omp target map(tofrom: x)
      x += STEP;
      return x;
    }
"""


def test_clangs_own_flag_gives_its_cpu_device_with_no_library_path(clang):
    clang.write("a.c", "#include <omp.h>\n", PLAIN.replace("6 * 7", "omp_is_initial_device()"))
    assert clang.result(CPU, "-Wall", "-Werror", "a.c") == "1 0"


def test_a_kernel_from_a_pipe_or_a_vanished_source_is_found(clang):
    clang.cc(CPU, "-I.", "-x", "c", "-c", "-", "-o", "piped.o", stdin=PLAIN)
    assert clang.result("piped.o") == "42 42"
    clang.cc(CPU, "-E", clang.write("a.c", PLAIN), "-o", "a.i")
    (clang / "a.c").unlink()
    assert clang.result(CPU, "a.i") == "42 42"


def test_a_copy_of_the_source_gives_the_same_object(clang):
    clang.cc(CPU, "-g", "-c", clang.write("a.c", PLAIN))
    first = (clang / "a.o").read_bytes()
    (clang / "a.c").rename(clang / "old.c")
    shutil.copy(clang / "old.c", clang / "a.c")
    clang.cc(CPU, "-g", "-c", "a.c")
    assert (clang / "a.o").read_bytes() == first


def test_static_kernels_of_one_header_stay_apart(clang):
    clang.write("shift.h", SHIFT)
    clang.write("one.c", '#define STEP 10\n#include "shift.h"\nint one(void) { return shift(1); }\n')
    clang.write("two.c", '#define STEP 20\n#include "shift.h"\n#include <stdio.h>\nint one(void);\n')
    clang.write("two.c", (clang / "two.c").read_bytes(), 'int main(void) { printf("%d %d", one(), shift(1)); }\n')
    assert clang.result(CPU, "one.c", "two.c") == "11 21"


def test_the_dependency_file_lists_every_pass(clang):
    for name in ("host", "nvidia", "amd"):
        clang.write(f"{name}.h", "")
    branches = '#if defined __NVPTX__\n#include "nvidia.h"\n#elif defined __AMDGCN__\n#include "amd.h"\n'
    clang.write("a.c", branches, '#else\n#include "host.h"\n#endif\n', PLAIN)
    clang.cc("--offload-arch=sm_80,gfx90a", "-nogpulib", "-nogpuinc", "-foffload-lto", "-MMD", "-c", "a.c")
    listed = (clang / "a.d").read_text().split()
    assert {"host.h", "nvidia.h", "amd.h", "both.h"} <= set(listed)
    assert not [word for word in listed if word.startswith("<")]


def test_unused_and_repeated_archive_members_stay_out(clang):
    declared = "#pragma omp declare target\n{}\n#pragma omp end declare target\n"
    clang.write("used.c", declared.format("int value(void) { return 5; }"))
    clang.write("unused.c", declared.format("int absent(void); int other(void) { return absent(); }"))
    clang.write("main.c", declared.format("int value(void);"), PLAIN.replace("6 * 7", "value()"))
    clang.cc(CPU, "-c", "used.c", "unused.c", "main.c")
    clang.run("ar", "rcs", "libparts.a", "unused.o", "used.o")
    assert clang.result("main.o", "-L.", "-lparts", "-lparts") == "5 5"


def test_a_gpu_pass_keeps_the_hosts_isa_macros(clang):
    clang.write("a.c", "#ifndef __AVX2__\n#error lost\n#endif\n", PLAIN)
    assert clang.cc("-mavx2", "--offload-arch=gfx90a", "-nogpulib", "-nogpuinc", "-c", "a.c").stderr == ""


def test_arguments_in_another_order_of_use_reach_the_right_parameters(clang):
    clang.write(
        "bound.h",
        per_target("#define FIRST low\n#define LAST high", "#define FIRST (high * 0 + low)\n#define LAST high"),
    )
    clang.write(
        "a.c",
        """
        #include <stdio.h>
        #include "bound.h"
        int main(int argc, char **argv) {
          int low = argc, high = 4 * argc, sum = 0;
        #pragma omp target teams distribute parallel for reduction(+: sum)
          for (int i = FIRST; i < LAST; i++) sum += 10 * i + low;
          printf("%d", sum);
        }
        """,
    )
    assert clang.result(NVPTX, "a.c") == "63"


def test_a_variable_that_only_the_host_declares_does_not_stop_the_image_loading(clang):
    declared = "#pragma omp declare target\nint counters[4];\n#pragma omp end declare target\n#define N 1"
    clang.write("a.c", per_target("#define N 2", declared), PLAIN.replace("6 * 7", "N"))
    assert clang.result(NVPTX, "a.c") == "1 2"


def test_an_indirect_function_is_found_wherever_each_pass_defines_it(clang):
    clang.write(
        "a.c",
        """
        #include "both.h"
        #ifdef __nvptx__
        int pick(void) { return 2; }
        #else
        int pick(void) { return 1; }
        #endif
        #pragma omp declare target to(pick) indirect
        int main(void) { int (*pointer)(void) = pick; BOTH(pointer() > 0); }
        """,
    )
    assert clang.result(NVPTX, "a.c") == "1 1"


def test_a_function_for_devices_only_does_not_trouble_the_check(clang):
    clang.write(
        "a.c",
        """
        #include "both.h"
        int pick(void);
        #pragma omp declare target to(pick) device_type(nohost)
        int for_the_host(void) { return 1; }
        #pragma omp declare variant(for_the_host) match(device={kind(host)})
        int pick(void) { return 2; }
        int main(void) { BOTH(pick()); }
        """,
    )
    assert clang.result(NVPTX, "a.c") == "1 2"


def test_a_run_time_condition_of_a_metadirective_is_obeyed(clang):
    clang.write(
        "a.c",
        """
        #include <omp.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
          int threads = 0;
        #pragma omp metadirective when(user={condition(argc == 1)}: parallel num_threads(2)) default()
          if (omp_get_thread_num() == 0) threads = omp_get_num_threads();
          printf("%d", threads);
        }
        """,
    )
    assert clang.result("a.c") == "2"


def test_a_header_has_the_same_name_in_every_pass(clang):
    clang.write("sub/n.h", per_target("#define N 2", "#define N 1"), "enum { LENGTH = sizeof __FILE__ };\n")
    clang.write("a.c", '#include "sub/n.h"\n', PLAIN.replace("6 * 7", "100 * sizeof __FILE__ + LENGTH"))
    expected = 100 * len("a.c\0") + len("./sub/n.h\0")
    assert clang.result(NVPTX, "a.c") == f"{expected} {expected}"


def test_a_unit_in_which_nothing_can_differ_is_neither_lowered_nor_checked(clang):
    clang.write("a.c", PLAIN)
    plan = clang.cc(CPU, "--omppd-plan", "-c", "a.c").stdout
    assert "the compiler's own passes" in plan
    assert "a.c: check" not in plan
    said = clang.cc(CPU, "-v", "-MMD", "-c", "a.c").stderr
    assert "pass.i" not in said
    assert (clang / "a.d").read_text().replace("\\", "").split() == ["a.o:", "a.c", "both.h"]
    assert "main" in clang.run("omppd", "inspect", "a.o").stdout
    assert clang.result("a.o") == "42 42"


def test_a_function_of_a_plain_unit_reads_a_table(clang):
    table = "static const int table[] = {6, 7};\nstatic int at(int i) { return table[i]; }\n"
    clang.write("a.c", table, PLAIN.replace("6 * 7", "at(0) * at(1)"))
    assert clang.result(CPU, "a.c") == "42 42"


def test_functions_that_only_a_gpus_pass_declares_may_be_nested(clang):
    calls = "__nv_sqrt(__nv_cbrt(__nv_tan(__nv_cos(__nv_exp2(__nv_floor(x))))))"
    regions = per_target(f"#define CURVE(x) {calls}", "#define CURVE(x) x")
    clang.write("a.cpp", "#include <cmath>\n", regions, PLAIN.replace("6 * 7", "CURVE(2)"))
    assert clang.cc("--offload-arch=sm_80", "-nogpulib", "-c", "a.cpp").stderr == ""


def test_a_specialised_constant_that_another_unit_defines_for_devices(clang):
    clang.write("table.h", "template <class T> struct Table { static const T all[2]; };\n")
    definition = "template <> const float Table<float>::all[2] = {1, 3};"
    clang.write(
        "table.cpp", f'#include "table.h"\n#pragma omp declare target\n{definition}\n#pragma omp end declare target\n'
    )
    user = """
        #include <cstdio>
        #include "table.h"
        template <> const float Table<float>::all[2];
        template <class T> T second() {
          Table<T> table;
          T found = 0;
          #pragma omp target map(from: found)
          found = table.all[1];
          return found;
        }
        int main() { std::printf("%g", second<float>()); }
        """
    assert clang.result(NVPTX, clang.write("user.cpp", user), "table.cpp") == "3"
