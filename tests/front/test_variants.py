"""Function variants, built and run."""

import re

import pytest

from front_half import seen, spelled
from omppd.support.errors import Refusal
from project import AMDGCN, FIXTURES, HOST_ALONE, NVPTX, region

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def test_c_variants(project):
    assert project.result(NVPTX, *STRICT, FIXTURES / "front/variants.c", "-lm") == "45 held"


def test_cxx_variants(project):
    assert project.result(NVPTX, *STRICT, "-std=c++17", "-O1", FIXTURES / "front/variants.cpp") == "79 held"


def test_old_style_definitions(project):
    source = """
        #include "both.h"
        int sum(a, b) int a; char *b; { return a + *b; }
        GPU
        int sum(a, b) register int a; char *b; { return a - *b; }
        END
        int main() { BOTH(sum(3, "\\1")); return 0; }"""
    assert project.result(NVPTX, "-std=gnu99", "-w", project.write("a.c", spelled(source))) == "4 2"


def test_other_units_get_the_base_of_an_overload(project):
    project.write("pair.h", "struct Pair { int x; };\nPair grown(Pair);\nPair shrunk(Pair);\nint grown(int);\n")
    sees_variants = """
        #include "pair.h"
        Pair grown(Pair p) { return {p.x + 1}; }
        int grown(int x) { return x; }
        HOST
        Pair grown(Pair p) { return {p.x + 10}; }
        Pair shrunk(Pair p) { return {p.x - 20}; }
        END
        int shrunk(int x) { return x; }
        int with_variants() { return shrunk(grown(Pair{100})).x; }"""
    sees_none = """
        #include <cstdio>
        #include "pair.h"
        Pair shrunk(Pair p) { return {p.x - 2}; }
        int with_variants();
        int main() { std::printf("%d %d", with_variants(), shrunk(grown(Pair{100})).x); }"""
    sources = [project.write("a.cpp", spelled(sees_variants)), project.write("b.cpp", spelled(sees_none))]
    assert project.result(HOST_ALONE, *STRICT, *sources) == "90 99"


def test_an_overloaded_template_may_depend_on_the_constructs(gcc):
    source = """
        #include <cstdio>
        template <class T> int f(T, int = 0) { return 1; }
        template <class T> int f(T *) { return 0; }
        #pragma omp begin declare variant match(construct={parallel})
        template <class U> int f(U, int) { return 2; }
        END
        int main() {
        #pragma omp parallel num_threads(1)
        std::printf("%d ", f(0));
        std::printf("%d", f(0));
        }"""
    assert gcc.result(HOST_ALONE, *STRICT, gcc.write("a.cpp", spelled(source))) == "2 1"


def test_a_library_may_be_included_in_a_region(project):
    library = """
        namespace lib {
        template <class In> In next(In);
        template <class T> T next(T value) { return value + 1; }
        template <class T> T next(T value, int steps) { return steps ? next(next(value), steps - 1) : value; }
        template <> inline char next(char) { return 0; }
        struct Box { int value; template <class T> friend T open(Box); };
        template <class T> T open(Box box) { return box.value; }
        inline int twice(int x) { return 2 * x; }
        inline Box twice(Box box) { return {twice(box.value)}; }
        }
        """
    source = """
        #include "both.h"
        #pragma omp begin declare variant match(device={kind(any)})
        #include <algorithm>
        #include <iostream>
        #include <library.h>
        END
        int sum() { return std::max(0, lib::next(1, 2)) + lib::next('a') + lib::open<int>(twice(lib::Box{5})); }
        int main() { BOTH(sum()); }"""
    project.write("include/library.h", library)
    assert project.result(NVPTX, "-Iinclude", *STRICT, project.write("a.cpp", spelled(source))) == "13 13"


def test_a_helper_may_have_a_name_that_a_standard_header_mentions(project):
    source = region("device={kind(host)}", "static int helper(void) { return 0; }")
    project.write("a.c", "#include <math.h>\n", source, "int main(void) { return helper(); }")
    assert project.result(HOST_ALONE, *STRICT, "a.c") == ""


def test_a_bound_declaration_finds_its_variant_in_another_unit(project):
    selector = "device={kind(host)}, implementation={extension(bind_to_declaration)}"
    project.write("a.c", "#include <stdio.h>\n", region(selector, "int f(void);"), 'int main() { printf("%d", f()); }')
    project.write("b.c", "int f(void) { return 1; }\n", region(selector, "int f(void) { return 2; }"))
    assert project.result(HOST_ALONE, "a.c", "b.c") == "2"


def test_the_plain_directive_takes_both_spellings_of_an_architecture(project):
    source = """
        #include "both.h"
        int two(void) { return 2; }
        #pragma omp declare variant(f : two) match(device={arch(gcn)})
        int f(void) { return 1; }
        #pragma omp declare variant(two) match(device={arch(amdgcn), isa(gfx906)}, implementation={vendor(amd)})
        int g(void) { return 1; }
        int main(void) { BOTH(10 * f() + g()); }"""
    assert project.result(AMDGCN, project.write("a.c", spelled(source))) == "11 22"


@pytest.mark.parametrize("file", ["a.c", "a.cpp"])
def test_the_hosts_isa_follows_flags_and_target_attributes(project, file):
    source = """
        #include <stdio.h>
        int wide(int x) { return 8 * x; }
        int middling(int x) { return 4 * x; }
        #pragma omp declare variant(wide) match(device={isa(avx2)})
        #pragma omp declare variant(middling) match(device={isa("sse4.2")})
        int lanes(int x) { return x; }
        #ifdef __cplusplus
        int lanes(double) { return 0; }
        #endif
        __attribute__((target("avx2"))) int tuned(void) { return lanes(1); }
        int main(void) { printf("%d %d", lanes(1), tuned()); }"""
    project.write(file, spelled(source))
    assert project.result(HOST_ALONE, file) == "1 8"
    assert project.result(HOST_ALONE, "-msse4.2", file) == "4 8"


