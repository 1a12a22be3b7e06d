"""A function's constants have the host's values in its kernels. Those outside functions are each target's own."""

import pytest

from omppd.kernels.constants.device_copies import is_constant
from omppd.syntax.tokens import Dialect
from omppd.syntax.unit import Parsed
from project import NVPTX, per_target, region

LEVELS = ["-O0", "-O2"]
START = """
    #include <stdio.h>
    #include "per.h"
    #define WIDTH PER(16, 128)
    #define ON_DEVICE(...) { double r; PRAGMA(omp target map(from: r)) r = (__VA_ARGS__); printf("%g ", r); }
    enum { LANES = WIDTH };
    struct pair { int first, second; };
    typedef PER(float, double) real;
    static volatile int one = 1;
"""
CXX_START = """
    #include <algorithm>
    #include <array>
    constexpr int warp = WIDTH;
    constexpr int lanes() { return WIDTH; }
    constexpr pair both_lanes() { return {1, WIDTH}; }
    enum class mode { narrow = 16, wide = 128 };
    constexpr mode preferred = mode(WIDTH);
    template <class Body> void launch(Body body) { ON_DEVICE(body()); }
    struct padded {
      int n;
      constexpr operator int() const { return n * WIDTH; }
      constexpr int operator[](int) const { return n * WIDTH; }
    };
    constexpr int operator*(padded p, int n) { return p.n * n * WIDTH; }
"""
# A declaration, and an expression that is 16 if it has the host's values. `i` is 1.
LOCALS = [
    ("const int n = WIDTH;", "n"),
    ("const int n = LANES;", "n"),
    ("const int m = WIDTH, n = m / 2;", "2 * n"),
    ("const int n = i * LANES;", "n"),
    ("const int n = 4 * sizeof(real);", "n"),
    ("const double x = WIDTH / 64.0;", "64 * x"),
    ("const double x = LANES / 64.0;", "64 * x"),
    ("static const int n = WIDTH;", "n"),
    ("static const int n = LANES;", "n"),
    ("const int t[] = {0, WIDTH};", "(t[1] + t[i]) / 2"),
    ("const int t[] = {0, LANES};", "(t[1] + t[i]) / 2"),
    ("static const int t[2][1] = {{0}, {LANES}};", "(t[1][0] + t[i][0]) / 2"),
    ("const struct pair p = {.first = 1, .second = LANES};", "p.second"),
    ("enum { BEFORE = WIDTH - 1, N };", "N"),
    ("typedef const int fixed; fixed n = WIDTH;", "n"),
    ("const int n = PER(15 + i, 128);", "n"),
    ("\n#ifdef __nvptx__\nconst int n = 128;\n#else\nconst int n = 16;\n#endif\n", "n"),
    ("\n#ifdef __nvptx__\nconst int n = 128;\n#else\nint n = 0; n = 16;\n#endif\n", "n"),
]
CXX_LOCALS = [
    ("constexpr int n = warp;", "n"),
    ("const auto n{lanes()};", "n"),
    ("const int n(warp);", "std::min(n, 1000)"),
    ("constexpr long n = -lanes();", "-n"),
    ("constexpr float x = warp / 64.0f;", "64 * x"),
    ("constexpr mode m = preferred;", "int(m)"),
    ("constexpr int n = lanes();", "std::array<char, n>().size()"),
    ("constexpr int n = lanes(); using row = char[n];", "sizeof(row)"),
    ("constexpr pair p = both_lanes();", "p.second"),
    ("constexpr std::array<int, 2> t{{1, warp}};", "(t[1] + t[i]) / 2"),
    ("constexpr int n = [] { return WIDTH; }();", "n"),
    ("enum { N = warp };", "N"),
    ("constexpr auto up = [](int n) { return n * WIDTH; }; const int n = up(1);", "n"),
    ("auto up = [](int n) { return n * WIDTH; }; const int n = up(1);", "n"),
    ("constexpr padded p{1}; const int n = p;", "n"),
    ("constexpr int n = std::integral_constant<int, warp>();", "sizeof(char[n])"),
    ("const int t[] = {std::integral_constant<int, warp>()};", "t[0]"),
    ("constexpr padded p{1}; const int n = p[0], m = p * 1;", "(n + m) / 2"),
    ("constexpr int n = warp; struct own { int get() { return n; } };", "own().get()"),
]


def with_locals(start, cases):
    functions = [
        f"void case{number}(int i) {{ {declaration}\nON_DEVICE({expression}); }}\n"
        for number, (declaration, expression) in enumerate(cases)
    ]
    calls = "".join(f"case{number}(one);" for number in range(len(cases)))
    return [*start, *functions, f"int main() {{ {calls} }}\n"]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_what_a_function_computes_has_the_hosts_value(project, name, level):
    is_cxx = name == "a.cpp"
    cases = LOCALS + CXX_LOCALS if is_cxx else LOCALS
    project.write(name, *with_locals([START, CXX_START] if is_cxx else [START], cases))
    printed = project.result(NVPTX, level, *(["-std=c++17"] if is_cxx else []), name).split()
    assert dict(zip(cases, printed, strict=True)) == dict.fromkeys(cases, "16")


