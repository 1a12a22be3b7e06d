"""The whole command line, on units whose passes differ."""

import json
import os
import re
import threading

import pytest

from project import GCC, NVPTX, per_target

WARNING = "int spare(void) { int unused; return 0; }\n"


def names_in(project, folder="."):
    return {path.name for path in (project / folder).iterdir() if path.is_file()}


def test_listings_show_the_hosts_view(sample):
    sample.write("list.c", '#include "width.h"\n/* a remark\n# with a hash */\nint width = WIDTH; // and another\n')

    def listing(*flags):
        return sample.cc(NVPTX, "-E", *flags, "list.c").stdout

    assert listing("-P").split() == ["int", "width", "=", "16;"]
    macros = listing("-dM").splitlines()
    assert {"#define WIDTH 16", "#define __OMPPD__ 1", "#define __STDC__ 1"} <= set(macros)
    assert "#define WIDTH 16\n" in listing("-dD", "-P")
    assert "#define WIDTH\n" in listing("-dN", "-P")
    assert "/* a remark\n# with a hash */\nint width = 16; // and another" in listing("-C", "-P")
    assert "which -dI cannot show" in sample.refusal(NVPTX, "-E", "-dI", "list.c")


@pytest.mark.parametrize("flags", [[], ["-C", "-dD"]], ids=["plain", "annotated"])
def test_preprocessed_text_is_host_code_and_holds_every_pass(sample, flags):
    sample.cc(NVPTX, "-E", *flags, "report.c", "-o", "report.i")
    (sample / "gpu/width.h").unlink()
    assert sample.result(NVPTX, "main.c", "report.i") == "16 128"
    sample.run(sample.compiler.c, "-w", "main.c", "report.i", "-o", "program")
    assert sample.prints() == "16 16"
    assert "was not preprocessed for amdgcn" in sample.refusal("--omppd-targets=amdgcn@cpu", "-c", "report.i")
    sample.write("cut.i", (sample / "report.i").read_bytes()[:-40])
    assert "are damaged" in sample.refusal(NVPTX, "-c", "cut.i")


def test_headers_and_jobs_are_shown_with_the_users_paths(sample):
    tree = sample.cc(NVPTX, "-H", "-c", "report.c").stderr
    assert len(re.findall(r"^\. (\./)?width\.h$", tree, re.MULTILINE)) == 1
    assert re.search(r"^\.\. (\./)?gpu/width\.h$", tree, re.MULTILINE)
    assert "omppd-" not in tree
    assert " version " in sample.cc(NVPTX, "-v", "-c", "report.c").stderr


def test_assembly_carries_the_device_passes(sample):
    sample.write("plain.c", '#include "both.h"\nvoid report(void) { BOTH(7); }\n')
    for name, printed in (("report", "16 128"), ("plain", "7 7")):
        sample.cc(NVPTX, "-S", f"{name}.c")
        assert sample.cc(NVPTX, "-S", f"{name}.c", "-o", "-").stdout.count("report") > 0
        assert sample.result(NVPTX, "main.c", f"{name}.s") == printed


def test_checking_syntax_checks_every_pass_and_writes_nothing(sample):
    before = names_in(sample)
    assert sample.cc(NVPTX, "-fsyntax-only", "report.c").stderr == ""
    assert sample.cc(NVPTX, "-c", "report.c", "-o", "/dev/null").stderr == ""
    sample.write("gpu/width.h", "#define WIDTH undeclared\n")
    assert "in the pass for nvptx:sm_80@cpu" in sample.cc(NVPTX, "-fsyntax-only", "report.c", status=1).stderr
    assert names_in(sample) == before
    assert not os.path.isfile("/dev/null")


def test_saved_temporaries_name_their_target(sample):
    sample.cc(NVPTX, "-save-temps", "-c", "report.c")
    assert "128" in (sample / "report-nvptx-sm_80-cpu.i").read_text()
    assert sample.result(NVPTX, "main.c", "report.i") == "16 128"


@pytest.mark.parametrize(
    "step", [["-c", "report.c", "-o", "out/x.o"], ["main.c", "report.c", "-o", "out/x"]], ids=["compile", "link"]
)
def test_side_files_have_the_compilers_names(sample, step):
    flags = ["-g", "-gsplit-dwarf", "-ftest-coverage", "-MD", *step]
    report = (sample / "report.c").read_text()
    sample.write("report.c", "void report(void) {}\n")
    (sample / "out").mkdir()
    before = names_in(sample)
    sample.run(sample.compiler.c, "-fopenmp", *flags)
    wanted = names_in(sample, "out"), names_in(sample)
    for name in [*(f"out/{name}" for name in wanted[0]), *(wanted[1] - before)]:
        (sample / name).unlink()
    sample.write("report.c", report)
    sample.cc(NVPTX, *flags)
    assert (names_in(sample, "out"), names_in(sample)) == wanted
    rules = (sample / "out/x.d").read_text()
    assert rules.startswith(f"{step[-1]}: report.c")
    assert "gpu/width.h" in rules


