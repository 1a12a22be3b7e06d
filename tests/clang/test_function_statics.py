"""A host function's statics, read by a lambda that a kernel runs. Plain Clang leaves them zero on a device."""

import pytest

from project import NVPTX, per_target

RUN = """
    #include <array>
    #include <cstdio>
    template <class F> int run(F f) {
      int r;
      #pragma omp target map(from: r)
      r = f();
      return r;
    }
    int later(int x) { return x + 1; }
"""
VALUES = """
    struct Part { char c; int x; };
    struct Whole { Part parts[2]; const char *name; const int *table; };
    constexpr int square(int x) { return x * x; }
    template <class T> int instance(int i) { static const T t[] = {5, 6}; return run([=] { return t[i]; }); }
    inline int sparse(int i) { static const int t[40] = {7, 8}; return run([=] { return t[i]; }); }
    int counted() { static int calls; return ++calls; }
    int main(int count, char **) {
      int i = count - 1;
      static constexpr std::array<int, 2> shape{WIDTH, 1};
      static const int a[] = {square(3), 1}, apart[] = {2}, zero[2] = {};
      static const Whole whole{{{1, 2}, {3, 4}}, "w", a};
      static const char text[] = "a, %b @c";
      static const char *const names[] = {"x", "y"};
      static const int *const pointers[] = {apart};
      static int kept = 30;
      static auto twice = [](int x) { return 2 * x; };
      std::printf("%d %d ", run([=] { return shape[i]; }), run([=] { return a[i] + zero[i]; }));
      std::printf("%d ", run([=] { return (&whole)[i].parts[1].x + (&whole)[i].table[0] + *pointers[i]; }));
      std::printf("%c%c ", run([=] { return text[i + 6]; }), run([=] { return names[i + 1][0]; }));
      std::printf("%d %d %d ", instance<short>(i), sparse(i), run([] { return ++kept; }));
      { static const int t[] = {70}; static int own = 50; i = t[i] + ++own - 121; }
      { static const int t[] = {11, 12}; std::printf("%d ", run([=] { return twice(t[i]); }) + twice(i)); }
      counted();
      #pragma omp target map(tofrom: i)
      { static int own; static const int t[] = {40}; i = t[i] + ++own + counted(); }
      std::printf("%d", i);
    }
"""
WIDTHS = {"uniform": "#define WIDTH 4\n", "per-target": per_target("#define WIDTH 32", "#define WIDTH 4")}


@pytest.mark.parametrize("route", WIDTHS)
def test_a_lambda_reads_the_hosts_values(clang, route):
    clang.write("a.cpp", WIDTHS[route], RUN, VALUES)
    assert clang.result(NVPTX, "a.cpp") == "4 9 15 @y 5 7 31 22 42"


@pytest.mark.parametrize(
    ("route", "declaration", "reason"),
    [
        ("uniform", "static const int n[] = {later(WIDTH)};", "whose initializer only the host runs"),
        ("per-target", "static int n[1]; n[0] = WIDTH;", "which host code can change"),
        ("uniform", "static int (*const n[])(int) = {later};", "which points to something that only the host has"),
    ],
)
def test_a_static_that_a_device_cannot_have_is_refused(clang, route, declaration, reason):
    main = f"int main(int i, char **) {{ {declaration} return run([=] {{ return !n[i - 1] * WIDTH; }}); }}\n"
    said = clang.refusal(NVPTX, "-c", clang.write("a.cpp", WIDTHS[route], RUN, main))
    assert f"device code uses 'main::n', a host function's static {reason}" in said


def test_a_called_function_uses_a_constant_object_of_the_standard_library(clang):
    source = """
        #include <concepts>
        #include "both.h"
        int second(int a, int b) { std::ranges::swap(a, b); return a; }
        int main() { BOTH(second(1, 2)); }
        """
    assert clang.result(NVPTX, "-std=c++20", clang.write("a.cpp", source)) == "2 2"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
@pytest.mark.parametrize("route", WIDTHS)
def test_a_declare_target_static_starts_with_its_value(clang, route, name):
    source = """
        #include <stdio.h>
        int main(void) {
          static int step = 5, step_1[2] = {6, 7};
          #pragma omp declare target to(step, step_1)
          int sum, first, second;
          step = 50;
          #pragma omp target map(from: sum, first)
          { static int calls; first = ++calls; sum = step + step_1[1] + !WIDTH; }
          #pragma omp target map(from: second)
          { static int calls; second = calls += 2; }
          printf("%d %d %d %d", sum, first, second, step);
        }
        """
    assert clang.result(NVPTX, clang.write(name, WIDTHS[route], source)) == "12 1 2 50"


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_declare_target_statics_of_one_name_never_lose_their_values(clang, name):
    block = """
        {{
          static int step = {};
          #pragma omp declare target to(step)
          #pragma omp target map(from: seen)
          seen = step++ + !WIDTH;
          printf("%d ", seen);
        }}
        """
    main = ("#include <stdio.h>\nint main(void) { int seen;\n", *map(block.format, (5, 0, 7)), "}\n")
    assert clang.result(NVPTX, clang.write(name, WIDTHS["uniform"], *main)) == "5 0 7"
    assert "has the name of another" in clang.refusal(NVPTX, "-c", clang.write(name, WIDTHS["per-target"], *main))


def test_a_task_in_a_kernel_reads_the_devices_copy_of_a_static(clang):
    source = """
        #include <stdio.h>
        int main() {
          static int step = 5;
          #pragma omp declare target enter(step)
          int seen;
          step = 50;
          #pragma omp target map(from: seen)
          #pragma omp task shared(seen) if(0)
          seen = step;
          printf("%d %d", seen, step);
        }
        """
    assert clang.result(NVPTX, clang.write("a.cpp", source)) == "5 50"
