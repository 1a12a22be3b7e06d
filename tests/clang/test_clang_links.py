"""Links under Clang: real GPU images, and objects that omppd did not make."""

import shutil
import struct
from io import BytesIO

import pytest
from elftools.elf.elffile import ELFFile

from omppd.binary.elf import Elf
from omppd.kernels.markers import gpu_number
from omppd.toolchains.clang.images import read_images
from project import AMDGCN, NVPTX, ROOT, Compiler, Project, per_target

CPU = "-fopenmp-targets=x86_64-pc-linux-gnu"
RUN_TIME = ["-L/usr/lib/llvm-22/lib", "-Wl,-rpath,/usr/lib/llvm-22/lib"]
LLVM_19 = ROOT / "build" / "llvm-19" / "usr" / "lib" / "llvm-19" / "lib"
NO_SDK = ["-nogpulib", "-nogpuinc", "-foffload-lto"]
MARKS = """
    #include <stdio.h>
    static int mark(void) { return 1111111; }
    #pragma omp begin declare variant match(device={arch(nvptx)})
    static int mark(void) {
      long clock;
      __asm__ volatile("mov.u64 %0, %%clock64;" : "=l"(clock));
      return 2222222 ^ __nvvm_read_ptx_sreg_tid_x() ^ clock;
    }
    #pragma omp end declare variant
    #pragma omp begin declare variant match(device={arch(amdgcn)})
    static int mark(void) {
      int lane;
      __asm__ volatile("v_mov_b32 %0, 0" : "=v"(lane) :: "vcc");
      #pragma omp metadirective when(device={isa(gfx90a)}: nothing)
      return (lane ^ __builtin_amdgcn_workitem_id_x()) ^ MARK;
    }
    #pragma omp end declare variant
    int main(void) {
      int n = 0;
    #pragma omp target map(from: n)
      n = mark();
      printf("%d", n);
    }
"""
LAUNCH_SPY = """
    #include <stdio.h>
    int __tgt_target_kernel(void *place, long device, int teams, int threads, void *kernel, void *arguments) {
      printf("%d ", teams);
      return 1;
    }
"""


@pytest.fixture
def clang_19(tmp_path):
    project = Project(tmp_path, Compiler("clang", "clang-19", "clang++-19"))
    project.environment |= {"LD_LIBRARY_PATH": str(LLVM_19), "OMP_TARGET_OFFLOAD": "disabled"}
    return project


def link_for_gpus(project, *arguments):
    project.cc("-O2", *NO_SDK, *arguments, f"-L{LLVM_19}", "-lomptarget.devicertl", "-o", "program")
    return (project / "program").read_bytes()


def test_each_amd_image_holds_its_own_code(clang_19):
    by_isa = "#ifdef __gfx90a__\n#define MARK 3333333\n#else\n#define MARK 4444444\n#endif\n"
    clang_19.write("a.c", by_isa, MARKS)
    program = link_for_gpus(clang_19, "--offload-arch=gfx90a,gfx906", "a.c")
    assert all(mark.to_bytes(4, "little") in program for mark in (3333333, 4444444))
    assert clang_19.prints() == "1111111"
    assert {"amdgcn:gfx90a:", "amdgcn:gfx906:"} <= set(clang_19.run("omppd", "inspect", "program").stdout.split())


def test_an_nvidia_image_holds_its_own_code(clang_19):
    clang_19.write("a.c", "#define MARK 3333333\n", MARKS)
    # The image is bitcode, compiled when it is loaded, so the link needs no CUDA installation.
    program = link_for_gpus(clang_19, "--omppd-targets=nvptx:sm_90", "-fopenmp-target-jit", "a.c")
    linked = Elf(program, "program")
    (image,) = read_images(linked.contents(linked.find(".llvm.offloading")).tobytes(), "program")
    assert (image.triple, image.processor) == ("nvptx64-nvidia-cuda", "sm_90")
    start, size = struct.unpack_from("<24xQQ", image.content, struct.unpack_from("<16xQ", image.content)[0])
    clang_19.write("image.bc", image.content[start : start + size])
    ptx = clang_19.run(
        "clang-19", "--target=nvptx64-nvidia-cuda", "-march=sm_90", "-nogpulib", "-S", "image.bc", "-o", "-"
    ).stdout
    assert "2222222" in ptx and "%clock64" in ptx and "1111111" not in ptx


