"""`--no-compiler` is held to the compiler's preprocessor: the same tokens, on the same lines, in every pass."""

import random
import re

import pytest

from omppd.project.configuring import configured
from omppd.project.entry import Options, UnitEntry, language_of
from omppd.support.diagnostics import Rejected
from omppd.unit.passes import open_passes
from project import FIXTURES

SOURCES = sorted(
    path
    for path in (FIXTURES / "lint").glob("*/*.c*")
    # Only the compiler has the standard headers' macros.
    if not re.search(r"#include <(?!stdint)|portability", path.read_text())
)


def seen(path, uses_compiler, flags=()):
    """For each pass: its regions, its files, and each token with its place. Or how it fails."""
    given = Options("nvptx:sm_80,amdgcn:gfx906", "gcc", uses_compiler, flags=flags)
    with configured(UnitEntry(str(path.parent), path.name, language_of(path.name)), given) as unit:
        passes = open_passes(unit.configuration, for_reading=True)
    found = {label: each.render() if isinstance(each, Rejected) else "fails" for label, each in passes.failures.items()}
    for text in passes.texts:
        tokens = text.tokens
        places = ((*tokens.location(index)[:2], "".join(tokens.words[index].split())) for index in range(tokens.count))
        found[text.label] = (
            [(region.begin, region.end, region.selector, region.kept) for region in text.elided.regions],
            [file for file in text.elided.files if not file.startswith(("<", "/usr/"))],
            [place for place in places if not place[0].startswith("/usr/")],
        )
    return found


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_fixtures_read_the_same(path):
    flags = ("-fopenmp", "-fopenacc", "-iquote", "first", "-I", "second", "-DFLAG=3", "-DGONE", "-UGONE", "-mavx2")
    assert seen(path, False, flags) == seen(path, True, flags)


def random_unit(chance):
    def name():
        return chance.choice("ABCD")

    def expression(depth=0):
        if depth == 2 or chance.random() < 0.3:
            return chance.choice([name(), f"defined({name()})", f"F({name()})", "0", "1", "7", "0x10", "__PTX_SM__"])
        operator = chance.choice(["+", "-", "*", "&&", "||", "==", "!=", "<", ">=", "&", "|"])
        return f"({expression(depth + 1)} {operator} {expression(depth + 1)})"

    def block(depth):
        lines = []
        for _ in range(chance.randint(1, 4)):
            kind, macro = chance.randrange(6 if depth < 3 else 4), name()
            if kind < 2:
                lines += [f"#undef {macro}", f"#define {macro} ({chance.randrange(9)} + {name()})"][: kind + 1]
            elif kind < 4:
                lines.append(f"int v = F({name()}) + S({name()}) + J({name()}, {chance.randrange(3)});")
            elif kind == 4:
                branches = [f"#if {expression()}", f"#elif {expression()}", "#else"][: chance.randint(1, 3)]
                lines += [*(line for branch in branches for line in (branch, *block(depth + 1))), "#endif"]
            else:
                selector = chance.choice(["kind(gpu)", "kind(host)", "arch(nvptx)", "arch(amdgcn)", "kind(any)"])
                begin = f"#pragma omp begin declare variant match(device={{{selector}}})"
                lines += [begin, *block(depth + 1), "#pragma omp end declare variant"]
        return lines

    macros = ["#define F(x) ((x) * 2)", "#define Q(x) #x", "#define S(x) Q(x)", "#define J(a, b) a##b"]
    return "\n".join([*macros, *(line for _ in range(12) for line in block(0))]) + "\n"


@pytest.mark.parametrize("seed", range(6))
def test_generated_units_read_the_same(tmp_path, seed):
    path = tmp_path / "unit.c"
    path.write_text(random_unit(random.Random(seed)))
    ours = seen(path, False)
    assert ours == seen(path, True)
    assert ours["host"][2] != ours["nvptx:sm_80"][2]


@pytest.mark.parametrize(
    "text",
    [
        "#if 1\n",
        "#endif\n",
        "#if 1 +\n#endif\n",
        "#if 1 / 0\n#endif\n",
        "#error stop\n",
        "#nonsense\n",
        "#include\n",
        '#include "unit.c"\n#include "unit.c"\n',
        "#define 1\n",
        "#define F(a,\n",
        "#define F(a, b) a\nF(1)\n",
    ],
)
def test_what_the_compiler_refuses_is_refused(tmp_path, text):
    (tmp_path / "unit.c").write_text(text)
    assert set(seen(tmp_path / "unit.c", False).values()) == {"fails"}


def test_macros_that_grow_without_bound_are_refused(lint):
    doubling = "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(60))
    lint.project.write("a.c", "#define M0 __NVPTX__\n", doubling, "M60\n")
    assert "past the limit" in lint.run("--no-compiler", "--targets", "none", "a.c", status=2).stderr
