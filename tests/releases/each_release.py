"""What differs between the compilers' releases, for each that OMPPD_TEST_RELEASES names, such as `gcc-14 clang-18`."""

import os

import pytest

from project import AMDGCN, BOTH_GPUS, NVPTX, Compiler, Project, per_target, region

WIDTH = per_target("#define WIDTH 128", "#define WIDTH 16")


@pytest.fixture(params=os.environ["OMPPD_TEST_RELEASES"].split())
def release(request, tmp_path):
    family, _, major = request.param.partition("-")
    project = Project(tmp_path, Compiler(family, request.param, f"{'g++' if family == 'gcc' else 'clang++'}-{major}"))
    assert project.run(request.param, "-dumpversion").stdout.startswith(major)
    return project


@pytest.mark.parametrize("level", [["-O0", "-g"], ["-O2"]], ids=["debug", "optimised"])
def test_regions_variants_and_reordered_arguments(release, level):
    release.write(
        "a.c",
        '#include "both.h"\nint lanes(void) { return 1; }\n',
        region("device={arch(nvptx)}", "int lanes(void) { return 32; }"),
        per_target("#define SUM (*p * 100 + s.a * 10 + n)", "#define SUM (n + s.a + *p)"),
        """
        int main(void) {
          struct { int a; double b; } s = {2, 0};
          int n = 3, one = 1, *p = &one, sum = 0, total = 0;
        #pragma omp target map(from: sum) map(to: p[0:1])
          sum = SUM;
        #pragma omp target teams distribute parallel for reduction(+: total) map(total)
          for (int i = 0; i < n; i++) total += lanes();
          printf("%d %d\\n", sum, total);
          BOTH(lanes());
        }
        """,
    )
    assert release.result(NVPTX, *level, "a.c") == "123 96 1 32"


def test_templates_lambdas_and_the_standard_library(release):
    release.write(
        "a.cpp",
        '#include "both.h"\n#include <algorithm>\n',
        WIDTH,
        """
        namespace tuning { int offset = 5; }
        template <class Work> int run(Work work) {
          int out[2] = {};
        #pragma omp target map(out)
          out[1] = std::max(work(), 0) + tuning::offset;
          return out[1];
        }
        int main() { int two = 2; printf("%d\\n", run([=] { return two * WIDTH; })); }
        """,
    )
    assert release.result(NVPTX, "-O1", "a.cpp") == "261"


def test_a_constant_behind_a_reference(release):
    kernel = "int sum(const Pair &p) {\nint n;\n#pragma omp target map(from: n)\nn = p.a + p.b;\nreturn n;\n}\n"
    main = 'static const Pair fixed = {1, 2};\nint main() { printf("%d\\n", sum(fixed)); }\n'
    release.write("a.cpp", '#include "both.h"\nstruct Pair { int a, b; };\n', kernel, main)
    assert release.result(NVPTX, "a.cpp") == "3"


def test_a_layout_that_differs_is_refused(release):
    main = "int main(void) {\nstruct cell c = {0};\n#pragma omp target map(c)\nc.last = 1;\n}\n"
    release.write("a.c", WIDTH, "struct cell { char pad[WIDTH]; int last; };\n", main)
    assert "[layout-mismatch]" in release.refusal(NVPTX, "a.c")


def test_plain_kernels_in_an_archive(release):
    counter = "int count = 1;\n#pragma omp declare target(count)\n"
    release.write("k.c", '#include "both.h"\n', counter, "void report(void) { count = 2; BOTH(count); }\n")
    release.write("main.c", "void report(void);\nint main(void) { report(); }\n")
    release.cc(AMDGCN, "-c", "k.c")
    release.run("ar", "rc", "libk.a", "k.o")
    assert release.result("main.c", "-L.", "-lk") == "2 1"


def test_the_compilers_own_device_headers(release):
    kernel = "double f(double x) {\n#pragma omp target map(x)\nx = std::sin(x);\nreturn x;\n}\n"
    release.write("a.cpp", "#include <cmath>\n#include <complex>\n", WIDTH, kernel)
    no_sdk = ["-nogpulib"] if release.compiler.family == "clang" else []
    release.cc("--omppd-targets=amdgcn:gfx906", *no_sdk, "-c", "a.cpp")
    assert "amdgcn:gfx906" in release.run("omppd", "inspect", "a.o").stdout


def test_each_gpus_image_holds_its_own_code(release):
    marks = {"kind(host)": 1111111, "arch(nvptx)": 2222222, "arch(amdgcn)": 3333333}
    regions = [region(f"device={{{traits}}}", f"#define MARK {mark}") for traits, mark in marks.items()]
    release.write("a.c", *regions, "int main(void) {\nint n;\n#pragma omp target map(n)\nn = MARK;\nreturn !n;\n}\n")
    if release.compiler.family == "gcc":
        release.cc("-O2", BOTH_GPUS, "a.c", "-o", "program")
        assert b"2222222" in (release / "program").read_bytes()
    else:
        libraries = f"/usr/lib/llvm-{release.compiler.c.partition('-')[2]}/lib"
        if not os.path.exists(f"{libraries}/libomptarget.devicertl.a"):
            pytest.skip("this Clang's package has no device run time in a library")
        run_time = ["-nogpulib", "-foffload-lto", f"-L{libraries}", "-lomptarget.devicertl"]
        # Clang 17 leaves this out together with the maker's libraries.
        setting = "__attribute__((weak)) unsigned __omp_rtl_debug_kind;"
        release.write("setting.c", f"#pragma omp declare target\n{setting}\n#pragma omp end declare target\n")
        release.cc("-O2", "--omppd-targets=amdgcn:gfx906", "a.c", "setting.c", *run_time, "-o", "program")
    assert (3333333).to_bytes(4, "little") in (release / "program").read_bytes()
    release.run("./program", OMP_TARGET_OFFLOAD="disabled")