@pytest.mark.parametrize("level", LEVELS)
def test_a_const_that_comes_through_typedefs(project, level):
    start = "typedef const int fixed; typedef fixed again; const typedef int late; typedef __typeof__(fixed) of;\n"
    cases = [(f"{type_} n = {value};", "n") for type_ in ("again", "late", "of") for value in ("WIDTH", "LANES")]
    project.write("a.c", *with_locals([START, start], cases))
    assert project.result(NVPTX, level, "a.c").split() == ["16"] * len(cases)


@pytest.mark.parametrize("level", LEVELS)
def test_a_const_that_comes_through_an_alias_or_a_template(project, level):
    project.write(
        "a.cpp",
        START,
        CXX_START,
        """
        using fixed = const int;
        using again = fixed;
        using of_warp = decltype(warp);
        template <class T> using same = T;
        template <int N> struct row { int cell[N]; constexpr int size() const { return N; } };
        template <class T> struct box {
          using type = T;
          void member() { type n = WIDTH; ON_DEVICE(n); }
          void outside();
        };
        template <class T> void box<T>::outside() { T n = warp; ON_DEVICE(n); }
        template <class T> void given(int i) {
          { T n = WIDTH; ON_DEVICE(n); }
          { T n{lanes()}; ON_DEVICE(n); }
          { T unit = T(1); T n = unit * warp; ON_DEVICE(n); }
          { T m = WIDTH; T n = m; ON_DEVICE(n); }
          { T n = i * warp; ON_DEVICE(n); }
          { row<WIDTH> cells; T n = cells.size(); ON_DEVICE(n); }
          { typename box<T>::type n = WIDTH; launch([=] { return n; }); }
        }
        template <class T> void deduced(T &) { T n = WIDTH; ON_DEVICE(sizeof(char[n])); }
        int main() {
          { again n = WIDTH; ON_DEVICE(n); }
          { of_warp n = lanes(); ON_DEVICE(n); }
          { same<const int> n = WIDTH; ON_DEVICE(n); }
          { std::add_const_t<int> n = WIDTH; ON_DEVICE(n); }
          { box<const int>::type n = WIDTH; ON_DEVICE(n); }
          box<const int>().member(), box<const int>().outside();
          given<const int>(one), given<int>(one), deduced(warp);
        }
        """,
    )
    assert project.result(NVPTX, level, "-std=c++17", "a.cpp").split() == ["16"] * 22


@pytest.mark.parametrize("level", LEVELS)
def test_lambdas_and_templates(project, level):
    project.write(
        "a.cpp",
        START,
        CXX_START,
        """
        auto made_on_host() { const int n = WIDTH; return [] { return n; }; }
        inline int on_device() { const int n = WIDTH; return [] { return n; }(); }
        template <class T> void same_everywhere() {
          constexpr int n = sizeof(T) + 0 * warp;
          ON_DEVICE(std::array<char, n>().size());
        }
        template <int Factor> void scaled() { constexpr int n = Factor * warp; ON_DEVICE(n); }
        struct step { void operator()() const { constexpr int n = warp; launch([] { return n; }); } };
        int main() {
          step()();
          constexpr int n = warp;
          launch([=] { return n; });
          launch(made_on_host());
          launch([] { constexpr int own = warp; return own; });
          launch([] { return WIDTH; });
          ON_DEVICE(on_device());
          ON_DEVICE(({ const int own = WIDTH; own; }));
          [] { const int inner = lanes(); ON_DEVICE(inner); }();
          same_everywhere<char>(), same_everywhere<int>();
          scaled<1>(), scaled<2>();
        }
        """,
    )
    assert project.result(NVPTX, level, "-std=c++17", "a.cpp") == "16 16 16 128 128 128 128 16 1 4 16 32"


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.c", "int main(void) { enum { chosen = LANES }; ON_DEVICE(chosen); }"),
        (
            "a.cpp",
            "template <int N> struct of { enum { value = N }; };\n"
            "template <int N> void f() { constexpr int chosen = N * LANES;\nON_DEVICE(of<chosen>::value); }\n"
            "int main() { f<1>(), f<2>(); }",
        ),
    ],
)
def test_a_constant_that_cannot_be_given_the_hosts_value_is_refused(project, name, code):
    message = project.refusal(NVPTX, project.write(name, START, code))
    assert "'chosen' may differ by target" in message
    assert "declare it inside the kernel or outside the function" in message


def test_a_constant_is_not_blamed_for_an_error_elsewhere(project):
    source = """
        int main(void) {
          const int a = one * LANES;
          ON_DEVICE(a);
        }
        """
    project.write("other.h", '_Static_assert(WIDTH == 16, "a narrow target");\n')
    message = project.refusal(NVPTX, project.write("a.c", START, source, '#include "other.h"\n'))
    assert "a narrow target" in message and "may differ by target" not in message


def test_a_static_object_has_the_hosts_value_unless_clang_will_not_pass_it(project):
    code = "int main() { static constexpr pair chosen = both_lanes();\nON_DEVICE(chosen.second); }"
    project.write("a.cpp", START, CXX_START, code)
    if project.compiler.family == "gcc":
        assert project.result(NVPTX, "a.cpp") == "16"
    else:
        assert "'chosen' may differ by target" in project.refusal(NVPTX, "a.cpp")


