"""The host passes under GCC 16, which has regions, metadirectives and dispatch of its own, and gets some wrong."""

import pytest

from project import FIXTURES, HOST_ALONE, ROOT, Compiler, Project, per_target, region

TOOLS = ROOT / "build" / "gcc-16"


@pytest.fixture
def gcc_16(tmp_path):
    prefix = f"{TOOLS}/bin/x86_64-conda-linux-gnu-"
    project = Project(tmp_path, Compiler("gcc", f"{prefix}gcc", f"{prefix}g++"))
    project.environment["OMP_TARGET_OFFLOAD"] = "default"
    assert project.run(project.compiler.c, "-dumpversion").stdout.startswith("16")
    return project


def result(project, source):
    return project.result(HOST_ALONE, "-Wall", "-Werror", "-O2", f"-Wl,-rpath,{TOOLS}/lib", source)


def test_another_devices_headers_and_macros_are_gone(gcc_16):
    main = '#include <stdio.h>\nint main(void) {\nint n = 0;\n#pragma omp target map(n)\nn = N;\nprintf("%d", n);\n}\n'
    regions = region("device={kind(host)}", "#define N 16") + region("device={kind(gpu)}", "#include <absent.h>")
    assert result(gcc_16, gcc_16.write("a.c", regions, main)) == "16"


def test_constexpr_variants_and_overloads_reach_constant_expressions(gcc_16):
    bases = "#include <cstdio>\nconstexpr int lanes(int) { return 0; }\nconstexpr int lanes(double) { return 7; }\n"
    variants = per_target("constexpr int lanes(int) { return 32; }", "constexpr int lanes(int) { return 4; }")
    main = 'int main() { if constexpr (lanes(0) == 4) std::printf("%d %d", lanes(0), lanes(0.)); }\n'
    assert result(gcc_16, gcc_16.write("a.cpp", bases, variants, main)) == "4 7"


def test_a_metadirective_chooses_by_device_and_at_run_time(gcc_16):
    source = """
        #include <omp.h>
        #include <stdio.h>
        static int team(int wide) {
          int n = 0;
          #pragma omp metadirective when(device={kind(gpu)}: parallel num_threads(5) reduction(+: n)) \\
            when(user={condition(wide)}: parallel num_threads(3) reduction(+: n))
          n += 1;
          return n;
        }
        int main(void) { printf("%d %d", team(1), team(0)); }
    """
    assert result(gcc_16, gcc_16.write("a.c", source)) == "3 1"


def test_append_args_goes_to_the_compiler(gcc_16):
    source = """
        #include <omp.h>
        #include <stdio.h>
        int dispatched(omp_interop_t) { return 2; }
        #pragma omp declare variant(dispatched) match(construct={dispatch}) append_args(interop(target))
        int f(void) { return 1; }
        int main(void) {
          int n;
          #pragma omp dispatch
          n = f();
          printf("%d %d", f(), n);
        }
    """
    assert result(gcc_16, gcc_16.write("a.c", source)) == "1 2"


def test_addresses_get_the_base_and_a_template_may_reach_two_overloads_in_a_construct(gcc_16):
    for file, held in (("addresses.cpp", 47), ("calls.cpp", 35)):
        arguments = [HOST_ALONE, "-std=c++17", f"-Wl,-rpath,{TOOLS}/lib", FIXTURES / "front" / file]
        printed = gcc_16.result(*arguments)
        assert "host:" not in printed
        assert printed.endswith(f"{held} held")
