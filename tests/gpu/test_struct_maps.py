"""A struct behind a pointer, mapped whole with what its members point to. Plain GCC 12 fails on each of these."""

import pytest

from project import NVPTX

SM_80 = "--omppd-targets=nvptx:sm_80"
START = """
    #include <stdio.h>
    typedef struct { int count, *items, *order; struct { int *marks; } inner; } list;
    int items[] = {1, 2, 3}, order[] = {2, 0, 1}, marks[] = {10, 20};
    list whole = {3, items, order, {marks}}, *global = &whole;
    """


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_a_kernel_maps_a_struct_and_its_sections(gpu, name):
    source = """
        static int total(list *l) {
          int sum = 0;
          #pragma omp target map(to: l[:1], l->items[:3], l->order[:3]) map(sum)
          sum += l->items[l->order[0]] * l->count;
          #pragma omp target teams distribute parallel for map(to: l->items[:3], l[0]) reduction(+: sum)
          for (int i = 0; i < l->count; i++) sum += 10 * l->items[i];
          return sum;
        }
        int main(void) {
          printf("%d ", total(global));
          #pragma omp target map(global->inner.marks[:2], global[:1])
          global->inner.marks[1] += global->count++;
          printf("%d %d %d", marks[1], whole.count, whole.inner.marks == marks);
        }
        """
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(targets, gpu.write(name, START, source)) == "69 23 4 1"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_a_data_region_maps_a_struct_and_its_sections(gpu, name):
    source = """
        #include <omp.h>
        static void change(list *l, int is_wanted) {
          #pragma omp target data map(l[:1], l->items[:3]) map(to: l->order[:3]) if(is_wanted)
          {
            printf("%d ", omp_target_is_present(l, 0) + omp_target_is_present(items, 0));
            #pragma omp target if(is_wanted)
            l->items[l->order[0]] += l->count++;
          }
        }
        int main(void) {
          change(global, 1);
          change(global, 0);
          #pragma omp target enter data map(to: global[:1])
          #pragma omp target data map(global->order[:3], global->inner.marks[:2])
          #pragma omp target map(alloc: global[:1])
          global->inner.marks[0] += global->order[0] * global->count;
          #pragma omp target exit data map(release: global[:1])
          printf("%d %d %d %d", items[2], marks[0], whole.items == items, omp_target_is_present(global, 0));
        }
        """
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(targets, gpu.write(name, START, source)) == "2 0 10 20 1 0"


def test_a_kernel_that_plain_gcc_maps_rightly_still_links_without_omppd(gpu):
    source = """
        void raise_first(list *l) {
          #pragma omp target map(l->items[:3], l[:1])
          l->items[0] += l->count;
        }
        int main(void) { raise_first(global); printf("%d", items[0]); }
        """
    gpu.cc(SM_80, "-c", gpu.write("a.c", START, source))
    gpu.run("gcc", "-fopenmp", "-foffload=nvptx-none", "-foffload-options=-misa=sm_80", "a.o", "-o", "program")
    assert gpu.run("./program").stdout == "4"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_an_empty_section_of_a_member_that_is_null_or_not_mapped(gpu, name):
    source = """
        static void show(list l, int length) {
          int sum = 0;
          #pragma omp target teams distribute map(to: l.count, l.items[:3], l.order[:length]) reduction(+: sum)
          for (int i = 0; i < l.count; i++) sum += l.items[i] + (l.order ? 100 * l.order[i] : 0);
          list *p = &l;
          #pragma omp target data map(p[:1], p->order[:length], p->items[:3])
          #pragma omp target map(sum)
          sum += 10 * p->items[1] + (p->order ? 1000 : 0);
          printf("%d %d ", sum, l.order == order);
        }
        int main(void) {
          show(whole, 3);
          show(whole, 0);
          #pragma omp target data map(to: order)
          show(whole, 0);
          whole.order = NULL;
          show(whole, 0);
        }
        """
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(targets, gpu.write(name, START, source)) == "1326 1 26 1 1326 1 26 0"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_the_section_of_an_elements_member(gpu, name):
    source = """
        list lists[2];
        static void through_a_pointer(list *l, int k, int *extra) {
          #pragma omp target map(to: l[:2]) map(l[k].items[:3], l[k].order[:0])
          l[k].items[0] += l[k].order ? 1000 : 10;
          #pragma omp target data map(extra[:2])
          #pragma omp target data map(to: l[:2]) map(l[k].items[:3]) use_device_ptr(extra)
          #pragma omp target is_device_ptr(extra)
          l[k].items[1] += extra[1]++;
        }
        int main(int k, char **arguments) {
          lists[k].items = items;
          through_a_pointer(lists, k, marks);
          #pragma omp target map(to: lists) map(lists[k].items[:3]) nowait
          lists[k].items[2] += 30;
          #pragma omp taskwait
          #pragma omp target enter data map(to: lists, lists[k].items[:3], lists[k].order[:0])
          #pragma omp target
          lists[k].items[2] += 100;
          #pragma omp target exit data map(from: lists[k].items[:3])
          printf("%d %d %d %d %d", items[0], items[1], items[2], marks[1], lists[k].items == items);
        }
        """
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(targets, gpu.write(name, START, source)) == "11 22 133 21 1"