OUTSIDE = """
    static const int width = WIDTH;
    const int table[] = {0, WIDTH};
    static const short longer[] = {0, WIDTH PER(, *1), PER(, 3)};
    static const struct pair both = {0, WIDTH};
    static const char *const names[] = {"", PER("\\20", "\\200")};
    static const int for_functions[] = {0, WIDTH};
    static int read(const int *place) { return *place; }
    static int look_up(int i) { return for_functions[i]; }
"""
CXX_OUTSIDE = """
    namespace space { constexpr int size = WIDTH; }
    const int from_call = lanes();
    struct limits { static constexpr int most = WIDTH; static const int row[2]; };
    const int limits::row[2] = {0, WIDTH};
    template <class T> struct traits { static constexpr int count = WIDTH; };
    template <class T> struct measured { static constexpr int bytes = sizeof(T); };
    struct row { char cells[WIDTH]; };
    constexpr int only_in_function = WIDTH;
    inline int clamp(int n) { return std::min(n, only_in_function); }
"""
USES = [
    "width",
    "read(&width)",
    "table[1]",
    "table[i]",
    "longer[i]",
    "read(&both.second)",
    "names[i][0] & 255",
    "look_up(i)",
]
CXX_USES = [
    "std::min(1000 * i, warp)",
    "std::min(1000 * i, space::size)",
    "std::min(1000 * i, from_call)",
    "std::min(1000 * i, limits::most)",
    "limits::row[i]",
    "std::min(1000 * i, traits<int>::count)",
    "std::min(1000 * i, measured<row>::bytes)",
    "clamp(1000 * i)",
]
IN_CLAUSES = """
    void in_clauses(int i) {
      int r;
    #pragma omp target map(from: r) map(to: table) firstprivate(width)
      r = (width + table[i]) / 2;
      printf("%d", r);
    }
"""


def constants_outside(project, name):
    uses = USES + CXX_USES if name == "a.cpp" else USES
    start = [START, CXX_START, OUTSIDE, CXX_OUTSIDE] if name == "a.cpp" else [START, OUTSIDE]
    shown = "".join(f"ON_DEVICE({use});\n" for use in uses)
    project.write(name, *start, IN_CLAUSES, f"int main() {{ int i = one;\n{shown}in_clauses(i); }}\n")
    return [*uses, "in clauses"], ["-std=c++17"] if name == "a.cpp" else []


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_a_constant_outside_functions_is_each_targets_own(project, name, level):
    uses, flags = constants_outside(project, name)
    printed = project.result(NVPTX, level, *flags, name).split()
    assert dict(zip(uses, printed, strict=True)) == dict.fromkeys(uses, "128")


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_gpus_get_their_constants_too(gcc, name):
    _, flags = constants_outside(gcc, name)
    assert gcc.cc("--omppd-targets=nvptx:sm_80", *flags, name, "-o", "program").stderr == ""


CONSTRUCTED = """
    struct vector { int x; vector(int x) : x(x) {} };
    int seven() { return 7 * one; }
"""


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    "declaration",
    [
        "const vector pull{7};",
        "static const vector pull(7);",
        "#pragma omp declare target\nconst vector pull = 7;\n#pragma omp end declare target",
        per_target("vector pull{7};", "struct { int x = 7; } PULL;\n#define pull PULL"),
    ],
    ids=["braces", "parentheses", "declare target", "the device's alone"],
)
def test_an_object_is_never_zero_for_want_of_its_constructor(project, declaration, level):
    code = "\ninline int get() { return pull.x; }\nint main() { ON_DEVICE(get()); }\n"
    project.write("a.cpp", START, CONSTRUCTED, f"{declaration}\n", code)
    assert project.result(NVPTX, level, "a.cpp") == "7"


def test_what_the_host_computes_at_its_start_is_passed_to_a_kernel(project):
    code = "const int late = seven() + 0 * WIDTH;\nconst vector pull{late};\nint main() { ON_DEVICE(late + pull.x); }\n"
    assert project.result(NVPTX, project.write("a.cpp", START, CONSTRUCTED, code)) == "14"


def test_a_table_of_pointers_to_constants_is_a_variable(project):
    project.write(
        "a.c", START, 'static const char *names[] = {"a"};\nstatic int first(void) { return *names[0] + WIDTH; }\n'
    )
    project.write("a.c", (project / "a.c").read_bytes(), 'int main(void) { names[0] = "z"; ON_DEVICE(first()); }\n')
    assert "'names'" in project.refusal(NVPTX, "-w", "a.c")


@pytest.mark.parametrize("level", LEVELS)
def test_a_unit_with_no_variants_reads_no_zero_either(gcc, level):
    declared = "#pragma omp declare target\nconst vector pull(7), unread(8);\n#pragma omp end declare target\n"
    start = ['#include "both.h"\nstruct vector { int x; vector(int x) : x(x) {} };\n', declared]
    assert gcc.result(NVPTX, level, gcc.write("a.cpp", *start, "int main() { BOTH(pull.x); }\n")) == "7 7"
    gcc.write("a.cpp", *start, "int main() {\n#pragma omp target update to(pull)\nBOTH(pull.x); }\n")
    assert gcc.result(NVPTX, level, "a.cpp") == "7 7"


def test_moving_a_constant_leaves_the_device_its_own(project):
    code = """
        static const int table[] = {0, WIDTH};
        int main(void) {
          int i = one;
        #pragma omp target enter data map(to: table)
        #pragma omp target update to(table)
          ON_DEVICE(table[i]);
        }
    """
    assert project.result(NVPTX, project.write("a.c", START, code)) == "128"


