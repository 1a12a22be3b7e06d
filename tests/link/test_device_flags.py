"""What GPU compilers are given, and how their failures are explained."""

import re

from gpu_spy import PLUGINS
from project import BOTH_GPUS, NVPTX, per_target

SM_80 = "--omppd-targets=nvptx:sm_80"
GFX906 = "--omppd-targets=amdgcn:gfx906"
EMPTY_KERNEL = "int main(void) {\n#pragma omp target\n;\n}\n"


def test_hardening_stays_on_the_host(gcc, spy):
    body = """
        #include <stdio.h>
        #include <string.h>
        void NAME(int count) {
          #pragma omp target
          {
            char buffer[64];
            memset(buffer, 'x', count);
            memcpy(buffer, "text", count);
            printf("%s %d\\n", buffer, MARK);
          }
        }
        """
    gcc.write("agrees.c", "#define MARK 1\n", body.replace("NAME", "agrees"))
    gcc.write(
        "differs.c",
        "#ifdef __nvptx__\n#define MARK 2\n#else\n#define MARK 1\n#endif\n",
        body.replace("NAME", "differs"),
    )
    gcc.write("main.c", "void agrees(int), differs(int);\nint main(void) { agrees(5), differs(5); }\n")
    hardening = ["-O2", "-D_FORTIFY_SOURCE=3", "-fstack-protector-all", "-fstack-clash-protection", "-fcf-protection"]
    for extra in ([], ["-g", "-fsanitize=undefined", "--coverage", "-march=x86-64-v2"]):
        assert gcc.cc(BOTH_GPUS, *hardening, *extra, "agrees.c", "differs.c", "main.c", "-o", "program").stderr == ""
        assert [spy.launched(gpu) for gpu in PLUGINS] == [["agrees", "differs"]] * 2
    assert "__stack_chk_fail" in gcc.run("nm", "program").stdout


def test_the_default_targets_link(gcc, spy):
    gcc.write("a.c", EMPTY_KERNEL)
    assert gcc.cc("a.c", "-o", "program").stderr == ""
    assert [spy.launched(gpu) for gpu in PLUGINS] == [["main"], ["main"]]


def test_an_unresolved_symbol_is_shown_at_its_use(gcc):
    gcc.write("host.cpp", "namespace io { int fetch(int x) { return x; } }\n")
    gcc.write(
        "a.cpp",
        """
        namespace io { int fetch(int); }
        int main() {
          int x = io::fetch(0);
          #pragma omp target map(x)
          // fetch is not on the device
          x = io::fetch(x);
        }
        """,
    )
    for targets in (SM_80, GFX906, NVPTX):
        message = gcc.refusal(targets, "a.cpp", "host.cpp")
        label = targets.partition("=")[2]
        assert re.match(
            rf"a.cpp:6:11: error: device code uses '(io::)?fetch', which nothing defines for {label}\n", message
        )
        assert len(message.splitlines()) == 2


def test_an_unresolved_member_of_a_template_is_named_in_full(project):
    source = """
        template <class T> struct Force { T at(T) const; };
        int main() {
          int x = 0;
          #pragma omp target map(x)
          x = Force<int>().at(x);
        }
        """
    project.write(
        "host.cpp", source.partition("int main")[0], "template <> int Force<int>::at(int x) const { return x; }\n"
    )
    message = project.refusal(NVPTX, project.write("a.cpp", source), "host.cpp")
    assert "a.cpp:5:7: error: device code uses 'Force<int>::at'," in message


def test_assert_is_named_as_it_was_written(gcc):
    gcc.write("a.c", "#include <errno.h>\nint main(int n, char **v) {\n#pragma omp target\n  errno = n;\n}\n")
    assert gcc.refusal(SM_80, "a.c").startswith("a.c:4:3: error: device code uses 'errno', which needs the host's")


def test_long_double_is_shown_in_the_unit_that_has_it(gcc):
    sources = [
        gcc.write(
            f"{name}.c", "long double on_host;\n".replace("on_host", name), EMPTY_KERNEL.replace("main", f"run_{name}")
        )
        for name in "abc"
    ]
    gcc.write(
        "wide.c",
        "int main(int count, char **arguments) {\n#pragma omp target map(count)\n",
        "{ long double x = count; count = x * x; }\n}\n",
    )
    for targets in (SM_80, GFX906):
        message = gcc.refusal(targets, *sources[:2], "wide.c", sources[2])
        assert message.startswith("wide.c:3:3: error: device code uses 'long double'")


def test_an_isa_that_this_gcc_lacks(gcc):
    gcc.write("a.c", EMPTY_KERNEL)
    message = gcc.refusal("--omppd-targets=nvptx:sm_120", "a.c")
    assert re.match(r"omppd: error: GCC \d+ cannot build for nvptx:sm_120\nomppd: note: it knows .*sm_80", message)
    assert "nvptx:sm_120@cpu" in message
    assert gcc.result("--omppd-targets=nvptx:sm_120@cpu", "a.c") == ""


def test_a_missing_offload_compiler(gcc, gcc_major):
    """A driver that leaves the offload compilers' folder out of what it reports stands for a machine without them."""
    gcc.write(
        "bare-gcc",
        """
        #!/bin/bash
        set -o pipefail
        { gcc "$@" 2>&1 >&3 | sed "/^COMPILER_PATH=/s|=.*|=/usr/bin/|" >&2; } 3>&1
        """,
    )
    (gcc / "bare-gcc").chmod(0o755)
    gcc.write("a.c", per_target("int x;", ""), EMPTY_KERNEL)
    message = gcc.refusal("--omppd-compiler=./bare-gcc", GFX906, "a.c")
    assert f"apt install gcc-{gcc_major}-offload-amdgcn" in message and "amdgcn:gfx906@cpu" in message
    assert gcc.result("--omppd-compiler=./bare-gcc", f"{GFX906}@cpu", "a.c") == ""
