"""The compiler's own flags for devices, and the other ways in which it lets a build be spelled."""

import os

import pytest

from project import CLANG, NVPTX, per_target, region

NO_SDK = ("-nogpulib", "-nogpuinc")
KERNEL = """
    void add(float *sum) {
    #pragma omp target teams distribute parallel for map(sum[:1])
      for (int i = 0; i < 64; i++) sum[i] += 1;
    }
    """


def test_machine_flags_go_where_clang_sends_them(clang):
    checks = """
        #if defined __AMDGCN__ && !defined __AMDGCN_UNSAFE_FP_ATOMICS__ || !defined __AVX2__
        #error a flag was dropped
        #endif
        """
    clang.write("a.c", checks, region("device={isa(avx2)}", "#define FOR_AVX2"), KERNEL)
    clang.write("plain.c", "int no_device_code;\n")
    flags = ["-munsafe-fp-atomics", "-mcumode", "-march=haswell", "-mtune=skylake", "-mno-red-zone", "-mfpmath=sse"]
    targets = "--offload-arch=gfx90a:xnack+,gfx1151,gfx942"
    words = [targets, "--no-offload-arch=gfx942", *NO_SDK, *flags]
    assert clang.cc(*words, "-c", "a.c", "plain.c").stderr == ""
    listing = clang.run("omppd", "inspect", "a.o").stdout
    assert "amdgcn:gfx90a:xnack+" in listing and "amdgcn:gfx1151" in listing and "gfx942" not in listing


def test_flags_for_some_passes_reach_just_those(clang):
    clang.write("device/side.h", per_target("#define SIDE 128", "#error the host read the device's folder"))
    clang.write("host/side.h", "#define SIDE 16\n")
    source = """
        #include "both.h"
        #include <side.h>
        #ifdef __FAST_MATH__
        #define FAST 1
        #else
        #define FAST 0
        #endif
        int main(void) { BOTH(SIDE); BOTH(A); BOTH(B); BOTH(C); BOTH(D); BOTH(FAST); }
        """
    flags = "-DA=0 -DB=0 -DC=0 -DD=0 -Xarch_device -Idevice -Xarch_host -Ihost -Xarch_device -ffast-math"
    flags += " -Xarch_nvptx64 -DA=1 -Xarch_sm_80 -DB=2 -Xarch_gfx90a -DC=3 -Xopenmp-target=nvptx64-nvidia-cuda -DD=4"
    assert clang.result(NVPTX, *flags.split(), clang.write("a.c", source)) == "16 128 0 1 0 2 0 0 0 4 0 1"


def test_a_macro_for_one_side_is_no_way_past_the_layout_check(clang):
    source = "struct s { REAL x; } v;\nint main(void) {\n#pragma omp target map(v)\nv.x = 1;\n}\n"
    flags = ["-Xarch_host", "-DREAL=double", "-Xarch_device", "-DREAL=float"]
    assert "[layout-mismatch]" in clang.refusal("--omppd-targets=cpu", *flags, clang.write("a.c", source))
    lint = ["omppd", "lint", f"--compiler={CLANG.c}", "a.c", "--", *flags]
    assert "[layout-mismatch]" in clang.run(*lint, status=1).stdout


def test_paths_are_read_from_the_working_directory_that_is_named(clang):
    clang.write("sub/n.h", per_target("#define N 2", "#define N 1"))
    clang.write("sub/a.c", '#include "../both.h"\n#include <n.h>\nint main(void) { BOTH(N); }\n')
    clang.cc(NVPTX, "-working-directory", "sub", "-I.", "a.c", "-o", "program")
    assert clang.prints("sub/program") == "1 2"


def test_hard_links_to_a_header_are_one_header(sample):
    sample.write("once.h", "#pragma once\nstruct point { int x; };\n", per_target("#define N 2", "#define N 1"))
    os.link(sample / "once.h", sample / "gpu/again.h")
    source = '#include "both.h"\n#include "once.h"\n#include "gpu/again.h"\nint main(void) { BOTH(N); }\n'
    assert sample.result(NVPTX, sample.write("a.c", source)) == "1 2"


