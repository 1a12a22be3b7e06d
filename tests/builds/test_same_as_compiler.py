"""With no device code and no variants, omppd's files, output and status are the compiler's, byte for byte."""

import re
import shlex

import pytest

SOURCES = {
    "a.c": '#include "inc/a b.h"\n#include <stddef.h>\nint twice(int x) { int unused; return TWO * x; }\n',
    "inc/a b.h": "#define TWO 2 /* kept by -C */\n",
    "src/main.c": "int twice(int);\nint main(void) {\n  int sum = 0;\n#pragma omp parallel reduction(+: sum)\n"
    "  sum += twice(0);\n  return sum;\n}\n",
    "bad.c": "int broken(void) { return undeclared; }\n",
    "lost.c": '#include "absent.h"\n',
    "plus.cpp": "template <class T> T same(T x) { return x; }\nint one() { return same(1); }\n",
    "text.txt": "int from_text;\n",
    "asm.S": "#define N 3\n.data\n.long N\n",
    "head.h": "int from_header(void);\n",
    "args.rsp": "'-DGREETING=\"a b\"' -c @inner.rsp\n",
    "inner.rsp": "a.c -o with\\ space.o\n",
    "out/keep": "",
}
WITHOUT_OPENMP = """
    --version
    -v
    -V
    -qversion
    -dumpmachine
    -print-search-dirs
    --print-file-name=libc.so -c a.c
    -xc -E -dM -
    -Wl,--version
    --no-such-flag a.c
    -Wall -g -O2 a.c src/main.c -o program
    -c a.c -o
"""
COMPILES = """
    -Wall -O2 -g -c a.c
    -Wall -Werror -c a.c -o out/x.o
    -g3 -c a.c src/main.c plus.cpp asm.S
    -c a.c bad.c src/main.c
    -c a.c src/main.c -o both.o
    -c lost.c -MD
    -c missing.c
    -c a.c --no-such-flag
    -c a.c unused.o -lm
    --compile --output=out/long.o --define-macro=X --include head.h a.c
    -x c -c text.txt -x none plus.cpp
    -xc -c -
    -xc++ -c a.c -o /dev/null
    @args.rsp
    -S -fverbose-asm a.c -o -
    -S -c a.c
    -fsyntax-only -Wall a.c bad.c
    -c a.c -gsplit-dwarf -g -fstack-usage -o out/x.o
    -c a.c --coverage -frandom-seed=1 -o out/x.o
    -c a.c -fsanitize=address,undefined
    -c a.c -flto -frandom-seed=1
    -c a.c -save-temps -o out/x.o
    -c a.c -H
    -c a.c -fno-openmp
    -x c-header head.h -fsyntax-only
"""
LISTINGS = """
    -E a.c src/main.c
    -E -P -C a.c -o out/a.i
    -E -dD a.c
    -E -dM a.c
    -E -
    -E a.c -MD -MF out/rules
    -M a.c
    -MM -MP a.c src/main.c
    -M -MG lost.c -o out/rules
    -c a.c -MD -o out/x.o
    -c a.c -MMD -MP -MT 'x$y' -MQ 'x$y' -MF out/x.Tpo
    -c a.c -Wp,-MD,out/wp.d -o out/x.o
    -c a.c -MD -MF /dev/stdout
"""
LINKS = """
    -Wall -O1 a.c src/main.c
    a.c src/main.c -MMD -g -gsplit-dwarf -fstack-usage -o out/program
    a.c src/main.c -save-temps -o program
    -shared -fPIC -x c text.txt -x none a.c -o libboth.so
    bad.c src/main.c -o program
    -r a.c src/main.c -o part.o
"""


def outcome(project, command):
    """What a command printed and returned, and the files that it made, which are then removed."""
    completed = project.run(*command, status=None, stdin="int piped;\n")
    made = {}
    for path in sorted(project.folder.rglob("*")):
        name = str(path.relative_to(project.folder))
        if path.is_file() and name not in SOURCES and name != "both.h":
            made[name] = path.read_bytes()
            path.unlink()
    # The compiler's own temporary files have random names.
    messages = re.sub(r"/tmp/\S*(cc\w{6}|-[0-9a-f]{6})\.\w+", "TEMPORARY", completed.stderr)
    return {"status": completed.returncode, "output": completed.stdout, "messages": messages, **made}


@pytest.mark.parametrize(
    ("flags", "lines"),
    [([], WITHOUT_OPENMP), (["-fopenmp"], COMPILES), (["-fopenmp"], LISTINGS), (["-fopenmp"], LINKS)],
    ids=["without-openmp", "compiles", "listings", "links"],
)
def test_the_outcome_is_the_compilers(project, flags, lines):
    for name, text in SOURCES.items():
        project.write(name, text)
    differences = {}
    for line in lines.strip().splitlines():
        arguments = [*flags, *shlex.split(line)]
        wanted = outcome(project, [project.compiler.c, *arguments])
        got = outcome(project, [*project.driver(), *arguments])
        if differing := {key for key in wanted | got if wanted.get(key) != got.get(key)}:
            differences[line.strip()] = {
                key: (wanted.get(key, "")[:300], got.get(key, "")[:300]) for key in differing - {"status"}
            }
    assert differences == {}


def test_quotation_marks_follow_the_callers_locale(gcc):
    gcc.write("bad.c", SOURCES["bad.c"])
    for locale in ({"LANG": "C"}, {"LANG": "C.UTF-8"}, {"LANG": "C", "LC_CTYPE": "C.UTF-8"}):
        variables = {"LC_ALL": None, "LC_CTYPE": None, **locale}
        for flags in ([], ["-fopenmp"]):
            wanted = gcc.run("gcc", *flags, "-c", "bad.c", status=1, **variables).stderr
            assert gcc.run(*gcc.driver(), *flags, "-c", "bad.c", status=1, **variables).stderr == wanted


def test_an_output_that_is_an_input_is_refused_and_kept(project):
    project.write("a.c", "int x;\n")
    assert "is the same as the output" in project.cc("-c", "a.c", "-o", "./a.c", status=1).stderr
    assert (project / "a.c").read_text() == "int x;\n"


def test_mistakes_in_own_flags_are_named(gcc):
    assert "did you mean '--omppd-targets'" in gcc.cc("--omppd-target=cpu", "a.c", status=1).stderr
    assert "in the same word" in gcc.cc("--omppd-targets", "cpu", "a.c", status=1).stderr
    assert "cannot find the compiler 'absent'" in gcc.run("omppd", "wrap", "absent", "a.c", status=1).stderr
    assert "needs a compiler" in gcc.run("omppd", "wrap", "--omppd-plan", "-c", "a.c", status=2).stderr
