"""A link is decided from its inputs: archives, partial links, shared libraries, and the linker's own options."""

import textwrap

import pytest

from project import AMDGCN, BOTH_GPUS, HOST_ALONE, NVPTX, per_target, region

SM_80 = "--omppd-targets=nvptx:sm_80"


def write_kernel(project, name, expression="MARK", prologue=""):
    """`int NAME(void)` is 1 on the host and 2 on an NVIDIA target."""
    marks = region("device={kind(host)}", "#define MARK 1") + region("device={kind(nohost)}", "#define MARK 2")
    body = f"int {name}(void) {{\nint x;\n#pragma omp target map(from: x)\nx = {expression};\nreturn x;\n}}\n"
    return project.write(f"{name}.c", marks, prologue, body)


def write_plain_kernel(project, name):
    return project.write(
        f"{name}.c", f"int {name}(void) {{\nint x = 7;\n#pragma omp target map(x)\nx++;\nreturn x;\n}}\n"
    )


def write_main(project, *names):
    prints = "".join(f'int {name}(void); printf("%d\\n", {name}());\n' for name in names)
    return project.write("main.c", f"#include <stdio.h>\nint main(void) {{\n{prints}}}\n")


def link(project, *arguments):
    """With neither -fopenmp nor a list of targets, as CMake and libtool link."""
    assert project.run(*project.driver(), *arguments, "-o", "program").stderr == ""
    return project.prints()


def units_in(project, file="program"):
    listing = project.run("omppd", "inspect", file).stdout
    return {name for name in ("first", "second", "unused", "helper", "deeper") if f"{name}.c" in listing}


def test_only_the_members_that_the_linker_takes(project):
    write_kernel(project, "first", "MARK + 10")
    write_kernel(project, "second", "MARK + 20")
    write_kernel(project, "unused", "undefined_anywhere()", "int undefined_anywhere(void);\n")
    project.cc(NVPTX, "-c", "first.c", "second.c", "unused.c", write_main(project, "first", "second"))
    project.run("ar", "rcs", "libk.a", "first.o", "unused.o", "second.o")
    (project / "sub").mkdir()
    project.run("ar", "rcsT", "sub/libthin.a", "first.o", "unused.o", "second.o")
    project.write("libscript.so", "GROUP ( libk.a )\n")
    project.write("inputs", "first.o 'second.o'\n")
    for inputs in (
        ["libk.a"],
        ["-Lsub", "-lthin"],
        ["-L", ".", "-l:libk.a", "-lk"],
        ["first.o", "-Wl,--start-group,libk.a,sub/libthin.a,--end-group"],
        ["-L.", "-lscript"],
        ["-Wl,@inputs"],
    ):
        assert link(project, "main.o", *inputs) == "12 22"
        assert units_in(project) == {"first", "second"}
    assert "undefined_anywhere" in project.refusal("main.o", "-Wl,--whole-archive", "libk.a", "-Wl,--no-whole-archive")


def test_whole_archive_and_members_of_one_name(project):
    for folder, name in (("x", "first"), ("y", "second")):
        (project / folder).mkdir()
        project.cc(NVPTX, "-c", write_kernel(project, name), "-o", f"{folder}/k.o")
    project.run("ar", "qcs", "libk.a", "x/k.o", "y/k.o")
    assert link(project, write_main(project, "first"), "-Wl,--whole-archive", "libk.a", "-Wl,--no-whole-archive") == "2"
    assert units_in(project) == {"first", "second"}


def test_members_that_only_device_code_needs(project):
    declared = "#pragma omp declare target\n{}\n#pragma omp end declare target\n"
    project.write("helper.c", declared.format("int deeper(void);\nint helper(void) { return deeper() + 30; }"))
    project.write("deeper.c", declared.format("int deeper(void) { return 400; }"))
    write_kernel(
        project,
        "first",
        "CALL",
        declared.format("int helper(void);") + per_target("#define CALL helper()", "#define CALL 0"),
    )
    project.cc(NVPTX, "-c", "first.c", "helper.c", "deeper.c")
    project.run("ar", "rcs", "libk.a", "deeper.o", "helper.o")
    assert link(project, write_main(project, "first"), "first.o", "libk.a") == "430"


def test_partial_links(project):
    project.cc(NVPTX, "-c", *(write_kernel(project, name) for name in ("first", "second", "third")))
    project.run("ld", "-r", "first.o", "second.o", "-o", "two.o")
    project.run("ar", "rcs", "libk.a", "third.o")
    project.cc("-r", "-Wl,-u,third", "two.o", "libk.a", "-o", "three.o")
    project.run("strip", "-g", "three.o")
    assert link(project, write_main(project, "first", "second", "third"), "three.o") == "2 2 2"


