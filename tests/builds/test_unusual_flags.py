"""Flags and sources that the plain compiler takes, in units for which omppd has work."""

import pytest

from omppd.command.dependency_files import prerequisites
from tests.project import NVPTX

WIDTH = """
    #include "tune.h"
    int width(void) {
      int w = 0;
    #pragma omp target map(from: w)
      w = W;
      return w;
    }
"""
MAIN = '#include <stdio.h>\nint width(void);\nint main(void) { printf("%d", width()); }\n'


def write_width(project, name="d.c", more=""):
    project.write("tune.h", "#ifdef __NVPTX__\n#define W 32\n#else\n#define W 1\n#endif\n")
    return project.write(name, WIDTH, more)


def written_rules(project):
    """By dependency file: its targets, and whether the header has a rule of its own."""
    found = {}
    for path in project.folder.glob("*.d"):
        text = path.read_text()
        assert "tune.h" in prerequisites(text)
        found[path.name] = sorted(text.partition(":")[0].split()), "\ntune.h:" in text
        path.unlink()
    return found


HANDED_ON = {
    "gcc": [
        "-Wp,-MMD,x.d,-MP,-MT,foo.o",
        "-MD -Wp,-MF,x.d -Xpreprocessor -MQ -Xpreprocessor a$b",
        "-Xpreprocessor -MD -Xpreprocessor x.d",
    ],
    "clang": ["-Wp,-MMD,x.d,-w", "-Wp,-dependency-file,x.d,-MT,foo.o"],
}


def test_dependency_options_that_are_handed_on(project):
    for flags in ("-Wp,-MD,x.d -Wp,-MT,foo.o", "-Wp,-MMD,x.d -Wp,-MP", *HANDED_ON[project.compiler.family]):
        words = [*flags.split(), "-c", write_width(project), "-o", "out.o"]
        project.run(project.compiler.c, "-fopenmp", *words)
        expected = written_rules(project)
        project.cc(NVPTX, *words)
        assert expected and written_rules(project) == expected, flags


def test_a_macro_beside_a_handed_on_dependency_option(gcc):
    write_width(gcc, more='int main(void) { __builtin_printf("%d", width() + MORE); }\n')
    assert gcc.result(NVPTX, "-Wp,-MD,x.d,-DMORE=3,-MT,foo", "d.c") == "35"
    assert (gcc / "x.d").read_text().startswith("foo: d.c")


def test_inputs_that_no_line_marker_names(clang):
    for name in ("host.txt", "device.txt", "asked.h", "ignored.txt"):
        clang.write(name, "\n")
    more = """
        #if __has_include("asked.h") && __has_include(<stdio.h>)
        const char data[] = {
        #ifdef __NVPTX__
        #embed "device.txt"
        #else
        #embed "host.txt"
        #endif
        };
        #endif
        #pragma omp begin declare variant match(device={kind(fpga)})
        #include "absent.h"
        #pragma omp end declare variant
    """
    sanitizing = ["-fsanitize=undefined", "-fsanitize-ignorelist=ignored.txt"]
    clang.cc(NVPTX, "-std=c23", *sanitizing, "-MMD", "-c", write_width(clang, more=more))
    listed = [path for path in prerequisites((clang / "d.d").read_text()) if not path.endswith(".yaml")]
    assert all((clang / path).exists() for path in listed)
    names = sorted(path.rpartition("/")[2] for path in listed if not path.endswith("_ignorelist.txt"))
    assert names == ["asked.h", "d.c", "device.txt", "host.txt", "ignored.txt", "tune.h"]


def test_lines_after_a_raw_string(project):
    more = """
        #define SAME(x) x
        #define CHECK static_assert(__LINE__ == __builtin_LINE(), "");
        const char *a = R"(one
        # 70 "two"
        three)"; CHECK
        CHECK
        const char *b = SAME(R"x(one
        )" two)x"), *c = R"(
        )";
        CHECK
        #pragma omp begin declare variant match(device={kind(fpga)})
        #include "absent.h"
        #pragma omp end declare variant
        CHECK
        int main() { __builtin_printf("%d %s %s", width(), a, b); }
    """
    printed = project.result(NVPTX, write_width(project, "d.cpp", more))
    assert printed == '32 one # 70 "two" three one )" two'


def test_whole_program_keeps_what_a_unit_with_kernels_shares(gcc):
    write_width(gcc, more="extern int count;\nvoid bump(void);\nint twice(void) { bump(); return ++count; }\n")
    gcc.write("k.c", "int kern(void) { int s;\n#pragma omp target map(from: s)\ns = 4;\nreturn s; }\n")
    gcc.write(
        "m.c",
        """
        int count, width(void), twice(void), kern(void);
        void bump(void) { count++; }
        int main(void) { twice(); __builtin_printf("%d %d %d", width(), kern(), count); }
        """,
    )
    assert gcc.result(NVPTX, "-O2", "-flto", "-fwhole-program", "d.c", "k.c", "m.c") == "32 4 2"


def test_flags_that_need_every_unit_in_link_time_optimisation(clang):
    flags = [NVPTX, "-O2", "-flto", "-fvisibility=hidden", "-fwhole-program-vtables"]
    base = "struct Base { virtual int get(); };\n"
    write_width(clang, "d.cpp", base + "int ask(Base &base) { return base.get(); }\n")
    main = 'int Base::get() { return 5; }\nint main() { Base b; __builtin_printf("%d %d", width(), ask(b)); }\n'
    clang.write("m.cpp", base, "int width(), ask(Base &);\n", main)
    assert clang.result(*flags, "d.cpp", "m.cpp") == "32 5"
    derived = "struct Derived : Base { int get() { return 6; } };\nBase *make() {\n#pragma omp target\n;\n"
    clang.write("k.cpp", base, derived, "return new Derived; }\n")
    assert "-fwhole-program-vtables needs" in clang.refusal(*flags, "-c", "k.cpp")
    for flag in ("-fsanitize=cfi", "-fvirtual-function-elimination"):
        assert f"{flag} needs every unit" in clang.refusal(*flags, flag, "-c", "d.cpp")


@pytest.mark.parametrize("finish", [[], ["--omppd-finish"]])
def test_a_partial_link_is_silent(gcc, finish):
    gcc.cc(NVPTX, "-c", write_width(gcc), gcc.write("m.c", MAIN))
    assert gcc.cc("-r", *finish, "d.o", "m.o", "-o", "joined.o").stderr == ""
    assert gcc.result("joined.o") == "32"


def test_a_program_that_calls_the_run_time_by_address(project):
    flags = ["-mcmodel=large", "-fno-pie", "-no-pie"]
    assert project.result(NVPTX, *flags, write_width(project), project.write("main.c", MAIN)) == "32"
