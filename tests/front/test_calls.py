"""Every call gets its variant and every address the base, however either is written."""

import pytest

from front_half import spelled
from omppd.binary.elf import Elf
from omppd.link.units import read_manifests
from project import BOTH_GPUS, FIXTURES, HOST_ALONE, NVPTX, region

STRICT = ["-Wall", "-Wextra", "-Werror"]
PROGRAMS = {"calls.c": 39, "calls.cpp": 60, "addresses.cpp": 47, "members.cpp": 36}


def language_flags(file):
    return ["-std=c++17"] if file.endswith(".cpp") else ["-lm"]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("file", PROGRAMS)
def test_calls_and_addresses(project, file, level):
    printed = project.result(NVPTX, level, *STRICT, FIXTURES / "front" / file, *language_flags(file))
    assert printed == f"{PROGRAMS[file]} held"


def test_the_base_keeps_its_symbol_for_units_that_see_no_variant(project):
    declarations = """
        #include <string>
        struct Grid { int lanes(const std::string &) const; explicit operator long() const; };
        namespace lib { std::string name(int); int operator-(Grid); }
        extern "C" int from_c(int);
        template <class T> int instantiated(T);
        inline int shared(int) { return 1; }
        inline int &count() { static int calls; return calls; }
        template <class T> int generic(T) { return 1; }
        """
    sees_variants = """
        #include <cstdio>
        #include "lib.h"
        int Grid::lanes(const std::string &) const { return 1; }
        Grid::operator long() const { return 1; }
        std::string lib::name(int) { return "base"; }
        int lib::operator-(Grid) { return 1; }
        int from_c(int) { return 1; }
        template <class T> int instantiated(T) { return 1; }
        template int instantiated(int);
        HOST
        namespace lib { std::string name(int) { return "variant"; } int operator-(Grid) { return 10; } }
        int from_c(int) { return 10; }
        template <class T> int instantiated(T) { return 10; }
        inline int shared(int) { return 10; }
        inline int &count() { static int calls = 10; return calls; }
        template <class T> int generic(T) { return 10; }
        END
        void elsewhere(void *shared_here, void *from_c_here);
        int main() {
          using namespace lib;
          int sum = -Grid() + from_c(0) + instantiated(0) + shared(0) + generic(0) + count();
          std::printf("%s %d ", name(0).c_str(), sum);
          auto *volatile base = count;
          base() = 7;
          elsewhere((void *)shared, (void *)from_c);
        }"""
    sees_none = """
        #include <cstdio>
        #include "lib.h"
        void elsewhere(void *shared_there, void *from_c_there) {
          using namespace lib;
          std::printf("%s %d ", name(0).c_str(), -Grid() + from_c(0) + instantiated(0) + shared(0) + generic(0));
          std::printf("%d %d", count(), (shared_there == shared) + (from_c_there == from_c));
        }"""
    project.write("lib.h", declarations)
    sources = [project.write("a.cpp", spelled(sees_variants)), project.write("b.cpp", spelled(sees_none))]
    assert project.result(HOST_ALONE, *STRICT, *sources) == "variant 60 base 5 7 2"
    assert project.result(HOST_ALONE, *STRICT, "-O2", *reversed(sources)) == "variant 60 base 5 7 2"


def test_a_member_keeps_its_symbol_for_a_library_that_the_plain_compiler_built(project):
    header = """
        struct Grid {
          int fast() const { return 10; }
        #pragma omp declare variant(fast) match(device={kind(host)})
          int lanes() const;
        };"""
    project.write("grid.h", header)
    project.write("grid.cpp", '#include "grid.h"\nint Grid::lanes() const { return 1; }\n')
    project.run(project.compiler.cxx, "-c", "grid.cpp")
    main = 'int main() { std::printf("%d %d", Grid().lanes(), (Grid().*&Grid::lanes)()); }\n'
    project.write("a.cpp", '#include <cstdio>\n#include "grid.h"\n', main)
    assert project.result(HOST_ALONE, "a.cpp", "grid.o") == "10 1"


