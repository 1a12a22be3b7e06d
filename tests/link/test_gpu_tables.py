"""libgomp must pair each host kernel and variable with its own in a GPU image. A stand-in plugin shows the pairs."""

import re

import pytest

from gpu_spy import PLUGINS
from project import BOTH_GPUS, per_target, region

SM_80 = "--omppd-targets=nvptx:sm_80"
DIFFERS = per_target("#define MARK 2", "#define MARK 1") + "#ifndef MARK\n#define MARK 3\n#endif\n"


def unit(name, words, prologue="#define MARK 1\n"):
    """Each unit has statics of the same names. `words` makes its own recognisable by size."""
    return f"""{prologue}
static int own[{words}] = {{{words}}}, same_size = {words};
int {name}_global[2] = {{{words}00}}, {name}_linked[8];
#pragma omp declare target to(own, same_size, {name}_global) link({name}_linked)
static void second(void) {{
  #pragma omp target teams num_teams({words})
  own[0] += MARK;
}}
void {name}(void) {{
  #pragma omp target update to(own)
  #pragma omp target update to({name}_global)
  #pragma omp target teams num_teams({words}) map({name}_linked)
  {name}_linked[0] = own[0] + {name}_global[0] + same_size + MARK;
  second();
  #pragma omp target update to(same_size)
}}
"""


def expected(name, words):
    return [
        f"write own {4 * words} {words}",
        f"write {name}_global 8 {words}00",
        f"point {name}_linked",
        f"launch {name} {words}",
        f"launch second {words}",
        f"write same_size 4 {words}",
    ]


def calls(*names):
    return "".join(f"void {name}(void);\n" for name in names) + f"int main(void) {{ {'(); '.join(names)}(); }}\n"


def test_units_of_every_kind_in_one_image(gcc, spy):
    device_only = region("device={kind(gpu)}", "static int extra[9] = {1};\n#pragma omp declare target to(extra)")
    host_only = region("device={kind(host)}", "static int spare[11] = {1};\n#pragma omp declare target to(spare)")
    gcc.write("differs.c", unit("differs", 2, DIFFERS + device_only + host_only))
    gcc.write("agrees.c", unit("agrees", 3))
    gcc.write("hardened.c", unit("hardened", 4))
    gcc.write("foreign.c", unit("foreign", 5))
    gcc.write("slim.c", unit("slim", 6))
    gcc.write("fat.c", unit("fat", 7))
    names = ["differs", "agrees", "hardened", "foreign", "slim", "fat"]
    gcc.write("main.c", calls(*names))
    gcc.cc(BOTH_GPUS, "-O2", "-c", "differs.c", "agrees.c")
    gcc.cc(BOTH_GPUS, "-O2", "-fstack-protector-all", "-D_FORTIFY_SOURCE=2", "-fcf-protection", "-c", "hardened.c")
    gcc.run("gcc", "-fopenmp", "-c", "foreign.c")
    gcc.run("gcc", "-fopenmp", "-O2", "-flto", "-c", "slim.c")
    gcc.run("gcc", "-fopenmp", "-O2", "-flto", "-ffat-lto-objects", "-c", "fat.c")
    # mpicc adds a shared library to every link, omppd's own partial ones too.
    link = ["omppd", "wrap", "mpicc", "-fopenmp", "main.c", *(f"{name}.o" for name in names), "-o", "program"]
    assert gcc.run(*link).stderr == ""

    for gpu in PLUGINS:
        assert spy.events(gpu) == [line for words, name in enumerate(names, 2) for line in expected(name, words)]
        # GCC numbers equal names unit by unit, so each unit's three statics must have one number, and their own.
        numbers = re.findall(r"(?:own|second\S*|same_size)\.lto_priv\.(\d+)", "\n".join(spy.lines(gpu)))
        assert len(set(numbers)) == len(names)
        assert numbers == [number for number in numbers[::3] for _ in range(3)]
    assert gcc.prints(OMP_TARGET_OFFLOAD="disabled") == ""


