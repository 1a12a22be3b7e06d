"""Real build systems build the examples, notice a change to a header that only the device reads, and no other."""

import json
import os
import re
import shutil

import pytest

from project import CLANG, GCC, NVPTX, ROOT, installed, per_target

TARGET = "nvptx:sm_80@cpu"


def copy_example(project, name):
    shutil.copytree(ROOT / "examples" / name, project.folder, dirs_exist_ok=True)
    # ccache trusts no file that is as new as the compile.
    for path in project.folder.iterdir():
        os.utime(path, (1e9, 1e9))


def retune(project):
    project.write("nvptx.h", "#define WIDTH 256\n")


def ccache_hits(project):
    counters = dict(line.split("\t") for line in project.run("ccache", "--print-stats").stdout.splitlines())
    return int(counters["direct_cache_hit"]) + int(counters["preprocessed_cache_hit"])


@pytest.fixture(autouse=True)
def compilers(request):
    for name in {"project", "gcc"} & set(request.fixturenames):
        project = request.getfixturevalue(name)
        project.environment |= {"CC": project.compiler.c, "CXX": project.compiler.cxx}
        project.environment["CCACHE_DIR"] = str(project / "ccache")


def test_make(project):
    copy_example(project, "make")
    make = ["make", "-j2", f"OMPPD_TARGETS={TARGET}"]
    project.run(*make)
    assert project.prints("./width") == "16 128"
    project.run(*make, "--question")
    retune(project)
    assert "main.c" not in project.run(*make).stdout
    assert project.prints("./width") == "16 256"


def test_make_with_ccache_sees_the_compiler_change(project):
    copy_example(project, "make")
    compiler = project / "compiler"

    def hits_after_building_with(flags):
        compiler.write_text(f'#!/bin/sh\nexec {project.compiler.c} {flags} "$@"\n')
        compiler.chmod(0o755)
        project.run("make", "-B", f"CC=ccache {compiler} -std=c11", f"OMPPD_TARGETS={TARGET}", "report.o")
        return ccache_hits(project)

    assert [hits_after_building_with(flags) for flags in ("", "", "-ffast-math")] == [0, 1, 1]
    project.run("make", f"OMPPD_TARGETS={TARGET}")
    assert project.prints("./width") == "16 128"


def configure(project, *options):
    toolchain = project.run("omppd", "cmake-toolchain").stdout.strip()
    return project.run("cmake", "-B", "build", "--toolchain", toolchain, f"-DOMPPD_TARGETS={TARGET}", *options)


