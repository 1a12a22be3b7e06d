"""The programs of `make gpu-test`, with their real PTX interpreted under libgomp's real plugin."""

import re
import shutil

import pytest
from gpu_kit import GENERATED, PROGRAMS, SUITE, Kit, settings

from project import BOTH_GPUS, FIXTURES

SM_80 = "nvptx:sm_80"


def name_of(source):
    return source.name


def passed(project):
    tally = project.run("./run.sh").stdout.splitlines()[-1]
    return int(re.fullmatch(r"(\d+) passed, 0 failed", tally)[1])


def check_with_ptxas(project):
    """The text that the driver gets, after omppd's edits. Of an image's pieces, the rest are GCC's libraries."""
    if not shutil.which("ptxas"):
        return
    programs = [path.with_suffix("") for path in (project / "omppd").glob("*.expected")]
    texts = [piece for path in programs for piece in path.read_bytes().split(b"\0") if b".entry " in piece]
    assert len(texts) >= len(programs)
    for text in texts:
        project.run("ptxas", "-c", "-O0", "--gpu-name=sm_80", project.write("image.ptx", text), "-o", "image.cubin")


@pytest.mark.parametrize("source", PROGRAMS, ids=name_of)
def test_a_program_and_its_control(gpu, source):
    Kit(gpu, SM_80).add_program(source)
    assert passed(gpu) == (1 if "control" in settings(source) else 2)
    check_with_ptxas(gpu)


@pytest.mark.parametrize("source", PROGRAMS, ids=name_of)
def test_a_program_on_the_embedded_device(gcc, source):
    Kit(gcc, f"{SM_80}@cpu").add_program(source, with_control=False)
    assert passed(gcc) == 1


def test_initializers_under_clang(clang):
    Kit(clang, f"{SM_80}@cpu").add_program(FIXTURES / "gpu/initializers.cpp", with_control=False)
    assert passed(clang) == 1


@pytest.mark.parametrize("source", SUITE, ids=name_of)
def test_a_program_of_the_suite(gpu, source):
    Kit(gpu, SM_80).add_suite_program(source)
    assert passed(gpu) == 1
    check_with_ptxas(gpu)


@pytest.mark.parametrize(("language", "seed", "level"), GENERATED)
def test_a_generated_program(gpu, language, seed, level):
    Kit(gpu, SM_80).add_generated(language, seed, level)
    assert passed(gpu) == 1
    check_with_ptxas(gpu)


def test_a_fallback_on_the_host_is_a_failure(gpu):
    Kit(gpu, SM_80).add_program(FIXTURES / "gpu/templates.cpp")
    assert gpu.run("./run.sh", status=1, PTX_GPUS="").stdout.endswith("0 passed, 2 failed\n")


def test_the_repairs_serve_amd_and_old_ptx_too(gcc):
    gcc.cc(BOTH_GPUS, "-O2", FIXTURES / "gpu/repairs.c", "-o", "program")
    gcc.cc("--omppd-targets=nvptx:sm_53,amdgcn:gfx906", FIXTURES / "gpu/initializers.cpp", "-o", "program")
    program = (gcc / "program").read_bytes()
    assert b"omppd_launch_initializers" in program and b".alias " not in program


def test_the_interpreter_stops_at_a_hosts_pointer(gpu):
    source = "int main(int n, char **v) {\n#pragma omp target is_device_ptr(v) map(n)\n  n = !v[0];\n}\n"
    gpu.cc(f"--omppd-targets={SM_80}", gpu.write("a.c", source), "-o", "program")
    assert "an address outside the GPU's memory" in gpu.run("./program", status=1).stderr


def test_members_that_a_unit_with_no_kernel_maps(gpu):
    gpu.write(
        "series.h", "struct Series { long before; int count; char name[64]; int *items; void enter(), leave(); };\n"
    )
    gpu.write(
        "series.cpp",
        """
        #include "series.h"
        void Series::enter() {
          #pragma omp target enter data map(to: count, items[:count])
        }
        void Series::leave() {
          #pragma omp target exit data map(from: count, items[:count])
        }
        """,
    )
    gpu.write(
        "main.cpp",
        """
        #include <omp.h>
        #include <stdio.h>
        #include "series.h"
        #define SECTION(pointer, count) pointer[:count]
        template <class S> void add(S &s) {
          #pragma omp target teams distribute map(s.count, SECTION(s.items, s.count))
          for (int i = 0; i < s.count; i++) s.items[i] += 10;
        }
        int main() {
          int items[] = {1, 2};
          Series series{0, 2, "", items};
          series.enter();
          add(series);
          printf("%d ", items[1]);
          series.leave();
          printf("%d %d %d", items[1], series.items == items, omp_target_is_present(&series.items, 0));
        }
        """,
    )
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(f"--omppd-targets={targets}", "series.cpp", "main.cpp") == "2 12 1 0"


