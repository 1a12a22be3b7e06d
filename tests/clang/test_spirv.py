"""Intel's GPUs are a trait file and one row. Debian's Clang compiles for them, and cannot link."""

import json
import struct

from omppd.binary.elf import Elf
from omppd.link.units import read_manifests
from project import region

SPIRV = ("--omppd-targets=spirv64", "-nogpulib")


def per_target(on_intel, on_host):
    return region("device={arch(spirv64)}, implementation={vendor(intel)}", on_intel) + region(
        "device={kind(host)}", on_host
    )


def device_words(project, name):
    """The 32-bit words of the object's SPIR-V module."""
    (manifest,) = read_manifests(Elf.open(str(project / name)))
    (found,) = manifest.passes
    assert found.target == "spirv64"
    image = manifest.part(found.code)
    module = image[image.index(struct.pack("<I", 0x07230203)) :]
    assert all(entry.symbol.encode() in module for entry in manifest.kernels)
    return set(struct.unpack_from(f"<{len(module) // 4}I", module))


def test_the_device_gets_its_own_regions_and_builtins(clang):
    clang.write(
        "a.c",
        per_target(
            "#define MARK (0x1234567 * __SPIRV64__ + __builtin_spirv_subgroup_size() * 0)\n#define USE(p, s) s.n + *p",
            "#define MARK 0x7654321\n#define USE(p, s) *p + s.n",
        ),
        """
        struct cell { int n; double weight; };
        int run(int *p, struct cell s, int k) {
          int a[4];
        #pragma omp target map(from: a) map(to: p[0:1])
          { a[0] = MARK; a[1] = USE(p, s) + k; }
          return a[0];
        }
        """,
    )
    assert clang.cc(*SPIRV, "-c", "a.c").stderr == ""
    words = device_words(clang, "a.o")
    assert 0x1234567 in words
    assert 0x7654321 not in words
    (unit,) = json.loads(clang.run("omppd", "inspect", "--format", "json", "a.o").stdout)["units"]
    assert sorted(argument["name"] for argument in unit["kernels"][0]["arguments"]) == ["a", "k", "p", "s"]


def test_a_layout_that_differs_is_refused(clang):
    kernel = "int run(struct cell s) {\n#pragma omp target map(s)\n  s.n++;\n  return s.n;\n}\n"
    clang.write("a.c", per_target("struct cell { short n; };", "struct cell { int n; };"), kernel)
    message = clang.refusal(*SPIRV, "-c", "a.c")
    assert "[layout-mismatch]" in message
    assert "spirv64" in message


def test_a_plain_kernel_under_clangs_own_flag(clang):
    clang.write("a.c", "void run(int *p) {\n#pragma omp target teams map(p[0:1])\n  *p = 0x1234567;\n}\n")
    clang.cc("-fopenmp-targets=spirv64-intel", "-nogpulib", "-c", "a.c")
    assert 0x1234567 in device_words(clang, "a.o")


def test_its_regions_run_on_the_embedded_device(project):
    project.write(
        "a.c", '#include "both.h"\n', per_target("#define N 2", "#define N 1"), "int main(void) { BOTH(N); }\n"
    )
    assert project.result("--omppd-targets=spirv64@cpu", "a.c") == "1 2"


def test_gcc_says_that_it_cannot(gcc):
    gcc.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    assert "GCC has no offload compiler for spirv64" in gcc.refusal("--omppd-targets=spirv64", "a.c")
