"""A unit's device functions cast what they are given. Only the link knows whether that is the host's memory."""

import pytest

from project import BOTH_GPUS, FIXTURES, NVPTX

LIBRARY = """
    #include <stdlib.h>
    #include "per.h"
    struct state { PER(, long pad;) int value; };
    #pragma omp declare target
    void *make(int value) { struct state *made = malloc(sizeof *made); made->value = value; return made; }
    int typed(struct state *state) { return state->value; }
    int untyped(void *state) { return typed(state); }
    static int callback(void *state) { return typed(state); }
    int (*reader(void))(void *) { return callback; }
    #pragma omp end declare target
"""
USER = """
    #include <stdio.h>
    #pragma omp declare target
    struct state;
    void *make(int);
    int typed(struct state *), untyped(void *), (*reader(void))(void *);
    #pragma omp end declare target
    int main(void) {
      long cells[4] = {5, 6}, *pool = cells;
      int r;
    #pragma omp target map(pool[0:4]) map(from: r)
      r = %s;
      printf("%%d", r);
    }
"""
DIFFERING = "#ifdef __nvptx__\n#define ZERO 0 * 1\n#else\n#define ZERO 0\n#endif\n"


def user(project, expression, differs):
    return project.write("user.c", DIFFERING if differs else "#define ZERO 0\n", USER % f"ZERO + {expression}")


@pytest.mark.parametrize("differs", [False, True], ids=["compiled once", "compiled per target"])
def test_only_the_hosts_memory_is_refused(project, differs):
    project.cc(NVPTX, "-c", project.write("library.c", LIBRARY))
    own = "untyped(make(pool[0])) + untyped(make(2)) + reader()(make(3))"
    assert project.result(NVPTX, user(project, own, differs), "library.o") == "10"
    for expression in ("untyped(pool)", "reader()(pool)"):
        message = project.refusal(NVPTX, user(project, expression, differs), "library.o")
        assert "error: 'struct state' differs between host and nvptx:sm_80@cpu [layout-mismatch]" in message
        assert "that memory in library.o comes from the host through 'pool' in user.c" in message
        assert "--omppd-allow=layout-mismatch:state" in message


@pytest.mark.parametrize("differs", [False, True], ids=["compiled once", "compiled per target"])
def test_a_type_that_the_caller_has_only_declared(project, differs):
    project.cc(NVPTX, "-c", project.write("library.c", LIBRARY))
    message = project.refusal(NVPTX, user(project, "typed((struct state *)pool)", differs), "library.o")
    assert "error: 'struct state' differs between" in message
    assert project.result(NVPTX, user(project, "typed(make(pool[1]))", differs), "library.o") == "6"


@pytest.mark.parametrize(
    ("steps", "is_handle"),
    [
        ("struct state *state; create(&state); return typed(state);", True),
        ("struct state own = {7}; return typed(&own);", False),
        ("static struct state own = {7}; return typed(&own);", False),
        ("struct state *state; create(&state); return state->value;", False),
        ("return typed(malloc(sizeof(struct state)));", False),
    ],
)
def test_a_unit_that_compiled_once_may_only_hand_a_pointer_on(project, steps, is_handle):
    creator = "void create(struct state **state) { *state = make(7); }\n#pragma omp declare target(create)\n"
    project.cc(NVPTX, "-c", project.write("library.c", LIBRARY, creator))
    main = f"""
        #include <stdlib.h>
        #include "both.h"
        struct state {{ int value; }};
        #pragma omp declare target
        void create(struct state **);
        int typed(struct state *);
        static int run(void) {{ {steps} }}
        #pragma omp end declare target
        int main(void) {{ BOTH(run()); }}
    """
    project.write("main.c", main)
    if is_handle:
        assert project.result(NVPTX, "main.c", "library.o") == "7 7"
    else:
        assert "'struct state' differs between library.o and main.c" in project.refusal(NVPTX, "main.c", "library.o")


