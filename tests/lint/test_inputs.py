"""Files, folders and compilation databases."""

import json
import os
import pty
import signal
import subprocess
import time

import pytest

from project import BIN, per_target, region

TYPO = region("device={arch(nvtpx)}", "")
CONFLICT = region("device={kind(gpu)}", "#define W 1") + region("device={arch(nvptx)}", "#define W 2")


def database(project, *entries, name="build/compile_commands.json"):
    project.write(name, json.dumps([{"directory": str(project / "build"), **entry} for entry in entries]))


def test_a_folder_gives_its_sources_and_the_headers_that_none_includes(any_lint):
    write = any_lint.project.write
    write("src/a.c", '#include "../inc/begin.h"\n#include "../inc/typo.h"\n#include "../inc/end.h"\n')
    write("src/deep/b.cpp", '#include "../../inc/typo.h"\n')
    write("inc/typo.h", TYPO)
    write("inc/begin.h", "#pragma omp begin declare variant match(device={kind(gpu)})\n")
    write("inc/end.h", "#pragma omp end declare variant\n")
    write("inc/alone.h", "#ifndef __cplusplus\n#error C++ only\n#endif\nnamespace n {}\n", CONFLICT)
    write(".hidden/c.c", TYPO)
    write("notes.txt", TYPO)
    assert any_lint.places() == ["conflicting-definition inc/alone.h:9", "unknown-trait inc/typo.h:1"]


def test_both_forms_of_database_with_launchers_and_duplicates(any_lint):
    project = any_lint.project
    project.write("my inc/port.h", TYPO)
    for name in "abcd":
        project.write(f"{name}.c", "#if PORTED == 2\n#include <port.h>\n#endif\n#ifndef PORTED\n#error\n#endif\n")
    project.write("build/flags.rsp", "'-I../my inc' -DPORTED=2")
    flags = ["-fopenmp", "-I../my inc", "-DPORTED=2", "-Werror", "-MD", "-MF", "x.d", "-c"]
    database(
        project,
        {"file": "../a.c", "command": "ccache gcc -fopenmp '-I../my inc' -DPORTED=\"2\" -c ../a.c -o a.o"},
        {
            "file": str(project / "b.c"),
            "arguments": ["env", "X=1", BIN.as_posix() + "/omppd", "wrap", "cc", *flags, "../b.c"],
        },
        {"file": "../b.c", "arguments": ["distcc", "cc", *flags, "../b.c", "-o", "again.o"]},
        {"file": "../c.c", "command": "omppdcc -fopenmp @flags.rsp -c ../c.c"},
        {"file": "../d.c", "command": "cc -c ../d.c"},
        {"file": "../e.f90", "command": "gfortran -fopenmp -c ../e.f90"},
    )
    before = sorted(project.folder.rglob("*"))
    report = any_lint.report("-p", "build", status=1)
    assert [(found["file"], found["line"]) for found in report["findings"]] == [("my inc/port.h", 1)]
    assert report["units"] == 3
    assert sorted(project.folder.rglob("*")) == before
    assert any_lint.report("-p", "build", "a.c")["units"] == 1


def test_a_header_gets_the_flags_of_the_nearest_unit(lint):
    lint.project.write("lib/a.c", "int a;\n")
    lint.project.write("lib/port.h", "#ifdef PORTED\n", TYPO, "#endif\n")
    database(lint.project, {"file": "../lib/a.c", "command": "cc -fopenmp -DPORTED -c ../lib/a.c"})
    assert lint.places("-p", "build", "lib/port.h") == ["unknown-trait lib/port.h:2"]
    assert lint.places("lib/port.h") == []


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", ["nvptx", "amdgcn"]),
        ("--omppd-targets=amdgcn:gfx90a@cpu", ["amdgcn:gfx90a"]),
        ("--omppd-targets=none", []),
        ("-foffload=nvptx-none -foffload-options=nvptx-none=-march=sm_75", ["nvptx:sm_75"]),
        ("-fopenmp-targets=amdgcn-amd-amdhsa", ["amdgcn"]),
        ("--offload-arch=sm_90,gfx942", ["amdgcn:gfx942", "nvptx:sm_90"]),
    ],
)
def test_targets_come_from_the_compile_command(lint, flags, expected):
    lint.project.write("a.c", TYPO)
    database(lint.project, {"file": "../a.c", "command": f"cc -fopenmp {flags} -c ../a.c"})
    host, *devices = lint.report("-p", "build")["findings"][0]["targets"]
    assert host == "host" and len(devices) == len(expected)
    assert all(map(str.startswith, devices, expected))


