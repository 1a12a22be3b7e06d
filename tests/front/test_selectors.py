"""The selector grammar, matching and scoring."""

import pytest

from omppd.openmp.matching import Context, keeps_region, match
from omppd.openmp.model import BadSelector
from omppd.openmp.nesting import nested
from omppd.openmp.parser import parse_selector
from omppd.openmp.scoring import rank
from omppd.targets.catalog import load_catalog
from omppd.targets.target import Spec
from project import HOST_ALONE


@pytest.fixture(scope="module")
def catalog():
    return load_catalog()


@pytest.fixture
def parse(catalog):
    return lambda text: parse_selector(text, catalog.vocabulary).selector


@pytest.fixture
def host(catalog):
    return Context(catalog.host("x86_64"), "gnu", {"__SSE2__"}.__contains__)


# The enclosing constructs, then two selectors with their scores.
EXAMPLES = [
    ("", "device={kind(cpu),arch(x86_64)}", 4, "device={isa(sse2)}", 5),
    ("", "device={arch(x86_64)}", 3, "device={kind(host,cpu)}", 2),
    ("parallel for", "construct={parallel,for}", 4, "device={kind(cpu)}", 5),
    ("parallel parallel parallel", "construct={parallel}", 5, "implementation={vendor(score(2):gnu)}", 3),
    ("parallel for parallel", "construct={parallel}", 0, "construct={parallel,for}", 4),
    ("parallel single task", "device={kind(cpu)}", 9, "implementation={vendor(score(3):gnu)}", 4),
    ("", "implementation={vendor(score(50):gnu)}", 51, "implementation={vendor(gnu)},device={kind(cpu)}", 2),
    ("", "device={kind(cpu)}", 2, "device={kind(host)}", 2),
    (
        "target teams distribute parallel for task",
        "construct={teams,parallel,for}",
        27,
        "device={arch(x86_64),isa(sse2)}",
        385,
    ),
]


@pytest.mark.parametrize(("constructs", "first", "first_score", "second", "second_score"), EXAMPLES)
def test_scores(parse, host, constructs, first, first_score, second, second_score):
    ranked = rank([parse(first), parse(second)], host._replace(constructs=tuple(constructs.split())))
    assert {entry.position: entry.score for entry in ranked} == {0: first_score, 1: second_score}
    assert ranked[0].position == (second_score > first_score)


@pytest.mark.parametrize("suffix", ["c", "cpp"])
def test_the_best_score_wins_in_a_program(project, suffix):
    vendor = {"gcc": "gnu", "clang": "llvm"}[project.compiler.family]
    lines, calls = ["#include <stdio.h>", "int a(void) { return 'A'; }", "int b(void) { return 'B'; }"], []
    for number, (constructs, first, _, second, _) in enumerate(EXAMPLES[:-1]):
        for variant, selector in (("a", first), ("b", second)):
            lines.append(f"#pragma omp declare variant({variant}) match({selector.replace('gnu', vendor)})")
        lines.append(f"int f{number}(void) {{ return '-'; }}")
        # An overload sends the choice through the compiler.
        lines += [f"int f{number}(int);"] * (suffix == "cpp")
        for construct in constructs.split():
            calls.append(f"#pragma omp {construct}" + " num_threads(1)" * (construct == "parallel"))
            calls += ["for (int i = 0; i < 1; i++)"] * (construct == "for")
        calls.append(f"putchar(f{number}());")
    source = project.write(f"a.{suffix}", "\n".join([*lines, "int main(void) {", *calls, "}"]))
    assert project.result(HOST_ALONE, source) == "BABABAAA"


