"""Compilers that omppd does not support: Intel's, and other releases of GCC and Clang."""

import pytest

from project import NVPTX, per_target

KERNEL = '#include "both.h"\nint main(void) { BOTH(1); }\n'


def disguise(project, body):
    project.write("compiler", f"#!/bin/bash\n{body}\n")
    (project / "compiler").chmod(0o755)
    return ["omppdcc", "--omppd-compiler=./compiler"]


@pytest.mark.parametrize("flag", ["-qopenmp", "-fiopenmp"])
def test_intels_openmp_is_refused_only_for_a_unit_that_needs_passes(clang, flag):
    icx = [*disguise(clang, f'exec {clang.compiler.c} "${{@/{flag}/-fopenmp}}"'), flag]
    clang.write("plain.c", "#include <math.h>\n#include <omp.h>\n", KERNEL)
    assert clang.run(*icx, "-c", "plain.c").stderr == ""
    clang.run(*icx, "-xc", "-c", "-", "-o", "piped.o", stdin="int piped;\n")
    assert "piped" in clang.run("nm", "piped.o").stdout
    clang.write("system/n.h", per_target("#define N 128", "#define N 16"))
    clang.write("a.c", "#define HEADER <n.h>\n#include HEADER\n")
    for arguments in (["-isystem", "system", "a.c"], [NVPTX, "plain.c"]):
        clang.write("output.o", "stale")
        said = clang.run(*icx, "-c", *arguments, "-o", "output.o", status=1).stderr
        assert f"does not support Intel's {flag} [unsupported]" in said
        assert not (clang / "output.o").exists()


def test_another_release_gets_a_warning_where_omppd_has_work(project):
    macro, wanted = {
        "gcc": ("__GNUC__", "GCC 99.* is not supported; omppd works with GCC 12 to 16"),
        "clang": ("__clang_major__", "Clang 99.* is not supported; omppd works with Clang 17 to 23"),
    }[project.compiler.family]
    run = f'{project.compiler.c} "$@"'
    future = disguise(project, f'[[ $* = *-dM* ]] || exec {run}\n{run} | sed "s/ {macro} .*/ {macro} 99/"')
    project.write("host.c", "int x;\n")
    assert project.run(*future, "-fopenmp", "-c", "host.c").stderr == ""
    project.write("a.c", per_target("#define N 128", "#define N 16"), "int n = N;\n")
    first, second = wanted.split(".*")
    for command in ([*future, "-fopenmp", NVPTX, "-c", "a.c"], ["omppd", "targets", "--compiler=./compiler"]):
        said = project.run(*command).stderr
        assert said.startswith(f"omppd: warning: {first}")
        assert said.endswith(f"{second}\n")
