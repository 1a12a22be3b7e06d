"""`begin declare target`, `enter` and `device_type`, whatever the compiler knows of them."""

import pytest

from project import BOTH_GPUS, FIXTURES, NVPTX, region

SOURCE = FIXTURES / "front/declare_target.c"
STRICT = ("-Wall", "-Wextra", "-Werror")


def nohost(code):
    return f"#pragma omp begin declare target device_type(nohost)\n{code}\n#pragma omp end declare target\n"


def fallen_back(project, *arguments):
    return project.run("./program", *arguments, status=1, OMP_TARGET_OFFLOAD="disabled").stderr


def test_they_need_no_variant_in_the_unit(project):
    assert project.result(NVPTX, *STRICT, SOURCE) == "5 held"


def test_a_list_may_name_member_functions_that_another_unit_calls(gcc):
    header = """
        namespace lib {
        struct Grid { static int one();static int two(); static int four() { return 4; } };
        int eight();
        }
        #pragma omp declare target enter(lib::Grid::one, lib::eight, lib::Grid::two)
        namespace lib {
        #pragma omp declare target enter(Grid::four) device_type(any)
        }
        """
    defined = "int lib::Grid::one() { return 1; }\nint lib::Grid::two() { return 2; }\nint lib::eight() { return 8; }"
    main = """
        #include "both.h"
        using lib::Grid;
        int main() { BOTH(Grid::one() + Grid::two() + Grid::four() + lib::eight()); }
        """
    assert gcc.result(NVPTX, gcc.write("a.cpp", header, main), gcc.write("b.cpp", header, defined)) == "15 15"


def test_a_function_may_be_named_like_a_device_type(gcc):
    source = """
        #include "both.h"
        int level = 1;
        #pragma omp declare target to(level) device_type(any)
        int on_device(int x) { return x + 1; }
        #pragma omp declare variant(on_device) match(device={kind(nohost)})
        int any(int x) { return x; }
        int main(void) { BOTH(any(level)); }
        """
    assert gcc.result(NVPTX, gcc.write("a.c", source)) == "1 2"


def test_what_only_a_nohost_function_uses_is_not_unused(project):
    helpers = "static const int offset = 3;\nstatic int helper(int x) { return x + 1; }\n"
    source = project.write("a.c", helpers, nohost("int f(int x) { return helper(x) + offset; }"))
    assert project.cc(NVPTX, *STRICT, "-c", source).stderr == ""


def test_c_may_spell_them_as_attributes(gcc):
    source = """
        #include "both.h"
        [[omp::directive(declare target)]];
        int level = 3;
        [[omp::directive(end declare target)]];
        int main(void) { level = 1; BOTH(level); }
        """
    assert gcc.result(NVPTX, gcc.write("a.c", source)) == "1 3"


@pytest.mark.parametrize("cxx", [False, True], ids=["c", "c++"])
def test_a_nohost_function_has_no_host_version(project, cxx):
    project.cc(NVPTX, *STRICT, "-DWITH_NOHOST", "-x", "c++" if cxx else "c", "-c", SOURCE, "-o", "a.o", cxx=cxx)
    defined = project.run("nm", "--defined-only", "a.o").stdout
    assert [name for name in ("twice", "ranged", "announced") if name in defined] == ["twice"]
    assert project.result(NVPTX, "a.o", cxx=cxx) == "7 held"
    assert "called 'listed', which is device_type(nohost)" in fallen_back(project)


def test_nohost_functions_link_for_both_gpus(gcc):
    gcc.cc(BOTH_GPUS, "-DWITH_NOHOST", SOURCE, "-o", "program")
    assert b".func (.param .u32 %value_out) listed" in (gcc / "program").read_bytes()


def test_a_nohost_function_may_use_what_only_a_device_declares(project):
    members = "struct Warp { int size() const { return lanes; } int half() const; };\n"
    members += "template <class T> T scaled(T x) { return x * lanes; }\n"
    main = """
        int share() { return 1; }
        #pragma omp begin declare variant match(device={kind(nohost)})
        int share() { return scaled(Warp().size()) + Warp().half(); }
        #pragma omp end declare variant
        int main() { BOTH(share()); }
        """
    lanes = region("device={kind(nohost)}", "constexpr int lanes = 32;")
    outside = "int Warp::half() const { return lanes / 2; }\n"
    project.write("a.cpp", '#include "both.h"\n', lanes, nohost(members), outside, main)
    assert project.result(NVPTX, "a.cpp") == "1 1040"