def test_a_local_class_that_is_only_a_template_argument_has_the_hosts_constants(project):
    code = """
        template <class Own> void by_type() { ON_DEVICE(Own().get()); }
        int main() { constexpr int n = warp; struct own { int get() { return n; } }; by_type<own>(); }
    """
    assert project.result(NVPTX, project.write("a.cpp", START, CXX_START, code)) == "16"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_openacc_kernels_get_the_same_values(gcc, name, level):
    start = START.replace("omp target map(from: r)", "acc parallel copyout(r)")
    *source, _ = with_locals([start, OUTSIDE], LOCALS)
    calls = "".join(f"case{number}(i);" for number in range(len(LOCALS)))
    gcc.write(name, *source, f"int main() {{ int i = one; {calls}\nON_DEVICE(width * i) ON_DEVICE(table[i]) }}\n")
    gcc.run(*gcc.driver(name == "a.cpp"), "-fopenacc", NVPTX, level, name, "-o", "program")
    assert gcc.prints().split() == ["16"] * len(LOCALS) + ["128"] * 2


TILE = "template <int N> struct tile { int unused; constexpr int size() const { return N; } };\n"


@pytest.mark.parametrize(
    "code",
    [
        "tile<WIDTH> made{}; ON_DEVICE(made.size());",
        "constexpr auto made = tile<warp>{}; ON_DEVICE(made.size());",
        "tile<LANES> made{}; launch([=] { return made.size(); });",
    ],
)
def test_an_object_is_never_given_the_code_of_another_instance(project, code):
    project.write("a.cpp", START, CXX_START, TILE, f"int main() {{ {code} }}")
    assert "the host makes 'made' with template arguments" in project.refusal(NVPTX, "-O2", "-std=c++17", "a.cpp")


def test_instances_that_are_the_hosts_or_the_kernels_own_are_accepted(project):
    code = """
        constexpr int same = 0 * warp + 4;
        int main() {
          constexpr int n = warp;
          tile<n> by_local{};
          tile<same> by_equal{};
          using own = tile<WIDTH>;
          ON_DEVICE(by_local.size()) ON_DEVICE(by_equal.size() + by_equal.unused) ON_DEVICE(own().size())
        }
    """
    assert project.result(NVPTX, "-std=c++17", project.write("a.cpp", START, CXX_START, TILE, code)) == "16 4 128"


def test_a_function_that_makes_lambdas_on_both_sides_is_refused(project):
    code = """
        inline auto make() { const int chosen = WIDTH; return [] { return chosen; }; }
        int main() { launch(make());
          ON_DEVICE(make()()); }
    """
    assert "'chosen' may differ" in project.refusal(NVPTX, project.write("a.cpp", START, CXX_START, code))


def test_a_constexpr_object_is_not_taken_for_a_function(project):
    source = """
        struct boxed { int v; constexpr explicit boxed(int x) : v(x) {} };
        constexpr boxed own(WIDTH), named(LANES);
        constexpr int twice(int);
        constexpr int twice(int x) { return 2 * x; }
        int unbox(const boxed &box) { return box.v; }
        int main() { ON_DEVICE(unbox(own)); ON_DEVICE(twice(unbox(named))); }
    """
    assert project.result(NVPTX, project.write("a.cpp", START, source)) == "128 256"


def test_an_instance_that_only_host_code_asks_for_reaches_the_device(project):
    source = """
        struct tile { template <int N> int lanes() const { return N + WIDTH; } };
        template <int (tile::*member)() const> int through() { return (tile{}.*member)(); }
        template <class T> void launch() { ON_DEVICE(through<&tile::lanes<1>>()); }
        int on_host() { return tile{}.lanes<1>(); }
        int main() { launch<int>(); }
    """
    assert project.result(NVPTX, project.write("a.cpp", START, source)) == "129"


@pytest.mark.parametrize("level", LEVELS)
def test_a_constant_outside_functions_points_to_the_devices_functions(project, level):
    source = """
        static int lanes() { return WIDTH; }
        struct tile { int lanes() const { return WIDTH; } };
        struct operations { int (*count)(); };
        static int (*const table[])() = {lanes};
        constexpr operations ops{lanes};
        constexpr int (tile::*member)() const = &tile::lanes;
        int main() { int i = one; ON_DEVICE(table[i - 1]()); ON_DEVICE(ops.count()); ON_DEVICE((tile().*member)()); }
    """
    assert project.result(NVPTX, level, project.write("a.cpp", START, source)) == "128 128 128"


@pytest.mark.parametrize("level", LEVELS)
def test_a_local_object_is_constructed_by_the_host(project, level):
    source = """
        struct by_default { int first = 1, lanes = WIDTH; };
        struct by_constructor { int lanes; constexpr by_constructor() : lanes(LANES) {} };
        struct holder { by_default inner; };
        int main() {
          const by_default empty{}, partial{2};
          constexpr by_constructor bare;
          const holder nested{};
          const auto [bound, other] = pair{WIDTH, 1};
          const int copy = bound + other - 1;
          ON_DEVICE(empty.lanes); ON_DEVICE(partial.lanes); ON_DEVICE(bare.lanes); ON_DEVICE(nested.inner.lanes);
          ON_DEVICE(copy);
        }
    """
    assert project.result(NVPTX, level, "-std=c++17", project.write("a.cpp", START, source)) == "16 16 16 16 16"


