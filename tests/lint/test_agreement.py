"""The build, the lint, `preprocess` and the output of `-E` are held to one another, over every fixture."""

import json
import re

import pytest

from project import CLANG, FIXTURES, GCC, NVPTX, Project, per_target, region

FOLDERS = ("lint/*", "front", "layout")
SOURCES = sorted(
    path for folder in FOLDERS for path in FIXTURES.glob(f"{folder}/*.c*") if "preprocessor" not in path.parts
)
# The two compilers share all that these tests are about, so Clang gets a few.
FOR_CLANG = ("front/metadirectives.c", "lint/layout-mismatch/hit-this.cpp", "lint/host-evaluated/hit.c")
CASES = [(GCC, path) for path in SOURCES] + [(CLANG, FIXTURES / name) for name in FOR_CLANG]


def flags_of(path):
    first_line = path.read_text().partition("\n")[0]
    flags = first_line.split()[2:] if first_line.startswith("// flags:") else []
    if path.name == "openacc.c":
        flags.append("-fopenacc")
    if path.suffix == ".cpp" and not any(flag.startswith("-std=") for flag in flags):
        flags.append("-std=c++20")
    return flags


def findings_in(messages):
    """The file's name, the line and the rule of each of omppd's own."""
    return set(re.findall(r"([^/\s]+):(\d+):\d+: (?:error|warning): .*\[([a-z-]+)\]$", messages, re.MULTILINE))


@pytest.mark.parametrize(
    ("compiler", "path"), CASES, ids=[f"{compiler.family}-{path.relative_to(FIXTURES)}" for compiler, path in CASES]
)
def test_every_command_sees_the_unit_that_the_build_sees(tmp_path, compiler, path):
    project, flags, is_cxx = Project(tmp_path, compiler), ["-w", *flags_of(path)], path.suffix == ".cpp"
    reading = [f"--compiler={compiler.cxx if is_cxx else compiler.c}", path, "--", "-fopenmp", *flags]
    built = project.cc(NVPTX, *flags, "-c", "-save-temps", path, "-o", "unit.o", status=None)

    if built.returncode or findings_in(built.stderr):
        linted = project.run("omppd", "lint", "--targets=nvptx:sm_80", *reading, status=None)
        assert findings_in(built.stderr) <= findings_in(linted.stdout)
        assert linted.returncode or "internal compiler error" in built.stderr, built.stderr

    suffix = ".ii" if is_cxx else ".i"
    compiled = project / f"unit-nvptx-sm_80-cpu{suffix}"
    if not compiled.exists():
        # The build has stopped before it had the texts, or the compiler has done all the work.
        assert built.returncode or "#pragma omppd" not in (project / f"unit{suffix}").read_text()
        return
    assert project.run("omppd", "preprocess", "--target=nvptx:sm_80@cpu", *reading).stdout == compiled.read_text()

    again = project.cc(NVPTX, *flags, "-c", f"unit{suffix}", "-o", "again.o", status=built.returncode)
    assert findings_in(again.stderr) == findings_in(built.stderr)
    # Clang's kernels are named for the file that was compiled.
    if not built.returncode and compiler is GCC:
        assert (project / "again.o").read_bytes() == (project / "unit.o").read_bytes()


def test_preprocess_shows_a_kernel_that_only_the_host_chooses(gcc):
    metadirective = "#pragma omp metadirective when(device={kind(host)}: target map(a[0:1])) otherwise(nothing)"
    gcc.write("a.c", f"void f(int *a) {{\n{metadirective}\na[0] = 1;\n}}\n")
    gcc.cc(NVPTX, "-E", "a.c", "-o", "a.i")
    for file in ("a.c", "a.i"):
        assert "omp target" in gcc.run("omppd", "preprocess", "--target", "nvptx:sm_80@cpu", file).stdout


def test_preprocess_shows_a_gpus_own_mathematics(gcc):
    gcc.write("a.c", "#include <math.h>\n#pragma omp declare target\nfloat f(float x) { return expf(x); }\n")
    texts = [
        gcc.run("omppd", "preprocess", "--target", target, "a.c", "--", "-ffast-math")
        for target in ("nvptx", "nvptx@cpu")
    ]
    assert ["gpu_math.h" in text.stdout for text in texts] == [True, False]


