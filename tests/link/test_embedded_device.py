"""The embedded device behaves as a device does."""

import re
import shutil

import pytest

from project import NVPTX, per_target

CPU = "--omppd-targets=cpu"
HEADERS = "#include <omp.h>\n#include <stdio.h>\n#include <stdlib.h>\n"


def test_device_memory_routines(project):
    project.write(
        "a.c",
        HEADERS,
        """
        int main(void) {
          int host = omp_get_initial_device(), from[4] = {1, 2, 3, 4}, back[4] = {0}, alias[4];
          int *memory = omp_target_alloc(sizeof from, 0);
          omp_target_memcpy(memory, from, sizeof from, 0, 0, 0, host);
          #pragma omp target is_device_ptr(memory)
          memory[2] *= 10;
          omp_target_memcpy(back, memory, 8, 0, 8, host, 0);
          printf("%d %d %d\\n", back[0], back[1], omp_target_is_present(from, 0));
          omp_target_associate_ptr(alias, memory, sizeof alias, 0, 0);
          #pragma omp target update from(alias)
          printf("%d %d\\n", omp_target_is_present(alias, 0), alias[2]);
          omp_target_disassociate_ptr(alias, 0);
          omp_target_free(memory, 0);
        }
        """,
    )
    assert project.result(CPU, "a.c") == "30 4 0 1 30"


def test_a_program_without_kernels_sees_the_device(gcc):
    gcc.write(
        "a.c",
        HEADERS,
        """
        int main(void) {
          int x = 1;
          #pragma omp target enter data map(to: x)
          x = 2;
          #pragma omp target exit data map(from: x)
          printf("%d\\n", x);
        }
        """,
    )
    assert gcc.result(CPU, "a.c") == "1"


def test_each_device_has_its_number_and_its_own_variables(gcc):
    gcc.write(
        "a.c",
        HEADERS,
        """
        int count = 100;
        #pragma omp declare target to(count)
        int main(void) {
          for (int device = 0; device <= omp_get_num_devices(); device++) {
            int number, is_initial, seen;
            #pragma omp target device(device) map(from: number, is_initial, seen)
            number = omp_get_device_num(), is_initial = omp_is_initial_device(), seen = count += device + 1;
            printf("%d %d %d,\\n", number, is_initial, seen);
          }
          int x = 5, y = 0, *first = omp_target_alloc(4, 0), *second = omp_target_alloc(4, 1);
          omp_target_memcpy(first, &x, 4, 0, 0, 0, omp_get_initial_device());
          #pragma omp target device(0) is_device_ptr(first)
          ++*first;
          omp_target_memcpy(&y, first, 4, 0, 0, omp_get_initial_device(), 0);
          printf("%d %d\\n", y, first != second);
        }
        """,
    )
    gcc.cc("-O2", "--omppd-targets=nvptx@cpu,cpu,amdgcn@cpu", "a.c", "-o", "program")
    (gcc / "elsewhere").mkdir()
    shutil.move(gcc / "program", gcc / "elsewhere/program")
    assert gcc.prints("elsewhere/program") == "0 0 101, 1 0 102, 2 0 103, 3 1 104, 6 1"


def test_the_embedded_device_beside_a_real_gpu(gcc, spy):
    gcc.write(
        "a.c",
        HEADERS,
        """
        int main(void) {
          for (int device = 0; device < omp_get_num_devices(); device++) {
            #pragma omp target device(device)
            printf("ran on %d\\n", omp_get_device_num());
          }
        }
        """,
    )
    gcc.cc("--omppd-targets=nvptx:sm_80,cpu", "a.c", "-o", "program")
    assert spy.events("nvptx gcn") == ["launch main 1", "ran on 1"]
    assert spy.events("") == ["ran on 0"]