def test_cmake_with_ninja_and_the_projects_own_ccache(project):
    copy_example(project, "cmake")
    lists = (project / "CMakeLists.txt").read_text()
    own = "set(CMAKE_C_COMPILER_LAUNCHER ccache)\nadd_library(report report.c)\n"
    project.write("CMakeLists.txt", lists.replace("add_library(report report.c)\n", own))
    configure(project, "-G", "Ninja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    project.run("ninja", "-C", "build")
    assert project.prints("build/width") == "16 128"
    assert "no work to do" in project.run("ninja", "-C", "build").stdout
    assert all(
        "omppd " not in entry["command"] for entry in json.loads((project / "build/compile_commands.json").read_text())
    )
    project.run("cmake", "--build", "build", "--clean-first")
    assert ccache_hits(project) == 1
    retune(project)
    project.run("ninja", "-C", "build")
    assert project.prints("build/width") == "16 256"


def test_cmake_with_make_a_shared_library_and_a_precompiled_header(project):
    copy_example(project, "cmake")
    lists = (project / "CMakeLists.txt").read_text()
    project.write("CMakeLists.txt", lists, "target_precompile_headers(report PRIVATE <stdio.h>)\n")
    configure(project, "-DBUILD_SHARED_LIBS=ON")
    project.run("cmake", "--build", "build")
    assert project.prints("build/width") == "16 128"
    assert "Building" not in project.run("cmake", "--build", "build").stdout
    retune(project)
    project.run("cmake", "--build", "build")
    assert project.prints("build/width") == "16 256"


def test_cmake_finds_the_same_through_the_wrappers(gcc):
    copy_example(gcc, "cmake")
    found = []
    for folder, c, cxx in (("plain", "cc", "c++"), ("wrapped", f"omppdcc {NVPTX}", f"omppdc++ {NVPTX}")):
        gcc.run("cmake", "-G", "Ninja", "-B", folder, CC=c, CXX=cxx)
        lines = (gcc / folder / "CMakeCache.txt").read_text().splitlines()
        lines += next((gcc / folder).glob("CMakeFiles/*/CMakeCXXCompiler.cmake")).read_text().splitlines()
        found.append([line for line in lines if line.startswith("OpenMP_") or "_IMPLICIT_" in line])
    assert found[0] == found[1] != []
    gcc.run("ninja", "-C", "wrapped")
    assert gcc.prints("wrapped/width") == "16 128"


def test_meson(project):
    copy_example(project, "make")
    project.write(
        "meson.build",
        """
        project('width', 'c')
        # Meson 1.0 does not know Clang 22's version of OpenMP.
        openmp = dependency('openmp', required: meson.get_compiler('c').get_id() == 'gcc')
        if not openmp.found()
          openmp = declare_dependency(compile_args: '-fopenmp', link_args: '-fopenmp')
        endif
        report = static_library('report', 'report.c', dependencies: openmp, c_pch: 'pch/all.h')
        executable('width', 'main.c', link_with: report, dependencies: openmp)
        """,
    )
    project.write("pch/all.h", "#include <stdio.h>\n")
    project.run("meson", "setup", "build", CC=f"omppd wrap {NVPTX} {project.compiler.c}")
    project.run("ninja", "-C", "build")
    assert project.prints("build/width") == "16 128"
    assert "no work to do" in project.run("ninja", "-C", "build").stdout
    retune(project)
    project.run("ninja", "-C", "build")
    assert project.prints("build/width") == "16 256"


def test_autotools_with_a_libtool_library_in_cxx(project):
    copy_example(project, "make")
    project.write("report.cpp", 'extern "C" void report(void);\n', (project / "report.c").read_text())
    project.write(
        "configure.ac",
        """
        AC_INIT([width], [1])
        AM_INIT_AUTOMAKE([foreign])
        AC_PROG_CC
        AC_PROG_CXX
        AC_OPENMP
        LT_INIT([disable-static])
        AC_CONFIG_FILES([Makefile])
        AC_OUTPUT
        """,
    )
    project.write(
        "Makefile.am",
        """
        AM_CFLAGS = $(OPENMP_CFLAGS)
        AM_CXXFLAGS = $(OPENMP_CFLAGS)
        lib_LTLIBRARIES = libreport.la
        libreport_la_SOURCES = report.cpp
        bin_PROGRAMS = width
        width_SOURCES = main.c
        width_LDADD = libreport.la
        """,
    )
    (project / "report.c").unlink()
    project.run("autoreconf", "--install")
    c, cxx = (" ".join([*project.driver(is_cxx), NVPTX]) for is_cxx in (False, True))
    assert "option to support OpenMP... -fopenmp" in project.run("./configure", f"CC={c}", f"CXX={cxx}").stdout
    project.run("make")
    assert project.prints("./width") == "16 128"
    retune(project)
    project.run("make")
    assert project.prints("./width") == "16 256"


def test_mpicc_and_a_fortran_link(gcc):
    copy_example(gcc, "wrap")
    assert gcc.run("make").stderr == ""
    assert gcc.prints("./with-mpi") == gcc.prints("./with-fortran") == "16 128"
    assert "-lmpi" in gcc.run("omppd", "wrap", NVPTX, "mpicc", "-fopenmp", "report.c", "-show").stdout
    gcc.run("mpicc", "-fopenmp", NVPTX, "main.c", "report.c", "-o", "program", OMPI_CC="omppdcc")
    assert gcc.prints() == "16 128"
    gcc.run("omppd", "wrap", NVPTX, "mpicc", "main.c", "report.c", "-o", "program", OMPI_CFLAGS="-fopenmp")
    assert gcc.prints() == "16 128"


def test_a_fortran_kernel_is_refused_for_the_embedded_device(gcc):
    gcc.write("a.f90", "program p\n!$omp target map(n)\nn = 1\n!$omp end target\nend\n")
    refusal = gcc.run("omppd", "wrap", NVPTX, "gfortran", "-fopenmp", "a.f90", status=1).stderr
    assert "kernels in Fortran run only on real GPUs" in refusal
    gcc.run("gfortran", "-fopenmp", "-c", "a.f90")
    assert "kernels in Fortran" in gcc.run("omppd", "wrap", NVPTX, "gfortran", "-fopenmp", "a.o", status=1).stderr


def test_mpicc_around_clang(clang):
    copy_example(clang, "wrap")
    clang.run("make", "with-mpi", OMPI_CC=clang.compiler.c)
    assert clang.prints("./with-mpi") == "16 128"


def test_cmake_with_make_compiles_again_for_other_targets(gcc):
    copy_example(gcc, "cmake")
    configure(gcc, "-DOMPPD_TARGETS=none")
    gcc.run("cmake", "--build", "build")
    configure(gcc)
    gcc.run("cmake", "--build", "build")
    assert gcc.prints("build/width") == "16 128"
    configure(gcc)
    assert "Building" not in gcc.run("cmake", "--build", "build").stdout


def test_the_linkers_dependency_file_names_no_temporary_file(project):
    project.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    project.cc(NVPTX, "-c", "a.c")
    project.cc("a.o", "-Wl,--dependency-file=link.d", "-o", "program")
    project.write("Makefile", "include link.d\nprogram: ; false\n")
    assert "a.o" in (project / "link.d").read_text()
    project.run("make", "-q", "program")


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_reaches_every_target_and_keeps_its_launcher(gcc, generator):
    gcc.write("include/n.h", per_target("#define N 128", "#define N 16"))
    gcc.write("a.c", '#include "both.h"\n#include <n.h>\nint main(void) { BOTH(N); }\n')
    gcc.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.5)
        project(all C)
        if(CMAKE_TOOLCHAIN_FILE)
          message(FATAL_ERROR "no cross builds")
        endif()
        set(CMAKE_C_FLAGS -fopenmp)
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
        function(program name)
          add_executable(${name} ${CMAKE_SOURCE_DIR}/a.c)
          set_property(TARGET ${name} PROPERTY C_COMPILER_LAUNCHER
                       ${CMAKE_COMMAND} -E env CPATH=${CMAKE_SOURCE_DIR}/include ccache)
        endfunction()
        cmake_language(DEFER CALL program deferred)
        subdirs(old)
        add_subdirectory(new first)
        add_subdirectory(new second)
        """,
    )
    gcc.write("old/CMakeLists.txt", "program(old)\nsubdirs(inner)\n")
    gcc.write("old/inner/CMakeLists.txt", "program(inner)\n")
    gcc.write("new/CMakeLists.txt", "get_filename_component(name ${CMAKE_CURRENT_BINARY_DIR} NAME)\nprogram(${name})\n")
    hook = gcc.run("omppd", "cmake-toolchain").stdout.strip()
    gcc.run("cmake", "-G", generator, "-B", "build", f"-DCMAKE_PROJECT_INCLUDE={hook}", f"-DOMPPD_TARGETS={TARGET}")
    gcc.run("cmake", "--build", "build")
    results = {program.name: gcc.prints(program) for program in (gcc / "build/bin").iterdir()}
    assert results == dict.fromkeys(["deferred", "old", "inner", "first", "second"], "16 128")
    assert ccache_hits(gcc) > 0


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_keeps_a_launcher_that_depends_on_the_configuration(gcc, generator):
    widths = per_target("#define N 128", "#define N 16")
    gcc.write("a.c", '#include "both.h"\n', widths, "int main(void) { BOTH(N + MORE); }\n")
    gcc.write("launch", 'exec "$@" -UMORE -DMORE=1\n')
    gcc.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.25)
        project(all C)
        set(CMAKE_C_FLAGS "-fopenmp -DMORE=0")
        foreach(name Debug Release)
          set(CMAKE_C_COMPILER_LAUNCHER "$<$<CONFIG:${name}>:sh;${CMAKE_SOURCE_DIR}/launch>")
          add_executable(${name} a.c)
        endforeach()
        """,
    )
    configure(gcc, "-G", generator, "-DCMAKE_BUILD_TYPE=Debug")
    gcc.run("cmake", "--build", "build")
    assert [gcc.prints(gcc / "build" / name) for name in ("Debug", "Release")] == ["17 129", "16 128"]


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_wraps_a_fortran_link(gcc, generator):
    copy_example(gcc, "wrap")
    gcc.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.21)
        project(mixed C Fortran)
        set_property(GLOBAL PROPERTY RULE_LAUNCH_LINK "sh ${CMAKE_SOURCE_DIR}/launch")
        add_library(report report.c)
        target_compile_options(report PRIVATE -fopenmp)
        add_executable(width main.f90)
        target_link_libraries(width report)
        """,
    )
    gcc.write("launch", 'touch "$(dirname "$0")/launched"; exec "$@"')
    configure(gcc, "-G", generator)
    gcc.run("cmake", "--build", "build", "--target", "report")
    (gcc / "launched").unlink()
    gcc.run("cmake", "--build", "build")
    assert gcc.prints("build/width") == "16 128"
    assert (gcc / "launched").exists()


def test_cmake_reaches_external_projects_or_names_them(gcc):
    head = "cmake_minimum_required(VERSION 3.21)\nproject(outer NONE)\ninclude(ExternalProject)\n"
    gcc.write(
        "CMakeLists.txt",
        head,
        """
        ExternalProject_Add(middle SOURCE_DIR ${CMAKE_SOURCE_DIR}/middle BINARY_DIR middle INSTALL_COMMAND "")
        set(idle SOURCE_DIR ${CMAKE_SOURCE_DIR} EXCLUDE_FROM_ALL TRUE)
        ExternalProject_Add(by_hand ${idle} CONFIGURE_COMMAND ./configure)
        ExternalProject_Add(wrapped ${idle} CONFIGURE_COMMAND ./configure CC=omppdcc)
        ExternalProject_Add(headers ${idle} CONFIGURE_COMMAND "" BUILD_COMMAND "" INSTALL_COMMAND "")
        ExternalProject_Add(late ${idle} CONFIGURE_COMMAND ./configure BUILD_COMMAND "" INSTALL_COMMAND make install)
        """,
    )
    gcc.write(
        "middle/CMakeLists.txt",
        head,
        """
        ExternalProject_Add(inner SOURCE_DIR ${CMAKE_SOURCE_DIR}/../inner BINARY_DIR inner INSTALL_COMMAND ""
                            LIST_SEPARATOR : CMAKE_ARGS -DCMAKE_C_FLAGS=-fopenmp)
        """,
    )
    gcc.write("inner/CMakeLists.txt", "cmake_minimum_required(VERSION 3.5)\nproject(a C)\nadd_executable(a ../a.c)\n")
    gcc.write(
        "a.c", '#include "both.h"\n', per_target("#define N 128", "#define N 16"), "int main(void) { BOTH(N); }\n"
    )
    flags = ["--omppd-allow=layout-mismatch:a", "--omppd-allow=layout-mismatch:b"]
    warnings = configure(gcc, f"-DOMPPD_FLAGS={';'.join(flags)}").stderr
    assert re.findall(r"does not reach the external project (\w+)", warnings) == ["by_hand", "late"]
    gcc.run("cmake", "--build", "build")
    assert gcc.prints("build/middle/inner/a") == "16 128"
    assert (gcc / "build/middle/inner/omppd-flags.txt").read_text().split() == [*flags, f"--omppd-targets={TARGET}"]


def test_cmake_names_a_launcher_that_expects_the_compiler(gcc):
    widths = per_target("#define N 128", "#define N 16")
    gcc.write("a.c", '#include "both.h"\n', widths, "int main(void) { BOTH(N); }\n")
    script = '#!/bin/sh\n[ "$1" != "@CMAKE_C_COMPILER@" ] || shift\nexec ccache "@CMAKE_C_COMPILER@" "$@"\n'
    (gcc / gcc.write("cached.in", script)).chmod(0o755)
    (gcc / gcc.write("choose", '#!/bin/sh\nshift\nexec "$@"\n')).chmod(0o755)
    gcc.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.21)
        project(a C)
        configure_file(cached.in cached @ONLY)
        set(CMAKE_C_FLAGS -fopenmp)
        set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_BINARY_DIR}/cached)
        set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE "${CMAKE_SOURCE_DIR}/choose ${CMAKE_C_COMPILER}")
        add_executable(a a.c)
        """,
    )
    warnings = " ".join(configure(gcc).stderr.split())
    assert "calls ccache in its place" in warnings and "If it chooses another compiler" in warnings
    gcc.run("cmake", "--build", "build")
    assert gcc.prints("build/a") == "16 128"


