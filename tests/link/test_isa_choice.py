"""A program with images for several ISAs of one GPU registers the one that fits, as the maker's driver tells it."""

from project import region

AMD_MACHINES = {"gfx900": "image 0x2c", "gfx906": "image 0x2f"}
PROGRAM = """
    #include <omp.h>
    #include <stdio.h>
    int main(void) {
      int mark = 0;
      printf("%d devices\\n", omp_get_num_devices());
      #pragma omp target update to(table)
      #pragma omp target map(mark)
      mark = table[0];
      printf("mark %d\\n", mark);
    }
    """
ON_HOST = ["0 devices", "mark 1"]


def write_program(project, *isas):
    """Each image has a variable of its own, so that the tables differ too."""
    own = [f"int only_{isa}[3];\n#pragma omp declare target to(only_{isa})" for isa in isas]
    regions = [region(f"device={{isa({isa})}}", body) for isa, body in zip(isas, own, strict=True)]
    project.write("a.c", *regions, "int table[2] = {1};\n#pragma omp declare target to(table)\n", PROGRAM)


def on_gpu(image):
    return ["1 devices", image, "write table 8 1", "launch main._omp_fn.0 1", "mark 0"]


def chosen(spy, gpu, present):
    lines = spy.lines(gpu, SPY_GPUS=present, OMP_TARGET_OFFLOAD="default")
    return [line.replace(" -2", " 1") for line in lines]


def test_the_latest_ptx_that_the_gpus_can_run(gcc, spy):
    write_program(gcc, "sm_53", "sm_70", "sm_80")
    gcc.cc("--omppd-targets=nvptx:sm_70,nvptx:sm_80,nvptx:sm_53", "a.c", "-o", "program")
    for present, best in {"70": "sm_70", "75": "sm_70", "61": "sm_53", "120": "sm_80", "90 75": "sm_70"}.items():
        assert chosen(spy, "nvptx", present) == on_gpu(f"image {best}")
    assert chosen(spy, "nvptx", "52") == ON_HOST
    assert chosen(spy, "nvptx", "") == ON_HOST
    assert gcc.prints(OMP_TARGET_OFFLOAD="disabled") == " ".join(ON_HOST)


def test_the_exact_amd_processor(gcc, spy, gcc_major):
    write_program(gcc, *AMD_MACHINES)
    gcc.cc("--omppd-targets=amdgcn:gfx900,amdgcn:gfx906,nvptx:sm_80", "a.c", "-o", "program")
    # Debian's GCC 16 builds both for their family.
    images = AMD_MACHINES if gcc_major < 16 else dict.fromkeys(AMD_MACHINES, "image 0x51")
    for isa, image in images.items():
        assert chosen(spy, "gcn", isa) == on_gpu(image)
    assert chosen(spy, "gcn", "gfx1030 gfx906") == on_gpu(images["gfx906"])
    assert chosen(spy, "gcn", "gfx908") == ON_HOST
    # With no image for the AMD GPU, the other maker's is the only device.
    assert chosen(spy, "nvptx gcn", "gfx908") == on_gpu("image sm_80")


def test_target_features_reach_gccs_compiler(gcc):
    gcc.write("k.c", "int main(void) {\n#pragma omp target\n;\n}\n")
    gcc.cc("--omppd-targets=amdgcn:gfx906:sramecc-", "-c", "k.c")
    assert "-march=gfx906 -msram-ecc=off" in gcc.cc("--omppd-plan", "k.o", TMPDIR=gcc.folder).stdout
    both = "--omppd-targets=amdgcn:gfx906:sramecc-,amdgcn:gfx906"
    assert "cannot have images for both" in gcc.refusal(both, "k.c")
