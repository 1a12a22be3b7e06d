"""What each target's preprocessor sees. Sources here are words, not C, so that the whole result can be compared."""

import os

import pytest

from front_half import BEGIN_GPU, END, pass_texts, seen, spelled, words
from omppd.regions.view import View
from omppd.support.errors import Refusal

MACROS = """
#define OPEN _Pragma("omp begin declare variant match(device={kind(gpu)})")
#define CLOSE _Pragma("omp end declare variant")
"""
CHOICE = "GPU\n#define N gpu\nEND\n#ifndef N\n#define N host\n#endif"

# Each is the files, what the host sees, and what a GPU sees.
CASES = {
    "directives": (
        {"a.c": "#define A 1\nHOST\n#undef A\nEND\nGPU\n#define B 2\nEND\nA B"},
        "A B",
        "1 2",
    ),
    "errors and missing headers": (
        {
            "a.c": """
            #pragma omp begin declare variant match(device={kind(fpga)})
            #include <absent.h>
            #error no
            #if 1 +
            don't ( "open
            #endif
            #nonsense
            END
            ok"""
        },
        "ok",
        "ok",
    ),
    "opened in a header": (
        {"a.c": '#include "open.h"\n#define B b\nEND\nA B', "open.h": "x\nGPU\n#define A a"},
        "x A B",
        "x a b",
    ),
    "closed in a header": (
        {"a.c": 'GPU\n#define A a\n#include "close.h"\nA B C', "close.h": "#define B b\nEND\n#define C c"},
        "A B c",
        "a b c",
    ),
    "opened and closed in headers, twice": (
        {
            "a.c": '#include "open.h"\n#define A a\n#include "close.h"\nmid\n'
            '#include "open.h"\n#define B b\n#include "close.h"\nA B',
            "open.h": "GPU",
            "close.h": "END",
        },
        "mid A B",
        "mid a b",
    ),
    "a missing header before a header that closes": (
        {
            "a.c": '#pragma omp begin declare variant match(device={kind(fpga)})\n#include "absent.h"\n'
            '#include "close.h"\nok',
            "close.h": "END",
        },
        "ok",
        "ok",
    ),
    "a nested region that a header opens": (
        {"a.c": 'GPU\n#include "open.h"\n#define A a\nEND\n#define B b\nEND\nA B', "open.h": "GPU"},
        "A B",
        "a b",
    ),
    "a header that closes, behind a missing one": (
        {
            "a.c": 'HOST\nGPU\n#include "absent.h"\nEND\nEND\nHOST\nGPU\nx\n#include "close.h"\nhost\nEND\nok',
            "close.h": "END",
        },
        "host ok",
        "ok",
    ),
    "a header that closes, in a branch that elision makes live": (
        {
            "a.c": 'GPU\n#define B\n#ifdef B\nb\n#else\nGPU\n#include "close.h"\n#endif\nEND\nok',
            "close.h": "END",
        },
        "ok",
        "b ok",
    ),
    "a header that ends what another begins, elided and then kept": (
        {
            "a.c": 'GPU\n#include "pair.h"\nEND\nA\n#include "pair.h"\nA',
            "pair.h": '#define A a\n#include "open.h"\nin\nEND',
            "open.h": "GPU",
        },
        "A a",
        "in a in a",
    ),
    "a guard is not used up": (
        {
            "a.c": 'GPU\n#include "once.h"\n#include "guard.h"\nEND\nmid\n#include "once.h"\n#include "guard.h"',
            "once.h": "#pragma once\nonce",
            "guard.h": "#ifndef G\n#define G\nguard\n#endif",
        },
        "mid once guard",
        "once guard mid",
    ),
    "one header, two verdicts": (
        {
            "a.c": '#define KIND gpu\n#include "h.h"\nN\n#undef N\n#undef KIND\n#define KIND host\n#include "h.h"\nN',
            "h.h": "#pragma omp begin declare variant match(device={kind(KIND)})\n#define N yes\nEND\n__LINE__",
        },
        "4 N 4 yes",
        "4 yes 4 N",
    ),
    "a header that includes itself": (
        {"a.c": '#ifndef AGAIN\n#define AGAIN\n#include "a.c"\nN\n#else\n' + CHOICE + "\n#endif"},
        "host",
        "gpu",
    ),
    "a selector's macro from an earlier region": (
        {
            "a.c": """
            GPU
            #define WANTED gpu
            END
            HOST
            #define WANTED fpga
            END
            #pragma omp begin declare variant match(device={kind(WANTED)})
            #define N yes
            END
            N"""
        },
        "N",
        "yes",
    ),
    "a macro that renames a property": ({"a.c": "#define gpu host\nGPU\n#define N yes\nEND\nN"}, "yes", "N"),
    "a macro for the whole directive": (
        {
            "a.c": "#define FOR(k) begin declare variant match(device={kind(k)})\n"
            "#pragma omp FOR(gpu)\n#define N yes\nEND\nN"
        },
        "N",
        "yes",
    ),
    "a stringified pragma": (
        {
            "a.c": """
            #define PRAGMA(...) _Pragma(#__VA_ARGS__)
            #define OMP(...) PRAGMA(omp __VA_ARGS__)
            #define VARIANT(word, ...) OMP(word declare variant __VA_ARGS__)
            VARIANT(begin, match(device={kind(gpu)}))
            #define N yes
            VARIANT(end)
            N"""
        },
        "N",
        "yes",
    ),
    "missing headers between macros": (
        {
            "a.c": MACROS.replace("gpu", "fpga")
            + 'OPEN\n#include "absent.h"\n#error no\n#include <gone.h>\nCLOSE\nmid\n'
            + 'OPEN\n#include "absent.h"\nCLOSE\nok'
        },
        "mid ok",
        "mid ok",
    ),
    "macros in mid-line": (
        {"a.c": MACROS + "a OPEN b CLOSE c OPEN d\n#define N yes\ne CLOSE N"},
        "a c N",
        "a b c d e yes",
    ),
    "macros as arguments": (
        {"a.c": MACROS + "#define ONLY(...) OPEN __VA_ARGS__ CLOSE\nONLY(x\ny)\n#define N yes\nONLY(z) N"},
        "yes",
        "x y z yes",
    ),
    "an end that the region's own text defines away": (
        {"a.c": "GPU\n#define INSIDE\n#ifdef INSIDE\ninside\n#endif\n#ifdef _OPENMP\nEND\n#endif\nok"},
        "ok",
        "inside ok",
    ),
    "an end in each branch": (
        {"a.c": "GPU\n#define A a\n#if 0\nEND\n#else\n#define B b\nEND\n#endif\nA B"},
        "A B",
        "a b",
    ),
    "a begin that is skipped": (
        {"a.c": "#ifdef NEVER\nGPU\n#endif\n#define A a\n#ifdef NEVER\nEND\n#endif\nA"},
        "a",
        "a",
    ),
    "line directives": (
        {"a.c": '#line 100 "grammar.y"\nGPU\n#define N yes\n#line 7\nEND\nN __LINE__ __FILE__'},
        'N 104 "grammar.y"',
        'yes 8 "grammar.y"',
    ),
    "line directives around macros": (
        {
            "a.c": MACROS
            + '#line 500 "g.y"\nOPEN\n#define N yes\nCLOSE\n# 2 "h.y"\nOPEN\n#define M yes\nCLOSE\nN M __LINE__'
        },
        "N M 5",
        "yes yes 5",
    ),
    "the parent folder": (
        {"a.c": '#include "x/y/in.h"\nN', "x/y/in.h": '#include "../../z/../n.h"', "z/keep": "", "n.h": CHOICE},
        "host",
        "gpu",
    ),
    "a computed include": (
        {"src/a.c": "#define NAME(x) #x\n#include NAME(sub/n.h)\nN", "src/sub/n.h": CHOICE + "\n__FILE__"},
        '"src/sub/n.h" host',
        '"src/sub/n.h" gpu',
    ),
    "counters and pushed macros": (
        {"a.c": '#define A 1\nGPU\n__COUNTER__\n#pragma push_macro("A")\n#undef A\nEND\n__COUNTER__ A'},
        "0 1",
        "0 1 A",
    ),
    "a continued word": (
        {"a.c": "GPU\n#define A a\\\nEND\n#define B b\nEND\nB"},
        "B",
        "b",
    ),
    "headers that close and open again": (
        {"a.c": 'GPU\n#include "close.h"\nmid\n#include "open.h"\nin\nEND', "open.h": "GPU", "close.h": "END"},
        "mid",
        "mid in",
    ),
    "a comment across the end": (
        {"a.c": f"GPU\n#define A a /*\n{END}\n*/\n#define B \\\n{END}\n#define C c\nEND\nA C"},
        "A C",
        "a c",
    ),
    "target macros": ({"a.c": "#if __PTX_SM__ >= 800\nnew\n#endif\n__OMPPD__"}, "1", "new 1"),
    "attributes": (
        {
            "a.cpp": """
            [[omp::directive(begin declare variant
            match(device={kind(gpu)}))]];
            #define A a
            x
            [[using omp: directive(end declare variant)]];
            [[omp::sequence(directive(begin declare variant, match(device={kind(fpga)})))]];
            #include "absent.h"
            [[ omp :: directive (end declare variant) ]] ;
            A __LINE__"""
        },
        "A 9",
        "x a 9",
    ),
    "attributes in C": (
        {
            "a.c": "[[omp::directive(begin declare variant match(device={kind(gpu)}))]];\n#define A a\n"
            "[[__omp__::__directive__(end declare variant)]];\nA"
        },
        "A",
        "a",
    ),
}