def test_coverage_counts_the_users_lines(gcc):
    gcc.write("a.c", '#include "both.h"\n', per_target("#define N 2", "#define N 1"), "int main(void) { BOTH(N); }\n")
    assert gcc.result(NVPTX, "--coverage", "a.c") == "1 2"
    assert re.search(r"[1-9]\*?: +8:int main", gcc.run("gcov", "--stdout", "program-a.gcda").stdout)


def test_the_debugger_gets_the_hosts_macros(sample):
    flags = ["-g3"] if sample.compiler.family == "gcc" else ["-g", "-fdebug-macro"]
    assert sample.result(NVPTX, *flags, "-Wall", "-Wpedantic", "-Werror", "main.c", "report.c") == "16 128"
    sample.cc(NVPTX, *flags, "-c", "report.c")
    assert b"WIDTH 16\0" in (sample / "report.o").read_bytes()


def test_a_precompiled_header_hides_nothing(sample):
    sample.write("common.h", "#ifdef __NVPTX__\n#define LANES 32\n#else\n#define LANES 1\n#endif\n")
    sample.write("all.h", '#define NAME "common.h"\n#include NAME\n')
    sample.write("a.c", '#include "both.h"\nint main(void) { BOTH(LANES); }\n')
    sample.cc(NVPTX, "-x", "c-header", "all.h", "-o", "all.h.gch")
    assert sample.result(NVPTX, "-include", "all.h", "-Winvalid-pch", "a.c") == "1 32"


def test_a_precompiled_header_with_regions_may_say_pragma_once(clang):
    clang.write("all.h", "#pragma once\n", per_target("#define N 128", "#define N 16"))
    clang.write("a.c", '#include "both.h"\nint main(void) { BOTH(N); }\n')
    assert clang.cc(NVPTX, "-Werror", "-x", "c-header", "all.h", "-o", "all.h.pch").stderr == ""
    assert clang.result(NVPTX, "-Werror", "-include-pch", "all.h.pch", "a.c") == "16 128"


@pytest.mark.parametrize(
    ("widths", "expected"), [("#define N 16\n", "32 32"), (per_target("#define N 128", "#define N 16"), "32 256")]
)
def test_a_precompiled_header_keeps_the_flags_with_which_it_was_made(clang, widths, expected):
    clang.write("own/factor.h", "#define FACTOR 2\n")
    clang.write("all.h", "#include <factor.h>\n")
    clang.write("a.c", widths, '#include "both.h"\nint main(void) { BOTH(SCALED(N)); }\n')
    clang.cc(NVPTX, "-Iown", "-DSCALED(n)=(FACTOR * n)", "-x", "c-header", "all.h", "-o", "made")
    assert clang.result(NVPTX, "-include-pch", "made", "a.c") == expected


@pytest.mark.parametrize(
    ("width", "expected"),
    [("#define N 16\n", "16 16"), ("#ifdef __NVPTX__\n#define N 128\n#else\n#define N 16\n#endif\n", "16 128")],
)
def test_a_precompiled_header_in_the_build_folder(project, width, expected):
    project.write("src/all.h", width)
    project.write("a.c", '#include "both.h"\nint main(void) { BOTH(N); }\n')
    places = {"build/all.h": "build/all.h.gch"}
    if project.compiler is GCC:
        places["build/app"] = "build/app.gch/c"
    for name, made in places.items():
        (project / made).parent.mkdir()
        project.cc(NVPTX, "-x", "c-header", "src/all.h", "-o", made)
        assert project.result(NVPTX, "-include", name, "-MMD", "a.c") == expected


def test_a_precompiled_header_keeps_its_own_search_folders(project):
    project.write("third/width.h", "#define N 16\n")
    project.write("all.h", "#include <width.h>\n")
    project.write(
        "a.c", '#include "both.h"\n', per_target("#define M 8", "#define M 1"), "int main(void) { BOTH(M * N); }"
    )
    project.cc(NVPTX, "-Ithird", "-x", "c-header", "all.h", "-o", "all.h.gch")
    assert project.result(NVPTX, "-include", "all.h", "a.c") == "16 128"


