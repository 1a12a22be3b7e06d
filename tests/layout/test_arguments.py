"""A kernel's arguments are known by their declarations and members, and not by their names."""

import pytest

from project import BOTH_GPUS, NVPTX

VARIABLES = """
    #include <cstdio>
    #include "per.h"
    namespace cpu { int tile = 1; double table[2] = {0, 2}; int cell = 3, *cells = &cell; }
    namespace gpu { int tile = 10; double table[2] = {0, 20}; }
    namespace { int unnamed = 30; }
    struct settings { static int tile; static double table[2]; };
    int settings::tile = 40;
    double settings::table[2] = {0, 50};
    template <class T> struct traits { static int tile; };
    template <class T> int traits<T>::tile = sizeof(T);
    int depth = 60;
    struct pair { int first, second; struct { int third; } inner; int *items; };
    struct solver {
      int near = 1, gap[64] = {}, far = 70;
      int *items;
      int run(int &referred);
    };
    #define SHOW(name, clauses, ...)                            \\
      { int r = 0; PRAGMA(omp target map(r) clauses) r = __VA_ARGS__; \\
        PRAGMA(omp taskwait) std::printf(#name "=%d\\n", r); }
    int solver::run(int &referred) {
      SHOW(other_member, , PER(near, far))
      SHOW(only_member, , PER(0, far))
      SHOW(only_on_the_host, , PER(near, 71))
      SHOW(reference, , PER(0, referred))
      return 0;
    }
    int main() {
      int depth = 6, eighty = 80, items[2] = {0, 90};
      pair s = {1, 2, {3}, items};
      SHOW(other_namespace, , PER(cpu, gpu)::tile)
      SHOW(other_array, , PER(cpu, gpu)::table[1])
      SHOW(other_order, , PER(cpu::tile - gpu::tile, gpu::tile - cpu::tile))
      SHOW(in_a_task, nowait, PER(cpu, gpu)::tile)
      SHOW(no_linkage, , PER(0, unnamed))
      SHOW(static_member, , PER(cpu::tile, settings::tile))
      SHOW(static_array, , PER(0, settings::table[1]))
      SHOW(other_instance, , traits<PER(char, long)>::tile)
      SHOW(hidden_by_a_local, , PER(depth, ::depth))
      SHOW(both_depths, , PER(depth - ::depth, ::depth - depth))
      SHOW(mapped_member, map(to: s.PER(first, second)), s.PER(first, second))
      SHOW(nested_member, map(to: s.PER(first, inner.third)), s.PER(first, inner.third))
      solver().run(eighty);
    }
"""
ON_THE_DEVICE = (
    "other_namespace=10 other_array=20 other_order=9 in_a_task=10 no_linkage=30 static_member=40 static_array=50 "
    "other_instance=8 hidden_by_a_local=60 both_depths=54 mapped_member=2 nested_member=3 "
    "other_member=70 only_member=70 only_on_the_host=71 reference=80"
)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_each_variable_and_member_is_its_own_argument(project, level):
    assert project.result(NVPTX, level, "-w", project.write("a.cpp", VARIABLES)) == ON_THE_DEVICE


def test_they_are_repaired_for_gpus_too(gcc):
    gcc.cc(BOTH_GPUS, "-w", "-c", gcc.write("a.cpp", VARIABLES))


def test_namesakes_are_compared_each_with_its_own_type(project):
    source = """
        #include "per.h"
        namespace a { int x[2]; } namespace b { PER(int, float) x[2]; }
        void run() {
        #pragma omp target
          a::x[0] = b::x[0];
        }"""
    message = project.refusal(NVPTX, "-c", project.write("a.cpp", source))
    assert "'b::x[]' is 'int' for host but 'float'" in message
    assert "a::x" not in message.partition("note")[0]
    project.cc(NVPTX, "-c", "--omppd-allow=layout-mismatch:x", "a.cpp")


def test_a_member_that_is_only_renamed_is_the_same_argument(project):
    source = """
        #include <stdio.h>
        #include "per.h"
        int main(void) {
          struct { int first, PER(old, new); } s = {1, 2};
          int r;
        #pragma omp target map(from: r) map(to: s.PER(old, new))
          r = s.PER(old, new);
          printf("%d", r);
        }"""
    assert project.result(NVPTX, project.write("a.c", source)) == "2"


def test_a_mapped_item_that_a_pass_never_touches(project):
    source = """
        #include <cstdio>
        #include "per.h"
        struct grid {
          int *&rows;
          void mark() {
        #pragma omp target
            rows[2] = PER(1, 5);
          }
        };
        static void run(int *cells, int &unused) {
        #pragma omp target map(cells[0:4])
          { PER(, cells[0] = 3;) }
        #pragma omp target map(cells[0:4])
          { PER(cells[1] = 9;, ) }
        #pragma omp target map(to: unused)
          std::printf("%d ", PER(1, 2));
        }
        int main() {
          int cells[4] = {}, *rows = cells;
          run(cells, cells[3]);
        #ifndef __clang__
        #pragma omp target data map(cells)
          grid{rows}.mark();
        #else
          rows[2] = 5;
        #endif
          std::printf("%d %d %d", cells[0], cells[1], cells[2]);
        }"""
    assert project.result(NVPTX, "-w", project.write("a.cpp", source)) == "2 3 0 5"


