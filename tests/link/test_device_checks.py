"""The embedded device stops at the mistakes that would crash a GPU, and at no right program."""

import re
import signal
import subprocess
from pathlib import Path

import pytest

from project import FIXTURES, ROOT
from waiting import wait_until

CPU, SANITIZE = "--omppd-targets=cpu", "--omppd-sanitize"
FOLDER = FIXTURES / "device"
FOLLOWS_A_POINTER = """
    #include <stdio.h>
    int follow(int *pointer) {
      struct { int *pointer; } holder = {pointer};
      int seen;
      #pragma omp target map(to: holder) map(from: seen)
      seen = *holder.pointer;
      return seen;
    }
    """
CALLS_IT = 'int main(void) { int five = 5; printf("%d", follow(&five)); }\n'


def build(project, name, *flags):
    project.write(name, (FOLDER / name).read_bytes())
    project.cc(CPU, *flags, name, "-lm", "-o", "program")


def mistakes(name):
    """Each one's line and the words of its report, by name: those that always stop, and then the rest."""
    found = [{}]
    for number, line in enumerate((FOLDER / name).read_text().splitlines(), 1):
        if line.startswith("/* Only --omppd-sanitize"):
            found.append({})
        if marked := re.search(r"; /\* (\w+): (.*) \*/$", line):
            found[-1][marked[1]] = (f"{name}:{number}: ", marked[2].split(" | "))
    return found


def wrong_reports(project, expected):
    wrong = {}
    for name, (place, words) in expected.items():
        ran = project.run("./program", name, status=None)
        is_right = ran.stderr.startswith(place) and all(word in ran.stderr for word in words)
        if not is_right or (ran.returncode, ran.stdout) != (int("warning:" not in words), "before\n"):
            wrong[name] = ran.stderr
    return wrong


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_faults_are_named(project, level):
    always, sanitized = mistakes("faults.c")
    build(project, "faults.c", "-g", level, *([SANITIZE] if level == "-O2" else []))
    assert len(always) == 16 and wrong_reports(project, always) == {}
    if level == "-O2":
        assert len(sanitized) == 15 and wrong_reports(project, sanitized) == {}
    else:
        assert project.run("./program", "unwritten").stderr == ""


def test_faults_of_cxx(project):
    build(project, "faults.cpp", "-g", "-O1")
    (always,) = mistakes("faults.cpp")
    assert len(always) == 3 and wrong_reports(project, always) == {}


def test_a_report_names_the_header(project):
    project.write(
        "fill.h",
        """
        template <class T> void fill(T *cells, int count) {
          #pragma omp target map(cells[0:count])
          for (int i = 0; i <= count; i++) cells[i] = 1;
        }
        """,
    )
    project.write(
        "a.cpp",
        """
        #include "fill.h"
        #include <omp.h>
        int main(int count, char **words) {
          double cells[8];
          if (count == 1) fill(cells, 5);
          return omp_target_memcpy(omp_target_alloc(64, 0), cells, 64, 0, 0, omp_get_initial_device(), 0);
        }
        """,
    )
    project.cc(CPU, "-g", "a.cpp", "-o", "program")
    assert project.run("./program", status=1).stderr.startswith("fill.h:3: error: a kernel writes past the end")
    assert project.run("./program", "swapped", status=1).stderr.startswith("a.cpp:6: error: a copy was given")


OVERRUNS = """
    #include <omp.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int count, char **words) {
      double *cells = calloc(100, sizeof *cells);
      if (count == 2) return *(volatile int *)omp_target_alloc(4, 0);
      #pragma omp target teams distribute parallel for map(cells[0:100])
      for (int i = 0; i < 100 + count; i++)
        cells[i] += 2;
    }
    """


@pytest.mark.parametrize(
    "flags", [["-g"], ["-gdwarf-4"], ["-g", "-ffunction-sections", "-Wl,--gc-sections"]], ids=" ".join
)
def test_a_report_has_no_line_of_code_that_the_linker_dropped(project, flags):
    calls = "".join(f'printf("%d", {number});\n' for number in range(2000))
    project.write("a.c", OVERRUNS, f"void long_and_unused(void) {{\n{calls}}}\n")
    project.cc(CPU, *flags, "a.c", "-o", "program")
    assert project.run("./program", status=1).stderr.startswith("a.c:9: error: a kernel reads past the end")
    assert project.run("./program", "host", status=1).stderr.startswith("a.c:6: error: the host reads device memory")