def test_an_enumerator_does_not_differ_for_its_neighbours(project):
    source = """
        enum { BEFORE = WIDTH, TWO = 2, THREE, AFTER = WIDTH };
        int main(void) { enum { N = THREE }; ON_DEVICE(sizeof(char[N])); }
    """
    assert project.result(NVPTX, project.write("a.c", START, source)) == "3"


NARROWER = "typedef PER(double, float) wide;\n"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("name", "declaration"),
    [
        ("a.c", "const wide third = 1. / 3;"),
        ("a.c", "typedef wide own; static const own other = 1, third = 1. / 3;"),
        ("a.c", "const PER(double, float) third = 1. / 3;"),
        ("a.c", "const PER(int, unsigned) third = -1;"),
        ("a.cpp", "const wide third = 1. / 3;"),
        ("a.cpp", "constexpr wide third{1. / 3};"),
    ],
)
def test_a_constant_is_never_rounded_to_the_devices_type(project, name, declaration, level):
    project.write(name, START, NARROWER, f"int main() {{ {declaration}\nON_DEVICE(third); }}")
    assert "'third'" in project.refusal(NVPTX, level, name)


def test_nor_in_one_instance_of_a_template(project):
    code = """
        template <class T> struct traits { typedef T type; };
        template <> struct traits<double> { typedef wide type; };
        template <class T> void f() { const typename traits<T>::type third = 1. / 3;
          ON_DEVICE(third); }
        int main() { f<int>(), f<double>(); }
    """
    assert "'third'" in project.refusal(NVPTX, "-O2", project.write("a.cpp", START, NARROWER, code))


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_a_constant_of_a_per_target_type_has_the_hosts_value_if_that_fits(gcc, name):
    code = """
        int main() {
          const wide half = 0.5;
          const real third = 1. / 3;
          ON_DEVICE(half); ON_DEVICE((third - 1. / 3) * 1e9);
        }
    """
    flags = ["-Wall", "-Wextra", "-Wfloat-equal", "-pedantic", "-O2"]
    assert gcc.result(NVPTX, *flags, gcc.write(name, START, NARROWER, code)) == "0.5 9.93411"


@pytest.mark.parametrize("level", LEVELS)
def test_a_template_argument_can_bring_code_that_no_name_shows(project, level):
    source = """
        struct wide { char cells[WIDTH]; constexpr int operator()() const { return WIDTH; } };
        template <class F> void by_parameter(F f) { const int n = f(); ON_DEVICE(n); }
        template <typename T> void by_size() { constexpr int n = sizeof(T); ON_DEVICE(n); }
        template <int (*f)()> void by_pointer() { constexpr int n = f(); ON_DEVICE(n); }
        void by_auto(auto f) { const int n = f(); ON_DEVICE(n); }
        template <class F> struct holder {
          static constexpr F f{};
          using type = F;
          void inside() { const int n = f(); ON_DEVICE(n); }
          void outside();
        };
        template <class F> void holder<F>::outside() { const int n = sizeof(type); ON_DEVICE(n); }
        int main() {
          by_parameter([] { return WIDTH; });
          by_size<wide>(), by_pointer<lanes>(), by_auto([] { return WIDTH; });
          holder<wide>().inside(), holder<wide>().outside();
        }
    """
    project.write("a.cpp", START, CXX_START, source)
    assert project.result(NVPTX, level, "-std=c++20", "a.cpp") == "16 16 16 16 16 16"


def test_kernels_on_one_line_each_have_their_own_constants(project):
    code = "int main(void) { int i = one; ON_DEVICE(WIDTH); const int t[] = {0, WIDTH}; ON_DEVICE(t[i]); }\n"
    assert project.result(NVPTX, project.write("a.c", START, code)) == "128 16"


def test_a_constant_whose_every_use_is_folded(project):
    code = "static const struct pair both = {0, WIDTH};\nint main(void) { ON_DEVICE(both.second); }\n"
    assert project.result(NVPTX, project.write("a.c", START, code)) == "128"


def test_no_constant_is_copied_back_however_a_kernel_names_it(project):
    source = """
        template <class R> struct rule { static const R weights[2]; };
        template <class R> const R rule<R>::weights[2] = {1, 2};
        namespace space { constexpr int table[] = {3, 4}; }
        constexpr pair same{5, 6};
        int main(int i, char **) {
          const pair &alias = same;
          ON_DEVICE(rule<float>::weights[i]); ON_DEVICE(space::table[i]); ON_DEVICE(alias.second);
          ON_DEVICE(WIDTH);
        }
    """
    assert project.result(NVPTX, project.write("a.cpp", START, source)) == "2 4 6 128"


def test_no_constant_is_copied_back_whatever_else_has_its_names(project):
    source = """
        void in_another_block(int i) {
          if (i) { static const int t[] = {0, 1}; ON_DEVICE(t[i]); } else { int t[] = {0, 9}; ON_DEVICE(t[i]); }
        }
        void hiding(int p) { { const struct pair p = {0, 2}; ON_DEVICE(p.second); } }
        void designated(int second) { const struct pair p = {.second = 3}; ON_DEVICE(p.second); }
        void measured(int i) { const struct pair p = {0, sizeof i}; ON_DEVICE(p.second); }
        int main(void) { in_another_block(1); hiding(0); designated(0); measured(0); }
    """
    assert project.result(NVPTX, project.write("a.c", START, source)) == "1 2 3 4"


