"""Host code need not compile in a device's pass, and nothing that is cut changes what device code means."""

import re

import pytest

from omppd.build.recipe import Reason
from project import BOTH_GPUS, FIXTURES, NVPTX, per_target, region

HOST_ONLY = {
    "host_only.c": "parameters=100 initializers=400 clauses=100 branches=202 reduction=1007 tables=104",
    "host_only.cpp": "overloads=700 parameters=203 relay=300 lambdas=1200 member=300",
    "unusual.c": "100 200 215 400",
    "unusual.cpp": "300 901 100 9 200 200",
}
# A unit with this line fails wherever its device pass is compiled whole.
NEVER_WHOLE = region("device={kind(host)}", "enum { ON_HOST };") + "int on_host(void) { return ON_HOST; }\n"


@pytest.mark.parametrize("name", HOST_ONLY)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_host_code_need_not_compile_on_a_device(project, name, level):
    warnings = ["-Wall", "-Wno-openmp-mapping"] if name.startswith("host_only") else ["-w"]
    assert project.result(NVPTX, level, *warnings, FIXTURES / "layout" / name) == HOST_ONLY[name]


@pytest.mark.parametrize("name", ["host_only.c", "host_only.cpp"])
def test_cut_passes_link_for_gpus(gcc, name):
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


@pytest.mark.parametrize(
    "targets", ["nvptx:sm_80,amdgcn:gfx906", "nvptx:sm_80@cpu,amdgcn:gfx906@cpu"], ids=["GPUs", "embedded"]
)
def test_targets_with_different_macros_and_one_text_share_a_compile(gcc, targets):
    sizes = region("device={kind(gpu)}", "#define N 1") + region("device={kind(host)}", "#define N 2")
    gcc.write("a.c", sizes + '#include "both.h"\nint main(void) { BOTH(N); }\n')
    first, second = targets.split(",")
    plan = gcc.cc(f"--omppd-targets={targets}", "--omppd-plan", "-c", "a.c").stdout
    assert f"a.c: pass for {second}: shared with {first}\n" in plan


@pytest.mark.parametrize(("on_nvptx", "compiles"), [(2, 2), (1, 3)])
def test_a_gpus_compile_of_the_hosts_text_gives_the_hosts_types_too(gcc, on_nvptx, compiles):
    macros = f"#ifdef __NVPTX__\n#define M 1\n#define N {on_nvptx}\n#else\n#define M 2\n#define N 2\n#endif\n"
    gcc.write("a.c", '#include "both.h"\n', macros, "int on_host(void) { return M; }\nint main(void) { BOTH(N); }\n")
    assert gcc.cc("--omppd-targets=nvptx:sm_80", "--omppd-plan", "-c", "a.c").stdout.count(" -c -o ") == compiles


def test_a_difference_in_host_code_alone_leaves_an_object_that_the_compiler_can_link(gcc):
    source = (
        '#include "both.h"\n#include "per.h"\nint f() { return PER(1, 2); }\nint main() { BOTH(%s); return !f(); }\n'
    )
    gcc.cc(BOTH_GPUS, "-c", gcc.write("a.cpp", source % "1"))
    gcc.run("g++", "-fopenmp", "-foffload=disable", "a.o")
    gcc.cc(BOTH_GPUS, "-c", gcc.write("a.cpp", source % "f()"))
    assert "must_be_linked_by_omppd" in gcc.run("g++", "-fopenmp", "-foffload=disable", "a.o", status=1).stderr


def test_the_retries_are_named_when_asked(project):
    project.write("a.cpp", NEVER_WHOLE, '#include "both.h"\nint main() { BOTH(1); return ON_HOST; }\n')
    said = project.cc(NVPTX, "-v", "-c", "a.cpp").stderr
    assert [reason for reason in Reason if f"a.cpp was compiled again: {reason.value}" in said] == [
        Reason.HOST_CODE_REJECTED
    ]


