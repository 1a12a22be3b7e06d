"""What cannot run on a GPU is named, at its place."""

from oracles.case import declare_target

from project import per_target

SM_80 = "--omppd-targets=nvptx:sm_80"


def test_an_assertion_that_fails_says_so(gpu):
    source = "#include <assert.h>\nint main(int n, char **v) {\n#pragma omp target\n  assert(n == 2);\n}\n"
    gpu.cc(SM_80, gpu.write("a.c", source), "-o", "program")
    assert gpu.run("./program", "two").stdout == ""
    assert gpu.run("./program", status=1).stdout == "a.c:4: main: Assertion `n == 2' failed.\n"


def test_the_checks_of_the_standard_library_work_in_a_kernel(gpu):
    source = """
        #include <array>
        int main(int n, char **) {
          std::array<int, 2> cells{5, 0};
          #pragma omp target map(n)
          n = cells[n];
          return n;
        }
        """
    for level in ("-O0", "-O2"):
        gpu.cc(SM_80, level, "-D_GLIBCXX_ASSERTIONS", gpu.write("a.cpp", source), "-o", "program")
        assert gpu.run("./program").stdout == ""
        assert "Assertion '__n < this->size()' failed." in gpu.run("./program", "two", status=1).stdout


def test_a_hosts_intrinsic_is_shown_where_a_kernel_reaches_it(gcc):
    gcc.write(
        "roots.h",
        """
        #include <emmintrin.h>
        static inline void on_host(double *v) { _mm_storeu_pd(v, _mm_setzero_pd()); }
        static inline void roots(double *v) {
          _mm_storeu_pd(v, _mm_sqrt_pd(_mm_loadu_pd(v)));
        }
        """,
    )
    gcc.write(
        "a.c", '#include "roots.h"\ndouble v[2];\nint main(void) {\n  on_host(v);\n#pragma omp target\n  roots(v);\n}\n'
    )
    assert gcc.refusal(SM_80, "-O2", "a.c").startswith(
        "roots.h:4:3: error: device code uses an intrinsic of the host's"
    )


def test_a_variable_that_cannot_be_paired(gcc):
    gcc.write(
        "a.c", declare_target('struct { const char *name; char rest[]; } named = {"n", {1}};'), "int main(void) {}\n"
    )
    assert "GCC pads 'named' for nvptx:sm_80" in gcc.refusal(SM_80, "a.c")
    tail = per_target("#define TAIL 1, 2, 3, 4, 5, 6", "#define TAIL 1")
    gcc.write(
        "a.c", tail, declare_target("struct { int count; int rest[]; } table = {1, {TAIL}};"), "int main(void) {}\n"
    )
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert "'table' has 8 bytes on the host and 28 for nvptx:sm_80" in gcc.refusal(targets, "a.c")


def test_a_repaired_pointer_to_a_struct_needs_omppds_link(gcc):
    source = "struct s { int a, b; } *p;\nint main(void) {\n#pragma omp target map(p->b)\n  p->b++;\n}\n"
    gcc.cc(SM_80, "-c", gcc.write("a.c", source))
    assert "must_be_linked_by_omppd" in gcc.run("gcc", "-fopenmp", "-foffload=disable", "a.o", status=1).stderr