SETS_A_MEMBER = """
    #define SET(object, n) { PRAGMA(omp target) object.first = n; printf("%d ", object.first); }
    #define SET_MAPPED(object, n) { PRAGMA(omp target map(object)) object.first = n; printf("%d ", object.first); }
    constexpr pair fixed{0, 0}, tile{0, WIDTH};
"""


def test_a_kernel_changes_the_parameters_and_captures_of_its_lambda(project):
    source = """
        int main() {
          const pair local{0, 0};
          pair some = local;
          [](pair &own) SET(own, 1)(some);
          [](pair &local) SET(local, 2)(some);
          [local = some]() mutable SET(local, 3)();
          [fixed = some]() mutable SET(fixed, 4)();
          [tile = some]() mutable SET_MAPPED(tile, 5)();
          struct nested { static auto set(pair &fixed) noexcept -> void SET(fixed, 6) };
          nested::set(some);
          ON_DEVICE(tile.second);
        }
    """
    assert project.result(NVPTX, project.write("a.cpp", START, SETS_A_MEMBER, source)) == "1 2 3 4 5 6 128"


def test_a_kernel_changes_a_variable_whose_type_only_mentions_const(project):
    source = """
        template <class T, class Index> struct view { T *cells; Index first; };
        int main() {
          using index = int;
          view<const float, index> empty{};
          SET(empty, 1)
          const index *rows[1] = {};
          #pragma omp target
          rows[0] = (index *) WIDTH;
          printf("%ld", (long) rows[0]);
        }
    """
    assert project.result(NVPTX, project.write("a.cpp", START, SETS_A_MEMBER, source)) == "1 128"


def test_a_kernel_changes_a_structured_binding_with_the_name_of_a_constant(gcc):
    source = """
        int main() {
          pair both[2] = {};
          auto &[fixed, tile] = both;
          SET(fixed, 1) SET_MAPPED(tile, 2)
        }
    """
    assert gcc.result(NVPTX, "-std=c++20", gcc.write("a.cpp", START, SETS_A_MEMBER, source)) == "1 2"


@pytest.mark.parametrize("level", LEVELS)
def test_the_host_constructs_an_object_of_a_templates_type(project, level):
    source = """
        struct tile { int first = 1, lanes = WIDTH; };
        template <class T, class Number> void launch(const T *all) {
          const T empty{}, partial{2};
          constexpr T bare;
          constexpr Number two{2};
          ON_DEVICE(empty.lanes); ON_DEVICE(partial.lanes); ON_DEVICE(bare.lanes); ON_DEVICE(sizeof(char[two]));
          const T (&list)[1] = *(const T (*)[1]) all;
          for (const T each : list) { ON_DEVICE(each.lanes); }
        }
        int main() { tile all[1]; launch<tile, int>(all); }
    """
    assert project.result(NVPTX, level, "-std=c++17", project.write("a.cpp", START, source)) == "16 16 16 2 16"


@pytest.mark.parametrize("storage", ["static", "extern", "inline"])
def test_a_pointer_to_the_hosts_table_maps_the_hosts_values(project, storage):
    source = """
        int by_pointer(const int *p) {
          int r;
        #pragma omp target map(to: p[0:2]) map(from: r)
          r = p[1];
          return r;
        }
        int main() { int i = one; ON_DEVICE(table[i]); printf("%d", by_pointer(table)); }
    """
    project.write("a.cpp", START, f"{storage} const int table[] = {{0, WIDTH}};\n", source)
    assert project.result(NVPTX, "-std=c++17", "a.cpp") == "128 16"
    if project.compiler.family == "gcc":
        assert project.cc("--omppd-targets=nvptx:sm_80,amdgcn:gfx906", "a.cpp", "-o", "program").stderr == ""


@pytest.mark.parametrize("level", LEVELS)
def test_a_variable_template_is_each_targets_own(project, level):
    source = """
        template <class T> constexpr T most = WIDTH;
        inline int clamp(int n) { return std::min(n, most<int>); }
        int main() { int i = one; ON_DEVICE(std::min(1000L * i, most<long>)); ON_DEVICE(clamp(1000 * i)); }
    """
    assert project.result(NVPTX, level, "-std=c++17", project.write("a.cpp", START, CXX_START, source)) == "128 128"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_no_clause_and_no_namesake_brings_the_hosts_constant(project, name):
    source = """
        static const int table[] = {0, WIDTH}, count = WIDTH;
        extern const int later;
        struct other { int count; };
        int main(void) {
          int out[2];
          { int count = 1; printf("%d ", count); }
        #pragma omp target teams distribute parallel for default(none) shared(table, out) firstprivate(count) map(out)
          for (int i = 0; i < 2; i++) out[i] = i ? table[i] : count;
          printf("%d %d ", out[0], out[1]);
          ON_DEVICE(later);
          { int count = one; ON_DEVICE(count); }
        }
        const int later = WIDTH;
    """
    assert project.result(NVPTX, project.write(name, START, source)) == "1 128 128 128 1"


def test_a_kernel_that_would_still_receive_the_hosts_constant_is_refused(project):
    source = """
        namespace gpu { const int count[] = {WIDTH}; }
        namespace other { int count; }
        int main() {
          int r;
        #pragma omp target teams distribute parallel for firstprivate(gpu::count) map(from: r)
          for (int i = 0; i < 1; i++) r = gpu::count[i];
          printf("%d", r);
        }
    """
    message = project.refusal(NVPTX, project.write("a.cpp", START, source))
    assert "'count' may differ by target, and this kernel would receive the host's value" in message


