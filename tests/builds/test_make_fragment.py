"""Makefiles as people write them build through omppd once they include its fragment, and otherwise do what they did."""

import os
import shutil

import pytest

from project import per_target

HOOK = "include $(shell omppd makefile)\n"
TARGET = "nvptx:sm_80@cpu"
MAKE = ["make", "-s", f"OMPPD_TARGETS={TARGET}"]
BUILD = "-fopenmp program.c -o program"
TEMPLATE = f"define rule\nall: ; $(CC) {BUILD}\nendef\n$(eval $(call rule))\n"


@pytest.fixture(autouse=True)
def program(request):
    for name in {"project", "gcc"} & set(request.fixturenames):
        project = request.getfixturevalue(name)
        # Plain GCC rejects the two definitions, so only omppd can build this.
        widths = per_target("enum { N = 128 };", "enum { N = 16 };")
        project.write("program.c", '#include "both.h"\n', widths, "int main(void) { BOTH(N); }\n")
        project.environment |= {"CC": None, "CXX": None, "CCACHE_DIR": project / "ccache"}


def script(project, name, text):
    (project / project.write(name, f"#!/bin/sh\n{text}\n")).chmod(0o755)


@pytest.fixture
def toolchain(gcc):
    """A GCC of the site's, which is not on PATH and lies outside the folder of the Makefile."""
    script(gcc, "site/bin/gcc", 'exec /usr/bin/gcc "$@"')
    script(gcc, "site/bin/gcc-ar", 'exec /usr/bin/ar "$@"')
    script(gcc, "site/bin/mycc", 'exec /usr/bin/gcc "$@"')
    script(gcc, "site/bin/site-info", "")
    gcc.write("site/lib/libsite.a", "!<arch>\n")
    return gcc / "site"


@pytest.mark.parametrize(
    ("before", "after", "recipe"),
    [
        ("", "", "gcc"),
        ("", "CC = gcc\nifeq ($(CC),gcc)\nRUN = $(CC)\nendif", "$(RUN)"),
        ("", "ifeq ($(origin CC),default)\nRUN = gcc\nendif", "$(RUN)"),
        ("CC = gcc\nRUN := $(CC) -Ibuild/$(CC)", "", "@$(RUN)"),
        ("CC = gcc\nRUN_gcc = $(CC)", "", "$(RUN_$(CC))"),
        ("CC = gcc", "VERSION := $(shell gcc -dumpversion)", "$(CC)-$(VERSION)"),
        ("CC = gcc", "CROSS := $(shell gcc -dumpmachine)-", "$(CROSS)$(CC)"),
        ("CC = @echo CC $@; cd . && gcc", "", "$(CC)"),
        ("", "all: CC = gcc -O1", "$(CC)"),
        ("", "", '"`which $(CC)`"'),
        ("", "", 'CC=$(CC) sh -c \'"$$CC" "$$@"\' --'),
        ("MPICC = mpicc", "", "OMPI_CC=$(CC) $(MPICC)"),
        ("", "PATH := /usr/bin:/bin", "$(CC)"),
        ("", "all: PATH := .:$(PATH)", "$(CC)"),
        ("CC = /usr/bin/gcc", "CC += -O1", "$(firstword $(CC))"),
        ("CC := /usr/bin/gcc", "CC := $(CC) -O1", "$(CC)"),
        ("", "override CC = /usr/bin/gcc", '"$(realpath $(CC))"'),
        ("CC = /usr/bin/gcc\nRUN_gcc := OMPI_CC=$(CC) $(CC)", "", "$(RUN_$(notdir $(CC)))"),
        ("CC = /usr/bin/gcc", "", "$(CC)-`gcc -dumpversion`"),
        ("MPI = /usr\nMPICC = $(MPI)/bin/mpicc", "", "$(MPICC)"),
        ("", "CC := $(shell which gcc)\nCACHE := $(shell which ccache)", "$(CACHE) $(CC)"),
        ("CC = /usr/bin/gcc\nexport\n.ONESHELL:", "", "$$CC"),
        ("", "", "$(call omppd_wrap,/usr/bin/gcc)"),
        ("CC = /usr/bin/gcc", "", "$(call omppd_wrap,$(CC))"),
        ("CC = omppdcc", "", "$(CC)"),
        ("BIN = /usr/bin/\nLD = $(BIN)gcc", "", "$(LD)"),
        ("", "CPATH ?= .\nC_INCLUDE_PATH = a", "test $(CPATH)$(C_INCLUDE_PATH)$$C_INCLUDE_PATH = .a && $(CC)"),
        ("MAKEFILES = a", "", "test '$(MAKEFILES)' = a && $(CC)"),
        ("CC = $(error unset)\nFC = $(error unset)", "", "gcc"),
        ("", "export\nMPICC = $(shell which mpicc)", "$(MPICC)"),
        ("CC = $(shell which gcc)", "", "$(CC)"),
        ("SHELL := /usr/bin/env bash", "export ARCH = $(or $(shell uname -m),$(error none))", "$(CC)"),
        ("CC = ~/../../../../usr/bin/gcc", "", "$(CC)"),
        ("", "all: CC = $(call omppd_wrap,/usr/bin/gcc)\nCFLAGS = -fopenmp", "$(CC)"),
    ],
)
def test_the_compiler_is_wrapped_however_it_is_named(gcc, before, after, recipe):
    gcc.write("Makefile", f"{before}\n{HOOK}{after}\nall:\n\t{recipe} {BUILD}\n")
    assert gcc.run(*MAKE).stderr == ""
    assert gcc.prints() == "16 128"