def test_members_of_members_and_of_what_is_no_member(gpu):
    source = """
        #include <stdio.h>
        struct Inner { int count, *items; long gap; int *others; };
        struct Outer { double before; Inner inner; int last, *own; void show(); };
        int items[] = {1, 2, 3}, others[] = {10, 20};
        Inner global{2, items};
        void Outer::show() {
          Outer(local);
          local = *this;
          Outer(*p) = &local;
          int sum = 0;
          #pragma omp target teams distribute parallel for map(p->inner.count, p->inner.items[:3]) reduction(+: sum)
          for (int i = 0; i < p->inner.count; i++) sum += p->inner.items[i]++;
          #pragma omp target map(p->inner.others[:2], p->last, p->own[:2], p->inner.count, p->inner.items[:3], sum)
          sum += p->inner.others[1] + p->last + p->own[0] + p->inner.items[0] + p->inner.count--;
          #pragma omp target enter data map(to: p->inner.count, p->inner.items)
          #pragma omp target enter data map(to: p->inner.items[:3])
          #pragma omp target map(p->inner.count, p->inner.items[:3])
          p->inner.items[2] += p->inner.count;
          #pragma omp target exit data map(from: p->inner.items[:3])
          #pragma omp target exit data map(from: p->inner.count, p->inner.items)
          #pragma omp target map(local.last, local.own[:2], global.count, global.items[:3], sum)
          sum += local.last * local.own[1] + global.count * global.items[2];
          printf("%d %d", sum, local.inner.count);
        }
        int main() { Outer{0, {3, items, 0, others}, 5, others}.show(); }
        """
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(f"--omppd-targets={targets}", gpu.write("a.cpp", source)) == "158 2"


def test_openacc_updates_a_declared_variable(gpu):
    gpu.write(
        "send.c",
        """
        extern int count, cells[2];
        #pragma acc declare create(count, cells)
        void send(void) {
          #pragma acc update device(count, cells) if(count)
        }
        """,
    )
    source = """
        #include <stdio.h>
        int count, cells[2], rest[2];
        struct { int member; } whole = {1};
        #pragma acc declare create(count, cells, rest) copyin(whole)
        void send(void);
        #pragma acc routine seq
        void add(void) { whole.member += count + 10 * cells[1] + 100 * rest[1]; }
        int main(void) {
          count = 2, cells[1] = 3, rest[1] = 4, whole.member = 5000;
          send();
          #pragma acc update device(whole, rest[1:1])
          #pragma acc parallel num_gangs(1)
          add();
          #pragma acc update self(whole)
          printf("%d", whole.member);
        }
        """
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(f"--omppd-targets={targets}", "-fopenacc", gpu.write("a.c", source), "send.c") == "5432"


def test_members_on_which_plain_gcc_crashes(gpu):
    source = """
        #include <stdio.h>
        struct series { int *items; char name[64]; int count; };
        int main(void) {
          struct series *s = &(struct series){(int[]){3, 4}, "", 2};
          #pragma omp target data map(s->count, s->items[:s->count])
          #pragma omp target
          s->items[1] += s->count;
          printf("%d", s->items[1]);
        }
        """
    assert gpu.result(f"--omppd-targets={SM_80}", gpu.write("a.c", source)) == "6"


def test_members_of_members_behind_a_pointer(gpu):
    source = """
        #include <stdio.h>
        struct outer { char name[64]; int step; struct { int unused, count; } in; int items[4]; };
        int main(void) {
          struct outer *one = &(struct outer){"", 1, {5, 8}, {1, 2, 3, 4}}, *two = &(struct outer){"", 20, {0, 30}};
          #pragma omp target map(one->step, one->in.count, two->in.count, two->step)
          one->in.count += one->step, two->step += two->in.count;
          #pragma omp target teams distribute map(one->step, one->items[:4], one->in.count)
          for (int i = 0; i < 4; i++) one->items[i] += one->step + one->in.count;
          printf("%d %d %d", one->in.count, two->step, one->items[3]);
        }
        """
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(f"--omppd-targets={targets}", gpu.write("a.c", source)) == "9 50 14"


def test_a_recursive_function_that_returns_a_struct(gpu):
    source = """
        #include "both.h"
        typedef struct { int items[20]; } row;
        __attribute__((noinline)) row multiples(int n) {
          row own;
          for (int i = 0; i < 20; i++) own.items[i] = i * n;
          if (n <= 3) return own;
          row inner = multiples(n - 1);
          inner.items[2]++;
          return inner;
        }
        #pragma omp declare target(multiples)
        int main(void) { BOTH(multiples(5).items[2]); }
        """
    assert gpu.result(f"--omppd-targets={SM_80}", "-O2", gpu.write("a.c", source)) == "8 8"
    gpu.write("omppd/program", (gpu / "program").read_bytes())
    gpu.write("omppd/program.expected", "")
    check_with_ptxas(gpu)


def test_assert_in_an_openacc_kernel(gpu):
    source = """
        #include <assert.h>
        #include <stdio.h>
        int main(int count, char **words) {
          int twice = 0;
          #pragma acc parallel copyout(twice) num_gangs(1)
          { assert(count == 1); twice = 2 * count; }
          printf("%d\\n", twice);
        }
        """
    for name, targets in (("a.c", "nvptx:sm_80"), ("a.cpp", "nvptx@cpu")):
        assert gpu.result(f"--omppd-targets={targets}", "-fopenacc", gpu.write(name, source)) == "2"


def test_new_that_is_aligned_or_does_not_throw(gpu):
    source = """
        #include <new>
        #include "both.h"
        struct alignas(256) Line { int first = 3; };
        int misplaced() {
          Line *one = new Line, *two = new Line[2];
          int result = (long)one % 256 + (long)two % 256 + two[1].first;
          delete one, delete[] two;
          return result;
        }
        int main() { BOTH(misplaced()); BOTH(*new (std::nothrow) int(4)); }
        """
    assert gpu.result("--omppd-targets=nvptx:sm_80", gpu.write("a.cpp", source)) == "3 3 4 4"
