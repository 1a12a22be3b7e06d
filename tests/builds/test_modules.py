"""C++20 modules: each target reads its own interface, or the build is refused."""

import pytest

from project import AMDGCN, CLANG, GCC, HOST_ALONE, NVPTX, per_target, region

NO_SDK = ("-nogpulib", "-nogpuinc", "-foffload-lto")
TUNING = (
    "module;\n#include <stddef.h>\nexport module tuning:lanes;\n",
    per_target("#define WIDTH 128\nexport inline int speed() { return 2; }", "#define WIDTH 16"),
    """
    export inline constexpr size_t lanes = WIDTH;
    export struct tile { int cell[WIDTH]; };
    export extern tile first;
    export namespace shapes { template <class T> T scaled(T x) { return x * WIDTH; } }
    export { inline int host_code() { return __builtin_printf("for the host"); } int launch(); }
    #pragma omp declare target
    export int width() { return WIDTH; }
    export int later();
    #pragma omp end declare target
    static int helper() { return WIDTH + 1; }
    int launch() {
      int x = 0;
    #pragma omp target map(from: x)
      x = helper();
      return x;
    }
    """,
)
PRIMARY = "export module tuning;\nexport import :lanes;\nexport inline constexpr int twice = 2 * lanes;\n"
KERNEL = '#include "both.h"\nimport tuning;\nint main() { BOTH(width()); }\n'


def flags_of(project):
    return ["-std=c++20", "-fmodules-ts" if project.compiler is GCC else "-fprebuilt-module-path=."]


def compile_interface(project, name, *flags):
    """The file `a-b.cpp` holds the partition `a:b`."""
    as_module = ["-x", "c++-module", "-fmodule-output"] if project.compiler is CLANG else []
    assert project.cc(*flags_of(project), *flags, *as_module, "-c", f"{name}.cpp", "-o", f"{name}.o").stderr == ""
    return f"{name}.o"


def build_tuning(project, *flags):
    project.write("tuning-lanes.cpp", *TUNING)
    project.write("tuning.cpp", PRIMARY)
    return [compile_interface(project, name, *flags) for name in ("tuning-lanes", "tuning")]


def test_each_target_reads_its_own_interface(project):
    objects, flags = build_tuning(project, NVPTX), [*flags_of(project), NVPTX]
    body = "module tuning;\nint later() { return width() + 1; }\n"
    source = """
        #include "both.h"
        import tuning;
        int main() {
          BOTH(width()); BOTH(lanes); BOTH(twice); BOTH(shapes::scaled(3)); BOTH(later());
          const int on_the_host = twice;
          BOTH(on_the_host);
          printf("%d", launch());
        }
        """
    sources = [project.write("body.cpp", body), project.write("main.cpp", source)]
    assert project.result(*flags, *sources, *objects) == "16 128 16 128 32 256 48 384 17 129 32 32 129"

    project.write("maps.cpp", "import tuning;\nvoid f(tile &t) {\n#pragma omp target map(t)\nt.cell[0] = 1;\n}\n")
    assert "[layout-mismatch]" in project.refusal(*flags, "-c", "maps.cpp")
    project.write("global.cpp", "import tuning;\nvoid f() {\n#pragma omp target\nfirst.cell[0] = 1;\n}\n")
    assert "[layout-mismatch]" in project.refusal(*flags, "-c", "global.cpp")
    assert "[missing-pass]" in project.refusal(*flags, AMDGCN, "-c", "main.cpp")
    project.write("host.cpp", "import tuning;\nint main() { return lanes; }\n")
    project.cc(*flags, "host.cpp", "-o", "program", *objects, "body.cpp")
    project.run("./program", status=16)