def test_a_warning_keeps_its_notes_through_preprocessed_text(gcc):
    source = FIXTURES / "lint" / "host-evaluated" / "hit.c"
    said = gcc.cc(NVPTX, "-E", source, "-o", "a.i").stderr
    assert "note: it is n / 108" in said
    assert gcc.cc(NVPTX, "-c", "a.i").stderr == said


def test_preprocessed_text_is_checked_alike_where_its_sources_are_gone(gcc):
    kernel = (
        "void f(void *pool, int *out) {\n#pragma omp target is_device_ptr(pool) map(out[0:1])\n*out = first(pool);\n}\n"
    )
    reading = "static int first(void *p) { return *(NUMBER /* a comment */\n*)p; }"
    types = per_target("#define REAL float", "#define REAL double") + "#define NUMBER REAL\n"
    gcc.write("a.c", types, per_target(reading, "static int first(void *p) { return 0; }"), kernel)
    refused, text = gcc.refusal(NVPTX, "-c", "a.c"), gcc.cc(NVPTX, "-E", "a.c").stdout
    gcc.write("a.c", (gcc / "a.c").read_text().replace("a comment", "edited it"))
    assert gcc.cc(NVPTX, "-E", "a.c").stdout == text
    (gcc / "a.c").unlink()
    assert findings_in(gcc.refusal(NVPTX, "-c", gcc.write("a.i", text.encode()))) == findings_in(refused) != set()


def test_a_template_parameter_hides_a_base(project):
    project.write(
        "a.cpp",
        "#include <cstdio>\nint f() { return 1; }\n",
        region("device={kind(host)}", "int f() { return 2; }"),
        "int other() { return 3; }\ntemplate <int (*f)()> int g() { return f(); }\n",
        'int main() { std::printf("%d %d", g<other>(), f()); }\n',
    )
    assert project.result("--omppd-targets=none", "a.cpp") == "3 2"


KERNEL = "int {name}(void) {{ int n = 0;\n#pragma omp target map(from: n)\nn = 1;\nreturn n; }}\n"


def assert_lint_reports_what_the_link_refuses(project, rule, *inputs):
    refusal = project.refusal(*inputs)
    (finding,) = json.loads(project.run("omppd", "lint", "--format=json", *inputs, status=1).stdout)["findings"]
    assert f"{finding['message']} [{rule}]" in refusal


def test_a_shared_library_that_lacks_a_target(gcc):
    gcc.cc("-fPIC", "-c", gcc.write("k.c", KERNEL.format(name="k")))
    gcc.cc("--omppd-targets=nvptx:sm_80", "-shared", "k.o", "-o", "libk.so")
    gcc.cc("--omppd-targets=nvptx:sm_70", "-c", gcc.write("m.c", KERNEL.format(name="main")))
    assert_lint_reports_what_the_link_refuses(gcc, "missing-pass", "m.o", "libk.so")
    gcc.run("omppd", "lint", "m.o", "k.o")


def test_an_object_of_the_plain_compiler_lacks_the_embedded_device(gcc):
    gcc.run("gcc", "-fopenmp", "-c", gcc.write("k.c", KERNEL.format(name="k")))
    gcc.cc(NVPTX, "-c", gcc.write("m.c", KERNEL.format(name="main")))
    assert_lint_reports_what_the_link_refuses(gcc, "missing-pass", "m.o", "k.o")


def test_a_cast_in_one_object_of_memory_that_another_maps(gcc):
    declared = "#pragma omp declare target\n{}\n#pragma omp end declare target\n"
    types = per_target("typedef float real;", "typedef double real;")
    gcc.write("read.c", types, declared.format("int first(void *bytes) { return *(real *)bytes; }"))
    gcc.write(
        "main.c",
        declared.format("int first(void *);"),
        "int main(void) { char pool[8] = {0}; int n;\n#pragma omp target map(pool, n)\nn = first(pool);\nreturn n; }\n",
    )
    gcc.cc(NVPTX, "-c", "read.c", "main.c")
    assert_lint_reports_what_the_link_refuses(gcc, "layout-mismatch", "main.o", "read.o")


def test_objects_of_another_compiler_than_the_lints(clang):
    clang.cc(NVPTX, "-c", clang.write("k.c", KERNEL.format(name="k")))
    clang.cc("--omppd-targets=cpu", "-c", clang.write("m.c", KERNEL.format(name="main")))
    clang.run("omppd", "lint", "--compiler=gcc", "k.o")
    assert "[missing-pass]" in clang.run("omppd", "lint", "--compiler=gcc", "m.o", "k.o", status=1).stdout