def test_an_access_that_has_lost_its_line_is_still_placed(project):
    project.write("a.c", OVERRUNS)
    project.cc(CPU, "-g", "-O2", "a.c", "-o", "program")
    assert re.search(r"^a.c:9: (error|note: the code just after it)", project.run("./program", status=1).stderr, re.M)


def test_the_remedy_for_a_lost_result_suits_enter_data(project):
    project.write(
        "a.c",
        """
        int main(void) {
          int answer[1] = {0};
          #pragma omp target enter data map(to: answer)
          #pragma omp target
          answer[0] = 42;
          #pragma omp target exit data map(delete: answer)
          return answer[0];
        }
        """,
    )
    project.cc(CPU, SANITIZE, "a.c", "-o", "program")
    assert "unmap it with 'from'" in project.run("./program").stderr


def test_a_signal_handler_may_interrupt_the_checks(project):
    project.write(
        "a.c",
        """
        #include <signal.h>
        #include <sys/time.h>
        static volatile sig_atomic_t ticks;
        static void tick(int number) { ticks++; }
        int main(void) {
          sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick, .sa_flags = SA_RESTART}, 0);
          setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, 0);
          static int cells[4096];
          for (int step = 0; step < 300; step++)
            #pragma omp target map(cells)
            cells[0]++;
          return cells[0] != 300 || !ticks;
        }
        """,
    )
    project.cc(CPU, SANITIZE, "a.c", "-o", "program")
    assert project.run("timeout", "60", "./program").stderr == ""


def test_without_debug_information_the_kernel_is_named(project):
    project.write("a.c", FOLLOWS_A_POINTER, CALLS_IT)
    project.cc(CPU, "-O2", "a.c", "-o", "program")
    # Without address randomisation the two processes must still have different stacks.
    for command in (["./program"], ["setarch", "-R", "./program"]):
        assert "a.c:5: note: in the kernel of 'follow'" in project.run(*command, status=1).stderr
    # Nor may the device's stack grow into the program's, which lies below it in every other run.
    assert project.run("bash", "-c", "ulimit -s hard; for _ in {1..10}; do ./program; done", status=1).stdout == ""


@pytest.mark.parametrize("flags", [["-O2"], ["-O2", "-DALIGNED", SANITIZE], [SANITIZE]], ids=" ".join)
def test_right_programs_are_quiet(project, flags):
    build(project, "sound.c", *flags)
    ran = project.run("./program", *(["with many blocks"] if flags == ["-O2"] else []))
    assert (ran.stdout, ran.stderr) == ("ok\n", "")


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_device_follows_the_program_and_ends_with_it(project):
    build(project, "process.c", "-g", "-pthread")

    def run(name, status):
        ran = project.run("./program", name, status=status)
        device, _, printed = ran.stdout.partition("\n")
        wait_until(lambda: not is_running(device))
        return printed, ran.stderr

    assert run("print", 0) == ("host device 0 host device 1 ", "")
    assert (project / "redirected").read_text() == "followed"
    assert run("close", 0) == ("101", "")
    assert run("exit", 7) == ("last words", "")
    assert run("interrupt", 9) == ("", "")
    assert run("kill", -signal.SIGKILL) == run("crash", -signal.SIGSEGV) == run("handler", 42) == ("", "")
    assert re.match(r"process.c:\d+: error: a kernel was stopped by the signal", run("abort", -signal.SIGABRT)[1])
    assert "the embedded device's process has ended" in run("lose", 1)[1]
    childs_device, *steps = run("fork", 0)[0].split()
    assert steps == ["202", "303", "202"]
    wait_until(lambda: not is_running(childs_device))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([project / "program", "execute"], env=project.environment, **pipes) as shell:
        device = int(shell.stdout.readline())
        wait_until(lambda: not is_running(device))
    for blocks in (10, 2000):
        assert "(ulimit -f)" in project.run("sh", "-c", f"ulimit -f {blocks}; ./program print", status=1).stderr


