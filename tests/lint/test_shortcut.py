"""The lint skips the build's compiles only for a unit that the build accepts."""

import pytest

from omppd.lint.shortcut import may_be_refused
from omppd.project.configuring import configured
from omppd.project.entry import Options, UnitEntry, language_of
from omppd.unit.passes import open_passes
from project import NVPTX, per_target, region

MACROS = per_target("#define N 8\n#define ON 0\n#define REAL float", "#define N 4\n#define ON 1\n#define REAL double")
TEMPLATES = """
template <int I> struct tile { int cells[I]; };
template <int I> void launch(int *out) {
#pragma omp target map(out[0:1])
*out = I;
}
template <class T> int load(void *bytes) { return *(T *)bytes; }
"""


def unit(before="", statements="", inside="", clauses="", cxx=False):
    """A kernel with `inside` in it, `statements` before it, and `before` at file scope."""
    function = f"void run(int *out, int n, void *pool) {{\n{statements}\n"
    kernel = f"#pragma omp target map(out[0:1]) is_device_ptr(pool) {clauses}\n{{ *out = 0; {inside} }}\n}}\n"
    return "a.cpp" if cxx else "a.c", MACROS + (TEMPLATES if cxx else "") + f"{before}\n{function}{kernel}"


def variants(on_device, on_host, call="*out = f(pool);", cxx=False):
    return unit(per_target(on_device, on_host), inside=call, cxx=cxx)


def is_compiled(project, name, text):
    project.write(name, text)
    with configured(UnitEntry(str(project.folder), name, language_of(name)), Options("nvptx:sm_80")) as entry:
        passes = open_passes(entry.configuration, for_reading=True)
        passes.raise_failure()
        return any(may_be_refused(passes, text) for text in passes.texts)