def write(project, files):
    for name, source in files.items():
        project.write(name, spelled(source))
    return next(iter(files))


@pytest.mark.parametrize("name", CASES)
def test_each_target_sees_its_own_text(project, name):
    files, *expected = CASES[name]
    texts = pass_texts(project, write(project, files))
    assert [words(text) for text in texts] == expected
    assert [text.elided.messages for text in texts] == ["", ""]


ROUTES = {
    "absolute": ('#include "{folder}/far/n.h"', [], {}),
    "-I": ("#include <n.h>", ["-I{folder}/far"], {}),
    "-iquote": ('#include "n.h"', ["-iquote", "far"], {}),
    "-isystem": ("#include <n.h>", ["-isystem", "far"], {}),
    "-idirafter": ("#include <n.h>", ["-idirafter", "{folder}/far/"], {}),
    "-include": ("", ["-include", "far/n.h"], {}),
    "-include by search": ("", ["-Ifar", "-include", "n.h"], {}),
    "-imacros": ("", ["-imacros", "{folder}/far/n.h"], {}),
    "CPATH": ("#include <n.h>", [], {"CPATH": "{folder}/far"}),
    "C_INCLUDE_PATH": ("#include <n.h>", [], {"C_INCLUDE_PATH": "far"}),
    "include_next": ("#include <n.h>", ["-Inear", "-Ifar"], {}),
    "include_next through CPATH": ("#include <n.h>", [], {"CPATH": "near:far"}),
    "a link to the file": ('#include "link.h"', [], {}),
    "a link to the folder": ('#include "linked/n.h"', [], {}),
    "a link and its parent": ('#include "deep/../n.h"', [], {}),
    "two names, once": ('#include "link.h"\n#include "far/n.h"\n#include <n.h>', ["-I{folder}/linked"], {}),
    "absolute and relative, once": ('#include "far/n.h"\n#include "{folder}/far/n.h"', [], {}),
}