def test_a_library_that_the_plain_compiler_built_may_hold_the_instances_of_a_class(project):
    header = """
        template <class T> struct Box {
          int fast() const { return 10; }
        #pragma omp declare variant(fast) match(device={kind(host)})
          int get() const { return 1; }
        };
        extern template struct Box<int>;
        struct Grid {
          static int fast() { return 10; }
        #pragma omp declare variant(fast) match(device={kind(host)})
          static int lanes() { return 1; }
        };
        void *address();"""
    project.write("box.h", header)
    project.write(
        "box.cpp", '#include "box.h"\ntemplate struct Box<int>;\nvoid *address() { return (void *)Grid::lanes; }'
    )
    project.run(project.compiler.cxx, "-c", "box.cpp")
    main = 'int main() { std::printf("%d %d", Box<int>().get() + Grid::lanes(), address() == Grid::lanes); }\n'
    project.write("a.cpp", '#include <cstdio>\n#include "box.h"\n', main)
    assert project.result(HOST_ALONE, "a.cpp", "box.o") == "20 1"


def test_lambdas_and_clangs_pragma_may_have_a_target_attribute(clang):
    source = """
        #include <cstdio>
        int wide() { return 2; }
        #pragma omp declare variant(wide) match(device={isa("sse4.2")})
        int lanes() { return 1; }
        #pragma clang attribute push(__attribute__((target("sse4.2"))), apply_to=function)
        int pushed() { return lanes(); }
        #pragma clang attribute pop
        int main() {
          auto tuned = []() __attribute__((target("sse4.2"))) { return lanes(); };
          std::printf("%d %d %d", pushed(), tuned(), lanes());
        }"""
    assert clang.result(HOST_ALONE, clang.write("a.cpp", spelled(source))) == "2 2 1"


def test_clang_would_not_replace_the_calls_of_a_range_for_in_a_construct(clang):
    source = """
        struct Two { int items[2]; };
        int *begin(Two &two) { return two.items; }
        int *end(Two &two) { return two.items + 2; }
        #pragma omp begin declare variant match(construct={parallel})
        int *begin(Two &two) { return two.items + 1; }
        END
        void clear(Two &two) {
        #pragma omp parallel
        for (int &item : two) item = 0;
        }"""
    message = clang.refusal(HOST_ALONE, "-c", clang.write("a.cpp", spelled(source)))
    assert "the call at a.cpp:9 does not spell its name" in message


@pytest.mark.parametrize("file", ["a.c", "a.cpp"])
def test_a_device_of_another_unit_reaches_the_base(project, file):
    source = """
        #include "both.h"
        int lanes(void) { return 1; }
        #pragma omp declare target(lanes)
        GPU
        int lanes(void) { return 32; }
        END
        void elsewhere(void);
        int main(void) { BOTH(lanes()); elsewhere(); }"""
    other = """
        #include "both.h"
        int lanes(void);
        #pragma omp declare target(lanes)
        void elsewhere(void) { BOTH(lanes()); }"""
    sources = [project.write(file, spelled(source)), project.write(f"other-{file}", other)]
    assert project.result(NVPTX, *sources) == "1 32 1 1"


def test_questions_about_a_devices_text_go_past_code_that_only_the_host_compiles(project):
    source = """
        #include "both.h"
        HOST
        struct Log { int lines; };
        END
        int written(Log &log) { return log.lines; }
        Log *current;
        int lanes(int) { return 1; }
        int lanes(double) { return 2; }
        GPU
        int lanes(int) { return 32; }
        END
        template <int (*function)(int)> int through() { return function(0); }
        int main() { Log log{}; current = &log; BOTH(lanes(0) + through<lanes>()); return written(log); }"""
    assert project.result(NVPTX, project.write("a.cpp", spelled(source))) == "2 33"