def test_limits_of_the_process_bound_the_devices_memory(project):
    project.write(
        "a.c",
        """
        #include <omp.h>
        #include <stdlib.h>
        int main(int count, char **words) {
          #pragma omp target teams
          ;
          return !omp_target_alloc((size_t)atoi(words[1]) << 20, 0);
        }
        """,
    )
    project.cc(CPU, "a.c", "-o", "program")
    for limit in ("-f 500000", "-v 2000000"):
        assert project.run("bash", "-c", f"ulimit {limit}; ./program 300").stderr == ""
        assert f"(ulimit {limit[:2]})" in project.run("bash", "-c", f"ulimit {limit}; ./program 600", status=1).stderr


def test_small_kernels_keep_their_teams_and_threads(project):
    build(project, "small.c", "-O2")
    assert project.run("./program", OMP_NUM_THREADS=3, OMP_NUM_TEAMS_DEV=1, OMP_STACKSIZE="16M").stdout == "ok\n"
    assert project.run("./program", OMP_STACKSIZE="16M").stdout == "ok\n"
    build(project, "small.c", "-O2", "-DROUNDS")
    assert project.run("./program", OMP_NUM_THREADS=2, OMP_STACKSIZE="16M").stdout == "ok\n"


def test_variables_keep_the_alignment_that_they_ask_for(project):
    build(project, "aligned.c", "-O2")
    assert project.run("./program").stdout == "ok\n"


@pytest.mark.parametrize("declared", ["_Alignas(16) float a[5]", "static _Alignas(64) float a[5]"])
def test_one_aligned_variable_is_enough(project, declared):
    kernel = "#pragma omp target map(a, rest)\nrest = (unsigned long)a;\n"
    end = "return rest % __alignof__(a);\n}\n"
    project.write("a.c", f"int main(void) {{\n{declared} = {{0}};\nunsigned long rest;\n{kernel}", end)
    assert project.result(CPU, "a.c") == ""


@pytest.mark.parametrize("flags", [["-O2"], ["-g", "-DDIFFERS", SANITIZE]], ids=" ".join)
def test_a_lambda_shares_a_kernels_private_variables(clang, flags):
    build(clang, "captures.cpp", *flags)
    ran = clang.run("./program")
    assert (ran.stdout, ran.stderr) == ("ok\n", "")


def test_a_lambda_that_captures_by_reference_works_as_on_a_gpu(project):
    # GCC maps a captured pointer as it is, for a GPU too.
    name = "pointer" if "clang" in project.compiler.c else "other"
    project.write(
        "a.cpp",
        """
        #include <cstdio>
        int main() {
          int cells[2] = {}, other[2] = {}, *pointer = other, factor = 3;
          auto fill = [&](int i) { cells[i] = factor, NAME[i] = factor + i; };
          #pragma omp target teams distribute parallel for map(cells, NAME[0:2])
          for (int i = 0; i < 2; i++) fill(i);
          std::printf("%d %d", cells[1], other[1]);
        }
        """,
    )
    assert project.result(CPU, SANITIZE, f"-DNAME={name}", "a.cpp") == "3 4"


def test_a_lambda_may_hold_a_copy_of_its_object(project):
    source = """
        #include <cstdio>
        template <class F> double run(F f) {
          double found;
          #pragma omp target map(from: found)
          found = f();
          return found;
        }
        struct Line { double slope, start; double at(int x) { return run([*this, x] { return slope * x + start; }); } };
        int main() { std::printf("%g", Line{2, 1}.at(3)); }
        """
    assert project.result(CPU, "-std=c++17", project.write("a.cpp", source)) == "7"