LINKER_OPTIONS = (
    ["-fuse-ld=lld"],
    ["-fuse-ld=lld", "-Wl,--gc-sections,--icf=all"],
    ["-Wl,--gc-sections", "-s"],
    ["-no-pie", "-rdynamic"],
    ["-fno-lto", "-Wl,--as-needed,-z,now"],
    ["-fuse-ld=gold"],
    ["-fuse-ld=gold", "-Wl,--gc-sections"],
)


def test_linkers_and_their_options_on_the_embedded_device(project):
    project.cc(
        NVPTX,
        "-ffunction-sections",
        "-c",
        write_kernel(project, "first"),
        write_plain_kernel(project, "second"),
        write_main(project, "first", "second"),
    )
    project.run("ar", "rcs", "libk.a", "second.o")
    for options in LINKER_OPTIONS:
        assert link(project, *options, "-Wl,-z,text", "main.o", "first.o", "libk.a") == "2 8", options


def test_linkers_and_their_options_with_a_gpu(gcc, spy):
    gcc.cc(SM_80, "-ffunction-sections", "-c", write_kernel(gcc, "first"), write_main(gcc, "first", "second", "third"))
    gcc.run("gcc", "-fopenmp", "-c", write_plain_kernel(gcc, "second"), write_plain_kernel(gcc, "unused"))
    gcc.run("gcc", "-fopenmp", "-flto", "-c", write_plain_kernel(gcc, "third"))
    gcc.run("gcc-ar", "rcs", "libk.a", "unused.o", "second.o", "third.o")
    for options in LINKER_OPTIONS:
        assert (
            gcc.run("omppdcc", *options, "-Wl,-z,text", "main.o", "first.o", "-L.", "-lk", "-o", "program").stderr == ""
        )
        assert spy.launched() == ["first", "second", "third"], options
        assert b"unused$_omp_fn" not in (gcc / "program").read_bytes()


def test_host_lto_beside_device_code(gcc, spy):
    gcc.cc(
        SM_80,
        "-O2",
        "-flto",
        "-c",
        write_kernel(gcc, "first"),
        write_plain_kernel(gcc, "second"),
        write_main(gcc, "first", "second"),
    )
    assert gcc.cc("-O2", "-flto", "main.o", "first.o", "second.o", "-o", "program").stderr == ""
    assert spy.launched() == ["first", "second"]


def test_static_links(gcc):
    sources = write_kernel(gcc, "first"), write_main(gcc, "first")
    gcc.cc(SM_80, "-static", *sources, "-o", "program")
    assert b"first$_omp_fn" in (gcc / "program").read_bytes()
    assert gcc.prints(OMP_TARGET_OFFLOAD="disabled") == "1"
    assert "leave out -static" in gcc.refusal(NVPTX, "-static", *sources)


def test_a_shared_library_as_libtool_links_it(gcc, spy):
    def start_file(name):
        return gcc.run("gcc", f"-print-file-name={name}").stdout.strip()

    for targets in (SM_80, NVPTX):
        gcc.cc(targets, "-fPIC", "-c", write_kernel(gcc, "first"))
        inputs = [
            *map(start_file, ["crti.o", "crtbeginS.o"]),
            "first.o",
            "-lc",
            *map(start_file, ["crtendS.o", "crtn.o"]),
        ]
        linked = gcc.run("omppdc++", "-shared", "-nostdlib", *inputs, "-Wl,-z,text,-z,defs", "-o", "libk.so")
        assert linked.stderr == ""
        assert gcc.run("nm", "-D", "--defined-only", "-j", "libk.so").stdout == "first\n"
        gcc.run("gcc", write_main(gcc, "first"), "./libk.so", "-o", "program")
        assert spy.launched() == ["first"] if targets == SM_80 else gcc.prints() == "2"


def test_a_program_and_two_shared_libraries(project):
    for name in ("first", "second"):
        project.cc(NVPTX, "-fPIC", "-shared", write_kernel(project, name), "-o", f"lib{name}.so")
    sources = write_kernel(project, "third"), write_main(project, "first", "second", "third")
    assert project.result(NVPTX, *sources, "./libfirst.so", "./libsecond.so") == "2 2 2"
    assert "libfirst.so has no pass [missing-pass]" in project.refusal(
        AMDGCN, *sources, "./libfirst.so", "./libsecond.so"
    )