def vectorised_lines(report):
    return set(re.findall(r"a\.c:(\d+):\d+: optimized: loop vectorized", report))


def test_a_loop_that_calls_variants_is_still_vectorised(gcc):
    source = """
        #pragma omp declare simd notinbranch
        float cloned(float x);
        static float scaled(float x) { return x; }
        HOST
        static float scaled(float x) { return 2 * x; }
        END
        void chosen(float *a) {
        #pragma omp target map(a[0:64])
        #pragma omp metadirective when(device={kind(gpu)}: teams distribute) otherwise(simd)
        for (int i = 0; i < 64; i++) a[i] = cloned(scaled(a[i]));
        }"""
    report = gcc.cc(NVPTX, "-O2", "-fopt-info-vec-optimized", "-c", gcc.write("a.c", spelled(source))).stderr
    assert "10" in vectorised_lines(report)
    assert "U _ZGVbN4v_cloned" in gcc.run("nm", "a.o").stdout


def test_a_vector_variant_is_never_called_and_says_so(project):
    source = """
        #include <stdio.h>
        typedef int four __attribute__((vector_size(16)));
        typedef four lanes;
        typedef int number;
        lanes by_hand(lanes x) { return x + 7; }
        number respelled(number x) { return x + 20; }
        #pragma omp declare variant(by_hand) match(construct={simd})
        int f(int x) { return x + 1; }
        #pragma omp declare variant(respelled) match(construct={simd})
        int g(int x) { return x; }
        int main(void) {
          int a[8];
          #pragma omp simd
          for (int i = 0; i < 8; i++) a[i] = f(i) + g(0);
          printf("%d", a[7]);
        }"""
    said = project.cc(HOST_ALONE, "-O2", project.write("a.c", source), "-o", "program").stderr
    assert said.count("warning") == 1
    assert "'by_hand' takes or gives vectors, so no call of 'f' will get it [unsupported]" in said
    assert project.prints() == "28"


MISMATCHES = {
    "a.c": "int f(int x);\nHOST\nint f(long x) { return 2; }\nEND",
    "plain.c": "long v(int);\nint x;\n#pragma omp declare variant(v) match(device={kind(host)})\nint f(int);",
    "a.cpp": "int f(int x);\nHOST\nlong f(int x) { return 2; }\nEND",
    "overloaded.cpp": "int f(int x), y; int f(char);\nHOST\nlong f(int x) { return 2; }\nEND",
}


@pytest.mark.parametrize("file", MISMATCHES)
def test_a_variant_must_have_its_bases_type(project, file):
    message = project.refusal(HOST_ALONE, "-c", project.write(file, spelled(MISMATCHES[file])))
    assert re.match(rf"{file}:3:\d+: error: this variant of 'f' is .*long.*\[signature-mismatch\]", message)


REFUSED = {
    "main.c": ("HOST\nint main(void) {}\nEND", "'main' cannot be defined"),
    "virtual.cpp": ("struct S {\nvirtual int f();\nHOST\nint f() { return 1; }\nEND\n};", "a virtual or defaulted"),
    "constructor.cpp": ("struct S {\nS();\nHOST\nS() {}\nEND\n};", "a constructor"),
    "local.cpp": (
        "void g() { struct S { int v();\n#pragma omp declare variant(v) match(device={kind(gpu)})\nint f(); }; }",
        "inside a local class",
    ),
    "nothing.c": ("#pragma omp declare variant(v) match(device={kind(gpu)})\nint x;", "the base's declaration"),
    "clause.c": ("#pragma omp declare variant(v) match(device={kind(gpu)}) nowait\nint f(void);", "no clause 'nowait'"),
    "operator.cpp": (
        "struct V {};\nconstexpr int operator-(V) { return 1; }\n"
        "#pragma omp begin declare variant match(construct={parallel})\nconstexpr int operator-(V) { return 2; }\nEND\n"
        "void g(int x) {\n#pragma omp parallel\nx = -V();\n}",
        "the call at operator.cpp:8 does not spell its name, and it is 'constexpr'",
    ),
}


@pytest.mark.parametrize("file", REFUSED)
def test_what_cannot_be_honoured_is_refused_by_name(gcc, file):
    source, message = REFUSED[file]
    with pytest.raises(Refusal, match=message):
        seen(gcc, gcc.write(file, spelled(source)))


def test_the_plain_directive_in_cxx98_and_in_functions_whose_heads_name_a_class(project):
    source = """
        #include <stdio.h>
        struct Pair { int first; };
        int tuned(int) { return 2; }
        #pragma omp declare variant(tuned) match(device={kind(host)})
        int outer(int) { return 1; }
        int inner(int) { return 1; }
        struct Pair make() {
          #pragma omp declare variant(tuned) match(device={kind(host)})
          extern int inner(int);
          Pair made = {inner(0)};
          return made;
        }
        template <class T> T generic(T x) {
          #pragma omp declare variant(tuned) match(device={kind(host)})
          extern int inner(int);
          return x + inner(0);
        }
        int main() { printf("%d %d %d %d", outer(0), make().first, generic(0), inner(0)); }
        """
    assert project.result(NVPTX, project.write("a.cpp", source)) == "2 2 2 1"
    older = source.partition("        int inner")[0] + '        int main() { printf("%d", outer(0)); }\n'
    assert project.result(NVPTX, "-std=c++98", project.write("a.cpp", older)) == "2"
