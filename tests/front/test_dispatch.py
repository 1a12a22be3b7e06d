"""`dispatch`, `declare variant` inside a function, and the clones of a `declare simd` function."""

import re

import pytest

from front_half import seen
from omppd.support.errors import Refusal
from project import FIXTURES, HOST_ALONE, NVPTX

STRICT = ("-Wall", "-Wextra", "-Werror")
VARIANT = "int v(int *p);\n#pragma omp declare variant(v) match(construct={dispatch}) %s\nint f(int *p);\n"


def test_every_clause(project):
    targets = f"{NVPTX},cpu" if project.compiler.family == "gcc" else NVPTX
    assert project.result(targets, *STRICT, "-pedantic", FIXTURES / "front/dispatch.c") == "23 held"


def test_members_overloads_templates_and_attributes(project):
    assert project.result(NVPTX, *STRICT, FIXTURES / "front/dispatch.cpp") == "22 held"


@pytest.mark.parametrize(("targets", "expected"), [(HOST_ALONE, "7"), (NVPTX, "-1")])
def test_an_unmapped_pointer_in_a_program_with_no_kernel(project, targets, expected):
    main = """
        #include <stdio.h>
        int v(int *p) { return p ? *p : -1; }
        int main(void) {
          int n = 7;
          #pragma omp dispatch
          n = f(&n);
          printf("%d", n);
        }
        """
    project.write("a.c", VARIANT % "adjust_args(need_device_ptr: p)", main)
    project.environment["OMP_TARGET_OFFLOAD"] = "default"
    assert project.result(targets, "a.c") == expected


MISTAKES = {
    ("", "", "p++;"): "must stand before a call",
    ("", "", "*p = f(p) + f(p + 1);"): "before a call, or an assignment",
    ("", "", "int own = f(p);"): "or an assignment from one",
    ("", "private(p)", "f(p);"): "no clause 'private'",
    ("", "device(0) device(1)", "f(p);"): "'device' is given twice",
    ("", "nocontext", "f(p);"): "needs an argument",
    ("adjust_args(need_device_ptr: q)", "", "f(p);"): "'q' is no parameter of 'f'",
    ("adjust_args(p)", "", "f(p);"): "write adjust_args",
    ("append_args(interop(target))", "", "f(p);"): "cannot honour 'append_args'",
    ("", "interop(p)", "f(p);"): "cannot honour 'append_args', 'interop'",
}


@pytest.mark.parametrize("parts", MISTAKES, ids=MISTAKES.values())
def test_mistakes_are_named(clang, parts):
    of_variant, clauses, statement = parts
    clang.write("a.c", VARIANT % of_variant, f"void g(int *p) {{\n#pragma omp dispatch {clauses}\n{statement}\n}}\n")
    with pytest.raises(Refusal, match=MISTAKES[parts]):
        seen(clang, "a.c", targets=())


def test_explain_sets_a_dispatched_call_apart(gcc):
    gcc.write("a.c", VARIANT % "", "void g(int *p) {\nf(p);\n#pragma omp dispatch\nf(p);\n}\n")
    explained = gcc.run("omppd", "explain", "--targets=none", "a.c").stdout
    assert re.search(r"no match.*dispatch.*\b2\b", explained, re.DOTALL)


def test_each_clone_gets_the_variant_for_its_isa(gcc):
    source = """
        int wide(int x);
        #pragma omp declare variant(wide) match(device={isa(avx2)})
        int narrow(int x);
        #pragma omp declare simd notinbranch
        int cloned(int x) { return narrow(x); }
        """
    gcc.cc(HOST_ALONE, "-O1", "-S", gcc.write("a.c", source))
    bodies = re.findall(r"^(\w*cloned):$(.*?)\.size", (gcc / "a.s").read_text(), re.MULTILINE | re.DOTALL)
    called = {name: set(re.findall(r"call\s+(wide|narrow)", body)) for name, body in bodies}
    assert (called["cloned"], called["_ZGVbN4v_cloned"], called["_ZGVdN8v_cloned"]) == (
        {"narrow"},
        {"narrow"},
        {"wide"},
    )


def test_members_and_templates_have_clones(project):
    assert project.result(HOST_ALONE, *STRICT, "-std=c++17", FIXTURES / "front/clones.cpp") == "26 held"