def test_an_unresolved_symbol_is_blamed_on_the_gpu_whose_link_failed(clang_19):
    # Clang has fabs built in for NVIDIA, and takes it from ROCm's library for AMD.
    source = "double fabs(double);\nint main(int n, char **v) {\n#pragma omp target map(n)\n  n = fabs(n / 3.);\n}\n"
    flags = ["-O2", *NO_SDK, "-foffload-lto", f"-L{LLVM_19}", "-lomptarget.devicertl", clang_19.write("a.c", source)]
    message = clang_19.refusal("--omppd-targets=nvptx:sm_90,amdgcn:gfx90a", "--cuda-path=none", *flags)
    assert "'fabs', which nothing defines for amdgcn:gfx90a" in message


def test_a_launch_asks_for_the_teams_that_the_gpus_pass_has(clang_19):
    clang_19.write(
        "a.c",
        """
        int main(void) {
          int a[64];
        #pragma omp target map(from: a)
        #pragma omp metadirective when(device={kind(gpu)}: teams distribute num_teams(8)) default(simd)
          for (int i = 0; i < 64; i++) a[i] = i;
        #pragma omp target map(from: a)
        #pragma omp metadirective when(device={kind(host)}: teams distribute num_teams(4)) default(simd)
          for (int i = 0; i < 64; i++) a[i] = i;
        }
        """,
    )
    clang_19.run("gcc", "-c", clang_19.write("spy.c", LAUNCH_SPY))
    link_for_gpus(clang_19, "--offload-arch=gfx90a", "a.c", "spy.o")
    assert clang_19.prints() == "8 -1"


SHAPES = """
    #pragma omp begin declare variant match(device={isa(gfx90a)})
    #define TEAMS 104
    #define THREADS 256
    #pragma omp end declare variant
    #ifndef TEAMS
    #define TEAMS 60
    #define THREADS 64
    #endif
    int main(void) {
    #pragma omp target teams num_teams(TEAMS) thread_limit(THREADS)
      ;
    }
"""


def test_a_launch_has_its_gpus_constants(clang_19):
    spy = LAUNCH_SPY.replace('"%d ", teams', '"%d %d ", teams, threads')
    clang_19.run("gcc", "-c", clang_19.write("spy.c", spy))
    link_for_gpus(clang_19, "--offload-arch=gfx90a", clang_19.write("a.c", SHAPES), "spy.o")
    assert clang_19.prints() == "104 256"
    computed = "constexpr int half(const int &n) { return n / 2; }\n" + SHAPES.replace("(TEAMS)", "(half(TEAMS))")
    link_for_gpus(clang_19, "--offload-arch=gfx90a", clang_19.write("a.cpp", computed), "spy.o")
    assert clang_19.prints() == "52 256"


# It answers the kernel that asks which GPU this is, the only one here that has an argument.
GPU_SPY = """
    #include <stdio.h>
    #include <stdlib.h>
    struct record { int version, count; int **arguments; void *others[5]; long trips, flags; int teams[3]; };
    int __tgt_target_kernel(void *place, long device, int teams, int threads, void *kernel, struct record *record) {
      if (record->count) *record->arguments[0] = atoi(getenv("GPU"));
      else printf("%d ", teams == record->teams[0] ? teams : -99);
      return 0;
    }
"""
TEAMS_BY_GPU = """
    void others(void) {
    #pragma omp target
    #pragma omp metadirective when(device={isa(gfx90a)}: teams num_teams(8)) when(device={kind(gpu)}: teams)
      ;
    #pragma omp target
    #pragma omp metadirective when(device={isa(gfx906)}: teams num_teams(9))
      ;
    }
"""