def test_a_kernel_may_reach_one_by_an_operator_or_through_a_helper(gcc):
    code = """
        struct Pair { int x; operator int() const { return x; } static int four(); };
        int Pair::four() { return 4; }
        int operator+(Pair a, Pair b) { return a.x * b.x; }
        """
    main = """
        #include <stdio.h>
        inline int helper() { return Pair::four(); }
        int main() {
          int sum = 0;
          #pragma omp target map(sum)
          sum = (Pair{2} + Pair{3}) + int(Pair{10}) + helper();
          printf("%d", sum);
        }
        """
    assert gcc.result(NVPTX, gcc.write("a.cpp", nohost(code), main)) == "20"


def test_a_kernel_may_reach_one_without_naming_it(project):
    declared = """
        inline int hashed(int a) { return a * 3; }
        int seed();
        int stride();
        int start();
        int same(int a);
        int joined(int a, int b);
        struct Seeded { int by_member = start(); };
        struct Stream : Seeded { int by_body; Stream(int a) { by_body = hashed(a); } };
        struct Far { int value; Far(); };
        struct Row { int cells[2]; int *begin() { return cells; } int *end() { return cells + 2; } };
        struct Shape { virtual int sides() { return 3; } };
        template <class T> auto deduced(T x) { return same(x); }
        inline int step(int by = stride()) { return by; }
        """
    defined = """
        int seed() { return 1000000; }
        int start() { return 10; }
        int stride() { return 100; }
        int same(int a) try { return a; } catch (...) { return 0; }
        int joined(int a, int b) { return a + b; }
        Far::Far() : value(seed()) {}
        """
    main = """
        #include <stdio.h>
        #pragma omp declare reduction(join : int : omp_out = joined(omp_out, omp_in))
        int main() {
          int sum = 0;
          #pragma omp target parallel num_threads(1) map(sum) reduction(join : sum)
          {
            Stream stream(2);
            Shape shape;
            Far far;
            for (int cell : Row{{1000, 2000}}) sum += cell;
            sum += stream.by_member + stream.by_body + step() + deduced(10000) + far.value;
          }
          printf("%d", sum);
        }
        """
    project.write("a.cpp", nohost(declared), main)
    project.write("b.cpp", nohost(declared), defined)
    assert project.result(NVPTX, "a.cpp", "b.cpp") == "1013116"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_one_that_only_others_call_may_take_a_type_of_the_device(project, name):
    lane = region("device={kind(nohost)}", "typedef struct { int id; } Lane;")
    code = """
        static int id_of(Lane lane);
        Lane next(Lane lane) { lane.id++; return lane; }
        int second(int id) { Lane lane = {id}; return id_of(next(lane)); }
        static int id_of(Lane lane) { return lane.id; }
        """
    main = """
        #include <stdio.h>
        int main(void) {
          int id = 6;
          #pragma omp target map(id)
          id = second(id);
          printf("%d", id);
        }
        """
    assert project.result(NVPTX, *STRICT, project.write(name, lane, nohost(code), main)) == "7"


@pytest.mark.parametrize("storage", ["", "static"])
def test_the_host_cannot_call_one(gcc, storage):
    gcc.write("a.c", nohost(f"{storage} int lanes(void) {{ return 32; }}"), "int main(void) { return lanes(); }\n")
    assert "undefined reference to `lanes" in gcc.refusal(NVPTX, "a.c")


def test_host_fallback_names_one_of_another_unit(project):
    declared = """
        namespace lib { int lanes(int scale = 1); struct Warp { int size(int scale) const; }; }
        extern "C" int plain(void);
        static inline int local() { return 3; }
        """
    defined = """
        int lib::lanes(int scale) { return 32 * scale; }
        int lib::Warp::size(int scale) const { return 4 * scale; }
        int plain(void) { return 100; }
        """
    main = """
        #include <stdio.h>
        int main(int count, char **) {
          int sum = 0;
          #pragma omp target map(sum)
          {
            if (count < 2) sum += lib::lanes();
            if (count < 3) sum += lib::Warp().size(1);
            if (count < 4) sum += plain();
            sum += local();
          }
          printf("%d", sum);
        }
        """
    project.write("a.cpp", nohost(declared), main)
    project.write("b.cpp", nohost(declared), defined)
    assert project.result(NVPTX, *STRICT, "a.cpp", "b.cpp") == "139"
    for count, name in enumerate(["lib::lanes", "lib::Warp::size", "plain", "local"]):
        assert f"called '{name}'" in fallen_back(project, *range(count))