def test_a_region_for_an_elements_member_leaves_its_array_alone(gpu):
    source = """
        typedef struct { int *items, count; } row;
        row rows[] = {{items, 3}, {order, 3}, {0, 0}};
        int main(int k, char **arguments) {
          row *r = rows;
          int seen = 0, *first = items;
          #pragma omp target enter data map(to: r[:3])
          #pragma omp target data map(r[k - 1].items[:3])
          #pragma omp target data map(r[k].items[:3])
          #pragma omp target data map(r[k + 1].items[:r[k + 1].count])
          {
            r[k].count = 40;
            #pragma omp target update to(r[k].count)
            #pragma omp target map(seen)
            seen = r[1].count++ + first[1]++;
            #pragma omp target update from(r[k:1])
            #pragma omp target exit data map(release: r[:3])
          }
          #pragma omp target data map(to: r[:3])
          for (int i = 0; i < 3; i++) {
            #pragma omp target map(r[i].items[:r[i].items ? 3 : 0], seen)
            seen += r[i].items ? 100 * r[i].items[0] : 1000;
          }
          printf("%d %d %d %d", seen, rows[1].count, rows[1].items == order, items[1]);
        }
        """
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(targets, gpu.write("a.c", START, source)) == "1342 41 1 3"


def test_a_later_directive_repeats_a_member_beside_another_pointer(gpu):
    source = """
        #include <stdio.h>
        int main(void) {
          int one[] = {1, 2}, other[] = {30, 40}, sum = 0;
          struct { int n, *p, *q, *r; } s = {2, one, other, one}, t = s, *u = &t;
          int *p = one, *q = other;
          #pragma omp target data map(to: s.n, s.p[:2])
          #pragma omp target data map(to: s.n, s.q[:2])
          #pragma omp target map(sum) map(to: s.n, s.q[:2])
          sum += p[1] + q[s.n - 1];
          #pragma omp target enter data map(to: u->n, u->p[:2])
          #pragma omp target enter data map(to: u->n, u->q[:2])
          #pragma omp target map(sum)
          sum += p[0] + q[0];
          #pragma omp target exit data map(release: u->n, u->q[:2])
          #pragma omp target exit data map(release: u->n, u->p[:2])
          printf("%d\\n", sum);
        }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write("a.c", source)) == "73"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_a_member_of_an_element_beside_another_member(gpu, name):
    source = """
        #include <stdio.h>
        struct { int scale; struct { int kept, mass, charge; } all[2]; } s = {2, {{1, 2, 3}, {4, 5, 6}}}, *r = &s;
        int main(int k, char **words) {
          int sum = 0;
          #pragma omp target map(to: s.scale, s.all[1].mass) map(sum)
          sum = s.scale * s.all[1].mass;
          #pragma omp target teams map(from: r->all[k].mass) map(to: r->scale, r->all[k].charge) num_teams(1)
          r->all[k].mass = r->scale * r->all[k].charge;
          printf("%d %d %d\\n", sum, s.all[1].kept, s.all[1].mass);
        }
        """
    for targets in (NVPTX, SM_80):
        assert gpu.result(targets, gpu.write(name, source)) == "10 4 12"
