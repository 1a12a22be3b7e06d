"""What leaves the build machine: libraries for users who lack omppd, and programs that are the same in any folder."""

import platform
import re
import shutil

import pytest

from omppd.binary.elf import Elf
from project import NVPTX, Project, per_target


def write_library(project, name, width):
    counter = "static int count = 1;\n#pragma omp declare target(count)\n"
    body = f"void {name}(void) {{ count = 2; BOTH(WIDTH + count); }}\n"
    widths = per_target(f"#define WIDTH {width}", "#define WIDTH 10")
    return project.write(f"{name}.c", '#include "both.h"\n', widths, counter, body)


def run_time(project):
    folder = f"/usr/lib/llvm-{project.compiler.c.partition('-')[2]}/lib"
    return [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lomptarget"] if project.compiler.family == "clang" else []


def test_finished_objects_link_with_the_plain_compiler_and_with_omppd(project):
    for name, width in (("one", 100), ("two", 200)):
        project.cc(NVPTX, "-fPIC", "-r", "--omppd-finish", write_library(project, name, width), "-o", f"{name}.o")
    project.run("ar", "rc", "libboth.a", "one.o", "two.o")
    project.write("main.c", "void one(void), two(void);\nint main(void) { one(); two(); }\n")
    libraries = ["-L.", "-lboth", *run_time(project)]
    project.run(project.compiler.c, "-fopenmp", "main.c", *libraries, "-Wl,--gc-sections", "-o", "program")
    assert project.prints() == "12 101 12 201"
    assert "one.c" in project.run("omppd", "inspect", "one.o").stdout
    project.write("main.c", "void one(void), own(void);\nint main(void) { one(); own(); }\n")
    assert project.result(NVPTX, "main.c", write_library(project, "own", 300), *libraries) == "12 101 12 301"


def test_a_finished_object_links_with_lld(project):
    project.cc(NVPTX, "-r", "--omppd-finish", write_library(project, "one", 100), "-o", "one.o")
    project.write("main.c", "void one(void);\nint main(void) { one(); }\n")
    flags = ["-fopenmp", "-fuse-ld=lld", "-Wl,--gc-sections"]
    project.run(project.compiler.c, *flags, "main.c", "one.o", *run_time(project), "-o", "program")
    assert project.prints() == "12 101"


def test_plain_clang_does_not_take_a_finished_image_for_its_own_device_code(clang):
    clang.cc(NVPTX, "-r", "--omppd-finish", write_library(clang, "one", 100), "-o", "one.o")
    clang.write("main.c", '#include "both.h"\nvoid one(void);\nint main(void) { one(); BOTH(7); }\n')
    flags = ["-fopenmp", f"-fopenmp-targets={platform.machine()}-pc-linux-gnu"]
    clang.run(clang.compiler.c, *flags, "main.c", "one.o", *run_time(clang), "-o", "program")
    assert clang.prints() == "12 101 7 7"


def test_a_finished_image_for_a_gpu_stands_beside_the_plain_compilers_own(gcc):
    gcc.cc("--omppd-targets=nvptx:sm_80", "-c", write_library(gcc, "one", 1234500))
    gcc.cc("-r", "--omppd-finish", "one.o", "-o", "finished.o")
    assert not [section for section in Elf.open(gcc / "finished.o").sections if "offload" in section.name]
    gcc.write("main.c", '#include "both.h"\nvoid one(void);\nint main(void) { one(); BOTH(7); }\n')
    for_gpu = ["-foffload=nvptx-none", "-foffload-options=-misa=sm_80"]
    gcc.run("gcc", "-fopenmp", *for_gpu, "main.c", "finished.o", "-o", "program")
    assert b"1234500" in (gcc / "program").read_bytes()
    assert gcc.prints(OMP_TARGET_OFFLOAD="disabled") == "12 12 7 7"
    assert "only in a partial link" in gcc.refusal("--omppd-finish", "-c", "one.c")


def test_a_program_holds_no_unlinked_device_code(project):
    project.write("main.c", "void one(void);\nint main(void) { one(); }\n")
    assert project.result(NVPTX, "main.c", write_library(project, "one", 100)) == "12 101"
    names = [section.name for section in Elf.open(project / "program").sections]
    assert names.count(".llvm.offloading") <= 1
    assert not [name for name in names if "offload_lto" in name or name.endswith("unlinked")]


@pytest.mark.parametrize("debug", [[], ["-g"]], ids=["plain", "debug"])
def test_with_a_prefix_map_a_program_is_the_same_in_any_folder(project, debug):
    targets = NVPTX + (",amdgcn:gfx906" if project.compiler.family == "gcc" else "")
    programs = []
    for place in ("here", "some/whère else"):
        copy = Project(project / place, project.compiler)
        copy.environment |= {"PWD": copy.folder, "XDG_CACHE_HOME": copy / "cache"}
        widths = per_target("#define WIDTH 128", "#define WIDTH 16") + "#ifndef WIDTH\n#define WIDTH 64\n#endif\n"
        copy.write("one.c", '#include "both.h"\n', widths, "void one(void) { BOTH(WIDTH); }\n")
        copy.write("main.c", '#include "both.h"\nvoid one(void);\nint main(void) { one(); BOTH(1); }\n')
        copy.write("two.c", '#include "both.h"\n', widths, "void two(void) { BOTH(WIDTH); }\n")
        sources = [copy / "one.c", "two.c", copy / "main.c"]
        flags = [targets, "-O2", *debug, f"-ffile-prefix-map={copy.folder}=."]
        assert copy.cc(*flags, *sources, "-o", "program").stderr == ""
        programs.append((copy / "program").read_bytes())
    assert programs[0] == programs[1]


@pytest.mark.parametrize("name", ["back\\slash\\1\ttab", "'a,b=c:d' #$% (e)*[\udcf6é", 'new\nline;"'])
def test_any_path(project, name):
    project.write(f"{name}/width.h", per_target("#define WIDTH 128", "#define WIDTH 16"))
    shutil.copy(project / "both.h", project / name)
    project.write(f"{name}/a.c", '#include "both.h"\n#include "width.h"\nint main(void) { BOTH(WIDTH); }\n')
    assert project.result(NVPTX, "-g", "-MD", project / name / "a.c", TMPDIR=project / name) == "16 128"


def test_any_path_in_an_nvidia_image_with_debug_information(gcc):
    source = gcc.write('a"b\n/a.c', "int main(void) {\nint n = 1;\n#pragma omp target map(n)\nn--;\nreturn n;\n}\n")
    gcc.cc("--omppd-targets=nvptx:sm_80", "-g", gcc / source, "-o", "program")
    files = re.findall(rb'\.file \d+ "(.*)"', (gcc / "program").read_bytes())
    assert files and all(b'"' not in file for file in files)
    gcc.run("./program", OMP_TARGET_OFFLOAD="disabled")
