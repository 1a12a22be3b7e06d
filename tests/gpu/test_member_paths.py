"""Members behind pointers and elements, and copies beside attached pointers. Plain GCC 12 fails on each program."""

import platform

import pytest

from project import BOTH_GPUS, FIXTURES, per_target

SM_80 = "--omppd-targets=nvptx:sm_80"
LANGUAGES = pytest.mark.parametrize("name", ["a.c", "a.cpp"])
START = """
    #include <omp.h>
    #include <stdio.h>
    typedef struct { int before, n, *p, after, grid[3][2]; } row;
    typedef struct { int scale; row all[2], *rows; } table;
    int x[] = {1, 2, 3}, y[] = {10, 20, 30};
    row rows[] = {{1, 2, x, 3, {{0}}}, {4, 5, y, 6, {{1, 2}, {3, 4}, {5, 6}}}};
    table t = {2, {{1, 2, x, 3, {{0}}}, {4, 5, y, 6, {{0}}}}, rows};
    """


def check(gpu, name, source, expected, *flags):
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(targets, "-Wall", *flags, gpu.write(name, START, source)) == expected


@LANGUAGES
def test_members_of_elements_behind_a_pointer(gpu, name):
    source = """
        int main(int k, char **words) {
          row *v = rows;
          #pragma omp target map(v[k].n)
          v[k].n += 10;
          #pragma omp target teams map(v[k].after) map(to: v[k > 0 ? 0 : 1].n, v[k].p[k:2]) num_teams(1)
          v[k].after += v[0].n * v[k].p[2];
          #pragma omp target data map(to: v[:1])
          #pragma omp target map(v[k].before, v[k].grid[1:], v[k].grid[0][1:1]) map(always, tofrom: v[k].p[2:1])
          v[k].before = v[k].p[2]++ + v[k].grid[2][1] + v[k].grid[0][1];
          #pragma omp target enter data map(to: v[k].n)
          #pragma omp target
          v[k].n += 100;
          #pragma omp target exit data map(from: v[k].n)
          printf("%d %d %d %d %d", v[1].n, v[1].after, v[1].before, y[2], omp_target_is_present(&v[1].n, 0));
        }
        """
    check(gpu, name, source, "115 66 38 31 0")


@LANGUAGES
def test_a_member_of_an_element_is_copied_alone(gpu, name):
    source = """
        int main(int k, char **words) {
          #pragma omp target data map(to: t.scale) map(t.all[k].n) map(from: t.all[0].after)
          {
            t.all[k].before = 40, t.all[0].n = 20;
            #pragma omp target
            t.all[0].after = t.all[k].n *= t.scale;
            t.all[k].n += 2, t.scale = 100;
            #pragma omp target map(to: t.scale) map(always, tofrom: t.all[k].n)
            t.all[k].n *= t.scale;
            printf("%d ", t.all[k].n);
          }
          printf("%d %d %d", t.all[1].before, t.all[0].n, t.all[0].after);
        }
        """
    check(gpu, name, source, "14 40 20 10")


@LANGUAGES
def test_a_kernel_finds_a_struct_whose_first_member_is_not_mapped(gpu, name):
    source = """
        static int sections(row *v, int k) {
          int sum = 0;
          row *r = v + k;
          #pragma omp target map(to: r->p[1:2]) map(sum)
          sum += r->p[1];
          #pragma omp target data map(to: r->p[:3])
          #pragma omp target map(sum)
          sum += r->p[2];
          #pragma omp target data map(to: v[0].p[:3])
          #pragma omp target data map(to: v[k].p[:3])
          #pragma omp target map(sum)
          sum += 100 * (v[0].p[2] + v[k].p[0]);
          #pragma omp target map(sum)
          sum += r || v ? 10000 : 0;
          return sum;
        }
        int main(int k, char **words) {
          row *r = rows + k, **held = &r;
          #pragma omp target enter data map(to: r->after, r->n)
          #pragma omp target
          r->after += r->n;
          #pragma omp target exit data map(from: r->after, r->n)
          printf("%d %d", (*held)->after, sections(rows, k));
        }
        """
    check(gpu, name, source, "11 1350")


