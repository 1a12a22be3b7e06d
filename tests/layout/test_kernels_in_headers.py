"""Each unit has its own copy of a header's kernels, and the host's copy must launch the device's."""

import pytest

from project import BOTH_GPUS, NVPTX, per_target

HEADER = """
    #include "per.h"
    #define KERNEL(...) int r; PRAGMA(omp target map(from: r)) r = __VA_ARGS__; return r;
    inline int shared(int a, int b) { KERNEL(PER(a, b)) }
    static int own() { KERNEL(PER(0, UNIT)) } static int on_its_line() { KERNEL(PER(0, 10 * UNIT)) }
    template <int N> int instance() { KERNEL(PER(0, N)) }
    template <class Body> int run(Body body) { KERNEL(body()) }
    inline int two_lambdas() { return 10 * run([] { return PER(0, 1); }) + run([] { return PER(0, 2); }); }
    template <class T> struct holder {
      T value;
      int get() { T copy = value; KERNEL(copy * PER(0, 2)) }
    };
"""
UNIT = """
    #include <cstdio>
    #define UNIT %d
    #include "kernels.h"
    void %s() {
      std::printf("%%d %%d %%d %%d %%d ", shared(0, 7), own(), on_its_line(), instance<5>(), instance<UNIT>());
      std::printf("%%d %%d %%d\\n", two_lambdas(), holder<int>{UNIT}.get(), holder<double>{2.5}.get());
    }
"""


def units(project):
    project.write("kernels.h", HEADER)
    project.write("main.cpp", "void first(), second();\nint main() { first(); second(); }\n")
    return ["main.cpp", project.write("a.cpp", UNIT % (1, "first")), project.write("b.cpp", UNIT % (2, "second"))]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_kernels_pair_across_units(project, level):
    assert project.result(NVPTX, level, *units(project)) == "7 1 10 5 1 12 2 5 7 2 20 5 2 12 4 5"


def test_they_link_for_gpus(gcc):
    gcc.cc(BOTH_GPUS, "-O2", *units(gcc), "-o", "program")
    assert gcc.prints(OMP_TARGET_OFFLOAD="disabled") == " ".join(["0"] * 16)


def test_a_header_that_is_included_twice_has_two_kernels(project):
    project.write("body.h", "#pragma omp target map(r)\nr = 100 * r + PER(0, STEP);\n#undef STEP\n")
    included = "".join(f'#define STEP {step}\n#include "body.h"\n' for step in (1, 2))
    start = '#include <stdio.h>\n#include "per.h"\nint main(void) { int r = 0;\n'
    project.write("a.c", start, included, 'printf("%d", r); }\n')
    assert project.result(NVPTX, "a.c") == "102"


def test_a_launch_is_never_given_another_instance_of_its_template(project):
    project.write("kernels.h", HEADER)
    source = '#include <cstdio>\n#include "kernels.h"\nint main() { std::printf("%d", instance<PER(16, 128)>()); }\n'
    message = project.refusal(NVPTX, "-DUNIT=1", project.write("a.cpp", source))
    assert "the host has int instance<16>(), and nvptx:sm_80@cpu has int instance<128>()" in message
    project.write("a.cpp", source, "template int instance<16>();\n")
    assert project.result(NVPTX, "-DUNIT=1", "a.cpp") == "16"


def test_a_launch_is_never_given_another_lambdas_code(project):
    """A deduced result keeps the function whole, so each pass compiles only the branch that it takes."""
    project.write(
        "branch.cpp",
        per_target("constexpr bool first = false;", "constexpr bool first = true;"),
        """
        #include <cstdio>
        template <class Body> int launch(Body body) {
          int result = 0;
        #pragma omp target map(from: result)
          result = body();
          return result;
        }
        static auto chosen() {
          if (first) return launch([] { return 1; });
          else return launch([] { return 2; });
        }
        int main() { std::printf("%d", chosen()); }
        """,
    )
    built = project.cc(NVPTX, "branch.cpp", "-o", "program", status=None)
    assert "[missing-kernel]" in built.stderr if built.returncode else project.prints() == "1"
