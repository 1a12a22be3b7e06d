"""However a unit hides what differs, it never gets the one native compile."""

import pytest

from omppd.survey.sources import Survey
from project import NVPTX, per_target

MAIN = '#include "both.h"\nint main(void) { BOTH(N); }\n'
BY_MACRO = "#ifdef __NVPTX__\n#define N 2\n#else\n#define N 1\n#endif\n"
SPELLED_BY_MACROS = """
    #define PRAGMA(words) _Pragma(#words)
    #define OPENMP(...) PRAGMA(omp __VA_ARGS__)
    #define DECLARE(which, what) OPENMP(which declare what)
    enum { ONE = 1 };
    static int pick(void) { return ONE; }
    DECLARE(begin, variant match(device={arch(nvptx)}))
    static int pick(void) { return 2; }
    DECLARE(end, variant)
    #define N pick()
"""
HIDINGS = {
    "computed-include": ({"n.h": BY_MACRO, "a.c": "#include NAME\n"}, ['-DNAME="n.h"']),
    "system-header": (
        {"sys/n.h": "#define NAME <m.h>\n#include NAME\n", "sys/m.h": BY_MACRO, "a.c": "#include <n.h>\n"},
        ["-isystem", "sys", "-MMD"],
    ),
    "handed-on-include": ({"n.h": per_target("#define N 2", "#define N 1")}, ["-Wp,-include,n.h"]),
    "handed-on-macro": ({"a.c": "#if GPU\n#define N 2\n#else\n#define N 1\n#endif\n"}, ["-Wp,-D,GPU=__NVPTX__"]),
    "pasted-macro": ({"a.c": BY_MACRO.replace("#ifdef __NVPTX__", "#define IS(x) __##x##__\n#if IS(NVPTX)")}, []),
    "spliced-macro": ({"a.c": BY_MACRO.replace("__NVPTX__", "__NV\\\r\nPTX__")}, []),
    "spelled-directive": ({"a.c": SPELLED_BY_MACROS}, []),
}


@pytest.mark.parametrize("hiding", HIDINGS)
def test_a_hidden_difference_is_found(project, hiding):
    files, flags = HIDINGS[hiding]
    for name, text in files.items():
        project.write(name, text)
    project.write("a.c", files.get("a.c", ""), MAIN)
    assert project.result(NVPTX, *flags, "a.c") == "1 2"


def test_a_header_from_the_environment_is_found_past_a_stale_dependency_file(project):
    project.write("env/n.h", per_target("#define N 2", "#define N 1").replace("#define N 2", '#include "gpu.h"'))
    project.write("env/gpu.h", "#define N 2\n")
    project.write("a.c", "#include <n.h>\n", MAIN)
    project.write("a.d", "a.o: a.c\n")
    project.cc(NVPTX, "-MD", "-c", "a.c", CPATH="env")
    assert project.result("a.o") == "1 2"


def test_a_scan_that_fails_is_not_taken_for_a_no(project):
    project.write("n.h", BY_MACRO)
    project.write("a.c", "#include NAME\n", MAIN)
    project.write("compiler", f'#!/bin/sh\ncase "$*" in *-MG*) exit 1;; esac\nexec {project.compiler.c} "$@"\n')
    (project / "compiler").chmod(0o755)
    assert project.result("--omppd-compiler=./compiler", NVPTX, '-DNAME="n.h"', "-MMD", "a.c") == "1 2"


def test_a_kernel_spelled_by_macros_runs_on_the_device(project):
    project.write("pragma.h", "#define PRAGMA(words) _Pragma(#words)\n#define OPENMP(...) PRAGMA(omp __VA_ARGS__)\n")
    project.write(
        "a.c",
        """
        #include <omp.h>
        #include "pragma.h"
        int main(void) {
          int on_host = 1;
          OPENMP(target map(from: on_host))
          on_host = omp_is_initial_device();
          return on_host;
        }
        """,
    )
    assert project.result(NVPTX, "a.c") == ""


@pytest.mark.parametrize(
    "text",
    [
        "#include <variant>\nstd::variant<int> v; bool match;\n#pragma omp declare simd\n",
        "/* This variant must match the target. */\n#pragma omp declare simd\n",
        "int acc, my__NVPTX__, dispatch; void f(void) { p->target = 0;\n#pragma omp barrier\n}",
    ],
)
def test_everyday_words_cost_no_passes(text):
    survey = Survey(["__NVPTX__"], (), ())
    survey.look_at_text(text.encode())
    assert not survey.may_differ
    assert not survey.may_have_device_code(["omp", "acc"])


def test_a_changed_standard_header_is_read_again(tmp_path):
    header = tmp_path / "library.h"
    for text, differs in (("int x;\n", False), (BY_MACRO, True), (BY_MACRO, True), ("int y;\n", False)):
        if not header.exists() or header.read_text() != text:
            header.write_text(text)
        survey = Survey(["__NVPTX__"], [str(tmp_path)], ())
        survey.look_at([str(header)])
        assert survey.may_differ == differs