@LANGUAGES
def test_members_behind_a_pointer_member(gpu, name):
    source = """
        int main(int k, char **words) {
          table *u = &t;
          #pragma omp target map(t.rows->n, t.rows->p[:2])
          t.rows->n += t.scale * t.rows->p[1];
          #pragma omp target map(u[:1], u->rows[:2], u->rows[k].p[:3], u->rows->p[:3])
          u->rows[k].p[0] += u->rows->p[2] * u->scale;
          #pragma omp target enter data map(to: t)
          for (int turn = 0; turn < 2; turn++) {
            #pragma omp target enter data map(to: t.rows[turn].after)
            #pragma omp target
            t.rows[turn].after += 100;
            #pragma omp target exit data map(from: t.rows[turn].after)
          }
          #pragma omp target exit data map(from: t)
          #pragma omp target map(alloc: u[:1]) map(to: u->scale) map(from: u->all[k].n) nowait depend(out: k)
          u->all[k].n = 7 * u->scale;
          #pragma omp taskwait
          printf("%d %d %d %d %d %d", rows[0].n, y[0], rows[0].after, rows[1].after, t.all[1].n, t.rows == rows);
        }
        """
    check(gpu, name, source, "6 16 103 106 14 1")


@LANGUAGES
def test_copies_pass_over_attached_pointers_and_nothing_else(gpu, name):
    source = """
        static void show(void) {
          int sum = 0;
          #pragma omp target map(sum)
          sum = rows[1].before + 10 * rows[1].n + 100 * rows[1].after + 1000 * rows[0].p[2] + 1000 * rows[1].p[0];
          printf("%d ", sum);
        }
        int main(void) {
          #pragma omp target enter data map(to: rows)
          #pragma omp target enter data map(to: rows[0].p[:3], rows[1].p[:3])
          rows[1].before = 7, rows[1].n = 8, rows[1].after = 9;
          #pragma omp target update to(rows[1].before)
          show();
          #pragma omp target enter data map(always, to: rows[1].n)
          show();
          #pragma omp target update to(rows[1:1]) nowait depend(out: x)
          #pragma omp taskwait
          show();
          #pragma omp target map(always, from: rows)
          rows[0].n = 20;
          #pragma omp target data map(always, from: rows[1:1])
          #pragma omp target
          rows[1].n = 30, rows[0].after = 40;
          #pragma omp target update from(rows[1].p)
          rows[0].before = 50;
          #pragma omp target exit data map(always, from: rows[0].after)
          printf("%d %d %d %d ", rows[0].n, rows[1].n, rows[0].after, rows[0].before);
          printf("%d ", rows[0].p == x && rows[1].p == y);
          #pragma omp target exit data map(release: rows[1].p[:3])
          #pragma omp target
          rows[1].p = 0;
          #pragma omp target update from(rows[1:1])
          #pragma omp target data map(t)
          {
            #pragma omp target enter data map(to: t.all[0].p[:3])
          }
          printf("%d %d", !rows[1].p, t.all[0].p == x);
        }
        """
    check(gpu, name, source, "13657 13687 13987 20 30 40 50 1 1 1")


def test_the_last_exit_copies_back_only_the_part_that_it_names(gpu):
    source = """
        int main(void) {
          #pragma omp target enter data map(to: rows, rows[0].p[:3])
          #pragma omp target enter data map(to: rows)
          #pragma omp target
          rows[1].n = rows[1].after = 70;
          #pragma omp target exit data map(from: rows[1].n)
          printf("%d ", rows[1].n);
          #pragma omp target exit data map(from: rows[1].n, rows[0].p[:3])
          printf("%d %d %d", rows[1].n, rows[1].after, omp_target_is_present(rows, 0));
        }
        """
    check(gpu, "a.c", source, "5 70 6 0")


def test_a_data_region_frees_the_section_beside_its_members(gpu):
    source = """
        #include <stdlib.h>
        int main(void) {
          row large = {0, 1 << 22, calloc(1 << 22, sizeof(int))};
          for (int turn = 0; turn < 20; turn++) {
            #pragma omp target data map(to: large.n, large.p[:large.n])
            #pragma omp target
            large.p[0] = large.n;
          }
          // Not getrusage, whose peak starts at that of the process that ran this one.
          FILE *status = fopen("/proc/self/status", "r");
          long peak_kb = 0;
          for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "VmHWM: %ld", &peak_kb);
          printf("%d", 0 < peak_kb && peak_kb < 200 * 1024);
        }
        """
    assert gpu.result(SM_80, gpu.write("a.c", START, source)) == "1"