def test_a_library_in_a_folder_that_only_the_compilers_wrapper_names(project):
    widths = per_target("#define N 128", "#define N 16")
    project.write("a.c", '#include "both.h"\n', widths, "void report(void) { BOTH(N); }\n")
    project.write("main.c", "void report(void);\nint main(void) { report(); }\n")
    (project / project.write("site/cc", f'#!/bin/sh\nexec {project.compiler.c} "$@" -Lsite\n')).chmod(0o755)
    project.cc(NVPTX, "-c", "a.c", "main.c")
    project.run("ar", "rcs", "site/libreport.a", "a.o")
    project.run("omppd", "wrap", "site/cc", "main.o", "-lreport", "-o", "program")
    assert project.prints() == "16 128"


def test_an_object_may_hide_all_but_its_own_symbols(project):
    widths = per_target("#define N 128", "#define N 16")
    project.write("a.c", '#include "both.h"\n', widths, "void report(void) { BOTH(N); }\n")
    project.write("main.c", "void report(void);\nint main(void) { report(); }\n")
    project.cc(NVPTX, "-c", "a.c")
    project.run("objcopy", "--keep-global-symbol=report", "a.o")
    project.run("ar", "rcs", "libreport.a", "a.o")
    for name in ("a.o", "libreport.a"):
        assert project.result(NVPTX, "main.c", name) == "16 128"