@pytest.mark.parametrize("flags", [["-w"], ["-Werror", "-Wfatal-errors"], ["-Wno-deprecated-declarations", "-g"]])
def test_flags_for_messages_hide_no_address(project, flags):
    source = "int f(void) { return 1; }\nHOST\nint f(void) { return 2; }\nEND\n"
    source += 'int main(void) { int (*p)(void) = f; __builtin_printf("%d %d", f(), p()); }'
    assert project.result(HOST_ALONE, *flags, project.write("a.c", spelled(source))) == "2 1"


def test_a_syntax_error_is_reported_as_the_compilers_own(project):
    source = "int f(void);\nHOST\nint f(void) { return 2; }\nEND\nint (*p)(void) = f;\nint main(void) { return (1; "
    message = project.refusal(HOST_ALONE, project.write("a.c", spelled(source)))
    assert message.count("a.c:6:") > 0
    assert "omppd" not in message


def test_a_target_attribute_belongs_to_one_overload(project):
    source = """
        #include <cstdio>
        int wide() { return 2; }
        #pragma omp declare variant(wide) match(device={isa("sse4.2")})
        int lanes() { return 1; }
        struct Sum {
          int of(int) { return lanes(); }
          __attribute__((target("sse4.2"))) int of(float);
          int of(char);
        };
        int Sum::of(float) { return lanes(); }
        int Sum::of(char) { return lanes(); }
        int main() { std::printf("%d %d %d", Sum().of(0), Sum().of(0.f), Sum().of('c')); }"""
    assert project.result(HOST_ALONE, project.write("a.cpp", spelled(source))) == "1 2 1"


OPERATOR_IN_PARALLEL = """
    #include <cstdio>
    struct Vec {};
    int operator-(Vec) { return 1; }
    #pragma omp begin declare variant match(construct={parallel})
    int operator-(Vec) { return 2; }
    END
    int main() {
    #pragma omp parallel num_threads(1)
    std::printf("%d ", -Vec());
    std::printf("%d", -Vec());
    }"""


def test_an_operator_whose_variant_depends_on_the_construct_goes_to_gcc(gcc):
    assert gcc.result(HOST_ALONE, gcc.write("a.cpp", spelled(OPERATOR_IN_PARALLEL))) == "2 1"


def test_clang_would_not_replace_that_operator(clang):
    message = clang.refusal(HOST_ALONE, clang.write("a.cpp", spelled(OPERATOR_IN_PARALLEL)))
    assert "the call at a.cpp:9 does not spell its name, and it is an operator [unsupported]" in message


def test_what_omppd_adds_to_a_class_is_not_left_to_an_explicit_instantiation(project):
    header = """
        extern bool enabled;
        inline int in_lanes() { return 2; }
        #pragma omp declare variant(in_lanes) match(construct={simd})
        inline int lane() { return 1; }
        template <class T> struct Box {
          int fast(int) { return 10; }
        #pragma omp declare variant(fast) match(user={condition(n > 4)})
          int sized(int n);
        #pragma omp declare variant(fast) match(construct={parallel}, user={condition(enabled)})
          int shared(int) { return 1; }
        #pragma omp declare variant(fast) match(user={condition(n > 4)})
          int operator[](int n) { return 1; }
          struct Inner {
            static int fast() { return 10; }
        #pragma omp declare variant(fast) match(user={condition(sizeof(T) == 4)})
            static int get() { return 1; }
          };
        #pragma omp declare simd
          int inside() { return lane(); }
        #pragma omp declare simd
          int outside();
        };
        template <class T> int Box<T>::sized(int) { return 1; }
        template <class T> int Box<T>::outside() { return lane(); }
        extern template struct Box<int>;
        template <class T> int quick(T) { return 10; }
        #pragma omp declare variant(quick<T>) match(user={condition(n > 4)})
        template <class T> int alone(T n) { return 1; }
        extern template int alone(int);
        template <> inline int alone(char) { return 7; }"""
    main = """
        #include <cstdio>
        #include "box.h"
        bool enabled = true;
        int main() {
          Box<int> box;
          int sum = 0;
        #pragma omp simd reduction(+: sum)
          for (int i = 0; i < 1; i++) sum += 10 * box.inside() + box.outside();
        #pragma omp parallel num_threads(1)
          std::printf("%d ", box.shared(0));
          std::printf("%d %d %d %d", box.sized(5) + box.sized(1), Box<int>::Inner::get(), alone(5) + alone(1), sum);
          std::printf(" %d %d", box[5] + box[1], alone('a'));
        }"""
    project.write("box.h", header)
    project.write("box.cpp", '#include "box.h"\ntemplate struct Box<int>;\n')
    project.write("more.cpp", '#include "box.h"\ntemplate int quick(int);\ntemplate int alone(int);\n')
    project.run(project.compiler.cxx, "-c", "box.cpp", "more.cpp")
    printed = project.result(HOST_ALONE, "-O0", project.write("a.cpp", main), "box.o", "more.o")
    assert printed == "10 11 10 11 22 11 7"


