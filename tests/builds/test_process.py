"""omppd as a process: signals, the jobserver, colour, recursion, and what may go wrong around it."""

import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from project import BIN, CLANG, GCC, NVPTX, installed, per_target, region
from waiting import wait_until


def script(project, name, body):
    project.write(name, f"#!/bin/sh\n{body}\n")
    (project / name).chmod(0o755)
    return project / name


def start(project, *command, **options):
    environment = {name: str(value) for name, value in project.environment.items()}
    options = {"stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen(command, cwd=project.folder, env=environment, **options)


@pytest.fixture(autouse=True)
def nothing_is_left(request):
    (name,) = {"project", "gcc"} & set(request.fixturenames)
    project = request.getfixturevalue(name)
    (project / "tmp").mkdir()
    project.environment["TMPDIR"] = project / "tmp"
    yield
    assert [*(project / "tmp").iterdir(), *project.folder.glob(".omppd-*")] == []


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def test_a_signal_ends_omppd_and_all_below_it(gcc, number):
    gcc.write("a.c", "int x;\n")
    slow = script(gcc, "slow", 'case "$1" in *as) echo half >a.o; sleep 300 & echo $! >pid; wait;; esac; exec "$@"')
    default = lambda: signal.signal(number, signal.SIG_DFL)  # noqa: E731
    with start(gcc, "omppdcc", "-fopenmp", "-wrapper", slow, "-c", "a.c", preexec_fn=default) as omppd:
        sleeper = wait_until(lambda: (gcc / "pid").exists() and (gcc / "pid").read_text().strip())
        omppd.send_signal(number)
        assert (omppd.wait(), omppd.stderr.read()) == (-number, "")
    assert not is_running(sleeper)
    assert not (gcc / "a.o").exists()


def test_whichever_run_of_the_compiler_is_killed_no_output_is_left(sample):
    real = shutil.which(sample.compiler.c)
    count = 'n=0; until mkdir runs/$n 2>/dev/null; do n=$((n + 1)); done; [ $n = "$VICTIM" ] && kill -KILL $$'
    compiler = script(sample, "compiler", f'{count}\nexec {real} "$@"')

    def build(victim):
        shutil.rmtree(sample / "runs", ignore_errors=True)
        (sample / "runs").mkdir()
        (sample / "report.o").unlink(missing_ok=True)
        return sample.cc(f"--omppd-compiler={compiler}", NVPTX, "-c", "report.c", status=None, VICTIM=victim)

    assert build("none").returncode == build("none").returncode == 0
    runs, wanted = len(list((sample / "runs").iterdir())), (sample / "report.o").read_bytes()
    assert runs > 3
    for victim in range(runs):
        completed = build(victim)
        if completed.returncode:
            assert "was ended by signal 9" in completed.stderr
            assert not (sample / "report.o").exists()
        else:
            assert (sample / "report.o").read_bytes() == wanted
    assert build("none").returncode == 0
    assert (sample / "report.o").read_bytes() == wanted


def test_a_killed_drivers_children_are_stopped(gcc):
    gcc.write("a.c", "int x;\n")
    orphan = script(gcc, "orphan", 'echo $$ >pid; kill -KILL $PPID; sleep 300; exec "$@"')
    gcc.cc("-wrapper", orphan, "-c", "a.c", status=-signal.SIGKILL)
    assert not is_running((gcc / "pid").read_text().strip())


def test_a_write_that_fails_is_an_error_with_no_output(sample):
    sample.cc(NVPTX, "-c", "report.c")
    assert "No space left" in sample.cc(NVPTX, "-c", "report.c", "-o", "/dev/full", status=1).stderr
    assert "cannot write absent/x.o" in sample.cc(NVPTX, "-c", "report.c", "-o", "absent/x.o", status=1).stderr
    assert "absent/x.d" in sample.refusal(NVPTX, "-c", "report.c", "-MD", "-MF", "absent/x.d")
    small_files = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))  # noqa: E731
    with start(sample, *sample.driver(), "-fopenmp", NVPTX, "-c", "report.c", preexec_fn=small_files) as omppd:
        assert "error" in (messages := omppd.stderr.read())
        assert "Traceback" not in messages
        assert omppd.wait() != 0
    assert not (sample / "report.o").exists()