def test_a_kernel_never_gets_the_hosts_table(project):
    tables = """
        export inline constexpr int plain[] = {WIDTH, 1};
        #pragma omp declare target
        export inline constexpr int declared[] = {WIDTH, 1};
        #pragma omp end declare target
        """
    project.write("tables.cpp", "export module tables;\n", per_target("#define WIDTH 128", "#define WIDTH 16"), tables)
    flags = [*flags_of(project), NVPTX, compile_interface(project, "tables", NVPTX), "main.cpp"]
    source = '#include "both.h"\nimport tables;\nint main() { volatile int i = 0; BOTH(TABLE[i]); }\n'
    project.write("main.cpp", source)
    assert project.result(*flags, "-DTABLE=declared") == "16 128"
    if project.compiler is GCC:
        assert "would receive the host's value" in project.refusal(*flags, "-DTABLE=plain")
    else:
        assert project.result(*flags, "-DTABLE=plain") == "16 128"


def test_an_importer_never_gets_a_variant_for_the_base_or_the_reverse(project):
    interface = [
        "export module speeds;\n",
        "#pragma omp declare target\nexport int speed() { return 1; }\n#pragma omp end declare target\n",
        "export int nested() { return 1; }\nint hidden() { return 1; }\n",
        region("device={kind(nohost)}", "int speed() { return 2; }\nint hidden() { return 2; }"),
        region("construct={parallel}", "int nested() { return 3; }"),
    ]
    project.write("speeds.cpp", *interface)
    flags = [*flags_of(project), NVPTX]
    compile_interface(project, "speeds", NVPTX)

    def importer(body):
        return project.write("main.cpp", f'#include "both.h"\nimport speeds;\nint main() {{ {body} }}\n')

    said = project.refusal(*flags, "-c", importer("BOTH((&speed)()); int (*p)() = speed; return p();"))
    assert "address of the imported 'speed'" in said and "speeds.cpp:" in said
    said = project.refusal(*flags, "-c", importer('_Pragma("omp parallel") nested();'))
    assert "call of the imported 'nested'" in said
    namesakes = "struct { int speed, hidden; } s = {5, 6}; { int speed = s.speed; BOTH(speed + s.hidden); }"
    assert project.result(*flags, importer(namesakes + "BOTH(speed());"), "speeds.o") == "11 11 1 2"


def test_an_importers_calls_get_the_variants(project):
    bases = """
        export module kinds;
        #pragma omp declare target
        int fast() { return 2; }
        #pragma omp declare variant(fast) match(device={kind(nohost)})
        export int plain() { return 1; }
        export inline int inlined() { return 1; }
        export template <class T> T generic(T) { return 1; }
        export extern "C" int like_c() { return 1; }
        """
    variants = """
        inline int inlined() { return 2; }
        template <class T> T generic(T) { return 2; }
        extern "C" int like_c() { return 2; }
        """
    project.write("kinds.cpp", bases, region("device={kind(nohost)}", variants), "#pragma omp end declare target\n")
    calls = "BOTH(plain()); BOTH(inlined()); BOTH(generic(0)); BOTH(like_c());"
    project.write("main.cpp", f'#include "both.h"\nimport kinds;\nint main() {{ {calls} }}\n')
    built = compile_interface(project, "kinds", NVPTX)
    assert project.result(*flags_of(project), NVPTX, "main.cpp", built) == "1 2 1 2 1 2 1 2"


def test_gcc_keeps_its_rules_for_modules(gcc):
    build_tuning(gcc, NVPTX, "-MMD", "-MP")
    of_partition, of_primary = ((gcc / f"{name}.d").read_text() for name in ("tuning-lanes", "tuning"))
    assert of_partition.startswith("tuning-lanes.o gcm.cache/tuning-lanes.gcm:") and " tuning-lanes.cpp" in of_partition
    assert "gcm.cache/tuning-lanes.gcm:| tuning-lanes.o" in of_partition
    assert "CXX_IMPORTS += tuning" in of_primary