def test_a_template_that_takes_its_parameter_by_value_has_a_variant_in_a_construct(project):
    source = """
        #include <cstdio>
        struct Pinned { Pinned() {} Pinned(Pinned &&) = delete; };
        struct Noisy { Noisy() {} Noisy(const Noisy &) {} };
        struct Pair { int a, b; };
        template <class T> int shared(T) { return 2; }
        #pragma omp declare variant(shared<T>) match(construct={parallel})
        template <class T> int get(T) { return 1; }
        template <class T> struct Box {
          int shared(T) { return 2; }
        #pragma omp declare variant(shared) match(construct={parallel})
          int get(T) { return 1; }
        };
        struct Grid {
          template <class T> int shared(T) { return 2; }
        #pragma omp declare variant(shared<T>) match(construct={parallel})
          template <class T> int get(T) { return 1; }
          inline int paired(Pair) { return 2; }
        #pragma omp declare variant(paired) match(construct={parallel})
          int pair(Pair) { return 1; }
        };
        #define SHOW std::printf("%d%d%d%d%d ", get(Pinned()), get<long>(1), Box<Noisy>().get({}), \\
          Grid().get(1), Grid().pair({}))
        int main() {
          SHOW;
        #pragma omp parallel num_threads(1)
          SHOW;
        }"""
    assert project.result(HOST_ALONE, "-std=c++17", project.write("a.cpp", source)).split() == ["11111", "22222"]


def test_an_operator_gets_its_variant_on_a_variable_that_is_named_like_a_function_with_variants(project):
    source = """
        #include <cstdio>
        bool fast;
        int f_dispatched(int) { return 4; }
        #pragma omp declare variant(f_dispatched) match(construct={dispatch})
        int f(int) { return 3; }
        struct Op {
          int other(int) const { return 1; }
        #pragma omp declare variant(other) match(user={condition(fast)})
          int operator+(int) const { return 0; }
        #pragma omp declare variant(other) match(user={condition(fast)})
          int operator[](int) const { return 0; }
          int another() const { return 1; }
        #pragma omp declare variant(another) match(user={condition(fast)})
          int operator*() const { return 0; }
        #pragma omp declare variant(other) match(CALL)
          int operator()(int) const { return 0; }
        };
        template <class F> void show(F f) {
          int r;
          DISPATCH
          r = f(1);
          std::printf("%d%d%d%d", r, f + 1, f[1], *f);
        }
        int main() {
          fast = true;
          show(Op());
          int r, s;
        #pragma omp dispatch
          r = f(1);
          Op f;
          DISPATCH
          s = f(1);
          std::printf("%d%d", r, s);
        }"""
    for selector, directive in (("user={condition(fast)}", ""), ("construct={dispatch}", "#pragma omp dispatch")):
        file = project.write("a.cpp", source.replace("CALL", selector).replace("DISPATCH", directive))
        assert project.result(HOST_ALONE, file) == "111141"


def test_a_move_that_would_be_noticed_is_refused(project):
    source = """
        struct Noisy { Noisy() {} Noisy(Noisy &&) {} };
        bool enabled;
        int operator-(Noisy) { return 1; }
        #pragma omp begin declare variant match(user={condition(enabled)})
        int operator-(Noisy) { return 2; }
        END
        int main() { return -Noisy(); }"""
    message = project.refusal(HOST_ALONE, project.write("a.cpp", spelled(source)))
    assert "without moving an argument again; pass it by reference [unsupported]" in message