def test_cxx_variables_that_many_units_define(gcc, spy):
    gcc.write(
        "shared.h",
        """
        #pragma omp declare target
        inline int everywhere[3] = {30};
        inline int partly[5] = {50};
        inline int &counter() { static int count[4] = {40}; return count[0]; }
        #pragma omp end declare target
        template <class T> void run(T x) {
          #pragma omp target teams num_teams(sizeof(T))
          everywhere[0] += x + counter();
        }
        """,
    )
    gcc.write("a.cpp", '#include "shared.h"\nvoid a() { run(short(1)); }\n')
    gcc.write(
        "b.cpp",
        '#include "shared.h"\n',
        DIFFERS,
        """
        namespace { int hidden[2] = {20}; }
        #pragma omp declare target to(hidden)
        void b() {
          #pragma omp target update to(hidden, partly)
          #pragma omp target teams num_teams(7)
          hidden[0] = partly[0] + MARK;
          run(1.0);
        }
        """,
    )
    gcc.write(
        "main.cpp",
        '#include "shared.h"\n',
        DIFFERS,
        """
        void a(), b();
        int main() {
          a(), b(), run(MARK);
          #pragma omp target update to(everywhere)
          int *count = &counter();
          #pragma omp target update to(count[:4])
        }
        """,
    )
    assert gcc.cc(BOTH_GPUS, "-std=c++17", "-O1", "-g", "a.cpp", "b.cpp", "main.cpp", "-o", "program").stderr == ""
    for gpu in PLUGINS:
        # Later releases mark the name as static.
        events = [line.replace("1L6hidden", "16hidden") for line in spy.events(gpu)]
        assert sorted(events[1:3]) == ["write _ZN12_GLOBAL__N_16hiddenE 8 20", "write partly 20 50"]
        assert [events[0], *events[3:]] == [
            "launch _Z3runIsEvT_ 2",
            "launch _Z1bv 7",
            "launch _Z3runIdEvT_ 8",
            "launch _Z3runIiEvT_ 4",
            "write everywhere 12 30",
            "write _ZZ7countervE5count 16 40",
        ]


STATIC_LOCALS = """
    #include <stdio.h>
    #define COUNT(name, words)                    \\
      static int name(void) {                     \\
        static int n[words] = {words};            \\
        _Pragma("omp declare target to(n)")       \\
        n[0] *= 10;                               \\
        _Pragma("omp target update to(n)")        \\
        int result = 0;                           \\
        _Pragma("omp target map(from: result)")   \\
        result = n[0] + MARK;                     \\
        return result;                            \\
      }
    COUNT(two, 2)
    COUNT(three, 3)
    int main(void) { int first = two(); printf("%d %d\\n", first, three()); }
    """


def test_static_locals_that_share_a_name(gcc, spy):
    gcc.write("a.c", DIFFERS, STATIC_LOCALS)
    gcc.cc(BOTH_GPUS, "a.c", "-o", "program")
    for gpu in PLUGINS:
        assert [line for line in spy.events(gpu) if "write" in line] == ["write n 8 20", "write n 12 30"]
    assert gcc.result("--omppd-targets=nvptx@cpu", "a.c") == "22 32"


def test_static_locals_that_cannot_be_told_apart_are_refused(gcc):
    third = (
        "#pragma omp declare target\nint next(void) { static int n[3]; return n[0]++; }\n#pragma omp end declare target"
    )
    gcc.write("a.c", DIFFERS, f"#ifdef __nvptx__\n{third}\n#endif\n", STATIC_LOCALS)
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert "several static variables are named 'n'" in gcc.refusal(targets, "a.c")


def test_link_clause_in_one_pass_only_is_refused(gcc):
    clauses = per_target("#pragma omp declare target to(data)", "#pragma omp declare target link(data)")
    gcc.write("a.c", "int data[2];\n", clauses, "int main(void) {\n#pragma omp target update to(data)\n}\n")
    for targets in (SM_80, f"{SM_80}@cpu"):
        assert "'data' is 'declare target link' for the host but not for nvptx" in gcc.refusal(targets, "a.c")