def test_a_real_gpu_gets_its_own_interface(project):
    gpu = ["--omppd-targets=nvptx:sm_80"] if project.compiler is GCC else ["--offload-arch=sm_80", *NO_SDK]
    objects, flags = build_tuning(project, *gpu), [*flags_of(project), *gpu, "-O2"]
    source = "import tuning;\nint main() {\nint x;\n#pragma omp target map(from: x)\nx = twice + 70000;\nreturn x;\n}\n"
    project.write("main.cpp", source)
    if project.compiler is GCC:
        project.cc(*flags, "main.cpp", *objects, "-o", "code")
    else:
        project.cc(*flags, "--offload-device-only", "-S", "main.cpp", "-o", "code")
    assert b"70256" in (project / "code").read_bytes()


def test_a_module_that_was_built_for_the_host_alone_serves_no_device(project):
    build_tuning(project, HOST_ALONE)
    assert "[missing-pass]" in project.refusal(*flags_of(project), NVPTX, "-c", project.write("main.cpp", KERNEL))


def test_clang_may_make_the_object_from_the_interface_file(clang):
    regions = per_target("#define WIDTH 128", "#define WIDTH 16")
    function = "#pragma omp declare target\nexport int width() { return WIDTH; }\n#pragma omp end declare target\n"
    clang.write("tuning.cppm", "export module tuning;\n", regions, function)
    flags = ["-std=c++20", NVPTX]
    clang.cc(*flags, "--precompile", "tuning.cppm", "-o", "any.pcm", cxx=True)
    clang.cc(*flags, "-c", "any.pcm", cxx=True)
    assert clang.result(*flags, "-fmodule-file=tuning=any.pcm", clang.write("main.cpp", KERNEL), "any.o") == "16 128"


def test_gcc_follows_a_file_of_mappings(gcc):
    gcc.write("mappings", "$root built\ntuning whole.bin\ntuning:lanes part.bin\n")
    (gcc / "built").mkdir()
    flags = [NVPTX, "-fmodule-mapper=mappings"]
    objects = build_tuning(gcc, *flags)
    assert gcc.result(*flags_of(gcc), *flags, gcc.write("main.cpp", KERNEL), *objects) == "16 128"
    assert not (gcc / "gcm.cache").exists()
    said = gcc.refusal(*flags_of(gcc), NVPTX, "-fmodule-mapper=|true", "-c", "main.cpp")
    assert "mapper" in said


def test_a_kernel_may_import_a_module_that_has_no_device_code(project):
    project.write("sizes.cpp", "export module sizes;\nexport inline constexpr int width = 16;\n")
    built = compile_interface(project, "sizes", NVPTX)
    project.write("main.cpp", '#include "both.h"\nimport sizes;\nint main() { BOTH(width); }\n')
    assert project.result(*flags_of(project), NVPTX, "main.cpp", built) == "16 16"


def test_gcc_may_write_the_interface_alone(gcc):
    regions = per_target("#define WIDTH 128", "#define WIDTH 16")
    gcc.write("sizes.cpp", "export module sizes;\n", regions, "export inline constexpr int width = WIDTH;\n")
    assert not (gcc / compile_interface(gcc, "sizes", NVPTX, "-fmodule-only")).exists()
    gcc.write("main.cpp", '#include "both.h"\nimport sizes;\nint main() { BOTH(width); }\n')
    gcc.cc(*flags_of(gcc), NVPTX, "-c", "main.cpp")
    assert gcc.result("main.o", compile_interface(gcc, "sizes", NVPTX), cxx=True) == "16 128"


def test_a_module_with_nothing_of_omppds_is_the_compilers_own(gcc):
    gcc.write("plain.cpp", "export module plain;\nexport inline int seven() { return 7; }\n")
    objects = [compile_interface(gcc, "plain", NVPTX)]
    assert b"omppd's" not in (gcc / "gcm.cache/plain.gcm").read_bytes()
    gcc.write("main.cpp", '#include "both.h"\nimport plain;\nint main() { BOTH(seven()); }\n')
    assert gcc.result(*flags_of(gcc), NVPTX, "main.cpp", *objects) == "7 7"