@pytest.mark.parametrize("name", ["a.c", "a.cpp"])
def test_gpus_that_want_different_teams(clang_19, name):
    clang_19.run("gcc", "-c", clang_19.write("spy.c", GPU_SPY))
    clang_19.write(name, TEAMS_BY_GPU, SHAPES.replace("{\n    #pragma", "{\n    others();\n    #pragma"))
    program = link_for_gpus(clang_19, "-g", "--offload-arch=gfx90a,gfx906", name, "spy.o")
    numbers = [gpu_number("amdgcn:gfx90a"), gpu_number("amdgcn:gfx906")]
    assert [clang_19.prints(GPU=number) for number in (*numbers, 0)] == ["8 -1 104", "0 9 60", "-1 -1 60"]
    found = [[number.to_bytes(4, "little") in code for number in numbers] for code in machine_code(program)]
    assert sorted(found) == [[False, True], [True, False]]


def machine_code(program):
    """The instructions of each GPU's image, whose symbols have other names under omppd."""
    linked = Elf(program, "program")
    images = read_images(linked.contents(linked.find(".llvm.offloading")).tobytes(), "program")
    files = [ELFFile(BytesIO(image.content[image.content.index(b"\x7fELF") :])) for image in images]
    return [
        b"".join(section.data() for section in file.iter_sections() if section.name.startswith(".text"))
        for file in files
    ]


@pytest.mark.parametrize("processor", ["gfx90a", "sm_90"])
def test_an_image_has_the_machine_code_of_plain_clangs(clang_19, processor):
    if processor.startswith("sm_") and not (shutil.which("ptxas") and shutil.which("nvlink")):
        pytest.skip("machine code for NVIDIA needs ptxas and nvlink")
    kernel = """
        int main(int count, char **words) {
          long sum = 0;
        #pragma omp target map(sum)
        DIRECTIVE
          for (int i = 0; i < count; i++) sum += scaled(i) + WIDTH;
          return sum;
        }
        """
    on_gpu, loop = "static int scaled(int x) { return x * 77; }", "teams distribute parallel for reduction(+: sum)"
    regions = per_target(f"#define WIDTH 1234\n{on_gpu}", "#define WIDTH 16").replace("arch(nvptx)", "kind(gpu)")
    choice = f"#pragma omp metadirective when(device={{kind(gpu)}}: {loop}) default(simd reduction(+: sum))"
    clang_19.write("a.c", "static int scaled(int x) { return x; }\n", regions, kernel.replace("DIRECTIVE", choice))
    (ours,) = machine_code(link_for_gpus(clang_19, f"--offload-arch={processor}", "a.c"))

    def by_hand(width):
        clang_19.write("a.c", f"#define WIDTH {width}\n{on_gpu}\n", kernel.replace("DIRECTIVE", f"#pragma omp {loop}"))
        flags = ["-O2", "-fopenmp", *NO_SDK, f"--offload-arch={processor}", f"-L{LLVM_19}", "-lomptarget.devicertl"]
        clang_19.run("clang-19", "a.c", *flags, "-o", "plain")
        return machine_code((clang_19 / "plain").read_bytes())[0]

    assert by_hand(1234) == ours != by_hand(16)


def test_clangs_device_headers_keep_working(clang):
    clang.write(
        "a.cpp",
        """
        #include <cmath>
        #include <complex>
        #include <cstdio>
        double norm(double x) {
          std::complex<double> z(x, 1);
        #pragma omp target map(tofrom: x)
          x = std::sin(x) + (z * z).real();
          return x;
        }
        """,
    )
    assert clang.cc("--offload-arch=gfx90a,sm_80", "-nogpulib", "-foffload-lto", "-O2", "-c", "a.cpp").stderr == ""


