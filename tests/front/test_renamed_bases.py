"""A base loses its name to its variant. Whatever else spells that name, or is named after it, still works."""

import pytest

from front_half import spelled
from project import BOTH_GPUS, HOST_ALONE, NVPTX

KERNEL_IN_BASE = """
    #include <stdio.h>
    int lanes(void) { return 1; }
    GPU
    int lanes(void) { return 32; }
    END
    void fill(int *out) {
    #pragma omp target map(from: out[0:1])
      *out = lanes();
    }
    GPU
    void fill(int *out) { *out = 2 * lanes(); }
    END
    int main(void) {
      int launched, inside;
      fill(&launched);
    #pragma omp target map(from: inside)
      fill(&inside);
      printf("%d %d", launched, inside);
    }"""


@pytest.mark.parametrize("file", ["a.c", "a.cpp"])
def test_a_base_may_hold_a_kernel(project, file):
    assert project.result(NVPTX, project.write(file, spelled(KERNEL_IN_BASE))) == "32 64"


def test_that_kernel_reaches_real_gpus(gcc):
    gcc.cc(BOTH_GPUS, gcc.write("a.c", spelled(KERNEL_IN_BASE)), "-o", "program")
    assert b"fill$_omp_fn$0" in (gcc / "program").read_bytes()


@pytest.mark.parametrize("file", ["a.c", "a.cpp"])
def test_a_variant_may_be_an_openacc_routine(gcc, file):
    source = """
        #include <stdio.h>
        #pragma acc routine seq
        int scale(int x) { return x; }
        GPU
        #pragma acc routine seq
        int scale(int x) { return 10 * x; }
        END
        int main(void) {
          int on_device;
        #pragma acc parallel copyout(on_device)
          on_device = scale(1);
          printf("%d %d", scale(1), on_device);
        }"""
    assert gcc.result(NVPTX, "-fopenacc", "-Wall", "-Werror", gcc.write(file, spelled(source))) == "1 10"


def test_a_reduction_may_have_the_name_of_a_function(project):
    source = """
        #include <cstdio>
        struct Sum { int v; };
        inline Sum add(Sum a, Sum b) { return {a.v + b.v}; }
        HOST
        inline Sum add(Sum a, Sum b) { return {a.v + 10 * b.v}; }
        END
        #pragma omp declare reduction(add: Sum: omp_out = add(omp_out, omp_in))
        int main() {
          Sum sum{0};
        #pragma omp parallel for reduction(add: sum) num_threads(2)
          for (int i = 0; i < 4; i++) sum.v += 1;
          std::printf("%d", sum.v);
        }"""
    assert project.result(HOST_ALONE, project.write("a.cpp", spelled(source))) == "40"


def test_members_in_templates(project):
    source = """
        #include <cstdio>
        struct Tile {
          int lanes() { return 1; }
          HOST
          int lanes() { return 10; }
          END
        };
        template <class T> int through_pointer(T tile) { return (tile.*&T::lanes)(); }
        template <class T> struct Scale {
          static T fast(T x) { return 10 * x; }
        #pragma omp declare variant(fast) match(device={kind(host)})
          static T by(T x) { return x; }
        };
        int main() { std::printf("%d %d %d", Tile().lanes(), through_pointer(Tile()), Scale<int>::by(2)); }"""
    assert project.result(HOST_ALONE, project.write("a.cpp", spelled(source))) == "10 1 20"


OVERRIDER = """
    #include <cstdio>
    struct Shape { virtual int sides(int) const { return 0; } };
    struct Polygon : Shape {};
    struct Square : public Polygon {
      int sides(PARAMETER) const { return 1; }
      HOST
      int sides(PARAMETER) const { return 4; }
      END
    };
    int main() { std::printf("%d", Square().sides(0)); }"""


def test_a_function_is_virtual_by_overriding_too(project):
    overrides, hides = (spelled(OVERRIDER.replace("PARAMETER", parameter)) for parameter in ("int", "long"))
    assert "virtual or defaulted function cannot" in project.refusal(HOST_ALONE, project.write("a.cpp", overrides))
    assert project.result(HOST_ALONE, project.write("b.cpp", hides)) == "4"


SHARED_BY_UNITS = """
    #include <cstdio>
    int plain();
    template <class T> int generic() { return 1; }
    template <class T> int keyed() { return 0; }
    extern "C" int counted();
    template <int (*)()> int &count_of() { static int count; return count; }
    template <class T> int &count_by(T) { static int count; return count; }
    #ifdef VARIANTS
    HOST
    int plain() { return 2; }
    template <class T> int generic() { return 2; }
    template <class T> int keyed() { return ++count_by([] {}); }
    extern "C" inline int counted() { static int calls; return ++calls; }
    END
    #endif
    int (*generic_elsewhere())();
    int count_elsewhere(), calls_elsewhere();"""