def test_the_attachment_may_be_in_an_object_of_the_compilers_own(gpu):
    library = """
        struct pair { int *p, n; };
        void attach(struct pair *s) {
          #pragma omp target enter data map(to: s[:1])
          #pragma omp target enter data map(to: s->p[:1])
        }
        void update(struct pair *s) {
          #pragma omp target update to(s->n)
        }
        """
    source = """
        #include <stdio.h>
        struct pair { int *p, n; };
        void attach(struct pair *), update(struct pair *);
        int main(void) {
          int one = 1, sum = 0;
          struct pair s = {&one, 2};
          attach(&s), s.n = 40, update(&s);
          #pragma omp target map(sum)
          sum = s.n + *s.p;
          printf("%d", sum);
        }
        """
    gpu.run("gcc", "-fopenmp", "-c", gpu.write("data.c", library))
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert gpu.result(targets, gpu.write("a.c", source), "data.o") == "41"


def test_a_member_functions_own_pointers(gpu):
    source = """
        template <class Items> struct base { Items items; };
        template <class Items> struct owner : base<Items> {
          int scale, *own;
          row *v;
          void work(int k) {
            #pragma omp target data map(own[:3], y)
            #pragma omp target teams distribute parallel for
            for (int i = 0; i < 3; i++) own[i] *= scale;
            #pragma omp target map(to: v[:2]) map(v->p[:3], v[k].p[1:2])
            v[k].p[1] += v->p[2] * scale;
            #pragma omp target map(v[k].after)
            v[k].after *= scale;
          }
          static int first(owner &from) {
            int value = 0;
            #pragma omp target map(to: from.scale, from.items[:2]) map(value)
            value = from.scale * from.items[1];
            return value;
          }
        };
        int main(int k, char **) {
          owner<int *> pointing = {{y}, 2, x, rows};
          owner<int[2]> holding = {{{4, 5}}, 3, x, rows};
          pointing.work(k);
          printf("%d %d %d %d %d", x[2], y[1], rows[1].after, pointing.first(pointing), holding.first(holding));
        }
        """
    check(gpu, "a.cpp", source, "6 32 12 64 15", "-std=c++17")


def test_members_of_what_a_lambda_captures(gpu):
    source = """
        int main() {
          row whole = rows[0], *r = rows + 1;
          [&] {
            #pragma omp target map(whole.n) map(to: whole.p[:3])
            whole.n *= whole.p[2];
          }();
          [=] {
            #pragma omp target map(r->n) map(to: r->p[:3])
            r->n *= r->p[2];
          }();
          printf("%d %d", whole.n, r->n);
        }
        """
    check(gpu, "a.cpp", source, "6 150")


@LANGUAGES
def test_members_under_other_clauses(gpu, name):
    source = """
        row *declared;
        #pragma omp declare target (declared)
        int main(int k, char **words) {
          row both = {1, 2, x}, *r = rows + 1;
          int sum = 0;
          #pragma omp target map(to: both.n, both.p[:3]) map(sum) defaultmap(none)
          sum = both.n * both.p[2];
          #pragma omp parallel num_threads(3) default(none) shared(r) reduction(+: sum)
          #pragma omp critical
          #pragma omp target teams distribute map(to: r->n, r->p[:3]) reduction(+: sum) defaultmap(none)
          for (int i = 0; i < 3; i++) sum += r->n * r->p[i];
          #pragma omp target map(r->after, r->p[:1]) if(k > 1)
          r->after += omp_is_initial_device() * r->p[0];
          declared = rows;
          #pragma omp target map(declared->n, declared->p[:3])
          declared->n *= declared->p[2];
          printf("%d %d %d", sum, r->after, declared->n);
        }
        """
    check(gpu, name, source, "906 16 6")


def test_threads_map_the_same_members_at_once(gpu):
    source = """
        int main(void) {
          row *r = rows;
          int sum = 0;
          #pragma omp parallel for num_threads(4) reduction(+: sum)
          for (int i = 0; i < 500; i++) {
            int product = 0;
            #pragma omp target map(to: r->n, r->p[:3]) map(from: product)
            product = r->n * r->p[2];
            sum += product;
          }
          printf("%d", sum);
        }
        """
    assert gpu.result(f"{SM_80}@cpu", gpu.write("a.c", START, source)) == "3000"