HOST_TYPE = region("device={kind(host)}", "typedef double real;")
NAMESAKES = {
    "overload": ("inline int f(int) { return 1; }\ninline int f(real) { return 2; }", "f(0.5)"),
    "through a template": (
        "inline int f(int) { return 1; }\ninline int f(real) { return 2; }\n"
        "template <class T> int g(T x) { return f(x); }",
        "g(0.5)",
    ),
    "operator": (
        "struct s { int operator+(int) { return 1; }\nint operator+(real) { return 2; } };",
        "s() + 0.5",
    ),
    "constructor": ("struct s { int x; int get() { return x; } s(int) : x(1) {}\ns(real) : x(2) {} };", "s(0.5).get()"),
    "hidden variable": (
        "const int n = 1;\nnamespace in { const real n = 2;\ninline int f() { return n; } }",
        "in::f()",
    ),
    "hidden type": (
        "typedef char t;\nnamespace in { typedef real t;\ninline int f() { return sizeof(t); } }",
        "in::f()",
    ),
    "hidden enumerator": (
        "enum { N = 1 };\nnamespace in { enum { N = sizeof(real) };\ninline int f() { return N; } }",
        "in::f()",
    ),
    "specialization": (
        "template <class T> struct s { enum { N = 1 }; };\ntemplate <> struct s<real> { enum { N = 2 }; };",
        "s<double>::N",
    ),
    "function specialization": (
        "template <class T> int f(T) { return 1; }\ntemplate <> int f<real>(real) { return 2; }",
        "f(0.5)",
    ),
    "deduced result": ("inline auto f() { return real(2); }", "sizeof(f())"),
    "member": ("struct s { real x; char y; };", "sizeof(s)"),
}


@pytest.mark.parametrize("kind", NAMESAKES)
def test_device_code_never_falls_back_from_a_declaration_that_it_cannot_have(project, kind):
    declarations, expression = NAMESAKES[kind]
    source = f'#include "both.h"\n{HOST_TYPE}{declarations}\nint main() {{\n%s;\n}}\n'
    assert re.search(
        r"error: .*\breal\b", project.refusal(NVPTX, project.write("a.cpp", source % f"BOTH({expression})"))
    )
    project.write("a.cpp", source % f"long value = {expression};\nBOTH(value > 1)")
    assert project.result(NVPTX, "a.cpp") == "1 1"


def test_a_dropped_prototype_leaves_no_implicit_declaration_to_a_kernel(gcc):
    gcc.write("a.c", '#include "both.h"\n', HOST_TYPE, "int f(real x);\nint main(void) {\nBOTH(f(1));\n}\n")
    assert "unknown type name 'real'" in gcc.refusal(NVPTX, "-c", "a.c")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ('static_assert(PER(1, 0), "too wide");', "too wide"),
        (region("device={arch(nvptx)}", "int twice = 1;") + "int twice = 2;", "redefinition"),
        (region("device={arch(nvptx)}", "unknown here;"), "unknown"),
        ("#pragma omp declare target\nint exported() { return ON_HOST; }\n#pragma omp end declare target", "ON_HOST"),
    ],
    ids=["assertion", "redefinition", "the device's own text", "declare target"],
)
def test_a_devices_own_mistake_is_not_cut_away(project, mistake, message):
    project.write("a.cpp", NEVER_WHOLE, f'#include "both.h"\n#include "per.h"\n{mistake}\nint main() {{ BOTH(1); }}\n')
    assert message in project.refusal(NVPTX, "-c", "a.cpp")


def test_warnings_about_host_code_are_the_hosts_alone(project):
    project.write(
        "a.cpp",
        """
        #include "both.h"
        #include "per.h"
        inline int share(int n) { return n / PER(2, 0); }
        int main(int n, char **) {
          BOTH(1);
          return share(n) + n % PER(1, 0);
        }
        """,
    )
    assert project.result(NVPTX, "-Wall", "-Werror", "a.cpp") == "1 1"


def test_gpu_assembly_that_only_a_launchers_host_code_would_reach_does_no_harm(project):
    project.write(
        "a.c",
        '#include "both.h"\nstatic int lane(void) { return 0; }\n',
        region(
            "device={arch(nvptx)}",
            'static int lane(void) { int r; __asm__("mov.u32 %0, %%laneid;" : "=r"(r)); return r; }',
        ),
        "static inline int never(void) { return lane(); }\nint main(void) { BOTH(1); return never(); }\n",
    )
    assert project.result(NVPTX, "a.c") == "1 1"


def test_a_host_only_member_of_a_declare_target_class_may_be_called_beside_a_kernel(project):
    project.write(
        "a.cpp",
        NEVER_WHOLE,
        """
        #include "both.h"
        #pragma omp declare target
        struct s { int get() { return 1; } int log() { return ON_HOST; } };
        static int unused() { return ON_HOST; }
        #pragma omp end declare target
        int main() { BOTH(s().get()); return s().log(); }
        """,
    )
    assert project.result(NVPTX, "-w", "a.cpp") == "1 1"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_variable_is_no_constant_for_want_of_the_host_code_that_writes_it(project, level):
    project.write(
        "a.c",
        """
        #include "both.h"
        #include "per.h"
        static int level = 1;
        static int get(void) { return level + PER(0, 10); }
        void raise_level(void) { level = 2; }
        int main(void) { raise_level(); BOTH(get()); }
        """,
    )
    assert "'level'" in project.refusal(NVPTX, level, "-w", "a.c")