def test_a_damaged_or_unusable_cache_costs_only_time(gcc):
    gcc.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    gcc.cc(NVPTX, "-c", "a.c", XDG_CACHE_HOME=gcc / "cache")
    wanted = (gcc / "a.o").read_bytes()
    for entry in (gcc / "cache/omppd").iterdir():
        entry.write_bytes(entry.read_bytes()[:-3])
    for cache in (gcc / "cache", gcc / "a.c"):
        assert gcc.cc(NVPTX, "-c", "a.c", XDG_CACHE_HOME=cache).stderr == ""
        assert (gcc / "a.o").read_bytes() == wanted


def test_a_removed_tool_is_named(gcc):
    gcc.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    (gcc / "bin").mkdir()
    for tool in ("gcc", "as", "objcopy"):
        (gcc / "bin" / tool).symlink_to(shutil.which(tool))
    gcc.environment["PATH"] = f"{BIN}:{gcc / 'bin'}"
    gcc.cc(NVPTX, "-c", "a.c")
    for tool in ("objcopy", "as", "gcc"):
        (gcc / "bin" / tool).unlink()
        assert f"'{tool}'" in gcc.refusal(NVPTX, "-c", "a.c")


@pytest.mark.parametrize("edited", ["gpu/width.h", "report.c"])
def test_a_source_saved_in_mid_compile_is_compiled_again(sample, edited):
    """The compiler's stand-in saves the file once the compiler has read the old one."""
    sample.write("gpu/width.h.new", "#define WIDTH 256\n")
    sample.write("report.c.new", (sample / "report.c").read_text().replace("(WIDTH)", "(WIDTH == 16 ? 16 : 256)"))
    if edited == "report.c":
        sample.write("report.c", "void report(void) {}\n")
    save = f'case "$*" in *__NVPTX__*report.c*|*"-c report.c"*) [ -e {edited}.new ] && mv {edited}.new {edited};; esac'
    compiler = script(sample, "compiler", f'{sample.compiler.c} "$@" || exit\n{save}\nexit 0')
    sample.cc(f"--omppd-compiler={compiler}", NVPTX, "-c", "report.c")
    assert sample.result("main.c", "report.o") == "16 256"


def test_a_source_that_keeps_changing_is_refused(gcc):
    gcc.write("a.c", "int x;\n")
    compiler = script(gcc, "compiler", 'gcc "$@" && echo >>a.c')
    assert "a.c keeps changing" in gcc.refusal(f"--omppd-compiler={compiler}", "-c", "a.c")


def test_builds_side_by_side_share_a_folder_and_a_new_cache(sample):
    sample.environment["XDG_CACHE_HOME"] = sample / "cache"
    builds = [start(sample, *sample.driver(), "-fopenmp", NVPTX, "-MD", "-c", "report.c") for _ in range(4)]
    assert [(build.communicate()[1], build.returncode) for build in builds] == [("", 0)] * 4
    assert sample.result("main.c", "report.o") == "16 128"


@pytest.mark.parametrize(("recipe", "most"), [("+", 2), ("", 1)], ids=["granted", "withheld"])
def test_the_jobserver_bounds_the_children_and_gets_its_tokens_back(gcc, recipe, most):
    for name in "abcd":
        gcc.write(f"{name}.c", f"int {name};\n" + "#error\n" * (name == "d"))
    compiler = script(gcc, "compiler", 'echo + >>log; sleep 0.3; gcc "$@"; status=$?; echo - >>log; exit $status')
    gcc.write("Makefile", f"all:\n\t-{recipe}omppdcc --omppd-compiler={compiler} -fopenmp -c a.c b.c c.c d.c\n")
    completed = gcc.run("make", "-j2")
    running = [0]
    for event in (gcc / "log").read_text().split():
        running.append(running[-1] + (1 if event == "+" else -1))
    # make 4.4 and later grant their named pipe to every recipe.
    is_pipe_named = "fifo" in gcc.run("make", "-j2", "-f-", stdin="all:\n\t@echo $(MAKEFLAGS)\n").stdout
    assert max(running) == (2 if is_pipe_named else most)
    assert "jobserver" not in completed.stderr


def test_a_terminal_gets_colour_unless_the_user_declines(sample):
    sample.write("warns.c", '#include "width.h"\n#warning careful\n')
    sample.write("plain.c", "#warning careful\n")
    sample.environment["TERM"] = "xterm"

    def is_coloured(*arguments):
        ours, theirs = pty.openpty()
        with start(sample, *sample.driver(), "-fopenmp", NVPTX, "-c", *arguments, stderr=theirs) as omppd:
            omppd.wait()
            shown = os.read(ours, 1 << 16).decode()
        os.close(ours)
        os.close(theirs)
        assert "careful" in shown
        return bool(re.search(r"\x1b\[[\d;]+m", shown))

    assert is_coloured("warns.c")
    assert is_coloured("plain.c")
    assert not is_coloured("warns.c", "-fdiagnostics-color=never")