MEMBER_OF_LIBRARY = """
int seed(); const int &&k = seed();
template <class T> struct library { int n(); };
template <class T> int library<T>::n() { return k; }
"""
USED = "*out = sizeof a + *(char *)&a;"
REFUSED = {
    "array": unit(statements="int a[N] = {0};", inside=USED),
    "inline member of a specialisation": unit(
        "template <class> struct s;\ntemplate <class T> struct s<T *> { static inline int n = 1;"
        "\n#pragma omp declare target(n)\n};",
        cxx=True,
    ),
    "designator": unit(statements="int a[] = {[N] = 1};", inside=USED),
    "range of designators": unit(statements="int a[] = {[0 ... N] = 1};", inside=USED),
    "behind a label": unit(statements="again: ; int a[2][N] = {{0}};", inside=USED),
    "local struct": unit(statements="struct { int bits : N; } a = {0};", inside=USED),
    "typeof": unit(statements="__typeof__(char[N]) a = {0};", inside=USED),
    "compound literal": unit(statements="__auto_type a = &(char[N]){0};", inside="*out = **a;", clauses="map(a[0:1])"),
    "alignment": unit(statements="struct { _Alignas(N) char c; } a = {0};", inside=USED),
    "section": unit(statements="int a[16] = {0};", inside=USED, clauses="map(a[0:N])"),
    "cast to rows": unit(inside="*out = ((int (*)[N])pool)[1][0];"),
    "cast": unit(inside="*out = *(REAL *)pool;"),
    "cast in a called function": unit("static int f(void *p) { return *(REAL *)p; }", inside="*out = f(pool);"),
    "conversion in a called function": unit(
        "static int f(void *p) { REAL *q = p; return *q; }", inside="*out = f(pool);"
    ),
    "copy in a called function": unit(
        "static int f(void *p) { REAL x; __builtin_memcpy(&x, p, sizeof x); return x; }", inside="*out = f(pool);"
    ),
    "parameter of a variant": variants("int f(float *p) { return *p; }", "int f(double *p) { return *p; }"),
    "type of a variant": variants(
        "struct s { char c; };\nint f(void *p) { return ((struct s *)p)->c; }",
        "struct s { int pad; char c; };\nint f(void *p) { return ((struct s *)p)->c; }",
    ),
    "kernel in a variant": variants(
        "void g(int *o) { *o = 1; }", "void g(int *o) {\n#pragma omp target map(o[0:1])\n*o = 1; }", ""
    ),
    "packing": unit(
        per_target("#pragma pack(1)", "") + "struct s { char c; int i; };", "struct s a = {0, 0};", inside=USED
    ),
    "variable of devices": unit("#pragma omp declare target\nint table[N];\n#pragma omp end declare target"),
    "library setting": unit(
        region("device={arch(nvptx)}", "#define _GLIBCXX_USE_CXX11_ABI 0") + "#include <list>",
        "std::list<int> *a = (std::list<int> *)pool;",
        "*out = sizeof *a + *(char *)a;",
        "map(a[0:1])",
        cxx=True,
    ),
    "template argument": unit(statements="launch<N>(out);", cxx=True),
    "constant as a template argument": unit(statements="const int k = N; launch<k>(out);", cxx=True),
    "deduced type": unit(statements="auto a = tile<N>();", inside=USED, cxx=True),
    "constexpr function": unit("constexpr int size() { return N; }", "int a[size()] = {};", USED, cxx=True),
    "constexpr variant": unit(
        per_target("constexpr int size() { return 8; }", "constexpr int size() { return 4; }"),
        "int a[size()] = {};",
        USED,
        cxx=True,
    ),
    "result of a lambda": unit(statements="auto size = [] { return N; }; int a[size()] = {};", inside=USED, cxx=True),
    "discarded branch": unit(
        "template <class T> void some(T *out) { if constexpr (ON) launch<sizeof(T)>(out); }", "some(out);", cxx=True
    ),
    "instance in a variant": variants(
        "void g(int *o) { launch<8>(o); }", "void g(int *o) { launch<4>(o); }", "", cxx=True
    ),
    "type of a literal": unit(per_target("#define ONE 1.f", "#define ONE 1."), "auto a = ONE;", USED, cxx=True),
    "constant that is computed at the start": unit(
        "int seed(); const int &&k = seed(); static int f() { return k; }",
        inside="*out = f() + N;",
        cxx=True,
    ),
    "member that a local class inherits": unit(
        MEMBER_OF_LIBRARY,
        inside="struct own : library<int> { int f() { return n(); } }; *out = own().f() + N;",
        cxx=True,
    ),
    "choice of a cast": unit(inside="*out = *__builtin_choose_expr(ON, (float *)pool, (double *)pool);"),
    "device's variable that is computed at the start": unit(
        "int seed(); int f() { return 0; }\n"
        + region("device={kind(gpu)}", "const int &k = seed();\nint f() { return k; }"),
        inside="*out = f();",
        cxx=True,
    ),
    "conversion at a variant's call": unit(
        "int a(float *p) { return *p; } int b(double *p) { return *p; }\n"
        + per_target("int f(void *p) { return a(p); }", "int f(void *p) { return b(p); }"),
        inside="*out = f(pool);",
    ),
    "result of a function with no base": unit(
        per_target("float f(int);", "double f(int);") + "struct s { __typeof__(f(0)) x; };", "struct s a = {0};", USED
    ),
    "further overload": unit(
        "double f(long);\n" + region("device={kind(gpu)}", "float f(int) { return 1; }"),
        "auto a = f(1);",
        USED,
        cxx=True,
    ),
    "exception specification": unit(
        "int f(int x) { return x; }\n" + region("device={kind(gpu)}", "int f(int) noexcept { return 1; }"),
        "int a[1 + noexcept(f(1))] = {};",
        USED,
        cxx=True,
    ),
    "result of a variant": unit("int f(void *);\n" + region("device={arch(nvptx)}", "long f(void *p) { return 1; }")),
}
ACCEPTED = {
    "loop": unit(inside="for (int i = 0; i < N; i += N / 2) if (i > N / 2) out[i * N] = out[i] % N;"),
    "initializer": unit(statements="int last = n * N;", inside="int first = out[N]; *out = last + first;"),
    "argument": unit("int printf(const char *, ...);", 'printf("%d", N);'),
    "threads": unit(
        inside="\n#pragma omp parallel for num_threads(N) schedule(static, N)\nfor (int i = 0; i < n; i++) ;"
    ),
    "variants": variants("int f(void *p) { int k = 32; return k * 2; }", "int f(void *p) { return 1; }"),
    "variants in C++": unit(
        "int f(int x) { return x; }\n" + region("device={kind(gpu)}", "int f(int x) { return x & 31; }"),
        inside="*out = f(n);",
        cxx=True,
    ),
    "member variants": unit(
        "struct s { int i; int f() const { return 1; }\n"
        + region("device={kind(gpu)}", "int f() const { return i; }")
        + "};",
        "s a = {1};",
        "*out = a.f();",
        cxx=True,
    ),
    "body under #if": unit(
        "static int f(int x) {\n#ifdef __NVPTX__\nreturn x >> 5;\n#endif\nreturn x; }", inside="*out = f(n);"
    ),
    "device's own names": unit(
        region("device={kind(gpu)}", "typedef float lane; enum { LANES = 32 }; int lane_id(void);")
    ),
    "lambda": unit(inside="[&](int i) { out[i * N] = 1; }(0);", cxx=True),
    "local with a member's name": unit(MEMBER_OF_LIBRARY, inside="*out = n % N;", cxx=True),
    "enumerator with template arguments": unit(
        "int seed(); const int &&k = seed(); template <int A, int B> struct sum { enum { value = A + B }; };\n"
        "struct library { enum { size = sum<1, (2)>::value }; int operator+(int) { return k; } };",
        inside="*out = (n % N);",
        cxx=True,
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_the_build_refuses_is_compiled(gcc, name):
    assert is_compiled(gcc, *REFUSED[name])
    assert any(
        rule in gcc.refusal(NVPTX, "-c", REFUSED[name][0]) for rule in ("-mismatch]", "[missing-", "[unsupported]")
    )


@pytest.mark.parametrize("name", ACCEPTED)
def test_what_only_runs_is_not_compiled(gcc, name):
    assert not is_compiled(gcc, *ACCEPTED[name])
    gcc.cc(NVPTX, "-c", ACCEPTED[name][0])


def test_devices_with_different_texts_share_the_hosts_compiles(lint):
    sizes = per_target("#define N 8", "#define N 4") + region("device={arch(amdgcn)}", "#undef N\n#define N 2")
    kernel = "int run() { int out;\n#pragma omp target map(out)\n{ int a[N] = {0}; out = a[0]; }\nreturn out; }\n"
    lint.project.write("a.c", sizes + kernel)
    lint.project.write("logged", '#!/bin/sh\necho "$@" >>log\nexec gcc "$@"\n')
    (lint.project / "logged").chmod(0o755)
    assert lint.places("--compiler=./logged", "a.c") == []
    compiles = [line for line in (lint.project / "log").read_text().splitlines() if " -c " in line]
    assert len(compiles) == len(["host", "host's types", "nvptx", "amdgcn"])


REFUSED_WITH_NO_DIFFERENCE = {
    "constant that is computed at the start": """
        int seed();
        #pragma omp declare target
        const int &&k = seed();
        int f() { return k; }
        #pragma omp end declare target
    """,
    "operator whose variant depends on the construct": """
        struct b { int operator+(int) const { return 1; }
        #pragma omp begin declare variant match(construct={parallel})
          int operator+(int) const { return 2; }
        #pragma omp end declare variant
        };
        int run(b x) { int n = x + 1;
        #pragma omp parallel
          n = x + 1;
          return n; }
    """,
}


@pytest.mark.parametrize("name", REFUSED_WITH_NO_DIFFERENCE)
def test_what_only_the_compiler_can_show_is_reported(lint, name):
    lint.project.write("a.cpp", REFUSED_WITH_NO_DIFFERENCE[name])
    (finding,) = lint.report("a.cpp", status=1)["findings"]
    assert f"{finding['message']} [unsupported]" in lint.project.refusal(NVPTX, "-c", "a.cpp")
