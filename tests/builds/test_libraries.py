"""Other people's headers beside a kernel: each program prints what the plain compiler's does."""

import os

import pytest

from project import NVPTX, per_target

# By a header that shows whether the library is installed: what to include, its flags, and an expression that uses it.
LIBRARIES = {
    "eigen3/Eigen/Dense": ("Eigen/Dense", "-I/usr/include/eigen3", "Eigen::Vector3d(1, 2, 3).squaredNorm()"),
    "boost/rational.hpp": ("boost/rational.hpp", "", "boost::rational_cast<double>(boost::rational<int>(6, 4))"),
    "thrust/reduce.h": (
        "thrust/reduce.h",
        "-DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_OMP",
        "thrust::reduce(v, v + 3)",
    ),
    "glm/glm.hpp": ("glm/glm.hpp", "", "glm::dot(glm::dvec2(1, 2), glm::dvec2(3, 4))"),
}
PROGRAM = """
    #include <cstdio>
    int main() {{
      double v[] = {{1, 2, 3}}, results[] = {{{uses}}};
    #ifdef KERNEL
    #pragma omp target map(tofrom: results)
    #endif
      for (double &result : results) result *= FACTOR;
      for (double result : results) std::printf("%g ", result + v[0]);
    }}
    """


@pytest.fixture
def program(project):
    """Its flags, and what the plain compiler's build prints."""
    if missing := [sign for sign in LIBRARIES if not os.path.exists(f"/usr/include/{sign}")]:
        pytest.skip(f"{missing[0]} is not installed")
    headers, flags, uses = zip(*LIBRARIES.values(), strict=True)
    flags = [*filter(None, flags), "-w"]
    project.write("a.cpp", *(f"#include <{name}>\n" for name in headers), PROGRAM.format(uses=", ".join(uses)))
    project.run(project.compiler.cxx, "-fopenmp", *flags, "-DFACTOR=2", "a.cpp", "-o", "plain")
    return flags, project.prints("./plain")


def test_libraries_build_with_and_without_a_kernel(project, program):
    flags, expected = program
    assert expected == "29 4 13 23"
    assert project.result(*flags, "-DFACTOR=2", "a.cpp") == expected
    project.write("factor.h", per_target("#define FACTOR 2", "#define FACTOR 0"))
    assert project.result(*flags, NVPTX, "-DKERNEL", "-include", "factor.h", "a.cpp") == expected


def test_a_library_may_call_cudas_functions_where_clang_defines_its_macro(clang):
    source = """
        template <class T> int zeros(T x) {
        #ifdef __CUDA_ARCH__
          return ::__clz(x);
        #else
          return __builtin_clz(x);
        #endif
        }
        void f(int *x) {
        #pragma omp target map(x[:1])
          *x = zeros(*x);
        }
        """
    flags = ["--offload-arch=sm_80", "-nogpulib", "--offload-device-only", "-S", "-emit-llvm", "-o", "-"]
    assert "@__nv_clz" in clang.cc(*flags, clang.write("a.cpp", source)).stdout


def test_a_kernel_may_use_a_library_with_thousands_of_aliases(project):
    """Many have one name, as in Eigen and Boost. Following them from a cast must not take hours."""
    traits = "".join(
        f"template <class T> struct t{n} {{ typedef typename t{n - 1}<T>::type type; typedef type *pointer; }};\n"
        for n in range(1, 1500)
    )
    kernel = """
        int main() {
          int values[] = {3};
        #pragma omp target map(tofrom: values)
          *(t2<int>::pointer)(void *)values *= FACTOR;
          std::printf("%d", values[0]);
        }
        """
    project.write("traits.h", "template <class T> struct t0 { typedef T type; };\n", traits)
    factors = per_target("#define FACTOR 2", "#define FACTOR 0")
    project.write("a.cpp", '#include <cstdio>\n#include "traits.h"\n', factors, kernel)
    project.cc(NVPTX, "a.cpp", "-o", "program", timeout=120)
    assert project.prints() == "6"