@pytest.mark.parametrize("kind", ["link", "copy", "script"])
def test_installed_as_cc_it_finds_the_real_compiler(gcc, kind):
    gcc.write("a.c", '#include "both.h"\n#ifndef __NVPTX__\n#define __NVPTX__ 0\n#endif\n')
    gcc.write("a.c", (gcc / "a.c").read_text(), "int main(void) { BOTH(__NVPTX__); }\n")
    (gcc / "bin").mkdir()
    if kind == "link":
        (gcc / "bin/cc").symlink_to(BIN / "omppdcc")
    elif kind == "copy":
        shutil.copy(BIN / "omppdcc", gcc / "bin/cc")
    else:
        script(gcc, "bin/cc", 'exec omppdcc "$@"')
    gcc.run("cc", "-fopenmp", NVPTX, "a.c", "-o", "program", PATH=f"{gcc / 'bin'}:{gcc.environment['PATH']}")
    assert gcc.prints() == "0 1"


def test_installed_under_a_compilers_name_it_wraps_that_compiler(project):
    (project / "bin").mkdir()
    (project / "bin" / project.compiler.c).symlink_to(BIN / "omppdcc")
    wrapped = project.run(project.compiler.c, "--version", PATH=f"{project / 'bin'}:{project.environment['PATH']}")
    assert wrapped.stdout == project.run(project.compiler.c, "--version").stdout


def test_a_compiler_that_only_leads_back_is_refused(gcc):
    loop = script(gcc, "loop", f'exec omppdcc --omppd-compiler={gcc / "loop"} "$@"')
    assert "leads back to omppd" in gcc.run(loop, "--version", status=1).stderr


def with_fault(function, body):
    """A command that runs omppdcc with one of its functions replaced."""
    module, _, name = function.rpartition(".")
    code = f"import sys, {module}, omppd.cc\ndef fault(*_):\n {body}\n{function} = fault\n"
    assert hasattr(__import__(module, fromlist=[name]), name)
    return [sys.executable, "-c", code + "omppd.cc.main(sys.argv[1:], ['gcc'])", "-fopenmp", NVPTX]


def test_a_signal_ends_omppd_while_its_threads_compute(gcc):
    for name in "ab":
        gcc.write(f"{name}.c", "int x;\n")
        gcc.write(f"{name}.o", "stale")
    endless = with_fault("omppd.driver.side_by_side._attempt", "open('busy', 'w')\n while True: pass")
    with start(gcc, *endless, "-c", "a.c", "b.c") as omppd:
        wait_until((gcc / "busy").exists)
        omppd.terminate()
        assert (omppd.wait(), omppd.stderr.read()) == (-signal.SIGTERM, "")
    assert len(list(gcc.folder.glob("*.o"))) < 2


@pytest.mark.parametrize("function", ["omppd.driver.side_by_side.start_attempt", "omppd.session.open_session"])
def test_a_bug_gives_a_message_and_no_output(gcc, function):
    gcc.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    for stage in (["-c"], []):
        gcc.write("output", "stale")
        said = gcc.run(*with_fault(function, "raise KeyError"), *stage, "a.c", "-o", "output", status=70).stderr
        assert "this is a bug in omppd" in said
        assert not (gcc / "output").exists()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the lint has no workers on one processor")
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_the_lints_workers_and_their_compilers_end_with_it(gcc, number):
    for name in "ab":
        gcc.write(f"{name}.c", per_target("#define N 128", "#define N 16"))
    compiler = script(
        gcc, "compiler", 'case "$*" in *[ab].c*) echo $$ $PPID >>pids; exec sleep 300;; esac; exec gcc "$@"'
    )
    default = lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)  # noqa: E731
    with start(gcc, "omppd", "lint", "--compiler", compiler, "a.c", "b.c", preexec_fn=default) as lint:
        wait_until(lambda: (gcc / "pids").exists() and len((gcc / "pids").read_text().split()) >= 4)
        lint.send_signal(number)
        # The workers share the pipe, so it ends only when they have.
        assert (lint.stderr.read(), lint.wait()) == ("", -number)
    wait_until(lambda: not any(map(is_running, (gcc / "pids").read_text().split())))