def test_another_unit_may_fill_a_local_through_a_typed_parameter(project):
    filler = """
        #pragma omp declare target
        void fill(unsigned *to, const unsigned *from) { for (int i = 0; i < 4; i++) to[i] = from ? from[i] : 0; }
        #pragma omp end declare target
    """
    main = """
        #include <math.h>
        #include <stdio.h>
        #include "per.h"
        typedef PER(double, float) real;
        struct cell { PER(, int pad;) int value; };
        #pragma omp declare target
        void fill(unsigned *to, const unsigned *from);
        #pragma omp end declare target
        int main(void) {
          unsigned words[4] = {1, 2, 3, 4}, r;
        #pragma omp target map(words) map(from: r)
          {
            unsigned own[4];
            real whole;
            fill(own, FROM);
            PER(modf, modff)(words[1] + .5, &whole);
            struct cell *cell = (void *)own;
            r = cell->value + whole;
          }
          printf("%u", r);
        }
    """
    project.cc(NVPTX, "-c", project.write("filler.c", filler))
    project.write("main.c", main)
    assert project.result(NVPTX, "-DFROM=0", "main.c", "filler.o", "-lm") == "2"
    assert "'struct cell' differs" in project.refusal(NVPTX, "-DFROM=words", "main.c", "filler.o", "-lm")
    project.cc(NVPTX, "-fPIC", "-shared", "filler.c", "-o", "libfiller.so")
    assert "'struct cell' differs" in project.refusal(NVPTX, "-DFROM=words", "main.c", "./libfiller.so", "-lm")


def test_a_gpus_compiler_shows_the_code_of_a_unit_that_compiled_once(gcc):
    gcc.cc(BOTH_GPUS, "-O2", "-c", gcc.write("library.c", LIBRARY))
    gcc.cc("--omppd-targets=nvptx:sm_80", "-O2", user(gcc, "untyped(make(pool[0]))", differs=False), "library.o")
    gcc.run("gcc", "-fopenmp", "-c", user(gcc, "untyped(pool)", differs=False))
    message = gcc.refusal("user.o", "library.o")
    assert "on nvptx:sm_80, that memory in library.o comes from the host" in message
    assert "amdgcn" not in message


def test_the_difference_may_be_accepted_in_the_compile_or_in_the_link(project):
    allow = "--omppd-allow=layout-mismatch:state"
    project.cc(NVPTX, "-c", project.write("library.c", LIBRARY), user(project, "untyped(pool)", differs=False))
    project.cc("user.o", "library.o", allow)
    project.cc(NVPTX, "-c", "library.c", allow)
    assert project.result("user.o", "library.o") == "6"


def test_memory_that_another_unit_gives(project):
    giver = """
        #include <stdlib.h>
        #pragma omp declare target
        double pool[8];
        void *shared(void) { return pool; }
        void *fresh(void) { return malloc(64); }
        void clear(void *to, int size) { while (size--) ((char *)to)[size] = 0; }
        void fetch(void *to, int size) { while (size--) ((char *)to)[size] = ((char *)pool)[size]; }
        #pragma omp end declare target
    """
    taker = """
        #include "both.h"
        #include "per.h"
        struct cell { PER(, long pad;) int value; };
        #pragma omp declare target
        void *shared(void), *fresh(void), clear(void *, int), fetch(void *, int);
        #pragma omp end declare target
        static int run(void) { struct cell own, *cell = &own; STEP; return cell->value + 1; }
        int main(void) { BOTH(run()); }
    """
    project.cc(NVPTX, "-c", project.write("giver.c", giver))
    project.write("taker.c", taker)
    for step in ("clear(cell, sizeof own)", "cell = fresh(); cell->value = 0"):
        assert project.result(NVPTX, f"-DSTEP={step}", "taker.c", "giver.o") == "1 1"
    for step in ("fetch(cell, sizeof own)", "cell = shared()"):
        assert "through the variable 'pool'" in project.refusal(NVPTX, f"-DSTEP={step}", "taker.c", "giver.o")


