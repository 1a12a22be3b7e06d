"""The compiler's own flags for devices, and the other ways in which it lets a build be spelled."""

import os
import re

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


def test_a_links_machine_flags_reach_the_images(clang):
    clang.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    assert clang.result(NVPTX, "-march=x86-64-v2", "-mno-red-zone", "a.c") == "1 1"
    clang.cc(NVPTX, "-c", "a.c")
    plan = clang.cc("--omppd-plan", "-Rpass=inline", "-mllvm", "-inline-threshold=7", "a.o", TMPDIR=clang.folder).stdout
    wrapper = next(line for line in plan.splitlines() if "linker-wrapper" in line)
    assert "-Rpass=inline" in wrapper and "inline-threshold" not in wrapper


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


def test_a_layout_flag_for_one_side_is_checked(clang):
    types = "enum kind {A, B};\nstruct s { char c; enum kind k; double d; } v;\n"
    clang.write("a.c", types, "int main(void) {\n#pragma omp target map(v)\nv.d = 1;\n}\n")
    for flags in ("-Xarch_device -fshort-enums", "-Xarch_host -fpack-struct", "-Xopenmp-target -fpack-struct=2"):
        assert "[layout-mismatch]" in clang.refusal(NVPTX, *flags.split(), "-c", "a.c")
    one_sided = ["-Xarch_device", "-fshort-enums"]
    assert "[layout-mismatch]" in clang.refusal(*NO_SDK, "--offload-arch=gfx90a", *one_sided, "-c", "a.c")
    lint = ["omppd", "lint", f"--compiler={CLANG.c}", "a.c", "--", *one_sided]
    assert "[layout-mismatch]" in clang.run(*lint, status=1).stdout
    clang.cc(NVPTX, *one_sided, "-Xarch_host", "-fshort-enums", "-c", "a.c")
    clang.write("b.c", '#include "both.h"\n', types, "int main(void) { BOTH(sizeof(enum kind)); }\n")
    assert clang.result(NVPTX, *one_sided, "b.c") == "4 1"


def test_the_compilers_output_says_whether_a_flag_for_one_side_changes_a_layout(clang):
    types = '#include "both.h"\n#pragma pack(1)\n#pragma pack(2)\n#pragma pack()\n'
    types += "struct s { char c; int n; } v = {0, 2};\n"
    clang.write("a.c", types, "int main(void) { BOTH(v.n); }\n")
    assert "[layout-mismatch]" in clang.refusal(NVPTX, "-Xarch_device", "-fapple-pragma-pack", "-c", "a.c")
    harmless = ["-Xarch_device", "-fno-unroll-loops", "-Xarch_host", "-fno-strict-aliasing"]
    assert clang.result(NVPTX, *harmless, "a.c") == "2 2"
    assert clang.cc(*NO_SDK, "--offload-arch=gfx90a", *harmless, "-c", "a.c").stderr == ""


def test_gccs_offload_options_cannot_change_a_layout(gcc):
    types = "enum kind {A, B};\nstruct s { char c; enum kind k; double d; } v;\n"
    gcc.write("a.c", types, "int main(void) {\n#pragma omp target map(v)\nv.k = 70000 + sizeof v;\n}\n")
    gcc.cc("--omppd-targets=nvptx:sm_80", "-O2", "-foffload-options=-fpack-struct -fshort-enums", "a.c", "-o", "code")
    assert re.search(rb"70016;\s*st\.u32\s*\[%r\d+\+4\]", (gcc / "code").read_bytes())


@pytest.mark.parametrize(
    ("name", "outside", "inside"),
    [
        ("a.cpp", "inline constexpr int sides[] = {3, 4, 5};", ""),
        ("a.c", "static const int sides[] = {3, 4, 5};", ""),
        ("a.c", "extern const int sides[3];", ""),
        ("a.c", "", "static const int sides[] = {3, 4, 5};"),
    ],
)
def test_a_plain_unit_copies_no_constant_back(project, name, outside, inside):
    project.write(name, f'#include "both.h"\n{outside}\nint main() {{ {inside} volatile int i = 1; BOTH(sides[i]); }}')
    others = [project.write("b.c", "const int sides[3] = {3, 4, 5};")] if "extern" in outside else []
    assert project.result(NVPTX, "-O2", name, *others) == "4 4"