def test_fortran_beside_c(gcc, spy):
    gcc.write(
        "main.f90",
        """
        module store
          integer :: table(5) = 55
          !$omp declare target (table)
        end module
        program main
          use store
          interface
            subroutine differs() bind(c)
            end subroutine
          end interface
          !$omp target update to(table)
          !$omp target teams num_teams(9)
          table(1) = sum(table)
          !$omp end target teams
          call differs()
        end program
        """,
    )
    gcc.write("differs.c", unit("differs", 2, DIFFERS))
    gcc.cc(BOTH_GPUS, "-c", "differs.c")
    gcc.run("omppd", "wrap", "gfortran", "-fopenmp", "main.f90", "differs.o", "-o", "program")
    for gpu in PLUGINS:
        assert spy.events(gpu) == ["write __store_MOD_table 20 55", "launch MAIN__ 9", *expected("differs", 2)]


def test_partial_links_keep_every_unit(gcc, spy):
    names = ["foreign", "differs", "agrees", "other", "slim"]
    for words, name in enumerate(names, 2):
        gcc.write(f"{name}.c", unit(name, words, DIFFERS if name == "differs" else "#define MARK 1"))
    gcc.write("main.c", calls(*names))
    gcc.cc(SM_80, "-c", "differs.c", "agrees.c")
    gcc.run("gcc", "-fopenmp", "-c", "foreign.c", "other.c")
    gcc.run("gcc", "-fopenmp", "-flto", "-c", "slim.c")
    gcc.run("ld", "-r", "foreign.o", "differs.o", "-o", "first.o")
    gcc.cc("-r", "first.o", "agrees.o", "slim.o", "other.o", "-o", "all.o")
    assert gcc.cc("main.c", "all.o", "-o", "program").stderr == ""
    assert spy.events() == [line for words, name in enumerate(names, 2) for line in expected(name, words)]


def test_a_twin_serves_an_isa_that_only_the_link_names(gcc, spy):
    gcc.write("a.c", unit("a", 2), calls("a"))
    gcc.cc("-O2", "-fstack-protector-all", "-c", "a.c")
    gcc.cc("-foffload=nvptx-none", "-foffload-options=-misa=sm_75", "a.o", "-o", "program")
    assert spy.lines()[0] == "image sm_75"
    assert spy.events() == expected("a", 2)


def test_a_forced_header_may_declare_variables(gcc, spy):
    gcc.write("first.h", "static int early = 7;\n#pragma omp declare target to(early)\n")
    gcc.write("a.c", "int main(void) {\n#pragma omp target update to(early)\n}\n")
    gcc.cc(SM_80, "-fstack-protector-all", "-include", "first.h", "a.c", "-o", "program")
    assert spy.events() == ["write early 4 7"]


def test_a_constructor_can_launch_a_kernel(gcc, spy):
    gcc.write("a.c", "__attribute__((constructor)) void early(void) {\n#pragma omp target\n;\n}\nint main(void) {}\n")
    gcc.cc(SM_80, "a.c", "-o", "program")
    assert spy.launched() == ["early"]