@pytest.mark.parametrize("lines", [TEMPLATE + HOOK, f"CC = /usr/bin/gcc\n{HOOK}{TEMPLATE}"], ids=["name", "path"])
def test_a_template_is_wrapped(gcc, lines):
    gcc.write("Makefile", lines)
    assert gcc.run(*MAKE).stderr == ""
    assert gcc.prints() == "16 128"


def test_all_of_cc_is_kept(gcc):
    gcc.write("include/n.h", per_target("#define N 128", "#define N 16"))
    gcc.write("a.c", '#include "both.h"\n#include <n.h>\nint main(void) { BOTH(N); puts(TEXT); }\n')
    gcc.write("Makefile", HOOK, "program: a.c; $(CC) -fopenmp $< -o $@\n")
    script(gcc, "launch", 'CPATH=include exec "$@"')
    for start in ("=env -u X CPATH=include nice -n 1 ccache gcc", ":=CPATH=include /usr/bin/gcc", "=./launch gcc"):
        gcc.run(*MAKE, "-B", f"""CC{start} '-DTEXT="a#b,  $$c)"'""")
        assert gcc.run("./program").stdout.splitlines()[-1] == "a#b,  $c)"
        assert gcc.prints().startswith("16 128")


def test_what_lies_around_a_compiler_is_still_found(gcc, toolchain):
    gcc.write(
        "work/Makefile",
        f"CC = {toolchain}/bin/gcc\n{HOOK}LIB = $(dir $(CC))../lib\n",
        "lib.a: ; cd .. && $(CC) -fopenmp -c program.c && $(CC)-ar rcs $@ program.o && test -e $(LIB)/libsite.a\n",
        "program: lib.a ; cd .. && $(CC) $^ $(LIB)/libsite.a -Wl,-rpath,$(LIB) -o $@\n",
    )
    gcc.run(*MAKE, "-C", "work", "program")
    assert gcc.prints() == "16 128"
    assert f"[{toolchain}/bin/../lib]" in gcc.run("readelf", "-d", "program").stdout


