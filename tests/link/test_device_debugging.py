"""What a user sees of a kernel: in gdb, and in reports about several devices or from deep inside a library."""

import re

import pytest

CPU, SANITIZE = "--omppd-targets=cpu", "--omppd-sanitize"


def test_a_debugger_shows_the_variables_of_kernels_and_lambdas(project):
    project.write(
        "a.cpp",
        """
        int scaled(int *cells, int factor);
        template <class Body> void each(int count, Body body) {
          #pragma omp target teams distribute parallel for num_teams(1) num_threads(1)
          for (int i = 2; i < count; i++)
            body(i);
        }
        int main() {
          int cells[2] = {3, 4};
          for (int step = 7; step < 8; step++) {
            int offset = 10 * step;
            each(3, [=](int index) {
              int sum = index + offset;
              return sum;
            });
          }
          return scaled(cells, 5) != 20;
        }
        """,
    )
    project.write(
        "b.cpp",
        """
        int scaled(int *cells, int factor) {
          if (int result = factor) {
            #pragma omp target map(cells[0:2], result)
            {
              int product = cells[1] * factor;
              result = product;
            }
            return result;
          }
          return 0;
        }
        """,
    )
    project.cc(CPU, "-g", "a.cpp", "b.cpp", "-o", "program")
    script = ["break a.cpp:13", "break b.cpp:6", "break main", "run", "continue", "print sum", "up", "print i"]
    script += ["continue", "print product", "print cells[0]", "continue"]
    shown = project.run(
        "gdb", "-nx", "-batch", *(word for line in script for word in ("-ex", line)), "./program"
    ).stdout
    assert re.findall(r"^\$\d = (.*)", shown, re.M) == ["72", "2", "20", "3"]
    assert "exited normally" in shown


@pytest.mark.parametrize("order", ["turn", "1 - turn"])
def test_the_host_may_read_each_devices_result_in_turn(project, order):
    project.write(
        "a.c",
        f"""
        #include <stdio.h>
        int main(int count, char **words) {{
          int bins[2] = {{0}};
          for (int device = 0; device < 2; device++) {{
            #pragma omp target enter data map(to: bins) device(device)
            #pragma omp target device(device)
            for (int i = 0; i < 2; i++) bins[i] += device;
          }}
          for (int turn = 0; turn < 2; turn++) {{
            #pragma omp target update from(bins[0:3 - count]) device({order})
            printf("%d ", bins[1]);
          }}
        }}
        """,
    )
    targets = "--omppd-targets=cpu,nvptx@cpu" if project.compiler.family == "gcc" else CPU
    project.cc(targets, "-g", SANITIZE, "a.c", "-o", "program")
    ran = project.run("./program")
    assert (ran.stdout, ran.stderr) == ("0 1 " if order == "turn" else "1 0 ", "")
    if order == "turn":
        report = project.run("./program", "half", status=1).stderr
        assert report.startswith("a.c:11: error: the host reads a stale copy of 'bins'")


def test_a_stale_copy_inside_a_library_has_the_users_line_and_the_stale_byte(project):
    project.write(
        "a.cpp",
        """
        #include <cstring>
        #include <vector>
        static int last_of(int *cells, int size) {
          std::vector<int> copied(cells, cells + size);
          return copied.back();
        }
        int main(int count, char **words) {
          int cells[100] = {0}, others[100], size = 98 + count;
          #pragma omp target enter data map(to: cells)
          if (count == 2) cells[50] = 1;
          #pragma omp target map(alloc: others)
          std::memcpy(others, cells, size * sizeof *cells), cells[90] = 1;
          return last_of(cells, size);
        }
        """,
    )
    project.cc(CPU, "-g", "-O1", SANITIZE, "a.cpp", "-o", "program")
    report = project.run("./program", status=1).stderr
    assert report.startswith("a.cpp:4: error: the host reads a stale copy of 'cells': a kernel has changed byte 360\n")
    assert "a.cpp:13: note: called from 'main'" in report
    assert "the host has changed byte 200\n" in project.run("./program", "device", status=1).stderr