def test_no_constant_is_copied_back_through_a_reference_or_a_qualified_name(project):
    source = """
        #include <cstdio>
        struct Pair {
          int a, b;
          int sum() const { int r;
        #pragma omp target map(from: r)
            r = a + b;
            return r; }
        };
        namespace n { const int table[2] = {4, 5}; }
        template <class T> struct Rule { static constexpr T weights[2] = {6, 7}; };
        struct Named { const char *name; int value; };
        template <class T> int value_of(T &x) { int r;
        #pragma omp target map(from: r) nowait
          r = x.value;
        #pragma omp taskwait
          return r; }
        template <class T> T qualified(int i) { T r;
        #pragma omp target map(from: r)
          r = n::table[i] * Rule<T>::weights[i];
          return r; }
        void add(const Pair &from, Pair &to) {
        #pragma omp target
          to.a += from.b;
        }
        static const Pair fixed = {1, 2};
        static const Named relocated = {"eight", 8};
        int main() {
          Pair own = {10, 20};
          add(fixed, own), add(own, own);
          std::printf("%d %d %d %d\\n", own.a, fixed.sum(), value_of(relocated), qualified<int>(1));
        }
        """
    assert project.result(NVPTX, project.write("a.cpp", source)) == "32 3 8 35"


def test_a_constant_that_a_clause_names_costs_no_second_compile(project):
    source = """
        static const int sides[] = {3, 4, 5}, unused[] = {1, 2};
        const int count = 3;
        int main(int index, char **words) {
          int copy[3];
        #pragma omp target map(to: sides)
          copy[0] = sides[index] + count;
          return copy[0] + unused[index];
        }
        """
    assert "read-only" not in project.cc(NVPTX, "-v", "-c", project.write("a.c", source)).stderr


WIDTH = ('#include "both.h"\n', per_target("#define W 128", "#define W 16"))


def test_clang_expands_macros_in_its_pragmas(clang):
    source = """
        #define N 2
        #define SECTION "mine"
        #pragma pack(push, N)
        struct tight { char c; long l; };
        #pragma pack(pop)
        #pragma clang section data=SECTION
        int placed = 1;
        #undef N
        #define N 4
        int main(void) {
        #pragma unroll N
          for (int i = 0; i < 1; i++) BOTH(sizeof(struct tight));
        #pragma clang loop interleave_count(N)
          for (int i = 0; i < placed; i++) BOTH(W);
          puts(__FILE__);
        }
        """
    clang.write("main.c", *WIDTH, source)
    assert clang.result(NVPTX, "-ffile-prefix-map=ma=z", "main.c") == "10 10 16 128 zin.c"
    assert " mine " in clang.run("readelf", "-SW", "program").stdout
    clang.write("third.h", "#undef N\n#define N 1\n")
    around = '#define N 2\n#pragma push_macro("N")\n#include "third.h"\n#pragma pop_macro("N")\n#pragma pack(N)\n'
    clang.write("around.c", around, per_target("int n = 2;", "int n = 1;"))
    assert "cannot tell the value of N" in clang.refusal(NVPTX, "-c", "around.c")
    restored = '#define N 2\n#pragma push_macro("N")\n#undef N\n#define N 4\n#pragma pop_macro("N")\n#pragma pack(N)\n'
    assert "cannot tell the value of N" in clang.refusal(NVPTX, "-c", clang.write("b.c", *WIDTH, restored))


@pytest.mark.parametrize(("pragma", "macro"), [('target("avx2")', "__AVX2__"), ('optimize("O2")', "__OPTIMIZE__")])
def test_no_macro_of_an_option_pragma_is_lost(gcc, pragma, macro):
    under = f"#pragma GCC push_options\n#pragma GCC {pragma}\n#include <stdlib.h>\n"
    test, end = f"#ifdef {macro}\n#define ON 1\n#else\n#define ON 0\n#endif\n", "#pragma GCC pop_options\n"
    main = "int main(void) { BOTH(W + ON); }\n"
    assert gcc.result(NVPTX, gcc.write("a.c", *WIDTH, under, end, test, main)) == "16 128"
    built = gcc.cc(NVPTX, gcc.write("a.c", *WIDTH, under, test, end, main), "-o", "program", status=None)
    assert f"this pragma changes {macro}" in built.stderr if built.returncode else gcc.prints() == "17 129"


def test_the_assembler_is_chosen_and_searches_as_usual(project):
    project.write("data/blob.txt", "hi")
    blob = r'__asm__(".pushsection .rodata; blob: .incbin \"blob.txt\"; .byte 0; .popsection");'
    project.write("a.c", *WIDTH, blob, "\nextern const char blob[];\nint main(void) { BOTH(W); puts(blob); }\n")
    assert project.result(NVPTX, "-Idata", "a.c") == "16 128 hi"
    if project.compiler is CLANG:
        assert project.result(NVPTX, "-Idata", "-fno-integrated-as", "a.c") == "16 128 hi"
        project.write("b.c", '#include "both.h"\nint main(void) { BOTH(3); }\n')
        assert project.result(NVPTX, "-fno-integrated-as", "b.c") == "3 3"
        project.cc(*NO_SDK, "--offload-arch=sm_80", "-fno-integrated-as", "-c", "b.c")