def test_a_list_may_name_a_namesake_of_a_function_with_variants(project):
    source = """
        #include "both.h"
        namespace tuned {
        int wide() { return 2; }
        #pragma omp declare variant(wide) match(device={kind(gpu)})
        int size() { return 1; }
        }
        namespace plain {
        int size() { return 10; }
        #pragma omp declare target enter(size)
        }
        namespace data { int first = 0, size = 100; }
        #pragma omp declare target enter(data::size, tuned::size)
        int size() { return 1000; }
        #pragma omp declare target enter(size) device_type(host)
        int main() { BOTH(tuned::size() + plain::size() + data::size); printf(" %d", size()); }
        """
    assert project.result(NVPTX, project.write("a.cpp", source)).split() == ["111", "112", "1000"]


def test_nohost_spares_a_function_that_the_listed_name_hides(project):
    source = """
        #include <stdio.h>
        int lanes() { return 1; }
        int width() { return 2; }
        namespace gpu {
        int lanes() { return 32; }
        #pragma omp declare target enter(lanes) device_type(nohost)
        }
        int main() {
          static int width = 4;
          #pragma omp declare target enter(width) device_type(nohost)
          printf("%d %d", lanes(), ::width());
        }
        """
    assert project.result(NVPTX, project.write("a.cpp", source)) == "1 2"


def test_a_list_may_name_a_function_with_variants_through_using(project):
    header = """
        namespace lib {
        int wide();
        #pragma omp declare target enter(wide)
        #pragma omp declare variant(wide) match(device={kind(gpu)})
        int size();
        }
        using lib::size;
        #pragma omp declare target enter(size)
        """
    defined = "int lib::size() { return 1; }\nint lib::wide() { return 20; }\n"
    main = """
        #include "both.h"
        int through(int (*function)()) { return function(); }
        int main() { BOTH(size() + through(size)); }
        """
    assert (
        project.result(NVPTX, project.write("a.cpp", header, main), project.write("b.cpp", header, defined)) == "2 21"
    )


LANES = region("device={kind(nohost)}", "#define LANES 32")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_constructors_and_constexpr_functions_may_use_what_only_a_device_defines(project, level):
    code = """
        struct Base { int b; explicit Base(int x) : b(x) {} };
        struct Warp : Base { const int &r; Warp(const int &x) : Base(LANES), r(x) {} Warp() : Base(1), r(b) {} };
        struct Far { int v; Far(int x); };
        Far::Far(int x) : v{x * LANES} {}
        template <class T> struct Tile { T v; constexpr Tile(T x) : v(x * LANES) {} };
        struct Mask { int v; constexpr Mask() : v(LANES) {} };
        constexpr int lanes(int x) { return x * LANES; }
        constexpr int twice() { return 2 * lanes(1); }
        constexpr int three() { return 3; }
        static auto deduced() { return LANES; }
        auto again() { return deduced(); }
        int plain() { return again(); }
        Warp *spare;
        """
    main = """
        #include <stdio.h>
        int main(int count, char **) {
          int sum[three()] = {};
          #pragma omp target map(sum)
          {
            Warp one;
            sum[1] = one.r;
            if (count < 2) { Warp warp(count); sum[0] += warp.b; }
            if (count < 3) { Far far(10); sum[0] += far.v; }
            if (count < 4) { Tile<int> tile(100); sum[0] += tile.v; }
            if (count < 5) { Mask mask; sum[0] += mask.v; }
            if (count < 6) sum[0] += lanes(1000) + twice() + plain();
          }
          printf("%d %d", sum[0], sum[1]);
        }
        """
    assert project.result(NVPTX, *STRICT, level, project.write("a.cpp", LANES, nohost(code), main)) == "35680 1"
    for count, name in enumerate(["Warp::Warp", "Far", "Tile::Tile", "Mask::Mask", "lanes"]):
        assert f"{name}', which is device_type(nohost)" in fallen_back(project, *range(count))
    assert project.run("./program", *range(5), OMP_TARGET_OFFLOAD="disabled").stdout == "0 1"