CLIMBS = {
    "a plain name": ('#include "../../up.h"', []),
    "a test": ('#if __has_include("../../up.h")\n#define UP found\n#endif', []),
    "a macro": ('#define NAME "../../up.h"\n#include NAME', []),
    "a flag": ("#include NAME", ['-DNAME="../../up.h"']),
    "pieces": ("#define DOTS ..\n#define S(x) #x\n#define Q(x) S(x)\n#include Q(DOTS/DOTS/up.h)", []),
    "two steps": ('#include "../step.h"', []),
    "a search folder": ("#include <../up.h>", ["-Itop/middle"]),
    "a system header": ("#include <climbs.h>", ["-isystem", "top/middle/system"]),
}


@pytest.mark.parametrize("climb", CLIMBS)
def test_a_header_above_the_source_is_found(project, climb):
    include, flags = CLIMBS[climb]
    files = {
        "top/middle/src/a.c": f"{CHOICE}\n{include}\nN UP",
        "top/up.h": "#define UP found",
        "top/middle/step.h": '#include "../up.h"',
        "top/middle/system/climbs.h": f'{CHOICE}\n#include "../../up.h"',
        "later/on/here/keep": "",
        "later/up.h": "#define UP wrong",
    }
    assert seen(project, write(project, files), *flags, "-Ilater/on/here") == ["host found", "gpu found"]