def test_member_functions_are_compared_with_their_callers(project):
    header = """
        struct cell {
        #if defined TUNED && defined __nvptx__
          long pad;
        #endif
          int value;
        #pragma omp declare target
          explicit cell(int);
          int get(int) const;
          int get() const;
        #pragma omp end declare target
        };
    """
    project.write("cell.h", header)
    members = "cell::cell(int from) : value(from) {}\nint cell::get() const { return value; }\n"
    project.write(
        "cell.cpp", f'#include "cell.h"\n#pragma omp declare target\n{members}#pragma omp end declare target\n'
    )
    main = "static int own() { return cell(7).get(); }\nint main() { BOTH(own()); }\n"
    project.write("main.cpp", '#include "both.h"\n#include "cell.h"\n', main)
    assert project.result(NVPTX, "-w", "-DTUNED", "main.cpp", "cell.cpp") == "7 7"
    for tuned, plain in (("main", "cell"), ("cell", "main")):
        project.cc(NVPTX, "-DTUNED", "-c", f"{tuned}.cpp")
        project.cc(NVPTX, "-c", f"{plain}.cpp")
        assert "'struct cell' differs between cell.o and main.o" in project.refusal("main.o", "cell.o", cxx=True)


def test_an_object_of_format_1_links_and_its_code_counts_as_unknown(project):
    old = FIXTURES / f"layout/format1-{project.compiler.family}.o"
    plain = "int untyped(void *from) { return *(long *)from + ZERO; }\n#pragma omp declare target(untyped)\n"
    assert project.result(NVPTX, old, project.write("plain.c", DIFFERING, plain)) == "5"
    message = project.refusal(NVPTX, old, project.write("library.c", LIBRARY))
    assert "may come from the host through argument 1 of 'untyped': omppd cannot see what the device code of" in message


@pytest.mark.parametrize("call", ["own.get()", "read(own)"])
def test_a_member_or_overload_that_only_the_device_calls(project, call):
    header = """
        struct cell {
          PAD int value;
        #pragma omp declare target
          int get() const;
        #pragma omp end declare target
        };
        #pragma omp declare target
        int read(const cell &), read(int);
        #pragma omp end declare target
    """
    project.write("cell.h", header)
    bodies = "int cell::get() const { return value; }\nint read(const cell &from) { return from.value; }\n"
    project.cc(NVPTX, "-DPAD=", "-c", project.write("cell.cpp", '#include "cell.h"\n', bodies))
    main = f"""
        #include "both.h"
        #include "per.h"
        #include "cell.h"
        #ifdef __nvptx__
        static int run() {{ cell own; own.value = 7; return {call}; }}
        #endif
        int main() {{ BOTH(PER(0, run())); }}
    """
    assert project.result(NVPTX, "-w", "-DPAD=", project.write("main.cpp", main), "cell.o") == "0 7"
    message = project.refusal(NVPTX, "-w", "-DPAD=PER(, int pad;)", "main.cpp", "cell.o")
    assert "'struct cell' differs between cell.o and main.cpp" in message


def test_the_c_library_copies_nothing_unasked(project):
    main = """
        #include <stdio.h>
        #include <stdlib.h>
        #include "per.h"
        typedef PER(double, float) real;
        struct key { int id; real weight; };
        static int order(const void *key, const void *id) { return ((const struct key *)key)->id - *(const int *)id; }
        int main(void) {
          int ids[4] = {1, 2, 3, 4}, r;
          char text[8] = "5";
        #pragma omp target map(ids, text) map(from: r)
          {
            struct key key = {ids[1], 0};
            sscanf(text, PER("%lf", "%f"), &key.weight);
            r = *(int *)bsearch(&key, ids, 4, sizeof *ids, order) + key.weight;
          }
          printf("%d", r);
        }
    """
    assert project.result(NVPTX, project.write("main.c", main)) == "7"


def test_a_library_that_no_unit_defines_may_copy_the_hosts_bytes(project):
    main = """
        #include "per.h"
        struct cell { PER(, int pad;) int value; };
        #pragma omp declare target
        void from_a_library(struct cell *to, const int *from);
        #pragma omp end declare target
        int main(void) {
          int words[4] = {0}, r;
        #pragma omp target map(words) map(from: r)
          { struct cell own; from_a_library(&own, words); r = own.value; }
          return r;
        }
    """
    assert "'struct cell' differs between host" in project.refusal(NVPTX, project.write("main.c", main))