def test_another_units_static_member_is_the_devices_own_if_its_class_says_so(project):
    project.write("shape.h", "struct shape { static const int sides;\n#pragma omp declare target(sides)\n};\n")
    project.write("shape.cpp", START, '#include "shape.h"\nconst int shape::sides = WIDTH;\n')
    project.write("a.cpp", '#include "both.h"\n#include "shape.h"\nint main() { BOTH(shape::sides); }\n')
    assert project.result(NVPTX, "a.cpp", "shape.cpp") == "16 128"


@pytest.mark.parametrize("level", LEVELS)
def test_whatever_makes_a_lambda_on_the_host_gives_it_the_hosts_constants(project, level):
    source = """
        template <class F> int twice(F f) { return (f() + f()) / 2; }
        auto with_capture(int scale) {
          const int n = WIDTH;
          return [=] {
            return n * scale;
          };
        }
        struct grid { auto folded() const { const int n = WIDTH; return [] { return n; }; } };
        struct field { friend void norm(field) { const int n = WIDTH; launch([=] { return n; }); } };
        void in_lambda() { auto step = [] { const int n = WIDTH; launch([=] { return n; }); }; step(); }
        void in_class() { struct in { static void go() { const int n = WIDTH; launch([] { return n; }); } }; in::go(); }
        inline const auto at_file_scope = [] { const int n = WIDTH; launch([] { return n; }); };
        template <class T> [[gnu::abi_tag("own")]] void tagged() { const int n = WIDTH; launch([=] { return n; }); }
        namespace { auto on_device() { const int n = WIDTH; return [] { return n; }; } }
        int main() {
          auto first = with_capture(one);
          auto second = grid().folded();
          ON_DEVICE(first()); ON_DEVICE(second());
          norm(field()), in_lambda(), in_class(), at_file_scope(), tagged<int>();
          launch([] { const int n = WIDTH; return twice([=] { return n; }); });
          ON_DEVICE(on_device()());
        }
    """
    project.write("a.cpp", START, CXX_START, source)
    assert project.result(NVPTX, level, "-std=c++17", "a.cpp") == "16 16 16 16 16 16 16 128 128"


def test_a_member_that_another_unit_defines_is_read_by_reference(project):
    project.write("limits.h", START, "struct limits { static const int most = WIDTH; };\n")
    project.write("limits.cpp", '#include "limits.h"\nconst int limits::most;\n')
    code = "int main() { int n = 1000 * one; ON_DEVICE(std::min(n, limits::most)); }\n"
    project.write("a.cpp", '#include <algorithm>\n#include "limits.h"\n', code)
    assert project.result(NVPTX, "-std=c++14", "a.cpp", "limits.cpp") == "128"


@pytest.mark.parametrize("level", LEVELS)
def test_what_the_hosts_compiler_would_fold_is_passed_all_the_same(project, level):
    source = """
        static const int table[] = {0, WIDTH};
        int main() {
          const int &alias = warp;
          const int computed = [] { return WIDTH; }();
          const int *const p = table;
          const struct { int x, y; } unnamed = {WIDTH, 2};
          ON_DEVICE(alias); auto get = [=] { return computed; }; ON_DEVICE(get()); ON_DEVICE(unnamed.x);
          int r;
        #pragma omp target map(to: p[0:2]) map(from: r)
          r = p[1];
          printf("%d", r);
        }
    """
    assert project.result(NVPTX, level, "-std=c++17", project.write("a.cpp", START, CXX_START, source)) == "16 16 16 16"


def test_host_code_keeps_a_constant_that_it_needs_as_one(project):
    code = (
        "int main() { const int n = [] { return WIDTH; }(); std::array<char, n> row{}; ON_DEVICE(n); return row[0]; }"
    )
    assert project.result(NVPTX, "-std=c++17", project.write("a.cpp", START, CXX_START, code)) == "16"


@pytest.mark.parametrize("level", LEVELS)
def test_references_and_mathematics_outside_functions_are_each_targets_own(project, level):
    source = """
        #include <cmath>
        constexpr pair defaults{1, WIDTH};
        namespace lib { inline constexpr auto &settings = defaults; }
        static const int &alias = warp;
        const int bits = (int) std::log2(WIDTH), again = 1 << bits;
        const double after = std::sqrt(again * again);
        int read_bits() { return bits; }
        int main() {
          ON_DEVICE(defaults.second); ON_DEVICE(lib::settings.second); ON_DEVICE(alias);
          ON_DEVICE(after); ON_DEVICE(bits); ON_DEVICE(read_bits());
        }
    """
    project.write("a.cpp", START, CXX_START, source)
    assert project.result(NVPTX, level, "-std=c++17", "a.cpp") == "128 128 128 128 7 7"


