"""When a program meets the driver, and which GPUs it sees."""

from gpu_spy import Spy, build_stand_ins
from project import FIXTURES, HOST_ALONE

SM_80 = "--omppd-targets=nvptx:sm_80"
AMD = "--omppd-targets=amdgcn:gfx906"
# Wrong if a GPU takes the data and the host runs the kernel.
KEEPS_DATA = """
    #include <omp.h>
    #include <stdio.h>
    void NAME(void) {
      int x = 0, on_host = 0;
      #pragma omp target data map(x)
      #pragma omp target map(x, on_host)
      x = 7, on_host = omp_is_initial_device();
      printf("%d %s\\n", x, on_host ? "host" : "gpu");
    }
    """
LOADER = """
    #include <dlfcn.h>
    #include <omp.h>
    #include <string.h>
    volatile int devices; /* GCC 16 drops a count that is not used */
    int main(int count, char **words) {
      void *library = 0;
      for (int i = 1; i < count; i++)
        if (!strcmp(words[i], "count")) devices = omp_get_num_devices();
        else if (!strcmp(words[i], "close")) dlclose(library);
        else ((void (*)(void))dlsym(library = dlopen(words[i], RTLD_NOW), words[i] + 2))();
    }
    """


def library(project, name, targets):
    project.cc(targets, f"-DNAME={name}", "-fPIC", "-shared", project.write("part.c", KEEPS_DATA), "-o", name)


def loader(project):
    project.run("gcc", "-fopenmp", project.write("loader.c", LOADER), "-o", "loader")


def test_main_chooses_the_gpus_before_the_driver_starts(gpu):
    source = """
        #include <stdlib.h>
        #include "both.h"
        #ifndef __PTX_SM__
        #define __PTX_SM__ 0
        #endif
        long sum_in_openacc(void);
        int main(int count, char **words) {
          puts("main");
          setenv("PTX_GPUS", words[1], 1);
          BOTH(__PTX_SM__);
          printf("%ld\\n", sum_in_openacc());
        }
        """
    targets = "--omppd-targets=nvptx:sm_70,nvptx:sm_80"
    gpu.run(*gpu.driver(), targets, "-fopenacc", "-c", FIXTURES / "gpu/parts/openacc.c")
    gpu.cc(targets, gpu.write("a.c", source), "openacc.o", "-o", "program")
    for gpus, values in {"90": "0 800 3200", "90 75": "0 700 3200", "86 61": "0 800 3200", "61": "0 0 400"}.items():
        lines = gpu.run("./program", gpus, PTX_TRACE=1, OMP_TARGET_OFFLOAD=None).stdout.splitlines()
        assert " ".join(line for line in lines if not line.startswith("launch")) == f"main driver started {values}"


def test_a_gpu_with_no_image_takes_no_data(gpu):
    gpu.write("a.c", KEEPS_DATA, "int main(void) { NAME(); }\n")
    for targets, gpus, place in (
        (AMD, "90", "host"),
        (HOST_ALONE, "90", "host"),
        (SM_80, "75", "host"),
        (SM_80, "80", "gpu"),
    ):
        gpu.cc(targets, "a.c", "-o", "program")
        assert gpu.prints(PTX_GPUS=gpus, OMP_TARGET_OFFLOAD=None) == f"7 {place}"


def test_libraries_that_are_loaded_later(gpu):
    library(gpu, "fits", SM_80)
    library(gpu, "lacks", HOST_ALONE)
    loader(gpu)

    def run(*steps, status=0):
        return gpu.run("./loader", *steps, status=status, OMP_TARGET_OFFLOAD=None, MALLOC_PERTURB_=165)

    assert run("./fits", "close", "./fits").stdout == "7 gpu\n7 gpu\n"
    assert run("count", "./fits").stdout == "7 gpu\n"
    assert run("./lacks", "./fits").stdout == "7 host\n7 host\n"
    for first in ("./fits", "count"):
        assert "a library has no image for the NVIDIA GPU" in run(first, "./lacks", status=1).stderr


def test_an_amd_gpu_holds_several_images(gcc):
    build_stand_ins(gcc.folder)
    for name in ("one", "two"):
        library(gcc, name, AMD)
    loader(gcc)
    gcc.run(*gcc.driver(), AMD, "-fopenacc", "-c", FIXTURES / "gpu/parts/openacc.c")
    calls = "void one(void); long sum_in_openacc(void);\nint main(void) { NAME(); one(); sum_in_openacc(); NAME(); }\n"
    gcc.cc(AMD, "-DNAME=own", gcc.write("a.c", KEEPS_DATA, calls), "openacc.o", "./one", "-o", "program")
    assert Spy(gcc, gcc.folder).launched("gcn") == ["own", "one", "sum_in_openacc", "own"]

    def run(*steps, status=0):
        return gcc.run("./loader", *steps, status=status, SPY="gcn", LD_LIBRARY_PATH=gcc.folder)

    lines = run("./one", "./two", "./one", "close", "close", "./two", "./one").stdout.splitlines()
    assert [line[7:10] for line in lines if line.startswith("launch")] == ["one", "two", "one", "two", "one"]
    assert "holds one image for each AMD GPU" in run("count", "./one", "./two", status=1).stderr