def test_a_precompiled_header_with_no_text_serves_the_host_alone(gcc):
    (gcc / "built").mkdir()
    gcc.cc(NVPTX, "-x", "c-header", gcc.write("text.h", "#define N 7\n"), "-o", "built/other.h.gch")
    flags = [NVPTX, "-Ibuilt", "-include", "other.h"]
    assert gcc.result(*flags, gcc.write("a.c", '#include <stdio.h>\nint main(void) { printf("%d", N); }\n')) == "7"
    gcc.write("b.c", '#include "both.h"\nint main(void) { BOTH(N); }\n')
    assert "need the text of the precompiled header other.h" in gcc.refusal(*flags, "-c", "b.c")


def test_a_configuration_file_may_turn_openmp_on(clang):
    clang.write("own.cfg", "# not -fno-openmp\n-O1 -fopenmp\n")
    clang.write("a.c", '#include "both.h"\n', per_target("#define N 2", "#define N 1"), "int main(void) { BOTH(N); }\n")
    clang.run(*clang.driver(), NVPTX, "--config=./own.cfg", "a.c", "-o", "program")
    assert clang.prints() == "1 2"


def test_openmp_may_be_turned_on_past_the_driver(project):
    project.write(
        "a.c", '#include "both.h"\n', per_target("#define N 2", "#define N 1"), "int main(void) { BOTH(N); }\n"
    )
    for flags in (["-Xpreprocessor", "-fopenmp"], ["-Wp,-DX,-fopenmp"]):
        project.run(*project.driver(), NVPTX, *flags, "a.c", "-o", "program")
        assert project.prints() == "1 2"


def test_the_compilers_of_posix(gcc):
    gcc.write("a.c", '#include "both.h"\n', per_target("#define N 2", "#define N 1"), "int main(void) { BOTH(N); }\n")
    gcc.run("omppd", "wrap", NVPTX, "c99", "-fopenmp", "a.c", "-o", "program")
    assert gcc.prints() == "1 2"


def test_32_bit_code_is_refused_by_name(gcc):
    kernel = "void f(int *a) {\n#pragma omp target map(a[0:1])\n*a = N;\n}\n"
    gcc.write("a.c", per_target("#define N 2", "#define N 1"), kernel)
    assert "cannot offload 32-bit code" in gcc.refusal(NVPTX, "-m32", "-c", "a.c")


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
    for changed in (text + "int behind;\n", "int before;\n" + text, text + text, re.sub(r"(?m)^# .*", "", text)):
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
    kernel = 'int main(void) {\n#ifdef OFFLOAD\n#pragma omp target\n#endif\nputs("8");\n}\n'
    project.write("c.c", "#include <linear.h>\n#include <stdio.h>\n", for_gpus, kernel)
    assert project.result(NVPTX, "-Ilibrary", "c.c") == "8"
    project.write("d.c", "#include <stdio.h>\n#ifdef __NVPTX__\n#error no\n#define OFFLOAD\n#endif\n", kernel)
    assert "error" in project.refusal(NVPTX, "-c", "d.c")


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


DIFFERING = (
    per_target("#define N 70128", "#define N 70016\n#define ON_THE_HOST 1"),
    region("device={arch(amdgcn)}", "#define N 70064"),
    "int host_code(void) { return ON_THE_HOST; }\n",
    "void set(int *x) {\n#pragma omp target map(x[:1])\n*x = N;\n}\n",
)


def test_one_sides_code_can_be_asked_for(clang):
    clang.write("a.c", *DIFFERING)
    flags = [*NO_SDK, "-O2", "-march=haswell", "--omppd-targets=amdgcn:gfx90a,nvptx:sm_80", "a.c"]
    clang.cc(*flags, "--offload-device-only", "-S", "-emit-llvm")
    for_amd, for_nvidia = (path.read_text() for path in sorted(clang.folder.glob("a-openmp-*.ll")))
    assert "amdgpu_kernel" in for_amd and "70064" in for_amd and "70128" in for_nvidia
    assert "multiple output files" in clang.refusal(*flags, "--cuda-device-only", "-S")
    ptx = clang.cc(*flags, "--omppd-targets=nvptx:sm_80", "--offload-device-only", "-S", "-o", "-").stdout
    assert ".entry __omp_offloading" in ptx and "70128" in ptx
    assert "70064" in clang.cc(*flags, "--offload-device-only", "-E").stdout

    host = clang.cc(*flags, "--offload-host-only", "-S", "-emit-llvm", "-o", "-").stdout
    assert "__tgt_target_kernel" in host and "70016" in host and "70064" not in host
    assert "add --offload-host-only" in clang.refusal(*flags, "-c", "-emit-llvm")
    clang.write("main.c", '#include "both.h"\nvoid set(int *);\nint main(void) { int x; set(&x); printf("%d", x); }')
    clang.cc(*flags, "--offload-host-only", "main.c", "-o", "program")
    assert clang.prints(OMP_TARGET_OFFLOAD=None) == "70016"
    clang.cc(*flags, "--offload-host-only", "-c", "main.c")
    for targets in (NVPTX, "--omppd-targets=nvptx:sm_80"):
        clang.cc(targets, "a.o", "main.o", "-o", "program")
        assert clang.prints(OMP_TARGET_OFFLOAD=None) == "70016"