def test_a_metadirective_sees_each_instances_length(project):
    source = f'#define main unused\n#include "{FIXTURES}/front/clones.cpp"\ntemplate int in_loop_of<64>();\n'
    assert "too long" in project.refusal(HOST_ALONE, "-std=c++17", "-c", project.write("a.cpp", source))


def test_an_argument_that_names_a_device_pointer_may_be_the_hosts(project):
    source = """
        #include <cstdio>
        #include <omp.h>
        double *seen;
        void tuned(double *all) { seen = all; }
        #pragma omp declare variant(tuned) match(construct={dispatch}) adjust_args(need_device_ptr: all)
        void take(double *all) { seen = all - 9; }
        struct Work {
          double *own = static_cast<double *>(omp_target_alloc(64, 0));
          void run(double *all, double *mapped, long device) {
            #pragma omp dispatch is_device_ptr(own) device(device)
            take(this->own + 1);
            std::printf("%d ", seen == own + 1);
            #pragma omp dispatch is_device_ptr(own)
            take(all + (own ? 2 : 0));
            std::printf("%d", seen == mapped + 2);
          }
        };
        int main() {
          double all[8], *mapped = all;
          #pragma omp target enter data map(alloc: all)
          #pragma omp target data use_device_ptr(mapped)
          Work().run(all, mapped, 0);
        }
        """
    assert project.result(NVPTX, "-Wconversion", project.write("a.cpp", source)) == "1 1"


def test_a_qualified_call_in_a_template_may_have_a_standard_functions_name(project):
    source = """
        #include <algorithm>
        #include <cstdio>
        namespace blas {
        int tuned(double *) { return 2; }
        #pragma omp declare variant(tuned) match(construct={dispatch})
        int copy(double *) { return 1; }
        }
        template <class T> void run(T *all) {
          int found;
          #pragma omp dispatch
          found = blas::copy(all);
          std::copy(all, all + 1, all + 1);
          std::printf("%d %d %g", found, blas::copy(all), all[1]);
        }
        int main() { double all[2] = {7}; run(all); }
        """
    assert project.result(NVPTX, project.write("a.cpp", source)) == "2 1 7"


@pytest.mark.parametrize("standard", ["-std=c++98", "-std=c++17"])
def test_a_reference_to_a_pointer_is_adjusted_in_a_copy(project, standard):
    source = """
        #include <cstdio>
        int tuned(int *&cells) {
          int first, *there = cells;
          #pragma omp target is_device_ptr(there) map(from: first)
          first = *there;
          return first;
        }
        #pragma omp declare variant(tuned) match(construct={dispatch}) adjust_args(need_device_ptr: cells)
        int first_of(int *&cells) { return -*cells; }
        int main() {
          int all[1] = {5}, *cells = all, first;
          #pragma omp target enter data map(to: all)
          all[0] = 6;
          #pragma omp dispatch
          first = first_of(cells);
          std::printf("%d %d", first, *cells);
        }
        """
    assert project.result(NVPTX, *STRICT, standard, project.write("a.cpp", source)) == "5 6"


def test_a_number_is_not_taken_for_a_pointer(project):
    source = """
        int v(long count);
        #pragma omp declare variant(v) match(construct={dispatch}) adjust_args(need_device_ptr: count)
        int f(long count);
        void g(void) {
          #pragma omp dispatch
          f(3);
        }
        """
    assert "which is no pointer" in project.refusal(HOST_ALONE, "-c", project.write("a.c", source))


def test_the_default_device_is_restored_when_the_callee_throws(project):
    source = """
        #include <cstdio>
        #include <omp.h>
        struct Solver {
          void tuned() { throw omp_get_default_device(); }
          #pragma omp declare variant(tuned) match(construct={dispatch})
          void run() {}
        };
        int main() {
          Solver all[1], *next = all;
          omp_set_default_device(0);
          try {
            #pragma omp dispatch device(1)
            next++->run();
          } catch (int inside) {
            std::printf("%d %d", inside, omp_get_default_device());
          }
        }
        """
    assert project.result(NVPTX, *STRICT, project.write("a.cpp", source)) == "1 0"
