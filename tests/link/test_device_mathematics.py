"""Mathematics in kernels links with the host's flags, and is each GPU's own where the flags allow."""

import re

from project import BOTH_GPUS, NVPTX

MATHEMATICS = """
    #include <math.h>
    #include <stdio.h>
    int main(int count, char **arguments) {
      float x[4][64];
      double y[64];
      #pragma omp target teams distribute parallel for map(from: x, y)
      for (int i = 0; i < 64; i++) {
        float value = i * count + 1;
        x[0][i] = expf(value / 16), x[1][i] = logf(value), x[2][i] = log10f(value);
        x[3][i] = sinf(value) + cosf(value * 2);
        y[i] = pow(count + 1.0, i % 8) + sin(i) * cos(i) + isnan(x[0][i]);
      }
      printf("%.2f %.2f %.2f %.2f %.2f\\n", x[0][9], x[1][9], x[2][9], x[3][9], y[9]);
    }
    """
RESULTS = "1.87 2.30 1.00 -0.14 1.62"


def native_instructions(project):
    """Of the kernels in both images, without the libraries."""
    program = (project / "program").read_bytes()
    ptx = re.search(rb"\.version[^\0]*_omp_fn[^\0]*", program)[0].decode()
    amd = re.search(rb"\x7fELF\x02\x01\x01\x40", program).start()
    project.write("image", program[amd:])
    listing = project.run("llvm-objdump-22", "-d", "--mcpu=gfx906", "image").stdout
    kernels = "".join(re.findall(r"<[\w.]*_omp_fn[\w.]*>:\n(?:.+\n)+", listing))
    return set(re.findall(r"(\w+)\.approx", ptx)), set(re.findall(r"\bv_(exp|log|sin|cos|fract)_f32", kernels))


def test_fast_mathematics_only_where_the_flags_allow(gcc):
    """AMD's `fract` must not occur: it would lose the digits of a small negative angle."""
    gcc.write("a.c", MATHEMATICS)
    gcc.write("a.cpp", MATHEMATICS.replace("math.h", "cmath").replace("isnan", "std::isnan"))
    gcc.cc(BOTH_GPUS, "-O2", "a.c", "-lm", "-o", "program")
    assert native_instructions(gcc) == (set(), set())
    assert "gpu_math.h" not in gcc.cc(BOTH_GPUS, "-O2", "-M", "a.c").stdout
    for source in ("a.c", "a.cpp"):
        assert gcc.cc(BOTH_GPUS, "-O3", "-ffast-math", "-Wall", "-Wundef", source, "-lm", "-o", "program").stderr == ""
        assert native_instructions(gcc) == ({"ex2", "lg2", "sin", "cos"}, {"exp", "log", "sin", "cos"})
        assert gcc.prints(OMP_TARGET_OFFLOAD="disabled") == RESULTS
    assert gcc.result(NVPTX, "-Ofast", "a.c", "-lm") == RESULTS


def test_a_unit_with_fast_mathematics_serves_an_isa_that_only_the_link_names(gcc):
    gcc.write("a.c", MATHEMATICS)
    gcc.cc("-Ofast", "-c", "a.c")
    gcc.cc("--omppd-targets=nvptx:sm_75", "a.o", "-lm", "-o", "program")
    assert b".target sm_75" in (gcc / "program").read_bytes()
