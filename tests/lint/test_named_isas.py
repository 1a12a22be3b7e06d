"""With no targets given, the lint and explain read a unit for each ISA that it names."""

import json

from project import region


def test_a_conflict_under_a_named_isa_is_found(gcc):
    inner = region("device={isa(gfx1100)}", "#define WAVE 32")
    gcc.write("a.c", region("device={arch(amdgcn)}", "#define WAVE 64\n" + inner))
    assert "for amdgcn:gfx1100" in gcc.run("omppd", "lint", "a.c", status=1).stdout
    gcc.run("omppd", "lint", "--targets=amdgcn", "a.c")


def test_a_named_feature_is_turned_on(gcc):
    gcc.write("a.c", region("device={isa(gfx90a, xnack)}", "#define PAGED 1"))
    gcc.run("omppd", "lint", "a.c")
    assert "amdgcn:gfx90a:xnack+" in gcc.run("omppd", "explain", "a.c").stdout


def test_every_kind_of_selector_counts_and_nothing_else(gcc):
    plain = 'int v(void);\n#pragma omp declare variant(v) match(device={isa("gfx11-insts")})\nint f(void);\n'
    code = "void g(void) {\n#pragma omp metadirective when(target_device={isa(sm_70)}: parallel)\n; }\n"
    gcc.write("a.c", "int sm_60;\n", region("device={isa(sm_90)}", plain), code, region("device={isa(avx2)}", ""))
    explained = json.loads(gcc.run("omppd", "explain", "--no-compiler", "--format=json", "a.c").stdout)
    further = ["nvptx:sm_90", "nvptx:sm_70", "amdgcn:gfx1100"]
    assert explained["targets"] == ["host", "nvptx:sm_80", "amdgcn:gfx906", *further]


def test_an_isa_that_lacks_a_header_is_left_out_with_a_note(project):
    project.write("a.c", region("device={isa(gfx1100)}", "#include <absent.h>"))
    said = project.run("omppd", "lint", f"--compiler={project.compiler.c}", "a.c").stderr
    assert "a.c is not read for amdgcn:gfx1100: " in said
    assert "absent.h" in said


def test_a_conflict_under_a_named_isa_of_the_host_is_found(project):
    project.write(
        "a.c",
        region("device={isa(avx2)}", "typedef int lanes;"),
        region("device={isa(avx512f)}", "typedef long lanes;"),
    )
    lint = ("omppd", "lint", f"--compiler={project.compiler.c}", "a.c")
    said = project.run(*lint, status=1).stdout
    assert "[conflicting-definition]" in said
    assert "built with -mavx512f" in said
    project.run(*lint, "--", "-march=haswell")
    project.run(*lint, "--targets=nvptx")


def test_a_conflict_that_needs_the_isas_of_two_selectors_is_found(project):
    project.write(
        "a.c",
        region("device={isa(avx2, fma)}", "#define LANES 4"),
        region("device={isa(avx512f, avx512vl)}", "#define LANES 8"),
    )
    said = project.run("omppd", "lint", f"--compiler={project.compiler.c}", "a.c", status=1).stdout
    assert "[conflicting-definition]" in said


def test_a_conflict_under_an_isa_that_only_an_inner_region_names_is_found(project):
    inner = region("device={isa(fma)}", "#define LANES 8")
    project.write("a.c", region("device={isa(avx2)}", f"#define LANES 4\n{inner}"))
    said = project.run("omppd", "lint", f"--compiler={project.compiler.c}", "a.c", status=1).stdout
    assert "[conflicting-definition]" in said