def test_kernels_in_templates_that_nothing_names_are_not_lost(project):
    project.write(
        "a.cpp",
        """
        #include "both.h"
        #include "per.h"
        template <class T> struct guard { ~guard() { BOTH(PER(1, 2)); } };
        template <class T> struct cursor { void operator++() { BOTH(PER(3, 4)); } };
        using guarded = guard<int>;
        cursor<int> start() { return {}; }
        static void leave() { guarded scope; }
        static void advance() { auto at = start(); ++at; }
        int main() { leave(), advance(); }
        """,
    )
    assert project.result(NVPTX, "a.cpp") == "1 2 3 4"


def test_the_kernel_of_a_base_is_found_in_a_pass_that_has_renamed_the_base(project):
    base = '#include "both.h"\n#include "per.h"\ninline void show() { BOTH(PER(1, 2)); }\n'
    variant = region("device={arch(nvptx)}", "inline void show() { BOTH(3); }")
    assert project.result(NVPTX, project.write("a.cpp", base, variant, "int main() { show(); }\n")) == "1 2"


def test_a_function_with_clones_keeps_its_body(gcc):
    cloned = '__attribute__((target_clones("avx2", "default"))) int f(void) { return 0; }\n'
    gcc.write(
        "a.c", '#include "both.h"\n#include "per.h"\n', cloned, "int main(void) { BOTH(PER(1, 2)); return f(); }\n"
    )
    assert gcc.result(NVPTX, "a.c") == "1 2"


def test_a_kernel_may_use_what_the_host_got_from_an_object_of_its_own(project):
    project.write(
        "a.cpp",
        HOST_TYPE,
        """
        #include "both.h"
        struct model { real x; int size() const { return x; } };
        int main() {
          model made{3};
          auto copy = made;
          const int n = copy.size();
          BOTH(n);
        }
        """,
    )
    assert project.result(NVPTX, "a.cpp") == "3 3"


def test_stubs_draw_no_warning(gcc):
    gcc.write("a.c", '#include "both.h"\n#include "per.h"\n', "static int f(void) { return 0; }\n")
    gcc.write("a.c", (gcc / "a.c").read_bytes(), "int main(void) { BOTH(PER(1, 2)); return f(); }\n")
    assert gcc.result(NVPTX, "-Wall", "-Wextra", "-Wnested-externs", "-Werror", "a.c") == "1 2"


def test_a_kernel_in_a_loop_over_a_container_of_the_hosts(project):
    source = """
        #include <stdio.h>
        int main() {
          std::vector<int> factors{1, 2};
          int total = 0;
          for (const int &factor : factors) {
        #pragma omp target map(total)
            total += factor * WIDTH;
          }
          printf("%d", total);
        }
    """
    project.write("a.cpp", per_target("#define WIDTH 128", "#define WIDTH 16\n#include <vector>"), source)
    assert project.result(NVPTX, "a.cpp") == "384"


@pytest.mark.parametrize("before, inside", [("timer.tick();", ""), ("", "timer.tick(); if (k < 0) return -1;")])
def test_a_lambda_that_holds_a_kernel_beside_the_hosts_own_code(project, before, inside):
    source = f"""
        #include <stdio.h>
        int main() {{
          auto step = [&](int k) {{
            {inside}
            int r;
        #pragma omp target map(from: r)
            r = k + WIDTH;
            return r;
          }};
          {before}
          printf("%d", step(1));
        }}
    """
    on_host = "#define WIDTH 16\nstatic struct { void tick() {} } timer;"
    project.write("a.cpp", per_target("#define WIDTH 128", on_host), source)
    assert project.result(NVPTX, "a.cpp") == "129"


def test_a_time_step_loop_whose_bound_only_the_host_has(project):
    source = """
        #include <stdio.h>
        int main() {
          int step = 0;
          while (step < STEPS) {
        #pragma omp target map(step)
            step += WIDTH;
          }
          printf("%d", step);
        }
    """
    project.write("a.cpp", per_target("#define WIDTH 128", "#define WIDTH 16\nconst int STEPS = 200;"), source)
    assert project.result(NVPTX, "a.cpp") == "256"