def test_the_view_has_no_link_for_a_file_that_cannot_be_searched_for(project):
    write(project, {"top/src/a.c": "", "top/src/beside.h": "", "top/unrelated": ""})
    view, source = View(str(project / "view")), str(project / "top/src/a.c")
    view.show({source: "edited"}, {source})
    shown = os.path.dirname(view.locate(source))
    assert sorted(os.listdir(shown)) == ["a.c", "beside.h"]
    assert os.listdir(os.path.dirname(shown)) == ["src"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_header_is_elided_however_it_is_reached(project, route):
    include, flags, variables = ROUTES[route]
    once = "#pragma once\n#ifdef N\n#error read twice\n#endif\n"
    write(project, {"far/n.h": once + CHOICE, "far/sub/keep": "", "near/n.h": "#include_next <n.h>"})
    os.symlink("far/n.h", project / "link.h")
    os.symlink(project / "far", project / "linked")
    os.symlink("far/sub", project / "deep")
    project.write("a.c", f"{include}\nN __LINE__\n".format(folder=project.folder).encode())
    flags = [flag.format(folder=project.folder) for flag in flags]
    variables = {name: value.format(folder=project.folder) for name, value in variables.items()}
    line = include.count("\n") + 2
    assert seen(project, "a.c", *flags, **variables) == [f"host {line}", f"gpu {line}"]


CLEAN = spelled(CHOICE + "\nN")
AS_SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "Latin-1": CLEAN.replace("\n", " /* München */\n").encode("latin-1"),
    "no last newline": CLEAN.rstrip().encode(),
    "form feeds and tabs": ("\f\n" + CLEAN.replace("#", "\t# \t").replace(" declare ", "\tdeclare  ")).encode(),
    "continued lines": CLEAN.replace(" match", " \\\r\n match").replace("variant", "vari\\\nant").encode(),
    "comments": CLEAN.replace("#pragma", "/* a\nb */ # /**/ pragma").replace(" declare", "/**/declare").encode(),
    "digraphs": CLEAN.replace("#", "%:").encode(),
    "underscores": CLEAN.replace("declare variant", "declare_variant").encode(),
    "a comma before the clause": CLEAN.replace(" match", ", match").encode(),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_files_as_people_save_them(project, form):
    assert seen(project, project.write("a.c", AS_SAVED[form])) == ["host", "gpu"]


MISTAKES = {
    "no end": ("x\nGPU\ny", "a.c:2:1: error: 'begin declare variant' has no 'end declare variant' [unbalanced-region]"),
    "no end, and a missing header": (
        'x\n#pragma omp begin declare variant match(device={kind(fpga)})\n#include "absent.h"',
        "a.c:2:1: error: 'begin declare variant' has no",
    ),
    "no begin": ("GPU\nEND\nEND", "a.c:3:1: error: 'end declare variant' has no 'begin declare variant'"),
    "after #line": ('#line 40 "g.y"\nGPU', "g.y:40:1: error: 'begin declare variant' has no"),
    "no match": ("#pragma omp begin declare variant\nEND", "a.c:1:1: error: 'begin declare variant' needs exactly one"),
    "another clause": (f"{BEGIN_GPU} nowait\nEND", "takes a match clause and nothing else [bad-selector]"),
    "a clause on the end": (
        f"GPU\n{END} match(device={{kind(gpu)}})",
        "a.c:2:1: error: 'end declare variant' takes no",
    ),
    "simd": ("#pragma omp begin declare variant match(construct={simd})\nEND", "not allowed on a region"),
    "too deep": ("HOST\n" * 257 + "END\n" * 257, "a.c:257:1: error: regions nest deeper than the limit of 256"),
    "a missing header that is kept": ('GPU\n#include "absent.h"\nEND', "absent.h"),
    "an error that is kept": ("GPU\n#error only here\nEND", "nvptx"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistakes_are_named_at_the_users_line(project, mistake):
    source, message = MISTAKES[mistake]
    with pytest.raises(Refusal) as refusal:
        seen(project, write(project, {"a.c": source}))
    assert message in refusal.value.render()
    assert "/view" not in refusal.value.render()


def test_a_trait_file_includes_its_header_first(project):
    project.write("boards/acme.yaml", "kind: [nohost, fpga]\ndefines: {LANES: 8, TWICE(x): 2*x}\ninclude: [acme.h]\n")
    fpga = "#pragma omp begin declare variant match(device={kind(fpga)})"
    write(project, {"boards/acme.h": f"GPU\n#error no\nEND\n{fpga}\n#define N TWICE(LANES)\nEND", "a.c": "N"})
    assert seen(project, "a.c", targets=["boards/acme.yaml"]) == ["N", "2*8"]


def test_preprocess_prints_one_targets_text(project):
    write(project, {"a.c": CHOICE + "\nN __PTX_SM__ EXTRA"})
    command = ["omppd", "preprocess", "--compiler", project.compiler.c, "a.c", "--target"]
    # Under Clang, a GPU's text starts with the compiler's own device headers.
    assert project.run(*command, "nvptx:sm_70", "--", "-P", "-DEXTRA=x").stdout.split()[-3:] == ["gpu", "700", "x"]
    assert project.run(*command, "host", "--", "-P").stdout.split() == ["host", "__PTX_SM__", "EXTRA"]
    assert "did you mean 'nvptx'" in project.run(*command, "nvtpx", status=1).stderr