def test_integers_that_another_unit_assigns(project):
    header = """
        #include "per.h"
        typedef PER(long, int) count;
        #pragma omp declare target
        void counts(count *to, const int *from), words(int *to, const int *from);
        #pragma omp end declare target
    """
    filler = """
        #include "filler.h"
        void counts(count *to, const int *from) {
          for (int i = 0; i < 4; i++)
            to[i] = from[i];
        }
        void words(int *to, const int *from) { for (int i = 0; i < 4; i++) to[i] = from[i]; }
    """
    main = """
        #include <stdio.h>
        #include "filler.h"
        int main(void) {
          int all[4] = {1, 2, 3, 4}, r;
        #pragma omp target map(all) map(from: r)
          {
            STEPS;
          }
          printf("%d", r);
        }
    """
    project.write("filler.h", header)
    project.cc(NVPTX, "-c", project.write("filler.c", filler))
    values = project.write("values.c", main.replace("STEPS", "count own[4]; counts(own, all); r = own[1]"))
    assert project.result(NVPTX, values, "filler.o") == "2"
    bits = project.write("bits.c", main.replace("STEPS", "int own[4]; words(own, all); r = ((count *)own)[1]"))
    assert "[layout-mismatch]" in project.refusal(NVPTX, bits, "filler.o")


def test_a_copy_that_another_unit_makes(project):
    library = """
        #include <string.h>
        #pragma omp declare target
        void copy(void *to, const void *from, size_t size) { memcpy(to, from, size); }
        void convert(float *to, const double *from) { to[0] = from[0]; to[1] = from[1]; }
        #pragma omp end declare target
    """
    user = """
        #include <stdio.h>
        #include "per.h"
        typedef PER(double, float) real;
        #pragma omp declare target
        void copy(void *, const void *, size_t), convert(void *, const double *);
        #pragma omp end declare target
        int main(void) {
          double numbers[2] = {1, 2}, r = 0;
          char *bytes = (char *)numbers;
        #pragma omp target map(bytes[0:16], r)
          { %s; }
          printf("%%g", r);
        }
    """
    project.cc(NVPTX, "-c", project.write("library.c", library))
    right = "double both[2]; real own[2], other[2]; copy(both, bytes, 16); convert(own, (double *)bytes);"
    right += "copy(other, own, sizeof own); r = both[1] + other[1]"
    assert project.result(NVPTX, project.write("user.c", user % right), "library.o") == "4"
    for step in [
        "real own[2]; copy(own, bytes, sizeof own); r = own[1]",
        "real own[2] = {3, 4}; copy(bytes, own, sizeof own)",
        "static const PER(double, float) own[2] = {3, 4}; copy(bytes, own, sizeof own)",
        "double own[2][PER(1, 2)] = {{3}, {4}}; copy(bytes, own, 16)",
    ]:
        assert "[layout-mismatch]" in project.refusal(NVPTX, project.write("user.c", user % step), "library.o")


WIDENED_HEADER = """
    #include <stdlib.h>
    #include "per.h"
    typedef PER(float, double) real;
    #pragma omp declare target
    void copy(double *to, const double *from), set(void *to), scale(real *all), convert(double *to, const real *from);
    double get(void *from);
    struct workspace { double *sums; };
    void add_up(struct workspace *in);
    #pragma omp end declare target
"""
WIDENED_LIBRARY = """
    #include "widened.h"
    void copy(double *to, const double *from) { for (int i = 0; i < 2; i++) to[i] = from[i]; }
    void convert(double *to, const real *from) { for (int i = 0; i < 2; i++) to[i] = from[i]; }
    void set(void *to) { ((real *)to)[1] = 2; }
    void scale(real *all) { all[1] *= 2; }
    void add_up(struct workspace *in) { if (in->sums) in->sums[0] = 2; }
    double get(void *from) { return ((real *)from)[1]; }
"""


def widened_user(project, kernels):
    """Each kernel stands on lines of its own, and what it leaves in `flat[1]` is printed."""
    start = "{ double flat[2] = {1, 1};\n#pragma omp target map(flat)\n"
    body = "".join(start + "{" + each.replace("; ", ";\n") + ';}\nprintf("%g ", flat[1]); }\n' for each in kernels)
    return project.write("user.c", f'#include <stdio.h>\n#include "widened.h"\nint main(void) {{\n{body}}}\n')