def test_own_trait_files_hold_in_every_directory(any_lint):
    project = any_lint.project
    project.write("traits/board.yaml", "kind: [nohost, fpga]\narch: [acme1]\n")
    project.write("a.c", region("device={kind(fpga)}", "#define W 1"), region("device={arch(acme1)}", "#define W 2"))
    database(project, {"file": "../a.c", "command": "cc -fopenmp -c ../a.c"})
    for options in (["--targets", "./traits/board.yaml"], ["--selectors", "traits", "--targets", "board"]):
        assert any_lint.places("-p", "build", *options) == ["conflicting-definition a.c:5"]


def test_a_broken_unit_is_reported_and_stops_nothing(any_lint):
    write = any_lint.project.write
    write("a.c", '#include "absent.h"\n', TYPO)
    write("b.c", CONFLICT, region("device={arch(amdgcn)}", "#error not ported"))
    write("c.c", TYPO)
    completed = any_lint.run("a.c", "b.c", "gone.c", "c.c", status=2)
    assert "b.c:5:9: error" in completed.stdout and "c.c:1:" in completed.stdout
    for part in ("absent.h", "not ported", "in the pass for amdgcn", "gone.c does not exist", "could not check b.c"):
        assert part in completed.stderr


def test_a_region_behind_a_computed_include_or_a_variable_is_found(lint):
    lint.project.write("inc/port.h", TYPO)
    lint.project.write("a.c", '#define PORT "inc/port.h"\n#include PORT\n')
    lint.project.write("b.c", "#include <port.h>\n")
    assert lint.places("a.c") == lint.places("--no-compiler", "a.c") == ["unknown-trait inc/port.h:1"]
    assert lint.places("b.c", CPATH="inc") == lint.places("-Iinc", "b.c") == ["unknown-trait inc/port.h:1"]
    assert lint.places("b.c", "--", "-isystem", "inc") == []


def test_files_as_people_save_them(any_lint):
    text = "/* caf\xe9 */\n" + CONFLICT
    any_lint.project.write("sp ace%#.c", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode("latin-1"))
    assert any_lint.places("sp ace%#.c") == ["conflicting-definition sp ace%#.c:6"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("[{", "is not JSON"),
        ("{}", "must hold a list"),
        ("[]", "no C or C++ file"),
        ('[{"file": "a.c"}]', "entry 1"),
        ('[{"file": "a.c", "directory": ".", "command": "cc \'a.c"}]', "cannot be split"),
        ('[{"file": "a.c", "directory": "gone", "command": "cc a.c"}]', "does not exist"),
        ('[{"file": "a.c", "directory": ".", "arguments": ["cc", 3]}]', "list of 'arguments'"),
        ('[{"file": "a.c", "directory": ".", "command": "no-such-cc a.c"}]', "--no-compiler"),
    ],
)
def test_a_bad_database_is_refused(lint, content, said):
    lint.project.write("a.c", TYPO)
    lint.project.write("compile_commands.json", content)
    assert said in lint.run("-p", ".", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--targets", "nvtpx", "a.c"], "did you mean 'nvptx'"),
        (["--allow", "unknown-trade", "a.c"], "did you mean 'unknown-trait'"),
        (["-p", "nowhere"], "CMAKE_EXPORT_COMPILE_COMMANDS"),
        (["notes.txt"], "cannot tell whether notes.txt is C or C++"),
        (["fake.o"], "fake.o is not an object"),
    ],
)
def test_a_bad_command_line_is_refused(lint, arguments, said):
    for name in ("a.c", "notes.txt", "fake.o"):
        lint.project.write(name, TYPO)
    assert said in lint.run(*arguments, status=2).stderr


def start(project, *arguments, **options):
    return subprocess.Popen([BIN / "omppd", "lint", *arguments], cwd=project.folder, **options)


