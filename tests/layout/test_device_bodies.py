"""A device gets its own body of whatever differs, whichever unit supplies it at the link."""

import re

import pytest

from project import NVPTX, per_target

HEADER = """
    #include "per.h"
    #define VALUE PER(1111, 7777)
    static int own_to_unit() { return VALUE; }
    #pragma omp declare target
    inline int by_inline() { return own_to_unit(); }
    template <class T> int by_template(T) { return VALUE; }
    struct grid {
      int size;
      grid();
      int get() const { return size; }
      int member() const;
      static int shared();
      operator int() const;
      int in_class() const { return VALUE; }
    };
    int operator-(const grid &);
    template <class T> int by_instance();
    extern "C" int by_alias();
    #pragma omp end declare target
"""
# It has no kernel, and uses the inline functions on the host alone.
LIBRARY = """
    #include "grid.h"
    grid::grid() : size(VALUE) {}
    int grid::member() const { return VALUE; }
    int grid::shared() { return VALUE; }
    grid::operator int() const { return own_to_unit(); }
    int operator-(const grid &) { return VALUE; }
    #pragma omp declare target
    template <class T> int by_instance() { return VALUE; }
    template int by_instance<int>();
    extern "C" int aliased() { return VALUE; }
    extern "C" int by_alias() __attribute__((alias("aliased")));
    #pragma omp end declare target
    int on_host() { return by_inline() + by_template(1) + grid().in_class(); }
"""
USES = [
    "by_inline()",
    "by_template(1)",
    "grid().get()",
    "grid().member()",
    "grid::shared()",
    "int(grid())",
    "grid().in_class()",
    "-grid()",
    "by_instance<int>()",
    "by_alias()",
]


def units(project, uses, order):
    project.write("grid.h", HEADER)
    project.write("library.cpp", LIBRARY)
    shown = "".join(f"BOTH({use});\n" for use in uses)
    project.write("main.cpp", f'#include "both.h"\n#include "grid.h"\nint main() {{\n{shown}}}\n')
    return ["library.cpp", "main.cpp"][::order]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_on_the_embedded_device(project, order, level):
    assert project.result(NVPTX, level, *units(project, USES, order)) == " ".join(["1111 7777"] * len(USES))


@pytest.mark.parametrize("order", [1, -1])
def test_in_an_image_for_a_gpu(gcc, order):
    # NVIDIA's code cannot have an alias, and GCC makes one of a constructor that stands outside its class.
    sources = units(gcc, ["by_inline()", "by_template(1)", "grid::shared()", "by_instance<int>()"], order)
    gcc.write("library.cpp", re.sub(r".*(alias|grid::grid|on_host).*", "", LIBRARY))
    gcc.write(
        "library.cpp", (gcc / "library.cpp").read_bytes(), "int on_host() { return by_inline() + by_template(1); }\n"
    )
    gcc.cc("--omppd-targets=nvptx:sm_80", *sources, "-o", "program")
    values = set(re.findall(rb"mov\.u32\s+%\w+,\s*(1111|7777);", (gcc / "program").read_bytes()))
    assert values == {b"7777"}


def test_an_operator_beats_the_librarys_on_a_device_too(project):
    project.write(
        "a.cpp",
        """
        #include <utility>
        #include "both.h"
        #include "per.h"
        using couple = std::pair<int, int>;
        bool operator==(const couple &, const couple &) { return PER(false, true); }
        int main() { BOTH(std::make_pair(1, 2) == std::make_pair(3, 4)); }
        """,
    )
    assert project.result(NVPTX, "a.cpp") == "0 1"


def test_a_class_is_constructed_and_destroyed_by_another_unit(project):
    project.write(
        "tile.h",
        per_target("#define WIDTH 128", "#define WIDTH 16"),
        "#pragma omp declare target\nstruct tile { tile(int *sum); ~tile(); int *sum; };\n",
        "#pragma omp end declare target\n",
    )
    project.write("tile.cpp", '#include "tile.h"\n', "tile::tile(int *sum) : sum(sum) {}\n")
    project.write("tile.cpp", (project / "tile.cpp").read_bytes(), "tile::~tile() { *sum += WIDTH; }\n")
    project.write(
        "a.cpp",
        '#include "both.h"\n#include "tile.h"\n',
        "int used() { int sum = WIDTH; { tile own(&sum); } return sum; }\nint main() { BOTH(used()); }\n",
    )
    assert project.result(NVPTX, "a.cpp", "tile.cpp") == "32 256"