def test_a_cast_that_changes_nothing_on_the_device(project):
    project.write("widened.h", WIDENED_HEADER)
    project.cc(NVPTX, "-c", project.write("library.c", WIDENED_LIBRARY))
    right = [
        "real own[2] = {0}; set(own); flat[1] = own[1]",
        "real own[2] = {1, 1}; scale(own); convert(flat, own)",
        "struct { int id; real all[2]; } own = {0}; set(own.all); flat[1] = own.all[1]",
        "real *own = calloc(2, sizeof *own); own[1] = flat[1]; scale(own); convert(flat, own)",
        "double own[2] = {0}; ((real *)own)[1] = flat[1]; scale((real *)own); flat[1] = get(own)",
        "real own[2] = {0}; double sums[2] = {0}; set(own); sums[1] = own[1]; copy(flat, sums)",
        "real own[2] = {0}; double in[2]; copy(in, flat); set(own); flat[1] = in[1] * own[1]",
        "real own[2] = {0}; double in[2]; copy(in, flat); set(own); flat[1] = own[1] * in[1]",
        "double *own = malloc(32); real *more = (real *)(own + 1); *more = 1; add_up(&(struct workspace){own}); "
        "if (*more) flat[1] = own[0]",
    ]
    assert project.result(NVPTX, widened_user(project, right), "library.o").split() == ["2"] * len(right)
    for kernel in [
        "double own[2] = {0}; ((real *)own)[1] = 2; copy(flat, own)",
        "double own[2] = {0}; set(own); flat[0] = own[0]",
        "static struct { real weight; double pool[2]; } own; set(own.pool); copy(flat, own.pool)",
        "double own[2]; copy(own, flat); flat[1] = get(own)",
        "double *own = calloc(2, 8); set(own); copy(flat, own)",
        "double *own = malloc(32); ((real *)own)[3] = 1; add_up(&(struct workspace){own}); flat[1] = own[1]",
    ]:
        assert "[layout-mismatch]" in project.refusal(NVPTX, widened_user(project, [kernel]), "library.o"), kernel


# What the units share, the other unit's code, and the kernel's, which reads `p[1]`.
VIEWS = {
    "member": (
        "struct view { real *data; int n; }; double second(view *);",
        "double second(view *v) { return v->data[1]; }",
        "view v = {p, 2}; r = second(&v);",
    ),
    "nested": (
        "struct view { view *next; struct { int n; real *rows[2]; } in; }; double second(void *);",
        "double second(void *v) { return ((view *)v)->next->in.rows[1][1]; }",
        "view last = {}, first = {&last}; last.in.rows[1] = p; r = second(&first);",
    ),
    "result": (
        "struct view { real *data; int n; }; view *made(void *);",
        "view *made(void *p) { return new view{(real *)p, 2}; }",
        "view *v = made(p); r = v->data[1];",
    ),
    "constructor": (
        "struct view { real *data; view(void *); double second(); };",
        "view::view(void *p) : data((real *)p) {}\ndouble view::second() { return data[1]; }",
        "view v(p); r = v.second();",
    ),
    "alias": (
        'extern "C" double second(void *);',
        'extern "C" double read_it(void *p) { return ((real *)p)[1]; }\n'
        'extern "C" double second(void *) __attribute__((alias("read_it")));',
        "r = second(p);",
    ),
}
FOR_DEVICES = """
    #include <stdio.h>
    #include "per.h"
    typedef PER(double, float) real;
    #pragma omp declare target
    %s
    #pragma omp end declare target
"""
READER = """
    int main() {
      double both[2] = {5, 6}, *cells = both, r;
    #pragma omp target map(to: cells[0:2]) map(from: r)
      {
        %s
        %s
      }
      printf("%%g", r);
    }
"""


@pytest.mark.parametrize("route", VIEWS)
def test_a_local_that_differs_may_point_only_to_the_devices_memory(project, route):
    shared, library, steps = VIEWS[route]
    project.cc(NVPTX, "-c", project.write("library.cpp", FOR_DEVICES % f"{shared}\n{library}"))

    def main(pointer):
        return project.write("main.cpp", FOR_DEVICES % shared, READER % (pointer, steps))

    assert project.result(NVPTX, main("real p[2] = {(real)cells[0], (real)cells[1]};"), "library.o") == "6"
    message = project.refusal(NVPTX, main("real *p = (real *)(void *)cells;"), "library.o")
    assert "is 'double' for host but 'float' for nvptx:sm_80@cpu [layout-mismatch]" in message
    assert "comes from the host through 'cells'" in message