def test_standard_containers_may_be_moved_on(project):
    source = """
        #include <cstdio>
        #include <memory>
        #include <vector>
        bool enabled;
        struct Sum {
          template <class T> int of(std::vector<T> v, std::unique_ptr<T> p) { return v[0] + *p; }
        #pragma omp begin declare variant match(user={condition(enabled)})
          template <class T> int of(std::vector<T> v, std::unique_ptr<T> p) { return v[0] * *p; }
        END
        };
        int main() {
          for (int i = 0; i < 2; i++, enabled = true)
            std::printf("%d ", Sum().of(std::vector<int>{3}, std::make_unique<int>(4)));
        }"""
    assert project.result(HOST_ALONE, project.write("a.cpp", spelled(source))) == "7 12"


def test_a_standard_container_may_be_moved_on_however_its_type_is_spelled(project):
    source = """
        #include <cstdio>
        #include <type_traits>
        bool enabled;
        template <class T> int counted(T x) { return x.size(); }
        #pragma omp declare variant(counted<T>) match(user={condition(std::is_class<T>::value)})
        template <class T> int length(T) { return -1; }
        #include <list>
        #include <memory>
        #include <string>
        #include <vector>
        namespace lib {
        using Owned = std::unique_ptr<int>;
        struct Sum {
          int other(Owned p) { return 2 * *p; }
        #pragma omp declare variant(other) match(user={condition(enabled)})
          int operator()(Owned p) { return *p; }
        };
        }
        int main() {
          enabled = true;
          std::printf("%d %d ", length(1), length(std::vector<int>(3)));
          std::printf("%d %d ", length(std::string("four")), length(std::list<std::string>(5)));
          std::printf("%d", lib::Sum()(lib::Owned(new int(3))));
        }"""
    assert project.result(HOST_ALONE, *STRICT, project.write("a.cpp", source)) == "-1 3 4 5 6"


def test_each_overloadable_c_function_has_its_own_variant(clang):
    source = """
        #include "both.h"
        #define OVERLOADED __attribute__((overloadable))
        OVERLOADED int lanes(int x) { return 1; }
        OVERLOADED int lanes(double x) { return 2; }
        OVERLOADED int lanes(char x) { return 3; }
        GPU
        OVERLOADED int lanes(double x) { return 20; }
        OVERLOADED int lanes(char x) { return 30; }
        END
        static int base(void) { int (*pointer)(double) = lanes; return pointer(0); }
        int main(void) { BOTH(lanes(1) + lanes(1.0) + lanes((char)1)); BOTH(base()); }"""
    assert clang.result(NVPTX, clang.write("a.c", spelled(source))) == "6 51 2 2"


def test_older_cxx(project):
    source = """
        #include "both.h"
        struct Vec { int x; };
        inline int fast(Vec, int) { return 10; }
        #pragma omp declare variant(fast) match(device={kind(gpu)})
        inline int slow(Vec, int = 0) { return 1; }
        int lanes(int) { return 1; }
        GPU
        int lanes(int) { return 32; }
        END
        inline int use() { int (*base)(int) = lanes; return slow(Vec()) + lanes(0) + base(0); }
        int main() { BOTH(use()); }"""
    assert project.result(NVPTX, "-std=c++11", "-pedantic", *STRICT, project.write("a.cpp", spelled(source))) == "3 43"