def test_a_copy_of_a_header_may_be_the_one_that_is_precompiled(gcc):
    for folder in ("include", "build"):
        gcc.write(f"{folder}/all.h", "#pragma once\nstruct sizes { char lanes[16]; };\n")
    os.utime(gcc / "include/all.h", (1e9, 1e9))
    gcc.write("a.c", '#include "all.h"\n#include "both.h"\nint main(void) { BOTH(sizeof(struct sizes)); }\n')
    gcc.cc(NVPTX, "-w", "-x", "c-header", "build/all.h")
    assert gcc.result(NVPTX, "-include", "build/all.h", "-Iinclude", "a.c") == "16 16"


def test_pipes_are_read_once(sample):
    source = (sample / "report.c").read_text()
    for name in ("-", "/dev/stdin"):
        assert sample.result(NVPTX, "-I.", "main.c", "-x", "c", name, stdin=source) == "16 128"
    os.mkfifo(sample / "fifo.c")
    plain = '#include "both.h"\nvoid report(void) { BOTH(7); }\n'
    threading.Thread(target=(sample / "fifo.c").write_text, args=[plain], daemon=True).start()
    assert sample.result(NVPTX, "-I.", "main.c", "fifo.c") == "7 7"


def test_several_sources_report_in_order_and_one_failure_stops_no_other(sample):
    sample.write("first.c", '#include "width.h"\nint first = nothing;\n')
    sample.write("last.c", "int last = nowhere;\n")
    messages = sample.cc(NVPTX, "-c", "first.c", "report.c", "last.c", "main.c", status=1).stderr
    assert re.findall(r"^(\w+)\.c:\d+:\d+: error", messages, re.MULTILINE) == ["first", "last"]
    assert {name for name in names_in(sample) if name.endswith(".o")} == {"report.o", "main.o"}


def test_languages_follow_x_and_the_driver(sample):
    sample.write("a.c", '#include "both.h"\n#include "width.h"\nint main(void) { BOTH(WIDTH + sizeof \'c\'); }\n')
    assert sample.result(NVPTX, "-w", "a.c", cxx=True) == "17 129"
    assert sample.result(NVPTX, "-x", "c", "a.c", cxx=True) == "20 132"


def test_a_command_too_long_for_the_kernel_works_from_a_response_file(sample):
    flags = "".join(f"-DUNUSED_{number}={'x' * 40}\n" for number in range(1400))
    sample.write("many.rsp", b"\xef\xbb\xbf", f"{NVPTX}\r\n{flags}report.c\r\n")
    assert sample.result("main.c", "@many.rsp") == "16 128"
    sample.write("loop.rsp", "@loop.rsp\n")
    assert "past the limit of 32 levels" in sample.refusal("@loop.rsp")


def test_json_diagnostics_are_one_document(gcc):
    informal = "#pragma omp begin declare variant match(device={arch=NVPTX})\n#pragma omp end declare variant\n"
    regions = per_target("#warning device\n#define N 2", "#define N 1")
    harmless = "#define SAME(x) ((x) == (x))\nint same(int x) { return SAME(x); }\n"
    gcc.write("a.c", '#include "both.h"\n', informal, regions, WARNING, harmless, "int main(void) { BOTH(N); }\n")
    found = json.loads(gcc.cc(NVPTX, "-Wall", "-fdiagnostics-format=json", "-c", "a.c").stderr)
    assert sorted(entry["option"] for entry in found) == ["-Wcpp", "-Wunused-variable", "nonstandard-selector"]
    assert {entry["locations"][0]["caret"]["file"] for entry in found} == {"a.c"}


def test_sarif_diagnostics_are_one_document(clang):
    regions = per_target("#warning device\n#define N 2", "#define N 1")
    clang.write("a.c", '#include "both.h"\n', regions, WARNING, "int main(void) { BOTH(N); }\n")
    flags = ["-Wall", "-fdiagnostics-format=sarif", "-Wno-sarif-format-unstable"]
    log, _ = json.JSONDecoder().raw_decode(clang.cc(NVPTX, *flags, "-c", "a.c").stderr)
    texts = [result["message"]["text"] for run in log["runs"] for result in run["results"]]
    assert sorted(texts) == ["device", "unused variable 'unused'"]