@pytest.mark.parametrize(
    ("code", "use", "said"),
    [
        ("constexpr int lanes() { return LANES; }", "static_assert(lanes() == 32);", "LANES"),
        ("auto lanes() { return LANES; }", "\n#pragma omp target\nlanes();", "LANES"),
        ("struct Warp { int v; Warp() : v(LANES) {} };\nWarp first;", "", "LANES"),
        ("struct Warp { int v; Warp() : v(LANES) {} };", "Warp warp; return warp.v;", "Warp_has_no_host_version"),
    ],
    ids=["constant", "deduced", "variable", "host"],
)
def test_a_body_that_the_host_needs_is_an_error(project, code, use, said):
    assert said in project.refusal(NVPTX, project.write("a.cpp", LANES, nohost(code), f"int main() {{ {use} }}\n"))


def test_a_body_that_the_host_can_do_without_draws_no_message(project):
    code = nohost("struct Warp { int v; constexpr Warp() : v(LANES) {} };")
    project.run("omppd", "lint", project.write("a.cpp", LANES, code))
    said = project.refusal(NVPTX, project.write("b.cpp", LANES, code, "int main() { return misspelt; }\n"))
    assert "misspelt" in said
    assert "LANES" not in said


def test_a_body_stays_if_its_only_error_is_turned_off(clang):
    code = nohost("struct Byte { char c; Byte(int x) : c{x} {} };")
    main = '#include <stdio.h>\nint main() { Byte byte(5); printf("%d", byte.c); }\n'
    assert clang.result(NVPTX, "-Wno-c++11-narrowing", clang.write("a.cpp", code, main)) == "5"


def in_a_kernel(statements):
    kernel = f"#pragma omp target map(sum)\n{{ {statements} }}\n"
    return f'#include <stdio.h>\nint main() {{\nint sum = 0;\n{kernel}printf("%d", sum);\n}}\n'


def test_a_destructor_may_use_what_only_a_device_defines(project):
    code = """
        struct Flush { int *to; explicit Flush(int *p) : to(p) {} ~Flush() { *to += LANES; } };
        struct Far { int v; ~Far() { v = LANES; } Far(); };
        Far::Far() : v(10 * LANES) {}
        """
    source = project.write("a.cpp", LANES, nohost(code), in_a_kernel("{ Flush flush(&sum); } Far far; sum += far.v;"))
    assert project.result(NVPTX, *STRICT, source) == "352"
    assert "Flush', which is device_type(nohost)" in fallen_back(project)


def test_a_constexpr_function_that_the_host_loses_may_have_any_result(project):
    code = """
        struct Pinned { int v; constexpr Pinned(int x) : v(x) {} Pinned(const Pinned &) = delete; };
        using Nothing = void;
        using Reference = int &;
        constexpr auto add(int &x) -> void { x += [] { return LANES; }(); }
        constexpr Nothing add_more(int &x) { x += 10 * LANES; }
        constexpr Pinned pinned() { return Pinned(100 * LANES); }
        constexpr Reference at(int *cells) { return cells[LANES - 32]; }
        constexpr int &&moved(int &x) { x += LANES; return static_cast<int &&>(x); }
        """
    calls = "add(sum); add_more(sum); Pinned p = pinned(); at(&sum) += p.v; int one = 1; sum += moved(one);"
    source = project.write("a.cpp", LANES, nohost(code), in_a_kernel(calls))
    assert project.result(NVPTX, *STRICT, "-std=c++17", source) == "3585"
    assert "'add', which is device_type(nohost)" in fallen_back(project)


def test_a_variable_that_only_mentions_the_name_keeps_no_body_on_the_host(project):
    code = """
        struct Warp { int v; Warp() : v(LANES) {} };
        constexpr int bytes = sizeof(Warp);
        constexpr int width(int x) { return x * LANES; }
        """
    host = "struct Page { int width() const { return 80; } };\nint columns = Page().width();\n"
    source = project.write("a.cpp", LANES, nohost(code), host, in_a_kernel("Warp w; sum = w.v + width(10) + bytes;"))
    assert project.result(NVPTX, source) == "356"
