"""Each fixture marks the lines that must be refused, and holds near misses beside them.

A mark that ends in (GCC) is for what only GCC reports.
"""

import re

import pytest

from project import BOTH_GPUS, FIXTURES, GCC, NVPTX

LAYOUT = FIXTURES / "layout"


def assert_refused_as_marked(project, name, *flags):
    lines = (LAYOUT / name).read_text().splitlines()
    marked = {
        f"{number}: {line}": found[1]
        for number, line in enumerate(lines, 1)
        if (found := re.search(r"// (\w+-mismatch)", line))
    }
    message = project.refusal("-w", "-c", LAYOUT / name, *flags)
    errors = re.findall(r":(\d+):\d+: error: .*?(?:\[([\w-]+)\])?$", message, re.MULTILINE)
    refused = {f"{number}: {lines[int(number) - 1]}": rule for number, rule in errors}
    assert refused, message
    if project.compiler is not GCC:
        refused |= {line: rule for line, rule in marked.items() if line.endswith("(GCC)")}
    missed, false_alarms = marked.items() - refused.items(), refused.items() - marked.items()
    assert not missed | false_alarms, f"missed: {sorted(missed)}\nfalse alarms: {sorted(false_alarms)}\n{message}"


@pytest.mark.parametrize(
    "name", ["types.c", "crossings.c", "casts.c", "casts.cpp", "bits.c", "spellings.c", "spellings.cpp", "classes.cpp"]
)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_exactly_what_differs_is_refused(project, name, level):
    assert_refused_as_marked(project, name, NVPTX, level)


@pytest.mark.parametrize("name", ["untyped_casts.c", "written_casts.c", "enumerations.cpp", "copies.cpp"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_cast_counts_where_the_compiler_shows_no_type(project, name, level):
    assert_refused_as_marked(project, name, NVPTX, level)


def test_containers(project):
    assert_refused_as_marked(project, "containers.cpp", NVPTX)


@pytest.mark.parametrize("name", ["crossings.c", "casts.c", "casts.cpp", "classes.cpp"])
def test_passes_for_gpus_are_checked_alike(gcc, name):
    assert_refused_as_marked(gcc, name, BOTH_GPUS, "-O1")


@pytest.mark.parametrize("targets", [NVPTX, BOTH_GPUS])
def test_openacc(gcc, targets):
    assert_refused_as_marked(gcc, "openacc.c", targets, "-fopenacc", "-O2")


@pytest.mark.parametrize("name", ["own_memory.c", "own_memory.cpp"])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_devices_own_memory_may_have_any_type(project, name, level):
    kernels = re.findall(r"^  KERNEL\((\w+)", (LAYOUT / name).read_text(), re.MULTILINE)
    assert project.result(NVPTX, "-w", level, LAYOUT / name).split() == [f"{kernel}=10" for kernel in kernels]


def test_a_string_of_the_hosts_characters_leaves_the_next_member_alone(gcc):
    source = """
        #include <string>
        #include "both.h"
        #include "per.h"
        struct species { std::string name; PER(double, float) mass; };
        int main() {
          char name[8] = "He";
          BOTH((species{name, 4}.mass));
        }
        """
    assert gcc.result(NVPTX, "-std=c++20", gcc.write("a.cpp", source)) == "4 4"
