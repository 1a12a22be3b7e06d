"""Metadirectives, built and run."""

import pytest

from front_half import seen
from omppd.support.errors import Refusal
from project import BOTH_GPUS, FIXTURES, NVPTX


def test_every_form(project):
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    if project.compiler.family == "clang":
        flags.append("-fopenmp-version=52")  # for `enter`
    assert project.result(NVPTX, *flags, FIXTURES / "front/metadirectives.c") == "28 held"


def test_every_form_links_for_both_gpus(gcc):
    gcc.cc(BOTH_GPUS, FIXTURES / "front/metadirectives.c", "-o", "program")
    assert b".target sm_80" in (gcc / "program").read_bytes().replace(b"\t", b" ")


def test_a_declarative_choice_at_file_scope(gcc):
    source = """
        int x;
        #pragma omp metadirective when(device={kind(host)}: threadprivate(x))
        #pragma omp begin metadirective when(device={kind(gpu)}: declare target)
        int y;
        #pragma omp end metadirective
        """
    assert seen(gcc, gcc.write("a.c", source)) == [
        "int x; #pragma omp threadprivate(x) int y;",
        "int x; #pragma omp declare target int y; #pragma omp end declare target",
    ]


def test_a_macro_may_spell_the_directive(project):
    source = """
        #define THREADS 3
        #define CHOOSE metadirective when(device={kind(gpu)}: parallel num_threads(THREADS))
        void f(void) {
        #pragma omp CHOOSE
        ; }
        """
    host, device = seen(project, project.write("a.c", source))
    assert (host, device) == ("void f(void) { ; }", "void f(void) { #pragma omp parallel num_threads(3) ; }")


RUN_TIME = "#pragma omp metadirective when(user={condition(n)}: parallel)\n"
MISTAKES = {
    "#pragma omp metadirective when(device={kind(host)} parallel)\n;": "needs one ':'",
    "#pragma omp metadirective when(device={kind(host)}: paralel)\n;": "'paralel' is not an OpenMP directive",
    "#pragma omp metadirective otherwise() default()\n;": "unexpected 'otherwise'",
    "#pragma omp metadirective whne(device={kind(host)}:)\n;": "unexpected 'whne'",
    "#pragma omp metadirective otherwise(metadirective)\n;": "cannot choose 'metadirective'",
    "#pragma omp begin metadirective otherwise(parallel)\n;": "has no 'end metadirective'",
    "#pragma omp end metadirective": "has no 'begin metadirective'",
    f"{RUN_TIME}{{ static int calls; calls++; }}": "its own copy of this static variable",
    "#pragma omp metadirective otherwise(parallel)\n" * 33 + ";": "limit of 32 levels",
    RUN_TIME * 30 + '"' + "x" * 50_000 + '";': "MiB of copies",
}


@pytest.mark.parametrize("body", MISTAKES, ids=MISTAKES.values())
def test_mistakes_are_named(gcc, body):
    with pytest.raises(Refusal, match=MISTAKES[body]):
        seen(gcc, gcc.write("a.c", f"void f(int n) {{\n{body}\n}}\n"))


def test_what_only_a_rejected_directive_names_is_not_unused(project):
    source = """
        enum { THREADED = 0 };
        void scale(float *all, int count, int threads) {
          int chunk = count / 8 + 1, idle;
          #pragma omp metadirective default(simd) \\
            when(user={condition(THREADED)}: parallel for schedule(static, chunk) num_threads(threads))
          for (int i = 0; i < count; i++) all[i] *= 2;
        }
        """
    said = project.cc(NVPTX, "-Wall", "-Wextra", "-c", project.write("a.c", source)).stderr
    assert [line.split("'")[1] for line in said.splitlines() if "warning:" in line] == ["idle"]