def test_teams_threads_and_tasks(project):
    project.write(
        "a.c",
        HEADERS,
        """
        int main(void) {
          int teams = 0, limit = 0, sum = 0, chained = 1, nested = 0;
          #pragma omp target teams num_teams(2) thread_limit(1) reduction(+: sum) map(sum, teams, limit)
          #pragma omp distribute parallel for reduction(+: sum)
          for (int i = 0; i < 100; i++) {
            sum += i;
            if (!i) teams = omp_get_num_teams(), limit = omp_get_thread_limit();
          }
          #pragma omp parallel num_threads(3)
          #pragma omp single
          {
            #pragma omp target map(chained) nowait depend(out: chained)
            chained += 1;
            #pragma omp target map(chained) nowait depend(inout: chained)
            chained *= 10;
            #pragma omp taskwait
            nested = omp_get_num_threads();
          }
          printf("%d %d %d %d %d %d\\n", teams, limit, sum, chained, nested, omp_get_num_teams());
        }
        """,
    )
    assert project.result(CPU, "-O2", "a.c") == "2 1 4950 20 3 1"


def test_a_thread_limit_on_target_itself(gcc):
    gcc.write(
        "a.c",
        HEADERS,
        """
        int main(void) {
          int threads = 0, level = -1;
          #pragma omp parallel num_threads(2)
          #pragma omp single
          #pragma omp target device(0) map(threads, level) thread_limit(3)
          #pragma omp parallel num_threads(8)
          #pragma omp single
          threads = omp_get_num_threads(), level = omp_get_level();
          printf("%d %d\\n", threads, level);
        }
        """,
    )
    assert gcc.result(CPU, "a.c") == "3 1"


LINKED = """
    {storage} int data[3] = {{{first}}};
    #pragma omp declare target link(data)
    #pragma omp declare target
    static int peek(void) {{ return data[0]++; }}
    #pragma omp end declare target
    int {name}(void) {{
      int seen;
      data[0] *= 2;
      #pragma omp target map(data) map(from: seen)
      seen = peek() + MARK;
      return seen * 100 + data[0];
    }}
    """


def test_link_variables_static_or_not(gcc):
    differs = per_target("#define MARK 2", "#define MARK 1")
    for suffix in ("c", "cpp"):
        sources = [
            gcc.write(f"one.{suffix}", LINKED.format(storage="static", first=1, name="one").replace("MARK", "0")),
            gcc.write(f"two.{suffix}", differs, LINKED.format(storage="static", first=2, name="two")),
            gcc.write(f"three.{suffix}", differs, LINKED.format(storage="", first=3, name="three")),
            gcc.write(
                f"main.{suffix}",
                HEADERS,
                'int one(), two(), three();\nint main() { printf("%d %d %d", one(), two(), three()); }',
            ),
        ]
        assert gcc.result(NVPTX, "-O2", "-rdynamic", *sources) == "203 605 807"
    gcc.write("pair.c", LINKED.format(storage="static", first=1, name="one").replace("int data", "int MARK, data"))
    assert "on the static variable 'data' [unsupported]" in gcc.refusal(NVPTX, "-c", "pair.c")


def test_cxx_constructors_run_once_and_inline_variables_are_the_devices_own(project):
    project.write("shared.h", "inline int shared = 1;\n#pragma omp declare target(shared)\n")
    project.write("b.cpp", '#include "shared.h"\nvoid add() {\n#pragma omp target\nshared += 10;\n}\n')
    project.write(
        "a.cpp",
        """
        #include <iostream>
        #include <string>
        #include "shared.h"
        static std::string greeting = (std::cout << "once ", "text");
        void add();
        int main() {
          add();
          int seen;
          #pragma omp target map(from: seen)
          { int *heap = new int(shared); seen = *heap; delete heap; }
          std::cout << seen << ' ' << shared << ' ' << greeting;
        }
        """,
    )
    assert project.result(CPU, "-std=c++17", "a.cpp", "b.cpp") == "once 11 1 text"


