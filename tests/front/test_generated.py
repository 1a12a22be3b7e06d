"""Random nestings of regions, conditionals, includes, macros and variants, against an independent model."""

import re
from typing import NamedTuple

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from front_half import pass_texts, words
from project import Project

TARGETS = ["nvptx:sm_80", "amdgcn:gfx906"]
# What each pass has, the host's first.
TRAITS = [
    {("kind", "host"), ("kind", "cpu")},
    {("kind", "nohost"), ("kind", "gpu"), ("arch", "nvptx"), ("isa", "sm_80")},
    {("kind", "nohost"), ("kind", "gpu"), ("arch", "amdgcn"), ("isa", "gfx906")},
]
WORTH = {"kind": 1, "arch": 2, "isa": 4}
PROPERTIES = sorted(set().union(*TRAITS, {("kind", "fpga")}))
MACROS = "ABC"


class Node(NamedTuple):
    kind: str
    detail: object = None
    spelling: int = 0
    inside: tuple = ()
    otherwise: tuple = ()


def blocks(nodes):
    return st.lists(nodes, min_size=1, max_size=4).map(tuple)


def compound(nodes):
    region = st.builds(Node, st.just("region"), st.sampled_from(PROPERTIES), st.integers(0, 5), blocks(nodes))
    conditional = st.builds(Node, st.just("if"), st.sampled_from(MACROS), st.just(0), blocks(nodes), blocks(nodes))
    header = st.builds(Node, st.just("include"), st.none(), st.integers(1, 2), blocks(nodes))
    return st.one_of(region, conditional, header)


LEAVES = st.builds(
    Node, st.sampled_from(["define", "undef", "variant", "trap"]), st.sampled_from(MACROS), st.integers(1, 9)
)
PROGRAMS = st.lists(compound(st.recursive(LEAVES, compound, max_leaves=10)), min_size=2, max_size=4)
PRELUDE = """\
#define PRAGMA(text) _Pragma(#text)
static int f(void) { return 0; }
"""


def holds(around, traits):
    return set(around) <= traits


class Writer:
    def __init__(self):
        self.files = {}

    def header(self, text):
        name = f"h{len(self.files)}.h"
        self.files[name] = text
        return f'#include "{name}"\n'

    def block(self, nodes, around=()):
        return "".join(getattr(self, f"_{node.kind}")(node, around) for node in nodes)

    def _define(self, node, around):
        return f"#undef {node.detail}\n#define {node.detail} {node.spelling}\n"

    def _undef(self, node, around):
        return f"#undef {node.detail}\n"

    def _trap(self, node, around):
        """Fatal to the preprocessor, in a region that no pass keeps."""
        return "" if any(holds(around, traits) for traits in TRAITS) else '#include "absent.h"\n#error reached\n'

    def _variant(self, node, around):
        guard = "HAS_" + "_".join(sorted({name for _, name in around}))
        definition = f"static int f(void) {{ return {node.spelling}; }}"
        return f"#ifndef {guard}\n#define {guard}\n{definition}\n#endif\n" if around else ""

    def _if(self, node, around):
        inside, otherwise = self.block(node.inside, around), self.block(node.otherwise, around)
        return f"#ifdef {node.detail}\n{inside}#else\n{otherwise}#endif\n"

    def _include(self, node, around):
        return self.header(self.block(node.inside, around)) * node.spelling

    def _region(self, node, around):
        trait, name = node.detail
        begin, end = f"omp begin declare variant match(device={{{trait}({name})}})", "omp end declare variant"
        spellings = [
            lambda: (f"#pragma {begin}\n", f"#pragma {end}\n"),
            lambda: (f"PRAGMA({begin})\n", f"PRAGMA({end})\n"),
            lambda: (f"#ifdef _OPENMP\n#pragma {begin}\n#endif\n", f"#if 1\n#pragma {end}\n#endif\n"),
            lambda: (f"#undef NAME\n#define NAME {name}\n#pragma {begin.replace(name, 'NAME')}\n", f"#pragma {end}\n"),
            lambda: (self.header(f"#pragma {begin}\n"), f"#pragma {end}\n"),
            lambda: (f"#pragma {begin}\n", self.header(f"#pragma {end}\n")),
        ]
        opening, closing = spellings[node.spelling]()
        return opening + self.block(node.inside, (*around, node.detail)) + closing


def model(program, traits):
    """The macros' values, and what `f()` returns."""
    macros, variants = {}, {}

    def obey(nodes, around):
        for node in nodes:
            if node.kind == "define":
                macros[node.detail] = node.spelling
            elif node.kind == "undef":
                macros.pop(node.detail, None)
            elif node.kind == "variant" and around:
                variants.setdefault(around, node.spelling)
            elif node.kind == "if":
                obey(node.inside if node.detail in macros else node.otherwise, around)
            elif node.kind == "include":
                obey(node.inside * node.spelling, around)
            elif node.kind == "region" and node.detail in traits:
                obey(node.inside, around | {node.detail})

    def score(selector):
        is_outdone = any(selector < other for other in variants)
        return 0 if is_outdone else 1 + sum(WORTH[trait] for trait in {trait for trait, _ in selector})

    obey(program, frozenset())
    return [macros.get(name, 0) for name in MACROS] + [variants[max(variants, key=score)] if variants else 0]


def write(project, program, ending):
    writer = Writer()
    defaults = "".join(f"#ifndef {name}\n#define {name} 0\n#endif\n" for name in MACROS)
    project.write("a.c", PRELUDE + writer.block(program) + defaults + ending)
    for name, text in writer.files.items():
        project.write(name, text.encode())


def values(text):
    unspaced = words(text).replace(" ", "")
    *macros, callee = re.search(r"values\[\]=\{(\d),(\d),(\d),(\w+)\(\)\}", unspaced).groups()
    return [*map(int, macros), int(re.search(rf"int{callee}\(void\){{return(\d)", unspaced)[1])]


def examples(count):
    return settings(
        max_examples=count, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )


def fresh(project, tmp_path_factory):
    return Project(tmp_path_factory.mktemp("generated"), project.compiler)


VALUES = "void g(void) { int values[] = {A, B, C, f()}; }\n"


@examples(20)
@given(PROGRAMS)
def test_through_the_compilers_preprocessor(project, tmp_path_factory, program):
    folder = fresh(project, tmp_path_factory)
    write(folder, program, VALUES)
    assert list(map(values, pass_texts(folder, "a.c", targets=TARGETS))) == [model(program, has) for has in TRAITS]


@examples(15)
@given(PROGRAMS)
def test_through_pcpp(gcc, tmp_path_factory, program):
    folder = fresh(gcc, tmp_path_factory)
    write(folder, program, VALUES)
    texts = pass_texts(folder, "a.c", targets=TARGETS, uses_compiler=False)
    assert list(map(values, texts)) == [model(program, has) for has in TRAITS]


MAIN = """\
#include <stdio.h>
int main(void) {
  for (int device = -1; device < 2; device++) {
    int a, b, c, result;
#pragma omp target if(device >= 0) device(device < 0 ? 0 : device) map(from: a, b, c, result)
    a = A, b = B, c = C, result = f();
    printf("%d %d %d %d\\n", a, b, c, result);
  }
}
"""


@examples(5)
@given(PROGRAMS)
def test_when_run(gcc, tmp_path_factory, program):
    folder = fresh(gcc, tmp_path_factory)
    write(folder, program, MAIN)
    printed = folder.result("--omppd-targets=" + ",".join(f"{target}@cpu" for target in TARGETS), "a.c")
    assert list(map(int, printed.split())) == [value for has in TRAITS for value in model(program, has)]
