"""OpenACC on GPUs and on the embedded device, alone and beside OpenMP."""

import re

from gpu_spy import PLUGINS
from project import BOTH_GPUS, NVPTX

MARK = """
    #if defined __nvptx__
    #define MARK 2222222
    #elif defined __AMDGCN__
    #define MARK 3333333
    #else
    #define MARK 1
    #endif
    """


def acc(project, *arguments, **options):
    return project.run(*project.driver(), "-fopenacc", *arguments, **options)


def test_each_gpu_gets_its_own_code_and_a_kernels_loop_is_parallelised(gcc, spy):
    gcc.write(
        "a.c",
        MARK,
        """
        #include <openacc.h>
        int scale[3] = {3};
        #pragma acc declare copyin(scale)
        int main(void) {
          int a[1024];
          acc_update_device(scale, sizeof scale);
          #pragma acc kernels copyout(a)
          for (int i = 0; i < 1024; i++) a[i] = i + MARK;
          #pragma acc parallel loop copy(a)
          for (int i = 0; i < 1024; i++) a[i] *= scale[0];
        }
        """,
    )
    acc(gcc, BOTH_GPUS, "-O2", "-c", "a.c")
    report = acc(gcc, "-O2", "-fopt-info-omp-optimized", "a.o", "-o", "program").stderr
    # Once from each GPU's compiler; a loop that stays serial is reported as `seq`.
    assert re.findall(r"a\.c:1[45]:\d+: optimized: assigned OpenACC (\w+)", report)[:1] == ["gang"], report
    assert "seq" not in report
    image = (gcc / "program").read_bytes()
    assert b"2222222" in image and (3333333).to_bytes(4, "little") in image
    for gpu in PLUGINS:
        assert spy.events(gpu)[-3:] == ["write scale 12 3", "launch main openacc", "launch main openacc"]


def test_the_embedded_device_runs_openacc(gcc):
    gcc.write(
        "a.c",
        MARK,
        """
        #include <openacc.h>
        #include <stdio.h>
        int offset = 5;
        #pragma acc declare copyin(offset)
        #pragma acc routine seq
        static int mark(void) { return MARK + offset; }
        int main(void) {
          int a[8], unsent = 0, absent[1] = {4}, seen = 0, is_nvidia = 0, is_host = 0, scalar = 6;
          long sum = 0, host_address = (long)absent;
          offset = 9;
          #pragma acc kernels copyout(a)
          for (int i = 0; i < 8; i++) a[i] = mark();
          acc_update_device(&offset, sizeof offset);
          #pragma acc parallel loop gang reduction(+: sum) copyin(unsent) async(1)
          for (int i = 0; i < 100; i++) sum += mark() - MARK + (unsent = i);
          #pragma acc wait(1)
          #pragma acc serial no_create(absent) copy(seen, is_nvidia, is_host) firstprivate(scalar)
          {
            seen = ((long)absent == host_address) * 4 + scalar;
            is_nvidia = acc_on_device(acc_device_nvidia), is_host = acc_on_device(acc_device_host);
          }
          printf("%d %ld %d %d %d %d\\n", a[7], sum, unsent, seen, is_nvidia, is_host);
          int *copy = acc_copyin(a, sizeof a);
          printf("%d %d %d\\n", copy != a, acc_is_present(a, sizeof a), acc_get_num_devices(acc_device_not_host));
          acc_delete(a, sizeof a);
          acc_shutdown(acc_device_default), acc_init(acc_device_default);
          #pragma acc parallel copyout(seen)
          seen = mark();
          printf("%d\\n", seen);
        }
        """,
    )
    acc(gcc, NVPTX, "-O2", "a.c", "-o", "program")
    assert gcc.prints() == "2222227 5850 0 10 1 0 1 1 1 2222227"


BOTH_MODELS = {
    "common.c": """
        #pragma omp declare target
        static const int table[4] = {1, 2, 3, 4};
        int twice(int x) { return 2 * table[x]; }
        #pragma omp end declare target
        """,
    "omp.c": MARK
    + """
    int twice(int);
    int with_openmp(int x) {
      #pragma omp target map(x)
      x = twice(x) + MARK;
      return x;
    }
    """,
    "acc.c": MARK
    + """
    #pragma acc routine seq
    int twice(int);
    int with_openacc(int x) {
      #pragma acc parallel copy(x)
      x = twice(x) - MARK;
      return x;
    }
    """,
    "main.c": """
        #include <openacc.h>
        #include <stdio.h>
        int with_openmp(int), with_openacc(int);
        int main(int count, char **arguments) {
          int first = with_openmp(1);
          if (count > 1) acc_init(acc_device_default);
          printf("%d %d\\n", first, with_openacc(2));
        }
        """,
}


def test_openmp_and_openacc_kernels_in_one_program(gcc, spy):
    sources = [gcc.write(name, text) for name, text in BOTH_MODELS.items()]
    assert gcc.result("-fopenacc", NVPTX, *sources) == "2222226 -2222216"
    assert gcc.run("./program", "with acc_init").stdout == "2222226 -2222216\n"
    gcc.cc("-fopenacc", BOTH_GPUS, *sources, "-o", "program")
    for gpu in PLUGINS:
        assert spy.events(gpu) == ["launch with_openmp 1", "launch with_openacc openacc", "1 2"]

    gcc.write("common.c", BOTH_MODELS["common.c"].replace("static const int table[4]", "int table[4]"))
    assert "cannot share its variable 'table' [unsupported]" in gcc.refusal("-fopenacc", BOTH_GPUS, *sources)


def test_both_kinds_of_kernel_in_one_unit(gcc):
    gcc.write(
        "a.c",
        BOTH_MODELS["common.c"],
        BOTH_MODELS["omp.c"],
        BOTH_MODELS["acc.c"].replace("#pragma acc routine seq", ""),
        BOTH_MODELS["main.c"],
    )
    assert gcc.result("-fopenacc", NVPTX, "a.c") == "2222226 -2222216"
    assert "keep each kind of kernel in units of its own" in gcc.refusal("-fopenacc", BOTH_GPUS, "a.c")


def test_openacc_kernels_with_openmp_on_the_host(gcc, spy):
    gcc.write(
        "a.c",
        """
        int main(void) {
          int x = 0;
          #pragma omp parallel reduction(+: x)
          x++;
          #pragma acc parallel copy(x)
          x++;
        }
        """,
    )
    gcc.cc("-fopenacc", BOTH_GPUS, "a.c", "-o", "program")
    assert [spy.launched(gpu) for gpu in PLUGINS] == [["main"], ["main"]]