@pytest.mark.parametrize("level", LEVELS)
def test_a_device_runs_the_lambda_of_the_hosts_branch(project, level):
    source = """
        template <class T> void by_name() {
          if constexpr (warp > 32) launch([] { return 1; }); else launch([] { return 2; });
        }
        template <class T> void by_local() {
          constexpr bool is_wide = WIDTH > 32;
          if constexpr (is_wide) launch([] { return 1; });
          launch([] { return 3; });
        }
        template <class T> void by_type() {
          if constexpr (sizeof(T) + 0 * warp > 4) launch([] { return 4; }); else launch([] { return 5; });
        }
        void plain() { if constexpr (warp > 32) { ON_DEVICE(1); } else { ON_DEVICE(6); } }
        int main() {
          by_name<int>(), by_local<int>(), by_type<long>(), by_type<int>(), plain();
          launch([] { if constexpr (warp > 32) return [] { return 7; }(); else return 1; });
        }
    """
    assert project.result(NVPTX, level, "-std=c++17", project.write("a.cpp", START, CXX_START, source)) == "2 3 4 5 6 7"


def test_instances_that_choose_other_branches_than_the_hosts_are_refused(project):
    source = """
        template <int N> void choose() {
          if constexpr (N > warp) launch([] { return 1; }); else launch([] { return 2; });
        }
        int main() { choose<64>(), choose<8>(); }
    """
    message = project.refusal(NVPTX, "-std=c++17", project.write("a.cpp", START, CXX_START, source))
    assert "this 'if constexpr' chooses what to launch" in message


@pytest.mark.parametrize("kind", ["host", "gpu"])
def test_a_variants_lambda_never_runs_in_place_of_its_bases(project, kind):
    launcher = "template <class T> void fill(T) { launch([] { return VALUE; }); }\n"
    variant = region(f"device={{kind({kind})}}", launcher.replace("VALUE", "1"))
    project.write("a.cpp", START, CXX_START, launcher.replace("VALUE", "2"), variant, "int main() { fill(0); }\n")
    assert "[missing-kernel]" in project.refusal(NVPTX, "-std=c++17", "a.cpp")


def test_a_local_reference_to_an_object_that_differs_is_not_copied_back(project):
    code = "constexpr pair both{1, WIDTH};\nint main() { const pair &alias = both; ON_DEVICE(alias.second); }\n"
    assert project.result(NVPTX, project.write("a.cpp", START, code)) == "16"


OBJECTS = """
    #include <cstdio>
    struct Dim { int x; short y, z; double scale; };
    constexpr Dim block{W, -1, 2, 1. / W};
    const Dim late{W, 0, 0, 0};
    enum class Order { rows, columns };
    constexpr Order preferred = W > 16 ? Order::columns : Order::rows;
    template <class F> void show(F f) {
      double found;
      #pragma omp target map(from: found)
      found = f();
      std::printf("%g ", found);
    }
    int main() { BODY }
"""


def objects(project, body):
    return project.write("a.cpp", per_target("#define W 128", "#define W 16"), OBJECTS.replace("BODY", body))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_functions_small_objects_have_the_hosts_values(project, level):
    body = """
        static constexpr Dim kept = block;
        show([] { return kept.x + kept.y; });
        constexpr Dim own = block;
        show([=] { return own.scale; });
        const int lanes = late.x;
        show([=] { return lanes; });
        const auto order = preferred;
        struct Config { int tile = W; };
        constexpr Config config;
        int tile, number;
        #pragma omp target map(from: tile, number)
        tile = config.tile, number = static_cast<int>(order);
        std::printf("%d %d", tile, number);
    """
    assert project.result(NVPTX, level, objects(project, body)) == "15 0.0625 16 16 0"


def test_a_lambda_in_a_functions_head_computes_on_the_host(project):
    source = """
        #include <cstdio>
        template <class F> int run(F f) {
          int found;
          #pragma omp target map(from: found)
          found = f();
          return found;
        }
        #define ASK [] { const int pitch = W; return run([=] { return pitch; }); }()
        struct Grid { int a, b; Grid() : a(ASK), b{ASK} {} };
        int given(int value = ASK, const int other = 1) { return value + other; }
        int main() { Grid grid; std::printf("%d %d %d", grid.a, grid.b, given()); }
        """
    project.write("a.cpp", per_target("#define W 128", "#define W 16"), source)
    assert project.result(NVPTX, "a.cpp") == "16 16 17"


def test_a_namesake_does_not_excuse_a_template_argument_that_differs(project):
    source = """
        template <int N> struct Tile { static constexpr int width = N; };
        void other(int tile, int &found) {
          #pragma omp target map(from: found)
          found = tile;
        }
        void run(int &found) {
          constexpr Tile<W> tile{};
          #pragma omp target map(from: found)
          found = tile.width;
        }
        """
    project.write("a.cpp", per_target("#define W 128", "#define W 16"), source)
    assert "[layout-mismatch]" in project.refusal(NVPTX, "-c", "a.cpp")


def test_a_static_object_that_cannot_reach_a_lambda_is_refused(gcc):
    source = objects(gcc, "static constexpr auto kept = block; show([] { return kept.x; });")
    assert "'kept' may differ by target" in gcc.refusal(NVPTX, source)


def test_an_object_is_no_constant_if_its_type_leads_to_a_mutable_member():
    text = """
        struct counter { mutable int uses; }; struct holder { counter inner; }; typedef holder alias;
        struct ring; struct link { ring *next; }; struct ring { link first; };
        int count(counter); struct sized { char bytes[sizeof count]; };
        const counter direct = {}; const alias nested = {}; const ring cyclic = {}; const sized beside = {};
    """
    unit = Parsed(text, Dialect(True, ("omp",), (), ()))
    assert [item.name for item in unit.items[-4:] if is_constant(unit, item, item.name)] == ["cyclic", "beside"]