def test_newer_cxx(project):
    source = """
        #include <concepts>
        #include "both.h"
        template <std::integral T> int kind(T) { return 1; }
        template <class T> requires std::floating_point<T> int kind(T) { return 2; }
        int brief(auto) { return 1; }
        struct Vec { int x; auto operator<=>(const Vec &) const { return 1; } GPU2 };
        GPU
        template <std::integral T> int kind(T) { return 10; }
        int brief(auto) { return 10; }
        END
        inline int use() { int (*base)(int) = brief; return kind(1) + kind(1.0) + brief('c') + base(0); }
        int main() { BOTH(use()); BOTH(Vec{} < Vec{}); }"""
    in_class = "\nGPU\nauto operator<=>(const Vec &) const { return -1; }\nEND\n"
    project.write("a.cpp", spelled(source.replace("GPU2", in_class)))
    assert project.result(NVPTX, "-std=c++20", "a.cpp") == "5 23 0 1"


LIBRARY_VARIANT = region("device={kind(gpu)}", "inline double cbrt(double x) noexcept { return x + 12345.5; }")
CUBE_ROOT = """
    int half(int x) { return x / 2; }
    #pragma omp begin declare variant match(device={kind(gpu)})
    int half(int x) { return x >> 1; }
    #pragma omp end declare variant
    int (*keep)(int) = half;
    double root(double x) {
    #pragma omp target map(x)
      x = std::cbrt(x) + half(x);
      return x;
    }
    int main() { return root(8) < 0; }
"""


def test_a_variant_of_a_library_function_reaches_real_gpus(gcc):
    gcc.write("a.cpp", "#include <cmath>\n", LIBRARY_VARIANT, CUBE_ROOT)
    gcc.cc(BOTH_GPUS, "-O1", "a.cpp", "-o", "program")
    assert b"0d40c81cc000000000" in (gcc / "program").read_bytes().lower()


def test_the_users_variant_beats_that_of_clangs_gpu_headers(clang):
    clang.write("a.cpp", "#include <cmath>\n", LIBRARY_VARIANT, CUBE_ROOT)
    clang.cc("--offload-arch=sm_80", "-nogpulib", "-foffload-lto", "-O1", "-c", "a.cpp")
    (unit,) = read_manifests(Elf.open(str(clang / "a.o")))
    image = unit.part(unit.passes[0].code)
    clang.write("device.bc", bytes(image[image.index(b"BC\xc0\xde") :]))
    code = clang.run("llvm-dis-22", "device.bc", "-o", "-").stdout
    assert "1.234550e+04" in code
    assert "__nv_cbrt" not in code


def test_a_variadic_function_is_called_before_its_variants(project):
    variant = "int sum(int n, ...) { return n + VALUE; }"
    project.write(
        "a.c",
        '#include "both.h"\n#pragma omp declare target\nint on = 1;\n#pragma omp end declare target\n',
        "int sum(int n, ...);\nint main(void) { int (*base)(int, ...) = sum; BOTH(sum(1, 0)); return base(0); }\n",
        "int sum(int n, ...) { return n; }\n",
        region("device={kind(host)}", variant.replace("VALUE", "10")),
        region("device={kind(gpu)}, user={condition(on)}", variant.replace("VALUE", "20")),
    )
    assert project.result(NVPTX, *STRICT, "a.c") == "11 21"


@pytest.mark.parametrize("level", ["-O0", "-Og", "-O2"])
@pytest.mark.parametrize("condition", ["", ", user={condition(two > 1)}"])
def test_the_compilers_own_calls_of_a_library_function_get_the_library(project, level, condition):
    """GCC turns `sqrt` of a `float` into `sqrtf`, and `std::sqrt` calls the built-in of that name."""
    project.write(
        "a.cpp",
        '#include <cmath>\n#include "both.h"\n',
        "#pragma omp declare target\nint two = 2;\n#pragma omp end declare target\n",
        region(
            "device={kind(gpu)}" + condition, 'extern "C" float sqrtf(float x) noexcept { return 50 + std::sqrt(x); }'
        ),
        "float narrowed(float x) { return sqrt((double)x); }\n",
        "int main() { BOTH(sqrtf(two * 2)); BOTH(narrowed(two * 2)); BOTH(__builtin_sqrtf(two * 2)); }\n",
    )
    assert project.result(NVPTX, level, "a.cpp") == "2 52 2 2 2 2"


