"""`--omppd-plan` prints a script that runs, and `-v` names each reason for running a tool again."""

import re
import shlex

import pytest

from omppd.process.reruns import Rerun
from project import BOTH_GPUS, NVPTX, ROOT, per_target, region

PLAIN = '#include "both.h"\nint main(void) { BOTH(6 * 7); }\n'
DIFFERING = '#include "both.h"\n' + per_target("#define N 2", "#define N 1") + "int main(void) { BOTH(N); }\n"


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path, monkeypatch):
    """Its name needs quoting in a shell."""
    folder = tmp_path / "it's temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def files_in(project):
    return {path.name for path in project.folder.iterdir()}


def pasted(project, *arguments, **options):
    """Plan, see that nothing was written, and run the plan. Returns its commands."""
    before = files_in(project)
    plan = project.cc("--omppd-plan", *arguments, **options).stdout
    assert files_in(project) == before
    project.run("sh", "-e", stdin=plan)
    return [line for line in plan.splitlines() if not line.startswith("#")]


def test_a_unit_with_no_device_code(project, temporary_folder):
    project.write("a b.c", "int main(void) { return WORDS[0] != 'x'; }\n")
    for arguments, output in ([["-c"], "a b.o"], [["-o", "program"], "program"]):
        assert len(pasted(project, '-DWORDS="x y"', "a b.c", *arguments)) == 1
        assert (project / output).exists()
    project.run("./program")
    assert not list(temporary_folder.iterdir())


def test_a_command_that_is_passed_through(gcc):
    gcc.write("a.c", "int a;\n")
    pasted(gcc, "-fno-openmp", "-c", "a.c")
    assert (gcc / "a.o").exists()


@pytest.mark.parametrize(("text", "count"), [(PLAIN, 2), (DIFFERING, 3)], ids=["plain", "differing"])
def test_each_pass_has_a_command(project, text, count):
    project.write("a.c", text)
    commands = pasted(project, NVPTX, "--coverage", "-MMD", "-c", "a.c")
    assert len(commands) == count
    for words in map(shlex.split, commands):
        assert (project / (words[words.index("-o") + 1] if "-o" in words else "a.o")).stat().st_size


def test_a_piped_source(project):
    assert (
        len(pasted(project, NVPTX, "-x", "c", "-c", "-", "-o", "a.o", stdin=PLAIN.replace("6 * 7", "__OMPPD__"))) >= 2
    )


def test_the_plan_of_a_link_makes_the_program(project):
    project.cc(NVPTX, "-c", project.write("a.c", DIFFERING))
    project.run("ar", "rcs", "liba.a", "a.o")
    pasted(project, "liba.a", "-Wl,-Map=program.map", "-o", "program")
    assert project.prints() == "1 2"
    assert (project / "program.map").exists()


def test_the_plan_of_a_link_for_gpus(gcc, tmp_path_factory):
    gcc.cc(BOTH_GPUS, "-c", gcc.write("a.c", region("device={arch(amdgcn)}", "#define N 3"), DIFFERING))
    commands = pasted(gcc, "a.o", "-o", "program", XDG_CACHE_HOME=tmp_path_factory.mktemp("cache"))
    assert sum("lto-wrapper" in command for command in commands) == 2
    assert "amdgcn:gfx906" in gcc.run("omppd", "inspect", "program").stdout


def test_a_plan_that_fails_leaves_nothing_and_spares_the_old_object(gcc, temporary_folder):
    gcc.write("a.o", "old")
    gcc.cc(NVPTX, "--omppd-plan", "-c", gcc.write("a.c", DIFFERING, '#include "missing.h"\n'), status=1)
    assert (gcc / "a.o").read_text() == "old"
    assert not list(temporary_folder.iterdir())


def reruns(project, *arguments):
    said = project.cc(NVPTX, "-v", *arguments).stderr
    found = re.findall(r"^omppd: (\w+): .* again: (.*)", said, re.MULTILINE)
    assert all(Rerun[name].value == reason for name, reason in found if name in Rerun.__members__)
    return [name for name, _ in found]


def test_a_unit_that_compiles_once_names_no_rerun(project):
    assert reruns(project, "-c", project.write("a.c", PLAIN)) == []


@pytest.mark.parametrize(
    "alias", ["typedef char (&tag)[2];", "typedef char &tag;", "using tag = char (&)[2][1];", "using tag = char &&;"]
)
def test_a_name_for_a_reference_costs_no_rerun(project, alias):
    kernel = "int run() { int out;\n#pragma omp target map(out)\nout = N * sizeof(tag);\nreturn out; }\n"
    project.write("a.cpp", per_target("#define N 2", "#define N 1"), f"{alias}\n{kernel}")
    assert reruns(project, "-c", "a.cpp") == []


def test_reruns_are_named(project):
    project.write("n.h", per_target("#define N 2", "#define N 1"))
    project.write("hidden.c", '#define HEADER "n.h"\n#include HEADER\nint n = N;\n')
    assert reruns(project, "-c", "hidden.c")[0] == "HEADER_NEEDS_PASSES"
    assert reruns(project, "-S", project.write("a.c", DIFFERING)) == ["ASSEMBLY_WANTED"]
    project.write(
        "unused.c", "#if 0\n", "#pragma omp begin declare variant match(device={kind(gpu)})\n#endif\n", DIFFERING
    )
    assert "REGIONS_UNSETTLED" in reruns(project, "-c", "unused.c")
    project.cc(NVPTX, "-c", "a.c")
    project.run("ar", "rcs", "liba.a", "a.o")
    assert reruns(project, "liba.a") == ["MEMBERS_UNKNOWN"]


def test_every_reason_is_used():
    source = "".join(path.read_text() for path in (ROOT / "omppd").rglob("*.py"))
    assert [reason.name for reason in Rerun if f"Rerun.{reason.name}" not in source] == []