def test_lambdas_that_clang_would_number_differently_run_their_own_kernels(clang):
    clang.write("all.h", "#include <stdio.h>\n")
    clang.write(
        "a.cpp",
        """
        template <class Body> int run(Body body) {
          int result;
          #pragma omp target map(from: result)
          result = body();
          return result;
        }
        int main() {
          auto one = [] { return 1; };
          auto two = [] { return 2; };
          auto three = [] { return 3; };
          int direct;
          #pragma omp target map(from: direct)
          direct = DIRECT();
          int first = run(one), second = run(two);
          printf("%d %d %d", first, second, direct);
        }
        """,
    )
    assert clang.result(CPU, "-DDIRECT=two", "-include", "all.h", "a.cpp") == "1 2 2"
    assert clang.result(CPU, "-DDIRECT=three", "-include", "all.h", "a.cpp") == "1 2 3"
    # With a pass for each target.
    region = "#pragma omp begin declare variant match(device={kind(nohost)})\n#define TWO 2\n"
    clang.write("differs.h", region, "#pragma omp end declare variant\n#ifndef TWO\n#define TWO 0\n#endif\n")
    clang.write("b.cpp", '#include "differs.h"\n', (clang / "a.cpp").read_text().replace("return 2", "return TWO"))
    assert clang.result(CPU, "-DDIRECT=two", "-include", "all.h", "b.cpp") == "1 2 2"
    # A lambda's parameters are part of its name.
    typed = (clang / "b.cpp").read_text().replace("[] {", "[](char (*)[TWO + 1] = 0) {", 2)
    assert clang.result(CPU, "-DDIRECT=two", "-include", "all.h", clang.write("typed.cpp", typed)) == "1 2 2"
    clang.cc(CPU, "-x", "c++-header", "all.h", "-o", "all.pch")
    assert clang.result(CPU, "-DDIRECT=two", "-include-pch", "all.pch", "a.cpp") == "1 2 2"
    unnamed = r"struct { int operator()() { return \2; } } \1;"
    clang.write("c.cpp", re.sub(r"auto (\w+) = .*(\d); };", unnamed, (clang / "a.cpp").read_text()))
    assert "two types that have no name" in clang.refusal(CPU, "-DDIRECT=two", "-include", "all.h", "c.cpp")


def test_unified_memory_in_a_trait_file(project):
    project.write("apu.yaml", "kind: [nohost, gpu]\nunified_memory: true\n")
    bare = "int bare(int *pointer) {\n#pragma omp target\n++*pointer;\nreturn *pointer;\n}\n"
    project.write("a.c", FOLLOWS_A_POINTER, bare, CALLS_IT.replace("follow(&five)", "bare(&five) + follow(&five) * 0"))
    project.cc("--omppd-targets=./apu.yaml@cpu", SANITIZE, "-c", "a.c")
    assert project.result("a.o") == "6"


def test_a_library_that_is_loaded_later_is_checked_too(project):
    project.write("lib.c", FOLLOWS_A_POINTER)
    project.write(
        "a.c",
        """
        #include <dlfcn.h>
        int main(void) {
          int five = 5;
          ((int (*)(int *))dlsym(dlopen("./lib.so", RTLD_NOW), "follow"))(&five);
        }
        """,
    )
    project.cc(CPU, "-g", "-shared", "-fPIC", "lib.c", "-o", "lib.so")
    project.run(project.compiler.c, "a.c", "-o", "program")
    assert project.run("./program", status=1).stderr.startswith("lib.c:6: error: a kernel reads host memory")


def test_a_debugger_stops_in_a_kernel(project):
    project.write("a.c", FOLLOWS_A_POINTER, CALLS_IT)
    project.cc(CPU, "-g", "a.c", "-o", "program")
    script = ["set breakpoint pending on", "break a.c:6", "run", "info symbol $pc"]
    debugger = ["gdb", "-nx", "-batch", *(word for line in script for word in ("-ex", line)), "./program"]
    assert re.search(r"hit Breakpoint.*a.c:6\n(?s:.*) in section .text of /proc/", project.run(*debugger).stdout)
    checked = project.run("gdb", "-nx", "-batch", "-ex", "run", "./program", OMPPD_DEVICE_PROCESS=1)
    assert "a.c:6: error: a kernel reads host memory" in checked.stderr


def test_address_sanitizer_watches_a_kernels_own_memory(project):
    overrun = "{ int pair[2] = {3, 4}, *volatile first = pair; seen = first[count]; }"
    project.write(
        "a.c", f"int main(int count, char **words) {{\nint seen;\n#pragma omp target map(seen)\n{overrun}\n}}"
    )
    project.cc(CPU, "-g", "-fsanitize=address", "a.c", "-o", "program")
    assert project.run("./program").stderr == ""
    assert "stack-buffer-overflow" in project.run("./program", "overrun", status=1).stderr
    assert "cannot be combined" in project.refusal(CPU, SANITIZE, "-fsanitize=address", "a.c")