def test_a_launcher_may_have_options_of_its_own(gcc):
    gcc.write(
        "a.c", '#include "both.h"\n', per_target("#define N 128", "#define N 16"), "int main(void) { BOTH(N); }\n"
    )
    (gcc / gcc.write("measure", '#!/bin/sh\nshift 2\nexec "$@"\n')).chmod(0o755)
    for launcher in (["./measure", "--user", "--with=gcc"], ["flock", "lock"], ["cmake", "-E", "env", "LANG=C"]):
        gcc.run("omppd", "wrap", NVPTX, *launcher, "gcc", "-fopenmp", "a.c", "-o", "program")
        assert gcc.prints() == "16 128"


def test_cmake_names_the_commands_that_run_the_compiler_themselves(gcc):
    gcc.write(
        "CMakeLists.txt",
        """
        cmake_minimum_required(VERSION 3.21)
        project(a C)
        include(own.cmake)
        execute_process(COMMAND ${CMAKE_C_COMPILER} -fopenmp -print-file-name=libgomp.so)
        add_custom_command(OUTPUT tool.o COMMAND ${CMAKE_C_COMPILER} -c tool.c)
        add_custom_command(OUTPUT b.o COMMAND ${OMPPD_PROGRAM} wrap ${CMAKE_C_COMPILER} -fopenmp -c b.c)
        # add_custom_command(OUTPUT c.o COMMAND ${CMAKE_C_COMPILER} -fopenmp -c c.c)
        """,
    )
    gcc.write("own.cmake", "")
    assert configure(gcc).stderr == ""
    for command in (
        'add_custom_command(OUTPUT a.o\n  COMMAND "${CMAKE_C_COMPILER}" ${OpenMP_C_FLAGS} -c a.c)',
        "add_custom_target(a COMMAND ${CMAKE_C_COMPILER} ${CFLAGS} a.c)",
        "set(compile ${CMAKE_C_COMPILER} -fopenmp)\nadd_custom_target(a COMMAND ${compile} a.c)",
        "add_custom_target(vendored COMMAND make -C vendored CC=${CMAKE_C_COMPILER})",
        "add_custom_target(vendored COMMAND $(MAKE) CC=${CMAKE_C_COMPILER})",
        "EXECUTE_PROCESS(COMMAND ${CMAKE_COMMAND} -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} --version)",
    ):
        gcc.write("own.cmake", command)
        assert re.search(r"omppd does not reach a command in\s+\S+own.cmake", configure(gcc).stderr)