def test_a_module_with_no_variants_gives_devices_its_functions_and_tables(project):
    interface = """
        export module shapes;
        #pragma omp declare target
        export inline constexpr int sides[] = {3, 4, 5};
        export int area(int side);
        export inline int twice(int x) { return 2 * x; }
        export extern int count;
        #pragma omp end declare target
        """
    project.write("shapes.cpp", interface)
    project.write("body.cpp", "module shapes;\nint count = 9;\nint area(int side) { return side * side; }\n")
    calls = "volatile int i = 1; BOTH(area(7)); BOTH(twice(count)); BOTH(sides[i]);"
    project.write("main.cpp", f'#include "both.h"\nimport shapes;\nint main() {{ {calls} }}\n')
    built = compile_interface(project, "shapes", NVPTX)
    assert project.result(*flags_of(project), NVPTX, "main.cpp", "body.cpp", built) == "49 49 18 18 4 4"


def test_the_lint_reads_each_targets_interface_and_writes_none(gcc):
    build_tuning(gcc, NVPTX)
    before = (gcc / "gcm.cache/tuning-lanes.gcm").read_bytes()
    gcc.write("maps.cpp", "import tuning;\nvoid f(tile &t) {\n#pragma omp target map(t)\nt.cell[0] = 1;\n}\n")
    lint = ["omppd", "lint", "--targets=nvptx:sm_80", "tuning-lanes.cpp", "maps.cpp", "--", *flags_of(gcc)]
    assert "[layout-mismatch]" in gcc.run(*lint, status=1).stdout
    assert (gcc / "gcm.cache/tuning-lanes.gcm").read_bytes() == before


def test_clang_refuses_what_it_cannot_give_a_device(clang):
    clang.write("tuning.cppm", "export module tuning;\nexport inline int width() { return 1; }\n")
    clang.run(CLANG.cxx, "-std=c++20", "-fopenmp", "--precompile", "tuning.cppm")
    flags = [*flags_of(clang), NVPTX]
    said = clang.refusal(*flags, "-c", clang.write("main.cpp", KERNEL))
    assert "no text of the module tuning" in said and "[unsupported]" in said

    launcher = "export template <class T> void run(T &x) {\n#pragma omp target map(x)\nx++;\n}\n"
    clang.write("layer.cpp", "export module layer;\n", launcher)
    compile_interface(clang, "layer", NVPTX)
    clang.write("user.cpp", "import layer;\nvoid f(int &x) { run(x); }\n")
    assert "[unsupported]" in clang.refusal(*flags, "-c", "user.cpp")


@pytest.mark.parametrize("spelling", ['"lanes.h"', "<lanes.h>"])
def test_a_header_unit_that_differs_is_refused(gcc, spelling):
    gcc.write("lanes.h", "#ifdef __NVPTX__\nconstexpr int lanes = 32;\n#else\nconstexpr int lanes = 1;\n#endif\n")
    flags = [*flags_of(gcc), NVPTX, "-I."]
    gcc.cc(*flags, "-x", "c++-header", "lanes.h", cxx=True)
    gcc.write("main.cpp", f'#include "both.h"\nimport {spelling};\nint main() {{ BOTH(lanes); }}\n')
    assert "may differ by target" in gcc.refusal(*flags, "main.cpp")


def test_clangs_header_modules_are_read_as_text_for_each_target(clang):
    clang.write("module.modulemap", 'module width { header "width.h" }\n')
    clang.write("width.h", per_target("#define N 128", "#define N 16"))
    clang.write("a.c", '#include "both.h"\n#include "width.h"\nint main(void) { BOTH(N); }\n')
    flags = ["-fopenmp", "--omppd-targets=nvptx@cpu", "-fmodules", "-fmodules-cache-path=cache"]
    clang.run("omppd", "wrap", clang.compiler.c, *flags, "a.c", "-o", "program")
    assert clang.prints() == "16 128"