def test_plain_kernels_link_without_omppd_and_differing_ones_do_not(clang):
    clang.write("plain.c", '#include "both.h"\nint main(void) { BOTH(3); }\n')
    clang.write(
        "differs.c", per_target("#define N 2", "#define N 1"), '#include "both.h"\nint main(void) { BOTH(N); }\n'
    )
    clang.cc(NVPTX, "-c", "plain.c", "differs.c")
    clang.run("clang-22", "-fopenmp", CPU, *RUN_TIME, "plain.o", "-o", "program")
    assert clang.prints() == "3 3"
    assert "omppd" in clang.run("clang-22", "-fopenmp", CPU, *RUN_TIME, "differs.o", status=1).stderr


def test_an_object_from_clang_alone_joins_the_image(clang):
    clang.write("theirs.c", '#include "both.h"\nvoid theirs(void) { BOTH(7); }\n')
    clang.write("main.c", '#include "both.h"\nvoid theirs(void);\nint main(void) { theirs(); BOTH(8); }\n')
    clang.run("clang-22", "-fopenmp", CPU, "-c", "theirs.c")
    clang.run("ar", "rcs", "libtheirs.a", "theirs.o")
    assert clang.result("--omppd-targets=cpu", "main.c", "libtheirs.a") == "7 7 8 8"
    assert "[missing-pass]" in clang.refusal(NVPTX, "main.c", "theirs.o")


def test_link_time_optimisation_keeps_the_device_code(clang):
    clang.write("helper.c", "int helper(void) { return 5; }\n")
    clang.write("a.c", per_target("#define N 2", "#define N 1"), '#include "both.h"\nint helper(void);\n')
    clang.write("a.c", (clang / "a.c").read_bytes(), 'int main(void) { BOTH(N); printf("%d", helper()); }\n')
    assert clang.result(NVPTX, "-O2", "-flto", "-fuse-ld=lld", "a.c", "helper.c") == "1 2 5"


def test_device_code_from_both_compilers_is_refused(clang, gcc):
    clang.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    gcc.cc(NVPTX, "-c", "a.c", "-o", "from-gcc.o")
    clang.cc(NVPTX, "-c", "a.c", "-o", "from-clang.o")
    gcc.run("gcc", "-fopenmp", "-c", "a.c", "-o", "plain-gcc.o")
    clang.run("clang-22", "-fopenmp", CPU, "-c", "a.c", "-o", "plain-clang.o")
    for project, name in ((clang, "from-gcc.o"), (gcc, "from-clang.o"), (clang, "plain-gcc.o"), (gcc, "plain-clang.o")):
        message = project.refusal(name)
        assert name in message and "one compiler" in message


def test_one_object_serves_either_embedded_device_but_a_program_takes_one(clang):
    clang.write(
        "a.c",
        "#ifdef __nvptx__\n#define N 2\n#else\n#define N 3\n#endif\n",
        '#include "both.h"\nint main(void) { BOTH(N); }\n',
    )
    clang.cc("--omppd-targets=nvptx:sm_80@cpu,amdgcn:gfx906@cpu", "-c", "a.c")
    assert "one embedded device" in clang.refusal("a.o")
    assert clang.result(NVPTX, "a.o") == "3 2"
    assert clang.result(AMDGCN, "a.o") == "3 3"


def test_a_processor_that_clang_lacks_is_named(clang):
    clang.write("board.yaml", "kind: [nohost, gpu]\ntriples: [amdgcn-amd-amdhsa]\nisas: {gfx9999: {}}\n")
    clang.write("a.c", '#include "both.h"\nint main(void) { BOTH(1); }\n')
    assert "cannot build for board:gfx9999" in clang.refusal("--omppd-targets=./board.yaml", *NO_SDK, "-c", "a.c")