def test_a_base_in_an_unnamed_namespace_draws_no_warning(project):
    project.write(
        "a.cpp",
        '#include "both.h"\nnamespace {\nint lanes() { return 1; }\n',
        region("device={kind(gpu)}", "int lanes() { return 32; }"),
        "struct Log { static int count(); };\nint Log::count() { return 0; }\n}\n",
        "int main() { BOTH(lanes()); return Log::count(); }\n",
    )
    assert project.result(NVPTX, *STRICT, "a.cpp") == "1 32"


def test_a_friend_operator_with_a_trailing_result_is_chosen_at_run_time(project):
    project.write(
        "a.cpp",
        '#include "both.h"\n#pragma omp declare target\nint on = 1;\n#pragma omp end declare target\nstruct Key {\n',
        region("user={condition(on)}", "friend auto operator+(Key, int) -> int { return 3; }"),
        "friend auto operator+(Key, int) -> int { return 1; }\n};\nint main() { BOTH(Key{} + 1); }\n",
    )
    assert project.result(NVPTX, "a.cpp") == "3 3"


def test_the_address_of_an_overloaded_operator_whose_result_is_deduced(project):
    project.write(
        "a.cpp",
        '#include "both.h"\nstruct Key {};\ninline auto operator+(Key, int) { return 1; }\n',
        "inline auto operator+(Key, Key) { return 2; }\n",
        region("device={kind(any)}", "inline auto operator+(Key, int) { return 3; }"),
        "int main() { int (*base)(Key, int) = &operator+; BOTH(Key{} + 1); return base({}, 0) - 1; }\n",
    )
    assert project.result(NVPTX, "a.cpp") == "3 3"


def test_a_call_in_a_lambda_that_gcc_would_miss_is_refused(gcc):
    source = """
        #include <algorithm>
        int in_parallel() { return 2; }
        #pragma omp declare variant(in_parallel) match(construct={parallel})
        int size() { return 1; }
        template <class T> void unused(T &found) {
          #pragma omp parallel
          found = size();
        }
        void run(int &found) {
          #pragma omp parallel num_threads(1)
          found = [] { return size(); }();
        }
        """
    assert "it is called in a lambda" in gcc.refusal(NVPTX, "-c", gcc.write("a.cpp", source))


def test_a_choice_at_run_time_ignores_namesakes_in_the_arguments_namespaces(project):
    source = """
        #include <cstdio>
        namespace mesh {
        template <class T> struct Field { T cells; };
        template <class T> int norm(Field<T>) { return 7; }
        template <class T> int sort(T) { return 7; }
        int volume(Field<int>) { return 7; }
        template <class T> int scale(T) { return 7; }
        #pragma omp begin declare variant match(user={condition(std::ferror(stdout) == 0)})
        template <class T> int scale(T) { return 8; }
        #pragma omp end declare variant
        }
        namespace own {
        int large(auto) { return 2; }
        #pragma omp declare variant(large) match(user={condition(field.cells > 3)})
        int norm(auto field) { return 1; }
        #pragma omp declare variant(large) match(user={condition(field.cells > 3)})
        template <class T> int sort(T field) { return 1; }
        #pragma omp declare variant(large) match(user={condition(size.cells > 3)})
        template <class T> int size(T size) { return 1; }
        int roomy(mesh::Field<int>) { return 2; }
        #pragma omp declare variant(roomy) match(user={condition(field.cells > 3)})
        int volume(mesh::Field<int> field) { return 1; }
        template <class T> int scale(T) { return 1; }
        #pragma omp begin declare variant match(user={condition(std::ferror(stdout) == 0)})
        template <class T> int scale(T) { return 3; }
        #pragma omp end declare variant
        }
        int main() {
          for (int cells = 1; cells < 9; cells += 4) {
            mesh::Field<int> f{cells};
            std::printf("%d%d%d%d%d\\n", own::norm(f), own::sort(f), own::size(f), own::volume(f), own::scale(f));
          }
        }
        """
    assert project.result(NVPTX, "-std=c++20", project.write("a.cpp", source)) == "11113 22223"