def test_a_compiler_below_anothers_libraries_is_not_written_to(gcc, toolchain):
    script(gcc, "site/lib/other/bin/gcc", 'exec /usr/bin/gcc "$@"')
    before = {path: path.read_bytes() for path in toolchain.rglob("*") if path.is_file()}
    gcc.write("Makefile", HOOK, f"all: ; $(CC) {BUILD}\n")
    gcc.run(*MAKE, "CC=gcc", PATH=f"{toolchain}/bin:{toolchain}/lib/other/bin:{gcc.environment['PATH']}")
    assert gcc.prints() == "16 128"
    assert {path: path.read_bytes() for path in toolchain.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("compiler", ["mycc", "site/bin/mycc"])
def test_cc_may_have_any_name(gcc, toolchain, compiler):
    gcc.write("Makefile", f"export PATH := {toolchain}/bin:$(PATH)\n", HOOK, f"all: ; $(CC) {BUILD}\n")
    assert gcc.run(*MAKE, f"CC={compiler} -O1").stderr == ""
    assert gcc.prints() == "16 128"


def test_a_compiler_may_lie_in_the_projects_folder(gcc, toolchain):
    gcc.write("Makefile", "OWN = $(CURDIR)/site/bin/gcc\n", HOOK, f"all: ; $(OWN) {BUILD}\n")
    assert gcc.run(*MAKE).stderr == ""
    assert gcc.prints() == "16 128"


def test_a_program_of_the_project_is_not_taken_for_a_compiler(gcc):
    for name in ("bin/cc", "bin/stream-gcc"):
        script(gcc, name, "")
    shutil.copy(shutil.which("true"), gcc / "bin/gcc")
    gcc.write(
        "Makefile", "A = bin/cc\nB = $(CURDIR)/bin/stream-gcc\nC = bin/gcc\n", HOOK, "clean: ; rm $(A) $(B) $(C)\n"
    )
    gcc.run(*MAKE)
    assert list((gcc / "bin").iterdir()) == []


def test_a_compile_that_omppd_cannot_reach_says_so(project):
    compiler = shutil.which(project.compiler.c)
    project.write("a.c", "#include <stdio.h>\n")
    project.write("Makefile", HOOK, f"all: ; {compiler} -Wall -Wextra -pedantic-errors -Werror $(F) -c a.c\n")
    assert "this compile bypasses omppd" in project.run(*MAKE, "F=-fopenmp").stderr
    assert project.run(*MAKE, "F=").stderr == ""


def test_other_programs_and_dependency_files_do_not_notice(gcc):
    recipe = "which sh python3 && printenv NOTE && ccache --version && $(CC) -fopenmp -MD -c program.c && cat program.d"
    gcc.write("Makefile", HOOK, f"all: ; {recipe}\n")
    output = gcc.run(*MAKE, NOTE="$(kept) /usr/bin/gcc").stdout
    assert "$(kept) /usr/bin/gcc" in output
    assert "ccache version" in output and "stdc-predef.h" in output
    assert "omppd-make" not in output and "bypassed" not in output


@pytest.mark.parametrize("launcher", ["ccache", "/usr/bin/ccache"])
def test_each_target_may_have_its_own_list_also_under_ccache(gcc, launcher):
    gcc.write(
        "a.c", '#include "both.h"\n', per_target("#define N 128", "#define N 16"), "#ifndef N\n#define N 64\n#endif\n"
    )
    gcc.write("a.c", (gcc / "a.c").read_text(), "int main(void) { BOTH(N); }\n")
    for path in gcc.folder.iterdir():
        os.utime(path, (1e9, 1e9))
    lists = "one: OMPPD_TARGETS = nvptx@cpu\nother: OMPPD_TARGETS = amdgcn@cpu\n"
    gcc.write("Makefile", HOOK, lists, f"one other: ; {launcher} $(CC) -fopenmp -c a.c && $(CC) a.o -o $@\n")
    gcc.run("make", "one", "other")
    assert (gcc.prints("./one"), gcc.prints("./other")) == ("16 128", "16 64")


@pytest.mark.parametrize("own", ["", HOOK], ids=["inherited", "included"])
def test_the_makes_below_are_reached(project, own):
    os.symlink(shutil.which("omppd", path=project.environment["PATH"]), project / "omppd")
    project.write("Makefile", HOOK, f"OMPPD = ./omppd\nOMPPD_TARGETS ?= {TARGET}\nall: ; $(MAKE) -C a\n")
    project.write("a/Makefile", "all: ; $(MAKE) -C b\n")
    flags = "ifeq ($(firstword $(MAKEFILE_LIST)),Makefile)\nCFLAGS = -fopenmp -I../..\nendif\n"
    project.write("a/b/Makefile", f"CC = {shutil.which(project.compiler.c)}\n", flags, own, "program: program.c\n")
    shutil.copy(project / "program.c", project / "a/b")
    project.run("make")
    assert project.prints("a/b/program") == "16 128"


@pytest.mark.parametrize("compiler", ["gcc", "/usr/bin/gcc"])
@pytest.mark.parametrize("recipe", ["$(MAKE) CC=$(CC)", "CC=$(CC) $(MAKE)"])
def test_a_make_below_may_test_the_compiler_and_change_the_list(gcc, compiler, recipe):
    gcc.write("Makefile", f"CC = {compiler}\nOMPPD_TARGETS = none\n", HOOK, f"all: ; {recipe} -f below.mk\n")
    test = "ifeq ($(notdir $(CC)),gcc)\n"
    gcc.write("below.mk", f"OMPPD_TARGETS = {TARGET}\n", test, f"all: ; $(CC) {BUILD}\nendif\n")
    assert gcc.run("make").stderr == ""
    assert gcc.prints() == "16 128"


@pytest.mark.parametrize("cache", ["Makefile", "a b"])
def test_the_stand_ins_do_without_the_cache_folder(gcc, cache):
    gcc.write("Makefile", HOOK, f"all: ; $(CC) {BUILD}\n")
    (gcc / "tmp").mkdir()
    gcc.run(*MAKE, "CC=/usr/bin/gcc", XDG_CACHE_HOME=gcc / cache, TMPDIR=gcc / "tmp")
    assert gcc.prints() == "16 128"


def test_a_makefile_may_print_every_variable_and_ask_for_warnings(gcc):
    printing = "$(foreach v,$(sort $(.VARIABLES)),$(info $v=$($v)))"
    gcc.write("Makefile", f"CC = gcc\n{HOOK}all: ; $(CC) {BUILD}\nprint: ; {printing}$(CC) {BUILD}\n")
    assert gcc.run(*MAKE, "--warn-undefined-variables").stderr == ""
    result = gcc.run(*MAKE, "print")
    assert "\nCC=gcc\n" in result.stdout and result.stderr == ""
    assert gcc.prints() == "16 128"


def test_a_target_that_sets_the_compilers_path_for_itself_is_refused(gcc):
    gcc.write("Makefile", HOOK, "all: CC = /usr/bin/gcc\nall: ; $(CC) $(CFLAGS) --version\n")
    assert "all has CC = /usr/bin/gcc of its own" in gcc.run(*MAKE, "CFLAGS=-fopenmp", status=2).stderr
    gcc.run(*MAKE)


def test_a_late_path_is_refused_where_gpath_is_set_anew(gcc):
    gcc.write("Makefile", HOOK, f"GPATH = src\nCC = /usr/bin/gcc\nall: ; $(CC) {BUILD}\n")
    assert "write GPATH += " in gcc.run(*MAKE, status=2).stderr
    gcc.write("Makefile", HOOK, f"GPATH = src\nCC = gcc\nall: ; $(CC) {BUILD}\n")
    gcc.run(*MAKE)
    assert gcc.prints() == "16 128"


def test_a_stand_in_that_was_kept_takes_todays_targets(gcc):
    gcc.write("Makefile", HOOK, f"kept: ; which $(CC) >$@\nall: kept ; `cat kept` {BUILD}\n")
    gcc.run("make", "OMPPD_TARGETS=none", "kept")
    gcc.run(*MAKE, "all")
    assert gcc.prints() == "16 128"
    kept = (gcc / "kept").read_text()
    gcc.run(*MAKE, "-B", "kept")
    assert (gcc / "kept").read_text() == kept
    gcc.run(kept.strip(), "-fopenmp", "program.c", "-o", "by-hand")
    assert gcc.prints("./by-hand") == "16 128"


def test_a_makefile_finds_the_installation_behind_a_link(project):
    root = "$(dir $(realpath $(CC))).."
    wanted = f"{root}/lib/{'libomp.so' if project.compiler.family == 'clang' else 'gcc'}"
    project.write("Makefile", HOOK, f"all: ; test -e {wanted} && $(CXX) -x c++ {BUILD}\n")
    project.run(*MAKE, f"CC={shutil.which(project.compiler.c)}", f"CXX={shutil.which(project.compiler.cxx)}")
    assert project.prints() == "16 128"


def test_a_compiler_from_the_environment_keeps_its_origin(gcc):
    gcc.write("Makefile", HOOK, f"ifneq ($(origin CC),environment)\nCC = false\nendif\nall: ; $(CC) {BUILD}\n")
    gcc.run(*MAKE, CC="/usr/bin/gcc")
    assert gcc.prints() == "16 128"


@pytest.mark.parametrize(
    "preprocessor", ["cpp", "/usr/bin/cpp -traditional-cpp", "gcc -E -x f95-cpp-input -traditional-cpp"]
)
def test_fortran_is_preprocessed_as_before(gcc, preprocessor):
    gcc.write("a.F90", "#ifdef _OPENMP\nend\n#endif\n")
    gcc.write("Makefile", HOOK, f"all: ; {preprocessor} -P -fopenmp a.F90\n")
    result = gcc.run(*MAKE)
    assert (result.stdout.split(), result.stderr) == (["end"], "")


def test_sources_are_no_reason_to_ask_omppd(gcc):
    script(gcc, "counting", 'echo >>asked; exec omppd "$@"')
    sources = [gcc.write(f"src/mpi_acc{suffix}", "") for suffix in (".f90", ".cc", ".cxx", ".c", ".cpp")]
    gcc.write("Makefile", "OMPPD = ./counting\n", HOOK, f"SOURCES = {' '.join(sources)}\nall: ; true $(SOURCES)\n")
    gcc.run(*MAKE)
    assert (gcc / "asked").read_text() == "\n"


def test_what_lies_beside_a_compiler_on_path_is_still_found(gcc, toolchain):
    gcc.write("Makefile", HOOK, "all: ; cd `dirname $$(which gcc)` && ./site-info && test -e ../lib/libsite.a\n")
    assert gcc.run(*MAKE, PATH=f"{toolchain}/bin:{gcc.environment['PATH']}").stderr == ""


def test_cc_may_be_a_script_that_turns_openmp_on(gcc):
    script(gcc, "mycc", 'exec gcc -fopenmp "$@"')
    gcc.write("Makefile", HOOK, "program: program.o\n")
    gcc.run(*MAKE, "CC=./mycc")
    assert gcc.prints() == "16 128"


def test_a_target_that_depends_on_its_compiler_stays_up_to_date(gcc):
    gcc.write("Makefile", "CC = /usr/bin/gcc\n", HOOK, f"OMPPD_TARGETS = {TARGET}\nprogram: $(CC) ; $(CC) {BUILD}\n")
    gcc.run("make")
    assert gcc.prints() == "16 128"
    gcc.run("make", "--question")


@pytest.mark.parametrize("compiler", ["gcc", "/usr/bin/gcc"])
def test_the_environment_may_override_the_makefile(gcc, compiler):
    gcc.write("Makefile", "CC = false\n", HOOK, f"all: ; $(CC) {BUILD}\n")
    assert gcc.run(*MAKE, "-e", CC=compiler).stderr == ""
    assert gcc.prints() == "16 128"