def test_a_failed_question_is_asked_again(gcc):
    gcc.write("a.c", region("device={isa(avx2)}", "#error wide"))
    compiler = script(gcc, "compiler", 'case "$*" in *-mavx2*-dM*) [ -e short ] && exit 1;; esac; exec gcc "$@"')
    gcc.write("short", "")
    assert "wide" not in gcc.refusal(f"--omppd-compiler={compiler}", NVPTX, "-mavx2", "-c", "a.c")
    (gcc / "short").unlink()
    assert "wide" in gcc.refusal(f"--omppd-compiler={compiler}", NVPTX, "-mavx2", "-c", "a.c")


def test_a_wrapper_may_come_to_mean_another_compiler(gcc):
    gcc.write("a.c", region("implementation={vendor(llvm)}", "int llvm;"), "int any;\n")
    wrapper = script(gcc, "mpicc", 'exec "$(cat choice)" "$@"')
    found = {}
    for compiler in (GCC.c, installed(CLANG).c):
        gcc.write("choice", compiler)
        gcc.cc(f"--omppd-compiler={wrapper}", NVPTX, "-c", "a.c")
        fingerprint = gcc.cc(f"--omppd-compiler={wrapper}", "--omppd-fingerprint").stdout
        found[fingerprint] = "B llvm" in gcc.run("nm", "a.o").stdout
    assert list(found.values()) == [False, True]


def test_a_closed_output(gcc):
    gcc.write("a.c", '#include "both.h"\n#warning careful\n', per_target("#define N 128", "#define N 16"))
    gcc.write("a.c", (gcc / "a.c").read_text(), "int main(void) { BOTH(N); }\n")
    for closing in ("<&- >&- 2>&-", "2>/dev/full"):
        gcc.run("sh", "-c", f"omppdcc -fopenmp {NVPTX} a.c -o program {closing}")
        assert gcc.prints() == "16 128"
    for command in (f"omppdcc -fopenmp {NVPTX} -E a.c", "omppd explain --no-compiler a.c", "omppd makefile"):
        for closing, cause in ((">&-", "Bad file descriptor"), (">/dev/full", "No space left on device")):
            assert gcc.run("sh", "-c", f"{command} {closing}", status=1).stderr.endswith(f"omppd: error: {cause}\n")
        reader, writer = os.pipe()
        os.close(reader)
        with start(gcc, *command.split(), stdout=writer) as omppd:
            assert "omppd" not in omppd.stderr.read()
            assert omppd.wait() == -signal.SIGPIPE
        os.close(writer)


def test_a_huge_source_is_refused_unread(gcc):
    with open(gcc / "huge.c", "wb") as file:
        file.truncate(8 << 30)
    gcc.write("a.c", '#include "huge.c"\n')
    commands = ("omppdcc -fopenmp -c huge.c", "omppdcc -fopenmp -c a.c", "omppd lint huge.c", "omppd explain huge.c")
    for command in (*commands, "omppd lint --no-compiler a.c"):
        completed = gcc.run("sh", "-c", f"ulimit -v 2000000; {command}", status=None)
        assert completed.returncode in (1, 2)
        assert "huge.c is larger than the limit of 256 MiB" in completed.stdout + completed.stderr


def test_a_locale_that_is_not_utf8(project):
    project.run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./latin")
    project.environment |= {"LOCPATH": project.folder, "LC_ALL": "latin"}
    folder = "gr\udcf6\udcdfe-\u00e4"
    project.write(f"{folder}/n.h", per_target("#define N 128", "#define N 16"))
    project.write(f"{folder}/a.c", '#include <both.h>\n#include "n.h"\nint main(void) { BOTH(N); }\n')
    assert project.result(NVPTX, "-I.", f"{folder}/a.c") == "16 128"
    assert f"{folder}/n.h" in project.run("omppd", "explain", f"{folder}/a.c", "--", "-I.").stdout


def test_the_limit_on_nested_types(gcc):
    def source(levels):
        types = "".join(f"typedef struct {{ t{level} m; }} t{level + 1};" for level in range(levels))
        kernel = f"void f(t{levels} *v) {{\n#pragma omp target map(v[0:1])\nv->m = v[0].m, v += N;\n}}\n"
        return gcc.write("a.c", f"typedef int t0; {types}\n", per_target("#define N 0", "#define N 1"), kernel)

    gcc.cc(NVPTX, "-c", source(1024))
    said = gcc.refusal(NVPTX, "-c", source(1025))
    assert said.startswith("a.c:9:")
    assert "nests deeper than the limit of 1024 levels" in said
