"""Dependency files list what any pass read, and nothing else."""

import os

from hypothesis import given, settings
from hypothesis import strategies as st

from omppd.command.dependency_files import escaped, prerequisites
from project import NVPTX, per_target, region

BOARD = "kind: [nohost, fpga]\narch: [acme1]\ndefines: {LANES: 8}\n"


def listed(rules):
    return [os.path.basename(path) if path.endswith(".yaml") else path for path in prerequisites(rules)]


def test_every_way_of_asking_lists_every_pass(sample):
    sample.write("report.c", (sample / "report.c").read_text(), region("device={arch(amdgcn)}", '#include "absent.h"'))
    users = ["report.c", "both.h", "width.h", "gpu/width.h"]
    rules = sample.cc(NVPTX, "-MM", "report.c").stdout
    assert (rules.partition(":")[0], listed(rules)) == ("report.o", users)
    sample.cc(NVPTX, "-MMD", "-MP", "-MT", "x$y", "-MQ", "x$y", "-MF", "x.Tpo", "-c", "report.c")
    rules = (sample / "x.Tpo").read_text()
    assert (rules.partition(":")[0], listed(rules)) == ("x$y x$$y", users)
    assert "\ngpu/width.h:\n" in rules
    sample.cc(NVPTX, "-Wp,-MD,wp.d", "-E", "report.c")
    everything = listed((sample / "wp.d").read_text())
    assert {*users, "/usr/include/stdio.h"} <= set(everything)
    assert all(os.path.exists(sample / path) for path in everything)


def test_missing_headers_of_kept_regions_are_listed_under_mg(project):
    regions = per_target('#include "made/gpu.h"', '#include "../host.h"')
    project.write("a.c", regions, region("device={arch(amdgcn)}", '#include "never.h"'))
    rules = project.cc(NVPTX, "-MM", "-MG", "a.c").stdout
    assert listed(rules) == ["a.c", "../host.h", "made/gpu.h"]


def test_a_unit_that_is_the_same_for_these_targets_relies_on_their_traits(project):
    project.write("board.yaml", BOARD)
    project.write("plain.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    project.write("same.c", '#include "both.h"\n#ifdef __AMDGCN__\n#error\n#endif\nint main(void) { BOTH(1); }\n')
    for source in ("plain.c", "same.c"):
        project.cc("--omppd-targets=./board.yaml@cpu", "-MMD", "-c", source, "-o", "x.o")
        assert {source, "both.h", "board.yaml"} <= set(listed((project / "x.d").read_text()))
        assert "board.yaml" in listed(project.cc("--omppd-targets=./board.yaml@cpu", "-MM", source).stdout)


def test_a_unit_that_differs_relies_on_the_users_traits(project):
    project.write("board.yaml", BOARD)
    project.write("a.c", per_target("int n = 2;", "int n = 1;"))
    rules = project.cc("--omppd-targets=./board.yaml@cpu,nvptx@cpu", "-MM", "-MP", "a.c").stdout
    assert listed(rules) == ["a.c", "board.yaml"]
    assert rules.endswith("board.yaml:\n")


def test_a_recipe_may_be_appended_to_the_rule_and_take_all_that_it_lists(project):
    both = (project / "both.h").read_text().replace("#pragma once", "")
    project.write("a.c", both, per_target("#define N 2", "#define N 1"), "int main(void) { BOTH(N); }")
    rules = project.cc(NVPTX, "-MM", "-MT", "a", "a.c").stdout
    project.write("Makefile", f"{rules}\t$(CC) -fopenmp $^ -o $@\n")
    project.run("make", f"CC={' '.join(project.driver())} {NVPTX}")
    assert project.run("./a").stdout.split() == ["1", "2"]


def test_make_follows_headers_with_odd_names(project):
    header = "my #1 $dir/Zürich.h"
    project.write(header, "#define N 2\n")
    project.write("a.c", per_target(f'#include "{header}"', "#define N 1"), "int n = N;\n")
    project.write("Makefile", "a.o: a.c\n\t$(CC) -fopenmp -MMD -MP -c a.c\n-include a.d\n")
    make = ["make", f"CC={' '.join(project.driver())} {NVPTX}"]
    project.run(*make)
    project.run(*make, "--question")
    later = (project / "a.o").stat().st_mtime + 1
    os.utime(project / header, (later, later))
    project.run(*make, "--question", status=1)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(" \t\\#$:aü", min_size=1).map(lambda name: name + ".h"), max_size=4))
def test_names_survive_escaping(names):
    assert prerequisites("x.o: " + " \\\n ".join(map(escaped, names)) + "\nother:\n") == names