def test_a_reference_beside_such_members_is_refused(gpu):
    source = """
        struct view { int &n, m, *p; };
        void work(view s) {
          #pragma omp target map(s.n, s.m, s.p[:2])
          s.p[0] = s.n + s.m;
        }
        """
    message = gpu.refusal(SM_80, "-c", gpu.write("a.cpp", source))
    assert "cannot map the reference in 's.n' beside 's.m' [unsupported]" in message


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_functions_that_return_an_empty_struct(gpu, level):
    source = """
        #include <algorithm>
        struct none {};
        struct alignas(8) wide {};
        struct full { long a, b, c; };
        template <class Result> __attribute__((noipa)) Result add(int *sum, float more) {
          Result result = {};
          *sum += more;
          return result;
        }
        int main() {
          int sum = 0;
          #pragma omp target map(sum)
          {
            sum = *std::max_element(y, y + 3) + std::minmax({x[2], x[0]}).second;
            none (*volatile through_pointer)(int *, float) = add<none>;
            through_pointer(&sum, 100), add<wide>(&sum, 1000), add<full>(&sum, 10000);
          }
          printf("%d", sum);
        }
        """
    check(gpu, "a.cpp", source, "11133", level)


def test_a_kernel_without_teams_has_one(gpu):
    source = """
        int main(void) {
          int before = 0, after = 0;
          #pragma omp target teams num_teams(5) map(before)
          if (!omp_get_team_num()) before = omp_get_num_teams();
          #pragma omp target map(after)
          after = omp_get_num_teams();
          printf("%d %d", before, after);
        }
        """
    check(gpu, "a.c", source, "5 1")


def test_the_repairs_build_for_amd(gcc):
    gcc.cc(BOTH_GPUS, "-O2", FIXTURES / "gpu/member_maps.cpp", "-o", "program")


def test_a_refusal_names_the_member_as_it_was_written(gpu):
    kernel = "void f(struct s *my_s) {\n#pragma omp target map(my_s->n, my_s->p[:1])\nmy_s->p[0] = my_s->n;\n}\n"
    types = per_target("typedef float real;", "typedef double real;") + "struct s { int n; real *p; };\n"
    gpu.write("a.c", types, kernel)
    refusal = gpu.cc(SM_80, "-c", "a.c", status=1).stderr
    assert "'my_s->p[]' is 'double' for host" in refusal and "omppd_" not in refusal
    gpu.cc(SM_80, "--omppd-allow=layout-mismatch:my_s", "-c", "a.c")


def test_a_kernel_reduces_a_data_member(gpu):
    source = """
        template <class T> struct sums {
          T total, each[2];
          int last, count;
          void run() {
        #pragma omp target teams distribute parallel for reduction(+: total, each[:2]) lastprivate(last)
            for (int i = 0; i < count; i++) total += i, each[i % 2] += i, last = i;
        #pragma omp target enter data map(to: this[:1])
        #pragma omp target parallel for reduction(+: total) map(tofrom: total)
            for (int i = 0; i < count; i++) total += 100;
            printf("%g ", total);
        #pragma omp target exit data map(from: this[:1])
          }
        };
        int main() {
          sums<double> s = {1, {2, 3}, 0, 8};
          s.run();
          printf("%g %g %g %d", s.total, s.each[0], s.each[1], s.last);
        }
        """
    check(gpu, "a.cpp", source, "29 829 14 19 7", "-Wshadow", "-Werror")


def test_a_kernel_reduces_a_capture_or_a_reference_member(gpu):
    source = """
        struct account {
          int &total, own;
          void run() {
        #pragma omp target teams distribute parallel for reduction(+: total)
            for (int i = 1; i <= 4; i++) total += i;
        #pragma omp target map(own)
        #pragma omp teams distribute reduction(+: own)
            for (int i = 1; i <= 4; i++) own += i;
          }
        };
        int main() {
          int sum = 100, bins[2] = {};
          auto outer = [&] {
            int inner = 0;
            [&] {
        #pragma omp target teams distribute parallel for reduction(+: sum, inner, bins[:2])
              for (int i = 1; i <= 4; i++) sum += i, inner += i, bins[i % 2] += i;
            }();
            return inner;
          };
          int inner = outer();
          account a = {sum, 1};
          a.run();
          printf("%d %d %d %d", sum, inner, bins[1], a.own);
        }
        """
    check(gpu, "a.cpp", source, "120 10 4 11", "-O1")


