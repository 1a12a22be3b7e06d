"""Code that no device reaches is left out of device passes, and what stays means what it did."""

import pytest

from project import BOTH_GPUS, FIXTURES, NVPTX, region

HOST_ONLY = {
    "host_only.c": "parameters=100 initializers=400 clauses=100 branches=202 reduction=1007 tables=104",
    "host_only.cpp": "overloads=700 parameters=203 relay=300 lambdas=1200 member=300",
    "unusual.c": "100 200 314 400",
    "unusual.cpp": "300 901 100 603 200 200",
}
# A unit with this line fails wherever its device pass is compiled whole.
NEVER_WHOLE = region("device={kind(host)}", "enum { ON_HOST };") + "int on_host(void) { return ON_HOST; }\n"


@pytest.mark.parametrize("name", HOST_ONLY)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_host_code_need_not_compile_on_a_device(project, name, level):
    warnings = ["-Wall", "-Wno-openmp-mapping"] if name.startswith("host_only") else ["-w"]
    assert project.result(NVPTX, level, *warnings, FIXTURES / "layout" / name) == HOST_ONLY[name]


@pytest.mark.parametrize("name", ["host_only.c", "host_only.cpp"])
def test_pruned_passes_link_for_gpus(gcc, name):
    assert gcc.cc(BOTH_GPUS, "-O1", FIXTURES / "layout" / name, "-o", "program").stderr == ""


def test_host_templates_are_not_instantiated_for_a_device(project):
    project.write(
        "a.cpp",
        """
        #include "both.h"
        #include "per.h"
        template <class T> int heavy(T) { static_assert(PER(true, sizeof(T) == 0), "instantiated"); return 1; }
        struct model {
          model() : cached(heavy(1)) {}
          int cached;
        };
        struct solver {
          int value;
          solver();
          void run();
        };
        solver::solver() : value(heavy(2u)) {}
        void solver::run() {
          int local = heavy('c');
          BOTH(value + local + PER(0, 10));
          value = model().cached + heavy(2.);
        }
        template <class T> void launch(T value) {
          heavy(value);
          BOTH(value + PER(0, 10));
        }
        int main() {
          solver().run();
          launch(4L);
        }
        """,
    )
    assert project.result(NVPTX, "a.cpp") == "2 12 4 14"


@pytest.mark.parametrize(
    ("declarations", "expression"),
    [
        ("struct s { int x; }; int operator-(s a) { return a.x + PER(0, 10); }", "-s{1}"),
        ("enum e { one = 1 }; template <class T> int operator%(T, T) { return PER(1, 11); }", "one % one"),
        ('int operator""_n(unsigned long long n) { return n + PER(0, 10); }', "1_n"),
        (
            "#include <algorithm>\nstatic int bonus() { return PER(0, 10); }\n"
            "struct s { int x; }; void swap(s &a, s &b) { a.x = b.x + bonus(); }\n"
            "int swapped() { s two[] = {{0}, {1}}; std::iter_swap(two, two + 1); return two[0].x; }",
            "swapped()",
        ),
        (
            "struct s { int *begin(); int *end(); int x[2]; };\n"
            "int *s::begin() { return x; } int *s::end() { return x + PER(1, 2); }\n"
            "int sum() { int r = 0; for (int x : s{{1, 10}}) r += x; return r; }",
            "sum()",
        ),
        (
            "int bonus() { return PER(0, 10); }\n"
            "struct s { int x = 1; s() {} s(const s &o) : x(o.x + bonus()) {} };\n"
            "template <class T> int copied(const T &t) { T copy = t; return copy.x; }",
            "copied(made)",
        ),
    ],
    ids=["operator", "operator template", "literal", "called by the standard library", "range for", "copy"],
)
def test_a_function_that_nothing_names_still_differs_by_target(project, declarations, expression):
    made = "s made;" if "made" in expression else ""
    main = f"int main() {{ {made} BOTH({expression}); }}\n"
    project.write("a.cpp", '#include "both.h"\n#include "per.h"\n', f"{declarations}\n", NEVER_WHOLE, main)
    assert project.result(NVPTX, "-w", "a.cpp") == "1 11"