def test_sanitize_in_a_build_with_no_kernel_or_no_embedded_device(project):
    project.write("a.c", "int value;\nint main(void) { return value++; }\n")
    project.cc(CPU, SANITIZE, "-c", "a.c")
    assert project.result(CPU, SANITIZE, "a.o") == project.result(SANITIZE, "a.o") == ""
    assert project.result("--omppd-targets=none", SANITIZE, "a.c") == ""


def test_openacc_is_checked_too(gcc):
    gcc.write(
        "a.c",
        """
        int main(int count, char **words) {
          int first[5] = {0}, second[5], *pointer = first, sum = 0;
          #pragma acc enter data copyin(pointer[0:5])
          #pragma acc parallel loop copyout(second) reduction(+: sum) present(pointer[0:5])
          for (int i = 0; i < 4 + count; i++) sum += count > 2 ? second[i] : pointer[i];
          return sum;
        }
        """,
    )
    gcc.cc(CPU, SANITIZE, "-fopenacc", "-g", "a.c", "-o", "program")
    assert gcc.run("./program").stderr == ""
    overrun, unwritten = (gcc.run("./program", *words, status=1).stderr for words in ("a", "ab"))
    assert overrun.startswith("a.c:5: error: a kernel reads past the end") and "copyin(pointer[...])" in overrun
    assert unwritten.startswith("a.c:5: error: a kernel reads 'second'") and "map it with 'copy'" in unwritten


def test_clang_leaves_no_image_in_the_temporary_folder(clang):
    listing = 'int main(void) {\n#pragma omp target\n;\nreturn system("grep tmpfile /proc/$PPID/maps");\n}\n'
    clang.write("a.c", "#include <stdlib.h>\n", listing)
    assert clang.result(CPU, "a.c").endswith("(deleted)")


def test_the_manual_shows_real_reports(gcc):
    page = (ROOT / "docs" / "embedded-device.md").read_text()
    examples = re.findall(r"^```c(pp)?\n(.*?)^```\n\n```console\n\$ (.*?)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert len(examples) >= 10
    for cxx, source, command, report in examples:
        gcc.write(f"a.c{cxx}", source)
        said = gcc.run("bash", "-c", command, status=None).stderr
        assert re.sub(r"0x[0-9a-f]+", "0x…", said) == report


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_loop_bound_may_be_computed_on_the_device(project, level):
    build(project, "bounds.c", "-g", level, SANITIZE)
    ran = project.run("./program")
    assert (ran.stdout, ran.stderr) == ("5 4 0\n", "")
    lines = (FOLDER / "bounds.c").read_text().splitlines()
    for name in ("before", "stored", "after"):
        number = next(number for number, line in enumerate(lines, 1) if line.endswith(f"/* {name} */"))
        report = project.run("./program", name, status=1).stderr
        assert report.startswith(f"bounds.c:{number}: error: the host reads a stale copy of 'n'")


def test_a_kernel_may_set_the_pointers_of_a_deep_copy(project):
    source = """
        #include <stdio.h>
        int main(void) {
          double cells[2] = {0}, *own = cells;
          struct { double *cells; } grid = {cells};
          #pragma omp target enter data map(to: grid, own[0:2])
          #pragma omp target
          grid.cells = own;
          own = grid.cells;
          #pragma omp target
          grid.cells[1] = 3;
          #pragma omp target exit data map(from: own[0:2])
          printf("%g", cells[1]);
        }
        """
    project.cc(CPU, SANITIZE, project.write("a.c", source), "-o", "program")
    ran = project.run("./program")
    assert (ran.stdout, ran.stderr) == ("3", "")


def test_copies_may_differ_on_purpose(project):
    build(project, "differing.c", "-g", "-O2", SANITIZE)
    for listed, refused in [("", "buffer"), ("buf,buffers,step", "buffer"), ("buffer", "step")]:
        report = project.run("./program", status=1, OMPPD_COPIES_DIFFER=listed).stderr
        assert f"if the copies differ on purpose, add '{refused}' to OMPPD_COPIES_DIFFER" in report
    for listed in ("step,buffer", "*"):
        ran = project.run("./program", OMPPD_COPIES_DIFFER=listed)
        assert (ran.stdout, ran.stderr) == ("3 3 3\n", "")
    race = project.run("./program", "race", status=1, OMPPD_COPIES_DIFFER="*").stderr
    assert "a race between teams" in race and "compile with -g" not in race
    assert race.startswith("differing.c:") or "with -O0" in race