ON_THE_HOST = {
    'device={kind("c" "pu")}': True,
    "device={kind(CPU)}": False,
    "device={kind(any)}": True,
    "device={kind(cpu,gpu)}": False,
    "device={kind(cpu),arch(gcn)}": False,
    "device={arch(x86)}": True,
    'device={arch("x86-64")}': False,
    "device={isa(sse2,avx2)}": False,
    "device={colour(red)}": False,
    "implementation={vendor(gnu)}": True,
    "implementation={vendor(nvidia)}": False,
    "implementation={vendor(unknown)}": False,
    "implementation={unified_shared_memory}": False,
    "implementation={requires(unified_address)}": False,
    "implementation={atomic_default_mem_order(relaxed)}": True,
    "implementation={extension(allow_templates)}": True,
    "implementation={extension(match_any)}": False,
    "implementation={extension(match_none)}": True,
    "device={kind(cpu,gpu)},implementation={extension(match_any)}": True,
    "device={isa(sse2,avx512f)},implementation={extension(match_any)}": False,
    "device={isa(sse2,avx512f)},implementation={extension(match_none)}": True,
    "device={kind(gpu)},implementation={extension(match_any),vendor(gnu)}": True,
}


@pytest.mark.parametrize("text", ON_THE_HOST)
def test_static_traits_decide_and_elide(parse, host, text):
    assert (match(parse(text), host) is not None) == keeps_region(parse(text), host) == ON_THE_HOST[text]


@pytest.mark.parametrize("text", ["construct={parallel}", "user={condition(0)}", "user={condition(2 < 1 || false)}"])
def test_other_traits_elide_nothing(parse, host, text):
    assert keeps_region(parse(text), host)
    assert match(parse(text), host) is None


def test_a_gpus_isa_is_exact_and_its_maker_is_a_vendor(catalog, parse):
    gpu = Context(catalog.target(Spec("nvptx", "sm_80"), "x86_64"), "llvm", lambda macro: True)
    selector = "device={{arch(nvptx64),isa({})}},implementation={{vendor(nvidia,llvm)}}"
    kept = [isa for isa in ("sm_70", "sm_80", "sse2") if keeps_region(parse(selector.format(isa)), gpu)]
    assert kept == ["sm_80"]


def test_nesting_puts_the_inner_traits_first(parse):
    inner, outer = parse("construct={teams},device={kind(cpu)}"), parse("construct={parallel},device={kind(host)}")
    assert str(nested(inner, outer)) == "construct={teams, parallel}, device={kind(cpu, host)}"
    with pytest.raises(BadSelector, match="another score"):
        nested(parse("implementation={vendor(score(1):gnu)}"), parse("implementation={vendor(gnu)}"))


FORBIDDEN = {
    "": "expected a selector set",
    "device={kind(cpu)} user={condition(1)}": "expected ','",
    "device={kind(cpu)},device={arch(x86)}": "set 'device' is given twice",
    "device={kind(cpu),kind(host)}": "trait 'kind' is given twice",
    "device={kind(cpu,cpu)}": "property 'cpu' is given twice",
    "device={kind(any),arch(x86)}": "cannot stand with another",
    "device={kind(score(1):cpu)}": "score is not allowed",
    "user={condition(score(-1):1)}": "negative",
    "devise={kind(cpu)}": "did you mean 'device'",
    "device={isa(sse4.2)}": "must be quoted",
    "device={kind}": "needs a property",
    "construct={parallel(2)}": "takes no properties",
    "user={condition(1,2)}": "takes one property",
    "implementation={extension(match_any,match_none)}": "cannot govern one selector",
}


@pytest.mark.parametrize("text", FORBIDDEN)
def test_forbidden_selectors(parse, text):
    with pytest.raises(BadSelector, match=FORBIDDEN[text]):
        parse(text)


@pytest.mark.parametrize(
    ("informal", "standard"),
    [("device={arch=NVPTX}", "arch(nvptx)"), ("device={isa=sm70}", "isa(sm_70)"), ("arch=AMD", "arch(amdgcn)")],
)
def test_the_informal_spelling_warns_with_the_standard_one(catalog, informal, standard):
    selector, (finding,) = parse_selector(informal, catalog.vocabulary)
    assert str(selector) == f"device={{{standard}}}"
    assert (finding.rule, standard in finding.text) == ("nonstandard-selector", True)