def test_a_program_with_no_list_follows_its_shared_library(gcc, spy):
    gcc.cc(SM_80, "-fPIC", "-shared", write_kernel(gcc, "first"), "-o", "libk.so")
    gcc.cc(write_plain_kernel(gcc, "second"), write_main(gcc, "first", "second"), "./libk.so", "-o", "program")
    assert [line for line in spy.lines() if "image" in line] == ["image sm_80"] * 2
    assert spy.launched() == ["first", "second"]


LOADER = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <omp.h>
    #include <stdio.h>
    #include <unistd.h>
    static int call(const char *path, const char *name, int closes) {
      void *library = dlopen(path, RTLD_NOW);
      int result = ((int (*)(void))dlsym(library, name))();
      if (closes) dlclose(library);
      return result;
    }
    int main(int count, char **arguments) {
      if (count > 1) printf("%d\\n", omp_get_num_devices());
      int sum = call("./libfirst.so", "first", 1), lowest_free = dup(0);
      close(lowest_free);
      for (int i = 0; i < 20; i++) sum += call("./libfirst.so", "first", 1);
      printf("%d %d\\n", sum, dup(0) - lowest_free);
      call("./libfirst.so", "first", 0);
      closefrom(3);
      printf("%d\\n", call("./libsecond.so", "second", 0));
    }
    """


def test_libraries_that_are_opened_and_closed(gcc):
    counter = "static int calls;\n#pragma omp declare target to(calls)\n"
    gcc.cc(NVPTX, "-fPIC", "-shared", write_kernel(gcc, "first", "MARK + calls++", counter), "-o", "libfirst.so")
    gcc.cc(NVPTX, "-fPIC", "-shared", write_kernel(gcc, "second", "MARK + 70"), "-o", "libsecond.so")
    gcc.write("loader.c", LOADER)
    gcc.run("gcc", "-fopenmp", "loader.c", "-o", "program")
    # Each load has fresh variables, and leaves no descriptor open.
    assert gcc.prints() == "42 0 72"
    too_late = gcc.run("./program", "look first", status=1, OMP_TARGET_OFFLOAD="default")
    assert "link it with the same --omppd-targets" in too_late.stderr
    gcc.cc(NVPTX, "loader.c", "-o", "program")
    assert gcc.run("./program", "look first").stdout.split() == ["1", "42", "0", "72"]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_a_link_that_bypasses_omppd_stops(project, linker):
    project.cc(NVPTX, "-c", write_kernel(project, "first"), write_main(project, "first"))
    command = [project.compiler.c, "-fopenmp", f"-fuse-ld={linker}", "-Wl,--gc-sections", "-foffload=disable"]
    command = command[: -1 if project.compiler.family == "clang" else None]
    for output in (["main.o"], ["-shared"]):
        assert "this_object_must_be_linked_by_omppd" in project.run(*command, *output, "first.o", status=1).stderr


def test_a_source_in_a_link_without_openmp_is_compiled_without(project):
    project.cc(NVPTX, "-c", write_kernel(project, "first"))
    source = """
        #include <stdio.h>
        int first(void);
        int main(void) {
        #pragma omp parallel num_threads(2)
          puts("once");
          return !first();
        }
        """
    project.run(*project.driver(), project.write("serial.c", source), "first.o", "-o", "program")
    assert project.prints() == "once"


def test_plain_gcc_links_a_unit_whose_passes_agree(gcc, spy):
    gcc.cc(SM_80, "-c", write_plain_kernel(gcc, "first"), write_plain_kernel(gcc, "second"))
    flags = ["-fopenmp", "-foffload=nvptx-none", "-foffload-options=-misa=sm_80"]
    gcc.run("gcc", *flags, write_main(gcc, "first", "second"), "first.o", "second.o", "-o", "program")
    assert spy.launched() == ["first", "second"]


def test_how_targets_are_chosen(gcc):
    def devices(*arguments):
        return link(gcc, "main.o", *arguments)

    gcc.write(
        "main.c",
        "#include <stdio.h>\nint first(void), omp_get_num_devices(void);\n",
        'int main(void) { printf("%d %d", omp_get_num_devices(), first()); }\n',
    )
    gcc.run("gcc", "-c", "main.c")
    write_kernel(
        gcc, "first", "MARK + IS_AMD", "#ifdef __gfx906__\n#define IS_AMD 10\n#else\n#define IS_AMD 0\n#endif\n"
    )
    gcc.cc("--omppd-targets=amdgcn:gfx906@cpu,nvptx:sm_80@cpu", "-c", "first.c")
    gcc.cc(NVPTX, "-c", write_kernel(gcc, "second"))
    gcc.cc("--omppd-targets=cpu", "-c", write_kernel(gcc, "unused"))
    gcc.run("ar", "rcs", "libk.a", "first.o", "unused.o")
    assert devices("libk.a") == "2 12"
    assert devices("second.o", "libk.a") == "1 2"
    assert devices("--omppd-targets=nvptx@cpu,amdgcn@cpu", "libk.a") == "2 2"
    gcc.environment["OMP_TARGET_OFFLOAD"] = "disabled"
    assert devices(HOST_ALONE, "first.o", "unused.o") == "0 1"
    refusal = gcc.refusal("main.o", "first.o", "second.o")
    assert "this link builds amdgcn:gfx906@cpu, for which second.o has no pass [missing-pass]" in refusal
    gcc.run("gcc", "-fopenmp", "-c", write_plain_kernel(gcc, "foreign"))
    assert "it was compiled by the compiler alone" in gcc.refusal("main.o", "first.o", "foreign.o")
    assert "beside both kinds of real GPU" in gcc.refusal(f"{BOTH_GPUS},cpu", "main.o", "first.c")


def test_damaged_inputs(gcc):
    gcc.cc(SM_80, "-c", write_plain_kernel(gcc, "first"), write_main(gcc, "first"))
    gcc.run("objcopy", "--remove-section=.gnu.offload_lto_*", "first.o", "stripped.o")
    assert "stripped.o has lost its device code" in gcc.refusal("main.o", "stripped.o")
    gcc.write("cut.o", (gcc / "first.o").read_bytes()[:-100])
    assert "cut.o" in gcc.refusal("main.o", "cut.o")
    gcc.write("libbad.a", b"!<arch>\n" + b"?" * 80)
    assert "libbad.a" in gcc.refusal("main.o", "first.o", "libbad.a")


def test_many_objects_need_neither_a_process_nor_a_descriptor_each(gcc, spy):
    """The objects are copies of one that plain GCC made, each under a name of its own."""
    count = 300
    gcc.write("k.c", "__attribute__((constructor)) static void start(void) {\n#pragma omp target\n;\n}\n")
    gcc.run("gcc", "-fopenmp", "-c", "k.c")
    objects = [gcc.write(f"{number}.o", (gcc / "k.o").read_bytes()) for number in range(count)]
    gcc.write("tools/objcopy", "#!/bin/sh\nexit 1\n")
    (gcc / "tools/objcopy").chmod(0o755)
    path = f"{gcc / 'tools'}:{gcc.environment['PATH']}"
    gcc.run("gcc", "-c", write_main(gcc))
    # The linker's plugin keeps its inputs open; lld has none.
    gcc.run("prlimit", "--nofile=100", "omppdcc", SM_80, "-fuse-ld=lld", "main.o", *objects, "-o", "program", PATH=path)
    assert len({line for line in spy.lines() if line.startswith("launch")}) == count


def test_the_users_wrappers_get_no_call_of_omppds(project):
    project.write("a.c", '#include "both.h"\nint main(void) { BOTH(3); }\n')
    assert project.result(NVPTX, "a.c", "-Wl,--wrap=malloc,--wrap,free,--wrap=calloc,--wrap=dlopen") == "3 3"


def test_an_object_whose_other_symbols_are_hidden_and_stripped(project):
    project.cc(NVPTX, "-c", write_kernel(project, "first"))
    project.run("objcopy", "--keep-global-symbol=first", "first.o")
    project.run("strip", "--strip-unneeded", "first.o")
    project.run("ar", "rcs", "libfirst.a", "first.o")
    assert project.result(write_main(project, "first"), "libfirst.a") == "2"


def test_a_library_with_kernels_may_give_its_symbols_versions(project):
    versions = """
        int old(void) { return 0; }
        __asm__(".symver old, first@V1");
        __asm__(".symver newest, first@@V2");
        """
    project.write("versions", "V1 { global: first; local: *; };\nV2 { global: first; } V1;\n")
    source = write_kernel(project, "newest", prologue=textwrap.dedent(versions))
    project.cc(NVPTX, "-shared", "-fPIC", source, "-Wl,--version-script=versions", "-o", "libk.so")
    assert project.result(write_main(project, "first"), "./libk.so") == "2"