def test_a_host_variable_that_a_device_function_uses_is_refused(gcc):
    gcc.write(
        "other.c",
        "static int state;\n",
        "#pragma omp declare target to(state)\nvoid other(void) {\n#pragma omp target\nstate++;\n}\n",
    )
    gcc.write(
        "a.c",
        "static int state;\nvoid step(void) { state++; }\n",
        "int main(void) {\n#pragma omp target\nstep();\nreturn state;\n}\n",
    )
    assert "a.c:6:8: error: a function that runs on cpu uses the variable 'state'" in gcc.refusal(CPU, "a.c", "other.c")


OVERRUN = """
    int main(int count, char **arguments) {
      int *data = calloc(64, sizeof *data), big = 2147483646;
      #pragma omp target map(data[:16])
      data[count > 1 ? 26 : 15] = big + count;
      free(data);
    }
    """


@pytest.mark.parametrize("shape", ["thread_limit(1)", "num_teams(2) thread_limit(3)", "dist_schedule(static, 16)"])
def test_chunks_of_one_iteration_cover_the_loop(project, shape):
    source = f"""
        #include <stdio.h>
        int main(void) {{
          int runs[100] = {{0}}, last = 0, right = 0;
          for (int turn = 0; turn < 100; turn++) {{
        #pragma omp target teams distribute parallel for schedule(static, 1) lastprivate(last) map(last) {shape}
            for (int i = 0; i < 100; i++) runs[i]++, last = i;
        #pragma omp target teams distribute parallel for simd schedule(simd: static, 1) {shape}
            for (int i = 0; i < 100; i++) runs[i]++;
          }}
          for (int i = 0; i < 100; i++) right += runs[i] == 200;
          printf("%d %d", right, last);
        }}
        """
    assert project.result(CPU, project.write("a.c", source)) == "100 99"


def test_host_code_may_have_threadprivate_variables_and_resolvers(project):
    source = """
        #include "both.h"
        int seed = 5;
        #pragma omp threadprivate(seed)
        static int four(void) { return 4; }
        static int (*pick(void))(void) { return four; }
        int picked(void) __attribute__((ifunc("pick")));
        int main(void) { int sum = seed + picked(); BOTH(sum); }
        """
    for level in ("-O0", "-O2"):
        assert project.result(CPU, level, project.write("a.c", source)) == "9 9"


def test_thread_sanitizer_sees_the_order_of_host_and_device(gcc):
    gcc.write("a.c", '#include "both.h"\nint main(void) { BOTH(7); BOTH(8); }\n')
    gcc.cc(CPU, "-fsanitize=thread", "a.c", "-o", "program")
    # Its memory must lie at fixed addresses, which a kernel's widest randomisation may take.
    result = gcc.run("setarch", "-R", "./program")
    assert (result.stdout.split(), result.stderr) == (["7", "7", "8", "8"], "")


def test_sanitizers_watch_device_code(gcc):
    gcc.write("a.c", HEADERS, OVERRUN)
    gcc.cc(CPU, "-g", "-fsanitize=address,undefined", "a.c", "-o", "program")
    assert gcc.run("./program").stderr == ""
    report = gcc.run("./program", "overrun", status=1).stderr
    assert "a.c:7:" in report and "signed integer overflow" in report
    assert "heap-buffer-overflow" in report and "in main._omp_fn.0" in report


def test_a_sanitizers_own_data_may_go_to_a_kernels_threads(gcc):
    source = """
        #pragma omp declare target
        int twice(int x) { return 2 * x; }
        #pragma omp end declare target
        int main(void) {
          int all[9] = {0};
          #pragma omp target teams distribute parallel for map(all)
          for (int i = 0; i < 9; i++) if (i % 3 == 0) all[i] = twice(i);
          printf("%d", all[3]);
        }
        """
    assert gcc.result(CPU, "-fsanitize=undefined", gcc.write("a.c", HEADERS, source)) == "6"


def test_coverage_counts_the_host(gcc):
    gcc.write("a.c", HEADERS, OVERRUN)
    gcc.cc(CPU, "--coverage", "-c", "a.c")
    assert gcc.result("--coverage", "a.o") == ""
    assert re.search(r" 1: +8: +free", gcc.run("gcov", "-t", "a.c").stdout)