def test_a_launch_has_the_teams_of_the_devices_own_pass(gcc, spy):
    gcc.write(
        "a.c",
        """
        #include <omp.h>
        #include <stdio.h>
        int x[64];
        void nvidia_has_teams(int device) {
          #pragma omp target map(x) device(device)
          #pragma omp metadirective when(device={arch(nvptx)}: teams distribute parallel for) otherwise(simd)
          for (int i = 0; i < 64; i++) x[i]++;
        }
        void nvidia_has_none(int device) {
          #pragma omp target map(x) device(device)
          #pragma omp metadirective when(device={arch(nvptx)}: parallel for) otherwise(teams distribute num_teams(8))
          for (int i = 0; i < 64; i++) x[i]++;
        }
        void amd_has_five(void) {
          #pragma omp target map(x)
          #pragma omp metadirective when(device={arch(amdgcn)}: teams distribute num_teams(5)) otherwise(simd)
          for (int i = 0; i < 64; i++) x[i]++;
        }
        int main(void) {
          for (int device = 0; device < omp_get_num_devices(); device++) {
            omp_set_default_device(device);
            nvidia_has_teams(device), nvidia_has_none(device), amd_has_five();
          }
          nvidia_has_teams(omp_get_initial_device()), nvidia_has_none(omp_get_initial_device());
          printf("%d\\n", x[63]);
        }
        """,
    )
    gcc.cc(BOTH_GPUS, "-O2", "a.c", "-o", "program")
    # 0 leaves the number to the plugin, which fills the GPU.
    on_nvidia = ["launch nvidia_has_teams 0", "launch nvidia_has_none 1", "launch amd_has_five 1"]
    on_amd = ["launch nvidia_has_teams 1", "launch nvidia_has_none 8", "launch amd_has_five 5"]
    assert spy.events("nvptx gcn", OMP_TARGET_OFFLOAD="default") == [*on_nvidia, *on_amd, "2"]


@pytest.mark.parametrize("flags", [[], ["-fstack-protector-all"]], ids=["agrees", "twin"])
def test_indirect_functions_and_reverse_offload(gcc, spy, gcc_major, flags):
    gcc.write(
        "a.c",
        """
        #pragma omp requires reverse_offload
        int calls;
        int one(void) { return 1; }
        #pragma omp declare target enter(one) indirect
        int main(void) {
          int (*pointer)(void) = one;
          #pragma omp target
          if (pointer()) {
            #pragma omp target device(ancestor: 1)
            calls++;
          }
        }
        """,
    )
    if gcc_major < 14:
        assert re.search("reverse_offload|indirect", gcc.refusal(SM_80, *flags, "a.c"))
        return
    gcc.cc(BOTH_GPUS, *flags, "a.c", "-o", "program")
    assert [spy.launched(gpu) for gpu in PLUGINS] == [["main"], ["main"]]
    assert "cannot give reverse offload [unsupported]" in gcc.refusal("--omppd-targets=cpu", "a.c")


def test_a_unit_that_has_device_code_for_one_target_alone(gcc, spy):
    helper = "#pragma omp declare target\nint scale[2] = {3};\nint helper(void) { return scale[0]; }\n"
    gcc.write("helper.c", f"int on_host;\n#ifdef __nvptx__\n{helper}#pragma omp end declare target\n#endif\n")
    gcc.write(
        "a.c",
        """
        #include <stdio.h>
        int helper(void);
        int main(void) {
          int x = 1;
          #pragma omp target map(x)
          {
        #ifdef __nvptx__
            x = helper();
        #endif
          }
          printf("%d\\n", x);
        }
        """,
    )
    gcc.cc(BOTH_GPUS, "-O2", "-flto", "a.c", "helper.c", "-o", "program")
    assert [spy.launched(gpu) for gpu in PLUGINS] == [["main"], ["main"]]
    assert gcc.result("--omppd-targets=nvptx@cpu,amdgcn@cpu", "-O2", "-flto", "a.c", "helper.c") == "3"


def test_assembly_and_a_temporary_folder_with_an_odd_name(gcc, spy):
    gcc.write("differs.c", unit("differs", 2, DIFFERS))
    gcc.write("agrees.c", unit("agrees", 3), calls("differs", "agrees"))
    folder = gcc / 'it\'s "odd", $too'
    folder.mkdir()
    gcc.cc(f"{SM_80},amdgcn:gfx906", "-S", "differs.c", "agrees.c")
    gcc.run("gcc", "-c", "differs.s", "agrees.s")
    gcc.cc("differs.o", "agrees.o", "-o", "program", TMPDIR=folder, XDG_CACHE_HOME=folder)
    assert [spy.events(gpu) for gpu in PLUGINS] == [expected("differs", 2) + expected("agrees", 3)] * 2
    gcc.cc("--omppd-targets=cpu", "differs.c", "agrees.c", "-o", "program", TMPDIR=folder, XDG_CACHE_HOME=folder)
    assert gcc.prints() == ""