@pytest.mark.parametrize(
    "lines", ['echo "$0" "$@"\nexec {} "$@"', 'exec {} -std=c99 -Wall -Wextra -pedantic -Werror "$@"']
)
def test_the_compilers_wrapper_may_print_its_command_or_add_strict_flags(project, lines):
    widths = per_target("#define N 128", "#define N 16")
    project.write("a.c", '#include "both.h"\n', widths, "int main(void) { BOTH(N); }\n")
    (project / project.write("sitecc", "#!/bin/sh\n", lines.format(project.compiler.c))).chmod(0o755)
    project.run("omppd", "wrap", NVPTX, "./sitecc", "-fopenmp", "a.c", "-o", "program")
    assert project.prints() == "16 128"


def test_preprocessed_text_may_be_named_like_a_source(project):
    widths = per_target("#define N 128", "#define N 16")
    project.write("a.c", '#include "both.h"\n', widths, "int main(void) { BOTH(N); }\n")
    project.cc(NVPTX, "-E", "a.c", "-o", "text.c")
    assert project.result(NVPTX, "-MD", "text.c") == "16 128"


def test_a_program_with_no_device_code_links_the_other_compilers_library(project):
    other = installed(CLANG if project.compiler.family == "gcc" else GCC)
    widths = per_target("#define N 128", "#define N 16")
    project.write("a.c", '#include "both.h"\n', widths, "void report(void) { BOTH(N); }\n")
    project.write("main.c", "void report(void);\nint main(void) { report(); }\n")
    project.write("own.c", "void own(void) {\n#pragma omp target\n;\n}\n")
    project.cc(NVPTX, "-shared", "-fPIC", "a.c", "-o", "liba.so")
    link = ["omppd", "wrap", NVPTX, other.c, "main.c", "./liba.so", "-o", "program"]
    project.run(*link)
    assert project.prints() == "16 128"
    assert "holds device code from" in project.run(*link, "-fopenmp", "own.c", status=1).stderr
