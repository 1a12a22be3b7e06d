"""Given several sources, the lint reports what their link would refuse."""

import json

import pytest

from omppd.lint.partners import source_name

CELL = """
    struct cell {
    #if defined TUNED && defined __nvptx__
      int pad;
    #endif
      int value;
    };
    #pragma omp declare target
    int read_cell(const struct cell *);
    #pragma omp end declare target
"""
PLAIN_CELL = CELL.replace("defined TUNED && defined __nvptx__", "0")
CALLEE = "int read_cell(const struct cell *c) { return c->value; }\n"
CALLER = """
    int main(void) {
      int r;
    #pragma omp target map(from: r)
      { struct cell c = {0}; c.value = 7; r = read_cell(&c); }
      return r;
    }
"""
TUNED = "#define TUNED\n"
OWN_STATE = """
    #pragma omp declare target
    struct state {
    #ifdef __nvptx__
      long pad;
    #endif
      int value;
    };
    int untyped(void *state) { return ((struct state *)state)->value; }
    #pragma omp end declare target
"""


def rules(project, *arguments):
    command = ("omppd", "lint", f"--compiler={project.compiler.c}", "--targets=nvptx:sm_80", "--format=json")
    report = json.loads(project.run(*command, *arguments, status=None).stdout)
    assert report["failures"] == []
    return [(found["rule"], found["file"], found["targets"]) for found in report["findings"]]


@pytest.mark.parametrize(("tuned", "suffix"), [("callee", "c"), ("caller", "cpp")])
def test_a_layout_that_differs_from_that_of_a_unit_with_no_variants(project, tuned, suffix):
    for name, code in (("callee", CALLEE), ("caller", CALLER)):
        project.write(f"{name}.{suffix}", *([TUNED, CELL] if name == tuned else [PLAIN_CELL]), code)
    sources = (f"caller.{suffix}", f"callee.{suffix}")
    assert rules(project, *sources) == [("layout-mismatch", f"{tuned}.{suffix}", ["nvptx:sm_80"])]
    assert rules(project, f"{tuned}.{suffix}") == []


def test_the_units_of_a_build(lint):
    lint.project.write("src/cell.h", CELL)
    lint.project.write("src/callee.c", '#include "cell.h"\n', CALLEE)
    lint.project.write("src/caller.c", '#include "cell.h"\n', CALLER)

    def places(*commands, arguments=()):
        folder = str(lint.project.folder / "src")
        entries = [
            {"directory": folder, "file": command.split()[-1], "command": f"gcc -fopenmp -c {command}"}
            for command in commands
        ]
        lint.project.write("compile_commands.json", json.dumps(entries))
        return [place.split(":")[0] for place in lint.places("-p", ".", "--targets=nvptx", *arguments)]

    assert places("-DTUNED callee.c", "caller.c") == ["layout-mismatch src/callee.c"]
    assert places("-DTUNED callee.c", "caller.c", arguments=["--allow", "layout-mismatch:cell"]) == []
    assert places("-DTUNED callee.c", "-DTUNED caller.c") == []
    # Two programs, each with its own build of the callee.
    assert places("-DTUNED callee.c", "callee.c", "caller.c") == []
    assert sorted(path.name for path in (lint.project.folder / "src").iterdir()) == ["callee.c", "caller.c", "cell.h"]


def test_the_hosts_memory_reaches_a_cast_through_a_third_unit(project):
    project.write("library.c", OWN_STATE)
    project.write(
        "middle.c",
        "#pragma omp declare target\nint untyped(void *);\nint pass_on(void *p) { return untyped(p); }\n",
        "#pragma omp end declare target\n",
    )
    project.write(
        "user.c",
        """
        #pragma omp declare target
        int pass_on(void *);
        #pragma omp end declare target
        int first(long *pool) {
          int r;
        #pragma omp target map(pool[0:4]) map(from: r)
          r = pass_on(pool);
          return r;
        }
        """,
    )
    assert rules(project, "library.c", "middle.c") == []
    assert rules(project, ".") == [("layout-mismatch", "library.c", ["nvptx:sm_80"])]


def test_a_source_that_shares_no_symbol_is_not_compiled(lint):
    lint.project.write("library.c", OWN_STATE)
    kernel = "void f(void) {\n#pragma omp target\n  %s;\n}\nint broken = ;\n"
    lint.project.write("apart.c", kernel % "")
    lint.project.write("user.c", kernel % "untyped(0)")
    assert [failure["file"] for failure in lint.report("library.c", "apart.c", "user.c")["failures"]] == ["user.c"]


def test_the_name_of_a_symbol():
    symbols = ["plain", "_ZN3gpu4tileE", "_ZNK4gridIiE4fillILi2EEEvf", "_Zpl3vecS_", "_Z4nameB5cxx11v"]
    assert list(map(source_name, symbols)) == ["plain", "tile", "fill", "operator", "name"]