def test_a_function_that_mentions_a_launching_class_stays_whole_for_a_kernel(project):
    project.write(
        "a.cpp",
        NEVER_WHOLE,
        """
        #include "both.h"
        #include "per.h"
        template <class T> struct cell {
          T value;
          void send() {
        #pragma omp target update to(value)
          }
        };
        int send(int x) { return x + PER(0, 10); }
        int forward(int x) { int y = send(x); return y; }
        int main() { cell<int>{}.send(); BOTH(forward(1)); }
        """,
    )
    assert project.result(NVPTX, "a.cpp") == "1 11"


def test_a_lambda_that_one_pass_lacks_does_not_swap_the_kernels_behind_it(project):
    project.write(
        "a.cpp",
        """
        #include <cstdio>
        #include "per.h"
        template <class Body> int run(Body body) {
          int r;
        #pragma omp target map(from: r)
          r = body();
          return r;
        }
        int main() {
          PER([] { return 0; }();, )
          int first = run([] { return PER(1, 10); });
          int second = run([] { return PER(2, 20); });
          std::printf("%d %d\\n", first, second);
        }
        """,
    )
    assert project.result(NVPTX, "a.cpp") == "10 20"


def test_device_code_that_uses_what_only_the_host_has_is_an_error_at_its_line(project):
    project.write(
        "a.cpp",
        NEVER_WHOLE,
        """
        #include "both.h"
        struct s { int get() const { return ON_HOST; } };
        int main() { BOTH(s().get()); }
        """,
    )
    errors = [line for line in project.refusal(NVPTX, "a.cpp").splitlines() if "error:" in line]
    assert len(errors) == 1
    assert errors[0].startswith("a.cpp:6:")
    assert "ON_HOST" in errors[0]


def test_a_kernel_that_a_device_pass_lacks_is_refused(project):
    project.write("a.c", '#include "both.h"\nint main(void) {\n', region("device={kind(host)}", "BOTH(1);"), "}\n")
    message = project.refusal(NVPTX, "a.c")
    assert "a.c:4:" in message
    assert (
        "the host launches the kernel in 'main', which the pass for nvptx:sm_80@cpu lacks [missing-kernel]" in message
    )
    assert "a.c:3:1: note: this region, match(device={kind(host)}), is kept for host only" in message


def test_each_message_is_given_once_and_names_the_only_pass_that_has_it(gcc):
    gcc.write(
        "a.c",
        """
        #include "both.h"
        #include "per.h"
        static int everywhere(int x) { return x << 40; }
        static int on_nvptx(int x) { return x / PER(1, 0); }
        int main(void) { BOTH(everywhere(1) + on_nvptx(1)); }
        """,
    )
    message = gcc.cc("--omppd-targets=nvptx:sm_80@cpu,amdgcn:gfx906@cpu", "-c", "a.c").stderr
    assert message.count("warning:") == 2
    assert message.count("nvptx:sm_80@cpu") == 1
    assert "amdgcn" not in message


def test_the_plan_says_which_passes_share_a_compile(gcc):
    targets = "--omppd-targets=nvptx:sm_70,nvptx:sm_80,amdgcn:gfx906"
    gcc.write("a.c", '#include "both.h"\n#include "per.h"\nint main(void) { BOTH(PER(1, 2)); }\n')
    plan = gcc.cc(targets, "--omppd-plan", "-c", "a.c").stdout
    assert "a.c: pass for nvptx:sm_70: its device code differs from the host's\n" in plan
    assert "a.c: pass for nvptx:sm_80: shared with nvptx:sm_70\n" in plan
    assert "a.c: pass for amdgcn:gfx906: shared with host" in plan
    assert not (gcc / "a.o").exists()


def test_a_difference_in_host_code_alone_costs_no_pass(gcc):
    gcc.write(
        "a.cpp", '#include "both.h"\n#include "per.h"\nint f() { return PER(1, 2); }\nint main() { f(); BOTH(1); }\n'
    )
    plan = gcc.cc(BOTH_GPUS, "--omppd-plan", "-c", "a.cpp").stdout
    assert plan.count("shared with host") == 2
    assert "check" not in plan