@LANGUAGES
def test_the_elements_of_an_array_of_pointers_are_attached(gpu, name):
    source = """
        int main(void) {
          struct { int *parts[2]; } s = {{x, y}};
        #pragma omp target enter data map(to: s)
          for (int round = 0; round < 2; round++) {
        #pragma omp target enter data map(to: s.parts[0][:3], s.parts[1][:3])
        #pragma omp target
            s.parts[0][2] += s.parts[1][1];
        #pragma omp target exit data map(from: s.parts[0][:3], s.parts[1][:3])
            s.parts[0] = y, s.parts[1] = x;
          }
          printf("%d %d", x[2], y[2]);
        }
        """
    check(gpu, name, source, "23 32")


@LANGUAGES
def test_a_pointer_is_attached_anew_after_its_section_is_deleted(gpu, name):
    source = """
        int main(void) {
          row *r = rows;
        #pragma omp target enter data map(to: r[:1], r->p[:3])
        #pragma omp target enter data map(to: r->p[:3])
        #pragma omp target exit data map(delete: r->p[:3])
          r->p = y;
        #pragma omp target enter data map(to: x, r->p[:3])
        #pragma omp target
          r->p[1]++;
        #pragma omp target exit data map(from: r->p[:3])
          printf("%d", y[1]);
        }
        """
    check(gpu, name, source, "21")


@pytest.mark.parametrize("targets", [SM_80, f"{SM_80}@cpu"])
def test_an_update_passes_over_a_pointer_that_a_library_has_attached(gpu, targets):
    library = """
        void enter(void) {
        #pragma omp target enter data map(to: rows, rows[0].p[:3], rows[1].p[:3])
        }
        int sum(void) {
          int result;
        #pragma omp target map(from: result)
          result = rows[1].before + rows[1].p[1] + rows[1].n;
          return result;
        }
        """
    program = """
        #include <dlfcn.h>
        int main(void) {
          void *library = dlopen("./liba.so", RTLD_NOW);
          row *all = dlsym(library, "rows");
          ((void (*)(void))dlsym(library, "enter"))();
          all[1].before = 100, all[1].n = 3000;
        #pragma omp target update to(all[1].before)
          printf("%d", ((int (*)(void))dlsym(library, "sum"))());
        }
        """
    gpu.cc(targets, "-shared", "-fPIC", gpu.write("a.c", START, library), "-o", "liba.so")
    gpu.write("main.c", START.partition("int x[]")[0], program)
    assert gpu.result(targets, "main.c", gpu.write("own.c", "void f(void) {\n#pragma omp target\n;\n}\n")) == "125"


@pytest.mark.parametrize("targets", [SM_80, f"{SM_80}@cpu"])
def test_a_devices_own_pointer_keeps_its_value_in_a_closure_and_in_this(gpu, targets):
    source = """
        #include <omp.h>
        #include <stdio.h>
        template <class Body> void each(int n, Body body) {
        #pragma omp target teams distribute parallel for
          for (int i = 0; i < n; i++) body(i);
        }
        struct Buffer {
          int *data = (int *)omp_target_alloc(2 * sizeof(int), 0);
          int sum() {
            int result;
        #pragma omp target map(from: result)
            result = data[0] + data[1];
            return result;
          }
        };
        int main() {
          Buffer buffer;
          int numbers[] = {3, 4}, *in = numbers, *out = buffer.data;
        #pragma omp target data map(numbers)
        #pragma omp target data use_device_ptr(in)
          each(2, [=](int i) { out[i] = 10 * in[i]++; });
          printf("%d %d ", numbers[1], buffer.sum());
        #pragma omp target enter data map(to: buffer)
          printf("%d", buffer.sum());
        #pragma omp target exit data map(from: buffer)
          return buffer.data != out;
        }
        """
    assert gpu.result(targets, gpu.write("a.cpp", source)) == "5 70 70"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the attributes name features of x86")
@pytest.mark.parametrize("targets", [SM_80, f"{SM_80}@cpu"])
def test_a_kernel_in_a_function_with_several_versions(gpu, targets):
    source = """
        #include "both.h"
        __attribute__((target_clones("sse4.2", "default"))) void cloned();
        __attribute__((target_clones("sse4.2", "default"))) void cloned() { BOTH(omp_is_initial_device()); }
        __attribute__((target("default"))) void versioned() { BOTH(3); }
        __attribute__((target("sse4.2"))) void versioned() { BOTH(4 + omp_is_initial_device()); }
        int main() { cloned(), versioned(); }
        """
    assert gpu.result(targets, "-O2", gpu.write("a.cpp", "#include <omp.h>\n", source)) == "1 0 5 4"