@pytest.mark.parametrize("variable", ["DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"])
def test_a_variable_asks_for_a_rule(gcc, variable):
    gcc.write("gpu.h", "#define N 2\n")
    gcc.write("a.c", '#include "both.h"\n', per_target('#include "gpu.h"', "#define N 1"), "void f(void) { BOTH(N); }")
    gcc.write("rules.d", "earlier.o: earlier.c\n")
    gcc.cc(NVPTX, "-c", "a.c", **{variable: "rules.d named.o"})
    earlier, rule, *_ = (gcc / "rules.d").read_text().replace("\\\n", "").splitlines()
    target, *files = rule.split()
    assert (earlier, target) == ("earlier.o: earlier.c", "named.o:") and "gpu.h" in files
    assert all((gcc / file).exists() for file in files)
    assert ("a.c" in files) != ("/usr/include/stdio.h" in files) == (variable == "SUNPRO_DEPENDENCIES")


def test_a_preprocessed_text_that_was_changed_is_refused(sample):
    text = sample.cc(NVPTX, "-E", "report.c").stdout
    for changed in (text + "int behind;\n", "int before;\n" + text, text + text):
        assert "was changed after omppd wrote it" in sample.refusal(NVPTX, "-c", sample.write("a.i", changed.encode()))


def test_attributes_may_have_commas_and_stand_among_declarators(gcc):
    source = """
        int once(int), twice [[omp::directive(declare simd, linear(x), notinbranch)]] (int x);
        int twice(int x) { return 2 * x; }
        int main() {
          int result = 0;
          [[omp::sequence(directive(target, map(tofrom: result), if(1)), directive(critical(name), hint(0)))]]
          result = N;
          printf("%d %d", result, twice(4));
        }
        """
    gcc.write("a.cpp", '#include "both.h"\n', per_target("#define N 2", "#define N 1"), source)
    assert gcc.result(NVPTX, "a.cpp") == "2 8"
    assert "_ZGVbN4l__Z5twicei" in gcc.run("nm", "program").stdout


def test_a_unit_with_no_device_code_cannot_fail_in_a_devices_pass(project):
    project.write("library/linear.h", "#ifdef __NVPTX__\n#include <absent.h>\n#endif\n")
    for_gpus = region("device={kind(gpu)}", "#error not ported")
    project.write("a.c", "#include <linear.h>\n#include <stdio.h>\n", for_gpus, 'int main(void) { puts("7"); }\n')
    assert project.result(NVPTX, "-Ilibrary", "a.c") == "7"
    project.cc(NVPTX, "-Ilibrary", "-E", "a.c", "-o", "a.i")
    assert project.result(NVPTX, "a.i") == "7"
    for_devices = "#include <absent.h>\n#pragma omp declare target\nint f(void);\n#pragma omp end declare target"
    project.write("b.c", region("device={kind(gpu)}", for_devices))
    assert "absent.h" in project.refusal(NVPTX, "-c", "b.c")


def test_a_header_with_regions_may_be_precompiled(project):
    project.write("gpu.h", "#define N 128\n")
    on_gpu = '#include "gpu.h"\nstatic int width(void) { return N; }'
    project.write(
        "tuning.h", "#pragma once\n", per_target(on_gpu, "#define N 16\nstatic int width(void) { return N; }")
    )
    project.write("all.h", '#define HIDDEN "tuning.h"\n#include HIDDEN\n#include "both.h"\n')
    project.write("a.c", "int main(void) { BOTH(N); BOTH(width()); }\n")
    flags = [NVPTX, "-Wall", "-Werror", "-Winvalid-pch"]
    assert project.cc(*flags, "-MD", "-MF", "all.d", "-x", "c-header", "all.h", "-o", "all.h.gch").stderr == ""
    assert "gpu.h" in (project / "all.d").read_text()
    assert project.result(*flags, "-include", "all.h", "a.c") == "16 128 16 128"
    if project.compiler is CLANG:
        assert project.result(*flags, "-include-pch", "all.h.gch", "a.c") == "16 128 16 128"
    project.write("wrong.h", "int x = ;\n")
    assert "wrong.h:1" in project.refusal(NVPTX, "-x", "c-header", "wrong.h")


def test_a_precompiled_header_that_has_read_every_region_is_not_used(clang):
    clang.write("all.h", region("device={kind(gpu)}", "#define N 128"), '#include "both.h"\n')
    clang.write("a.c", "#ifndef N\n#define N 16\n#endif\nint main(void) { BOTH(N); }\n")
    clang.run(clang.compiler.c, "-fopenmp", "-x", "c-header", "all.h", "-o", "all.h.gch")
    assert clang.result(NVPTX, "-include", "all.h", "a.c") == "16 128"
    assert clang.result(NVPTX, "-include-pch", "all.h.gch", "a.c") == "16 128"