def test_units_agree_on_what_is_named_after_a_function(project):
    project.write("lib.h", spelled(SHARED_BY_UNITS))
    first = """
        #define VARIANTS
        #include "lib.h"
        int main() {
          count_of<plain>() = 7;
          int calls = keyed<int>() + counted();
          std::printf("%d %d %d ", plain() + generic<int>(), count_elsewhere(), generic_elsewhere() == &generic<int>);
          std::printf("%d %d", calls, calls_elsewhere());
        }"""
    second = '#define VARIANTS\n#include "lib.h"\nint calls_elsewhere() { return keyed<int>() + counted(); }\n'
    third = """
        #include "lib.h"
        int plain() { return 1; }
        int count_elsewhere() { return count_of<plain>(); }
        int (*generic_elsewhere())() { return generic<int>; }"""
    sources = [project.write(f"{number}.cpp", spelled(text)) for number, text in enumerate([first, second, third])]
    assert project.result(HOST_ALONE, "-O1", *sources) == "4 7 1 2 4"


def test_a_base_may_be_asked_for_by_its_symbol(project):
    in_c = """
        #include <stdio.h>
        #pragma redefine_extname renamed renamed64
        int renamed(void), from_cxx(void);
        int renamed64(void) { return 3; }
        int aliased(void) { return 1; }
        #pragma weak other_name = aliased
        int forced(void) { return 1; }
        HOST
        int aliased(void) { return 20; }
        int renamed(void) { return 30; }
        extern inline __attribute__((gnu_inline, always_inline)) int forced(void) { return 40; }
        END
        int main(void) {
          int (*volatile base)(void) = renamed;
          printf("%d %d %d", base(), aliased() + renamed() + forced(), from_cxx());
        }"""
    in_cxx = """
        __attribute__((used)) inline int kept() { return 1; }
        static int local() { return 5; }
        extern "C" int from_cxx() __attribute__((alias("_ZL5localv")));
        HOST
        inline int kept() { return 2; }
        static int local() { return 6; }
        END
        int both() { return kept() + local(); }"""
    project.cc(HOST_ALONE, "-c", project.write("a.c", spelled(in_c)))
    project.write("c.cpp", 'int kept();\nextern "C" int other_name();\nint use = kept() + other_name();\n')
    assert project.result(HOST_ALONE, "a.o", project.write("b.cpp", spelled(in_cxx)), "c.cpp") == "3 90 5"


def test_the_address_of_an_inline_base_reaches_real_gpus(gcc):
    source = """
        inline int lanes(int x) { return x + 12345; }
        GPU
        inline int lanes(int x) { return 32 * x; }
        END
        int main(int count, char **) {
        #pragma omp target map(count)
          { int (*volatile base)(int) = lanes; count = base(count) + lanes(count); }
          return count;
        }"""
    gcc.cc(BOTH_GPUS, "-O2", gcc.write("a.cpp", spelled(source)), "-o", "program")
    assert b"12345" in (gcc / "program").read_bytes()


def test_a_variant_has_the_access_that_is_granted_to_its_name(project):
    source = """
        #include <cstdio>
        template <class T> class Box;
        template <class T> int peek(Box<T>);
        template <class T> class Box { int content = 1; friend int peek<>(Box); };
        template <class T> int peek(Box<T> box) { return box.content; }
        HOST
        template <class T> int peek(Box<T> box) { return 10 * box.content; }
        END
        struct Tile {
          int lanes() { return 2; }
          HOST
          int lanes() { return 20; }
          END
        };
        struct Grid : private Tile { using Tile::lanes; };
        int main() {
          auto base = peek<int>;
          int (Tile::*member)() = &Grid::lanes;
          std::printf("%d %d %d %d", peek(Box<int>()), base({}), Grid().lanes(), (Tile().*member)());
        }"""
    assert project.result(HOST_ALONE, project.write("a.cpp", spelled(source))) == "10 1 20 2"


def test_a_friend_template_operator_is_chosen_at_run_time(project):
    source = """
        #include <cstdio>
        int enabled = 1;
        struct Key {
          template <class T> friend int operator+(Key, T &&x) { return 100 + x; }
        #pragma omp begin declare variant match(user={condition(enabled)})
          template <class T> friend int operator+(Key, T &&x) { return 200 + x; }
          END
        };
        int main() {
          int first = Key() + 2;
          enabled = 0;
          std::printf("%d %d", first, Key() + 2);
        }"""
    assert project.result(HOST_ALONE, "-std=c++17", project.write("a.cpp", spelled(source))) == "202 102"