def test_a_terminal_gets_a_progress_bar_and_colour(gcc):
    for name in "abc":
        gcc.write(f"{name}.c", TYPO)
    terminal, its_end = pty.openpty()
    variables = {**gcc.environment, "TERM": "xterm", "NO_COLOR": ""}
    process = start(gcc, "--no-compiler", "a.c", "b.c", "c.c", stdout=its_end, stderr=its_end, env=variables)
    assert process.wait(120) == 1
    shown = os.read(terminal, 1 << 16).decode()
    os.close(terminal)
    os.close(its_end)
    assert "3/3" in shown and "\x1b[35m" in shown


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(gcc, number):
    for unit in range(200):
        gcc.write(f"u{unit}.c", TYPO)
    (gcc / "tmp").mkdir()
    variables = {**gcc.environment, "TMPDIR": str(gcc / "tmp")}
    # Tests that run in a shell's background inherit an ignored SIGINT.
    default = lambda: signal.signal(number, signal.SIG_DFL)  # noqa: E731
    pipes = {"stderr": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = start(gcc, **pipes, env=variables, start_new_session=True, preexec_fn=default)
    while not any((gcc / "tmp").iterdir()) and process.poll() is None:
        time.sleep(0.005)
    # A terminal interrupts the whole group; a supervisor ends the one process that it started.
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    assert b"Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == -number
    assert list((gcc / "tmp").iterdir()) == []


def calls_of_the_compiler(lint, source):
    """The stage of each call that read a source."""
    lint.project.write("spy", '#!/bin/sh\necho " $* " >> "$0.log"\nexec gcc "$@"\n')
    (lint.project / "spy").chmod(0o755)
    (lint.project / "spy.log").write_text("")
    lint.project.write("a.cpp", "#include <cmath>\n", source)
    lint.run("--compiler=./spy", "a.cpp")
    calls = [call for call in (lint.project / "spy.log").read_text().splitlines() if " -fopenmp " in call]
    return ["-E" if " -E " in call else "-c" for call in calls]


def test_only_the_work_that_can_find_something_is_done(lint):
    kernel = "void run(real *x) {\n#pragma omp target parallel map(x[0:1]) num_threads(N)\n*x = f(N);\n}\n"
    plain = "#define N 1\ntypedef float real;\nint f(int);\n"
    assert calls_of_the_compiler(lint, plain + kernel) == ["-E"]
    pair = region("device={kind(nohost)}", "#undef N\n#define N 2\nint f(int x) { return x; }")
    assert calls_of_the_compiler(lint, plain + pair + kernel) == ["-E", "-E"]
    types = "#define N 1\nint f(int);\n" + per_target("#define T float", "#define T double") + "typedef T real;\n"
    assert "-c" in calls_of_the_compiler(lint, types + kernel)


def test_a_build_made_with_the_cmake_hook_gives_its_targets_and_flags(gcc):
    gcc.write("traits/board.yaml", "kind: [nohost, gpu]\narch: [nvptx]\n")
    gcc.write("lib/a.c", CONFLICT, TYPO)
    gcc.write("lib/CMakeLists.txt", "add_library(a a.c)\ntarget_compile_options(a PRIVATE -fopenmp)\n")
    gcc.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_subdirectory(lib)\n")
    hook = gcc.run("omppd", "cmake-toolchain").stdout.strip()
    flags = f"-DOMPPD_FLAGS=--omppd-allow=unknown-trait;--omppd-selectors={gcc / 'traits'}"
    targets = "-DOMPPD_TARGETS=board@cpu;amdgcn:gfx90a"
    gcc.run("cmake", "-B", "build", "--toolchain", hook, targets, flags, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    (finding,) = json.loads(gcc.run("omppd", "lint", "--format=json", "-p", "build", status=1).stdout)["findings"]
    assert (finding["rule"], finding["targets"]) == ("conflicting-definition", ["board"])
    assert "a.c, for host, board, amdgcn:gfx90a\n" in gcc.run("omppd", "explain", "-p", "build", "lib/a.c").stdout
    gcc.run("omppd", "lint", "--targets=amdgcn", "-p", "build")