@pytest.mark.parametrize("asked", ["--offload-device-only -S", "--offload-host-only -S", "-S -emit-llvm", "--analyze"])
def test_other_outputs_of_a_plain_unit_are_clangs_own(clang, asked):
    words = [*NO_SDK, "--offload-arch=gfx90a", *asked.split(), clang.write("a.c", KERNEL), "-o", "-"]
    own = clang.run(CLANG.c, "-fopenmp", *words, status=None)
    through = clang.cc(*words, status=own.returncode)
    # The first line of IR names a temporary file.
    assert own.stdout + own.stderr and through.stdout.splitlines()[1:] == own.stdout.splitlines()[1:]


def test_the_optimisers_remarks_about_device_code_are_shown(clang):
    source = "static int one(void) { return 1; }\nvoid f(int *x) {\n#pragma omp target map(x[:1])\n*x = one();\n}\n"
    words = ["-fopenmp-targets=x86_64-pc-linux-gnu", "-O2", "-Rpass=inline", "-c", clang.write("a.c", source)]
    own = clang.run(CLANG.c, "-fopenmp", *words).stderr
    assert clang.cc(*words).stderr.count("'one' inlined") == own.count("'one' inlined") >= 2


def test_mandatory_offloading_leaves_the_host_without_its_version(clang):
    source = """
        int only_on_devices(void);
        #ifdef __NVPTX__
        int only_on_devices(void) { return 128; }
        #endif
        int main(void) {
          int x = 0, y = 1;
        #pragma omp target map(from: x)
          x = only_on_devices() + y;
        #pragma omp target map(tofrom: y)
          y += x;
          printf("%d %d", x, y);
        }
        """
    clang.write("a.c", "#include <stdio.h>\n", source)
    assert clang.result(NVPTX, "-fopenmp-offload-mandatory", "a.c") == "129 130"
    clang.write("plain.c", '#include "both.h"\nint main(void) { BOTH(1); BOTH(2); }\n')
    assert clang.result(NVPTX, "-fopenmp-offload-mandatory", "plain.c") == "1 1 2 2"


def test_units_may_share_a_tentative_definition(project):
    project.write("shared.h", "#pragma omp declare target\nint shared, given;\n#pragma omp end declare target\n")
    project.write(
        "set.c",
        '#include "shared.h"\nint given = 7;\nvoid set(void) { shared = 5;\n',
        "#pragma omp target update to(shared)\n}\n",
    )
    source = "int unused;\nvoid set(void);\nint main(void) { set(); BOTH(shared); BOTH(given); }\n"
    project.write("main.c", '#include "both.h"\n#include "shared.h"\n', source)
    assert project.result(NVPTX, "-fcommon", "main.c", "set.c") == "5 5 7 7"


def test_fast_mathematics_leaves_a_sources_own_names_alone(gcc):
    source = "static int logf(int x) { return x + 1; }\nenum { expf = 2 };\n"
    gcc.write("a.c", source, "void f(int *x) {\n#pragma omp target map(x[:1])\n*x = logf(expf + 70000);\n}\n")
    gcc.write("main.c", "void f(int *);\nint main(void) { int x; f(&x); }\n")
    gcc.cc("--omppd-targets=nvptx:sm_80", "-w", "-O2", "-ffast-math", "a.c", "main.c", "-o", "program")
    assert b"70003" in (gcc / "program").read_bytes()


def test_a_variable_may_be_for_one_side_alone(clang):
    source = """
        #include "both.h"
        #pragma omp begin declare target device_type(nohost)
        int on_devices = 128;
        #pragma omp end declare target
        #pragma omp begin declare target device_type(host)
        int on_the_host = 4;
        #pragma omp end declare target
        int main(void) { BOTH(7); printf("%d", on_the_host); }
        """
    assert clang.result(NVPTX, clang.write("a.c", source)) == "7 7 4"