def test_another_units_constructor_may_keep_a_pointer_to_the_hosts_numbers(project):
    shared = """
        struct plain { real scale; const double *from; plain(const double *); ~plain(); };
        template <class T> struct any { T scale; const double *from; any(const double *); };
    """
    library = """
        plain::plain(const double *p) : scale(2), from(p) {}
        plain::~plain() { scale = 0; }
        template <class T> any<T>::any(const double *p) : scale(3), from(p) {}
        template struct any<real>;
    """
    steps = ("plain a(cells); any<real> b(cells);", "r = a.scale * a.from[0] + b.scale * b.from[1];")
    project.write("library.cpp", FOR_DEVICES % (shared + library))
    assert project.result(NVPTX, project.write("main.cpp", FOR_DEVICES % shared, READER % steps), "library.cpp") == "28"


PARTICLE = """
    struct particle { int id; double x; real mass; };
    void get(void *to, const void *from, int count);
    void load_x(struct particle *, const void *, int count), load_mass(struct particle *, const void *);
    void save_mass(const struct particle *, void *);
"""
SERIALIZER = """
    void load_x(struct particle *to, const void *from, int count) { get(&to->x, from, count); }
    void load_mass(struct particle *to, const void *from) { __builtin_memcpy(&to->mass, from, sizeof to->mass); }
    void save_mass(const struct particle *from, void *to) { __builtin_memcpy(to, &from->mass, sizeof from->mass); }
"""
GET = "void get(void *to, const void *from, int count) { __builtin_memcpy(to, from, count * sizeof(double)); }"


@pytest.mark.parametrize("pointer", ["&own", "__builtin_calloc(1, sizeof own)"], ids=["local", "allocated"])
def test_a_member_that_another_unit_copies_crosses(project, pointer):
    project.cc(NVPTX, "-c", project.write("serializer.c", FOR_DEVICES % (PARTICLE + SERIALIZER)))
    project.cc(NVPTX, "-c", project.write("get.c", FOR_DEVICES % GET))

    def build(copy):
        steps = (f"struct particle own = {{0}}, *p = {pointer};", f"{copy};\nr = p->x + p->mass;")
        return NVPTX, project.write("main.c", FOR_DEVICES % PARTICLE, READER % steps), "serializer.o", "get.o"

    assert (
        project.result(*build("real six = cells[1]; load_mass(p, &six); load_x(p, cells, 1); get(&p->x, cells, 1)"))
        == "11"
    )
    for copy in (
        "load_mass(p, cells)",
        "save_mass(p, cells)",
        "load_x(p, cells, 2)",
        "get(&p->x, cells, cells[0] - 3)",
    ):
        assert "is 'double' for host but 'float' for nvptx:sm_80@cpu [layout-mismatch]" in project.refusal(*build(copy))


def test_another_unit_may_copy_assigned_members_among_the_devices_structs(project):
    shared = """
        typedef PER(long, int) column;
        struct row { int size; column columns[4]; real weights[4]; };
        void assign(struct row *, const int *), duplicate(struct row *, const struct row *);
    """
    library = """
        void assign(struct row *to, const int *from) { for (int i = 0; i < 4; i++) to->columns[i] = from[i]; }
        void duplicate(struct row *to, const struct row *from) {
          __builtin_memcpy(to->columns, from->columns, sizeof to->columns);
        }
    """
    user = """
        int main(void) {
          int columns[4] = {5, 6, 7, 8}, r;
        #pragma omp target map(to: columns) map(from: r)
          { struct row one, other; assign(&one, columns); duplicate(&other, &one); r = other.columns[2]; }
          printf("%d", r);
        }
    """
    project.write("library.c", FOR_DEVICES % (shared + library))
    assert project.result(NVPTX, "-O2", project.write("main.c", FOR_DEVICES % shared, user), "library.c") == "7"