def test_an_item_that_only_the_device_touches_is_still_compared(project):
    source = """
        #include "per.h"
        void run(PER(int, float) *cells) {
        #pragma omp target map(cells[0:4])
          { PER(, cells[0] = 3;) }
        }"""
    assert "'cells[]' is 'int' for host but 'float'" in project.refusal(NVPTX, "-c", project.write("a.c", source))


@pytest.mark.parametrize("limits", ["PER(, thread_limit(limit + 1))", "PER(thread_limit(limit + 1), )"])
def test_a_computed_thread_limit_that_one_pass_alone_has(project, limits):
    source = f"""
        #include <stdio.h>
        #include "per.h"
        int main(int argc, char **argv) {{
          int limit = argc + 1, apart = 0, combined = 0;
        #pragma omp target map(apart)
        #pragma omp teams distribute parallel for reduction(+: apart) {limits}
          for (int i = 0; i < 4; i++) apart += PER(1, 2);
        #pragma omp target teams distribute parallel for reduction(+: combined) {limits}
          for (int i = 0; i < 4; i++) combined += PER(1, 3);
          printf("%d %d", apart, combined);
        }}"""
    assert project.result(NVPTX, "-w", project.write("a.c", source)) == "8 12"


MAPPERS = """
    #include <stdio.h>
    #include "per.h"
    struct row { int *cells, *spare; };
    struct grid { int size; struct row row; };
    #pragma omp declare mapper(struct row r) map(r, ITEM)
    #pragma omp declare mapper(whole: struct grid g) map(g.size, g.row)
    int main(void) {
      int cells[32] = {1, 2, 3, 4}, r = 0;
      struct grid grid = {4, {cells, cells}};
    #pragma omp target enter data map(mapper(whole), to: grid)
    #pragma omp target map(r) map(mapper(whole), to: grid)
      r = grid.row.cells[PER(2, 3)];
      printf("%d", r);
    }"""


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("r.cells[0:PER(4,8)]", "the host maps 16 bytes of 'grid.row.cells' but nvptx:sm_80@cpu expects 32"),
        (
            "r.cells[PER(0,2):4]",
            "the host maps 'grid.row.cells' from byte 0 but nvptx:sm_80@cpu expects it from byte 8",
        ),
        ("r.PER(spare,cells)[0:4]", "expects a section of 'grid.row.cells', which the host does not map"),
    ],
)
def test_what_a_mapper_maps_is_compared(clang, item, expected):
    message = clang.refusal(NVPTX, f"-DITEM={item}", clang.write("a.c", MAPPERS))
    assert message.count(expected) == 2


def test_a_mapper_that_agrees_builds(clang):
    flags = ["-DITEM=r.cells[0:4]"]
    assert clang.result(NVPTX, *flags, clang.write("a.c", MAPPERS)) == "4"


@pytest.mark.parametrize("hidden_on", ["PER(, int tile = 7;)", "PER(int tile = 7;, )"])
@pytest.mark.parametrize("outer", [("int tile = 3;", ""), ("", "int tile = 3;")], ids=["global", "local"])
def test_a_variable_that_one_pass_hides_is_another(project, outer, hidden_on):
    source = f"""
        #include "per.h"
        {outer[0]}
        int main(void) {{
          int r; {outer[1]}
          {{
            {hidden_on}
        #pragma omp target map(from: r)
            r = tile;
          }}
          return r;
        }}"""
    message = project.refusal(NVPTX, "-w", project.write("a.c", source))
    assert "[capture-mismatch]" in message
    assert "the 'tile' of line" in message


def test_a_variable_that_each_pass_declares_in_its_own_way_is_one(project):
    source = """
        #include "both.h"
        #include "per.h"
        int main(void) {
          PER(int tile = 3;, )
          PER(, int tile = 7;)
          BOTH(tile + PER(0, 1));
        }"""
    assert project.result(NVPTX, project.write("a.c", source)) == "3 4"


def test_sections_behind_members_and_elements_are_repaired(project):
    source = """
        #include <cstdio>
        #include "per.h"
        struct holder { int *first, *second; };
        namespace all { holder one, *current = &one, several[2]; }
        int main(int count, char **) {
          int low[2] = {1, 2}, high[2] = {3, 4}, more = 10, a, b, c;
          holder *local = &all::one;
          all::one = all::several[1] = {low, high};
        #pragma omp target map(from: a) map(all::current[0:1], all::current->first[0:2])
          a = all::current->first[1] + PER(0, more);
        #pragma omp target map(from: b) map(local[0:1], local->PER(first, second)[0:2])
          b = local->PER(first, second)[1];
        #pragma omp target map(from: c) map(all::several[0:2], all::several[count].second[0:2])
          c = all::several[count].second[1] + PER(0, more);
          std::printf("%d %d %d", a, b, c);
        }"""
    assert project.result(NVPTX, "-w", project.write("a.cpp", source)) == "12 4 14"


@pytest.mark.parametrize("item", ["s.cells[PER(0, 4):2]", "s.cells[PER(1, 4)]"])
def test_another_element_of_a_member_is_refused(project, item):
    source = f"""
        #include "per.h"
        struct {{ int cells[8]; }} s;
        void run(void) {{
        #pragma omp target map({item})
          s.cells[PER(1, 4)] = 1;
        }}"""
    assert "-mismatch]" in project.refusal(NVPTX, "-c", project.write("a.c", source))