def test_requirements(gcc, gcc_major):
    kernel = """
        int main(void) {
          int *data = calloc(1, sizeof *data);
          #pragma omp target
          *data = 5 + omp_is_initial_device();
          printf("%d", *data);
        }
        """
    gcc.write("shared.c", "#pragma omp requires unified_shared_memory\n", HEADERS, kernel)
    gcc.write("self.c", "#pragma omp requires self_maps\n", HEADERS, kernel)
    if gcc_major >= 13:
        assert gcc.result(CPU, "shared.c") == "5"
    else:
        assert "'unified_shared_memory' clause on 'requires' directive not supported" in gcc.refusal(CPU, "shared.c")
    assert ("cannot give 'self_maps'" if gcc_major >= 15 else "self.c:1:") in gcc.refusal(CPU, "self.c")


@pytest.mark.parametrize("flags", [["-O2"], ["--omppd-sanitize"]])
def test_a_kernel_gets_all_the_teams_that_it_asks_for(project, flags):
    project.write(
        "a.c",
        HEADERS,
        """
        int main(void) {
          static int visits[1000], owners[2500];
          int teams = 0, visited = 0, in_place = 0, sum = 0, last = -1, few = 0;
          #pragma omp target teams num_teams(1000) reduction(+: teams) map(teams, visits)
          {
            teams += omp_get_num_teams() == 1000;
            #pragma omp parallel
            if (omp_get_thread_num() == omp_get_num_threads() - 1) visits[omp_get_team_num()]++;
          }
          for (int i = 0; i < 1000; i++) visited += visits[i] == 1;
          #pragma omp target teams distribute parallel for num_teams(1000) dist_schedule(static, 2) \\
                             reduction(+: sum) lastprivate(last) map(owners, sum, last)
          for (int i = 0; i < 2500; i++) owners[i] = omp_get_team_num(), sum += i, last = i;
          for (int i = 0; i < 2500; i++) in_place += owners[i] == i / 2 % 1000;
          #pragma omp target teams distribute num_teams(1000) reduction(+: few) map(few)
          for (unsigned long i = 0; i < 10; i++) few += i;
          printf("%d %d %d %d %d %d\\n", teams, visited, in_place, sum, last, few);
          #pragma omp target teams num_teams(2)
          if (!omp_get_team_num()) printf("%d\\n", omp_get_num_teams());
        }
        """,
    )
    assert project.result(CPU, *flags, "a.c") == "1000 1000 2500 3123750 2499 45 2"


def test_many_teams_each_get_the_threads_that_the_environment_allows(project):
    project.write(
        "a.c",
        HEADERS,
        """
        int main(void) {
          int threads = 0;
          #pragma omp target teams num_teams(40) thread_limit(8) reduction(+: threads) map(threads)
          #pragma omp parallel reduction(+: threads)
          threads++;
          printf("%d\\n", threads);
        }
        """,
    )
    project.environment["OMP_NUM_THREADS"] = "16"
    assert project.result(CPU, "a.c") == "320"


def test_a_program_without_openmp_opens_a_library_again(project):
    project.write(
        "count.c",
        """
        int calls = 10;
        #pragma omp declare target to(calls)
        int count(void) {
          int result;
          #pragma omp target map(from: result)
          result = ++calls;
          return result;
        }
        """,
    )
    project.write(
        "loader.c",
        """
        #include <dlfcn.h>
        #include <stdio.h>
        int main(void) {
          for (int i = 0; i < 3; i++) {
            void *library = dlopen("./libcount.so", RTLD_NOW);
            printf("%d\\n", ((int (*)(void))dlsym(library, "count"))());
            dlclose(library);
          }
        }
        """,
    )
    project.cc(CPU, "-fPIC", "-shared", "count.c", "-o", "libcount.so")
    project.run(project.compiler.c, "loader.c", "-o", "program")
    assert project.prints() == "11 11 11"