def test_a_warning_that_only_expanded_macros_draw_is_not_given(clang):
    source = """
        #include "both.h"
        #define DATA "data/"
        int main(int count, char **words) {
          const char *files[] = {"a", DATA "b", "c", "d"};
          BOTH(N);
          return !files[count] || !words;
        }
        """
    clang.write("a.c", per_target("#define N 2", "#define N 1"), source)
    assert clang.result(NVPTX, "-Wall", "-Wextra", "-Werror", "a.c") == "1 2"


def test_a_warning_that_the_source_draws_is_kept(project):
    source = """
        #include "both.h"
        #define IS_SET(flags) flags & 4 == 4
        int main(int count, char **words) { BOTH(N); return IS_SET(count); }
        """
    project.write("a.c", per_target("#define N 2", "#define N 1"), source)
    assert "parentheses]" in project.refusal(NVPTX, "-Wall", "-Werror", "a.c")


@pytest.mark.parametrize("colour", ["never", "always"])
def test_each_message_is_shown_once_and_whole(project, colour):
    project.write("inc/inner.h", "#warning everywhere\nstatic inline int inner(void) { int unused; return 0; }\n")
    project.write("outer.h", '#include "inc/inner.h"\n', per_target("#warning device\n#define N 2", "#define N 1"))
    project.write("a.c", '#include "both.h"\n#include "outer.h"\nint main(void) { BOTH(N + inner()); }\n')
    said = project.cc(NVPTX, "-Wall", f"-fdiagnostics-color={colour}", "-c", "a.c").stderr
    assert ("\x1b[" in said) == (colour == "always")
    said = re.sub(r"\x1b\[[\d;]*[mK]", "", said)
    headlines = re.findall(r"^(?:\./)?(\S+):(\d+):\d+: (warning|note): (?:#warning )?(\w+)", said, re.MULTILINE)
    assert headlines == [
        ("inc/inner.h", "1", "warning", "everywhere"),
        ("outer.h", "3", "warning", "device"),
        ("outer.h", "3", "note", "in"),
        ("inc/inner.h", "2", "warning", "unused"),
    ]
    assert said.count("int unused; return 0;") == 1
    assert said.startswith("In file included from")


def test_messages_quote_the_users_line_and_name_the_pass(project):
    regions = per_target("struct S { int a; };", "struct S { int a, b; };")
    use = "int main() { BOTH(member(S{})); }"
    template = "template <class T> int member(T t) { return t.b; }"
    project.write("a.cpp", '#include "both.h"\n', regions, f"{template}\n{use}\n")
    said = project.refusal(NVPTX, "-c", "a.cpp")
    assert set(re.findall(r"^ +\d+ \| (.*)", said, re.MULTILINE)) in ({template}, {template, use})
    assert re.search(r"^a.cpp:8:\d+: note: in the pass for nvptx:sm_80@cpu\n\Z", said, re.MULTILINE)
    assert "a.cpp:9:" in said


def test_a_compilation_database_entry_names_the_source(clang):
    clang.write("a.c", per_target("int n = 2;", "int n = 1;"))
    clang.cc(NVPTX, "-MJ", "entry.json", "-c", "a.c")
    entry = json.loads((clang / "entry.json").read_text().rstrip(",\n"))
    assert (entry["file"], entry["output"]) == ("a.c", "a.o")
    clang.write("main.c", per_target("int n = 2;", "int n = 1;"), "int main(void) {}\n")
    clang.cc(NVPTX, "-MJ", "main.json", "--serialize-diagnostics", "main.dia", "main.c")
    assert '"file": "main.c"' in (clang / "main.json").read_text()
    assert (clang / "main.dia").read_bytes().startswith(b"DIAG")


def test_the_plan_writes_none_of_the_outputs(sample, tmp_path_factory):
    before = names_in(sample)
    plan = sample.cc(NVPTX, "--omppd-plan", "main.c", "report.c", TMPDIR=tmp_path_factory.mktemp("plan")).stdout
    assert "main.c: one native compile" in plan
    assert "report.c: pass for nvptx:sm_80@cpu" in plan
    assert "neither -fopenmp" in sample.run("omppdcc", "--omppd-plan", "-c", "main.c").stdout
    assert names_in(sample) == before


def test_objects_repeat(sample):
    sample.write("plain.c", '#include "both.h"\nvoid plain(void) { BOTH(7); }\n')
    objects = []
    for temporary in ("one", "other"):
        (sample / temporary).mkdir()
        sample.cc(NVPTX, "-g", "-MD", "-c", "report.c", "plain.c", TMPDIR=sample / temporary)
        objects.append([(sample / name).read_bytes() for name in ("report.o", "plain.o")])
    assert objects[0] == objects[1]
