"""The lexer, the reader of types and the evaluator: held to the compiler, and fed with nonsense."""

import base64
import json
import random
import re
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omppd.explain.listing import listing
from omppd.explain.model import Explanation
from omppd.openmp.expression import constant_value
from omppd.support.errors import Refusal
from omppd.syntax import lexer
from omppd.syntax.bodies.scopes import may_be_own_name
from omppd.syntax.enumerators import enumerators
from omppd.syntax.tokens import Dialect
from omppd.syntax.types import SpelledTypes, same_type
from omppd.syntax.unit import Parsed
from omppd.unit.bundle import _decoded
from project import FIXTURES, NVPTX

FRAGMENTS = [*"\n\n \t\"'\\/*#()[]{}<>=,;:&.-x1é", "//", "/*", "*/", 'R"(', ')"', "\\\n", "1'0", "u8", "%:", "define"]
CODE = (
    "int long const struct enum typedef s a b * & ( ) [ ] { } , ; = : :: < > ... 2 __attribute__ template goto".split()
)
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join)
code = st.lists(st.sampled_from(CODE), max_size=16).map(" ".join)
quick = settings(max_examples=300, deadline=None)


def parsed(text, cxx=False):
    return Parsed(text, Dialect(cxx, ("omp",), (), ()))


@quick
@given(texts)
def test_the_lexer_loses_nothing(text):
    assert "".join(piece[0] for piece in lexer.pieces(text)) == text
    assert "".join(lexer.logical_lines(text)) == text
    code = lexer.without_comments(text)
    assert [len(line) for line in code.split("\n")] == [len(line) for line in text.split("\n")]
    assert lexer.without_comments(code) == code
    for line in lexer.logical_lines(text):
        directive = lexer.split_directive(line)
        assert directive is None or "\n" not in directive[1]


def test_the_lexer_finds_the_comments_that_the_compiler_finds(gcc):
    chance = random.Random(1)
    pieces = [
        "a",
        "1'000",
        '"//"',
        '"\\"/*"',
        "'\"'",
        "'/'",
        'R"x(/* ")x"',
        "/* ' */",
        '/* " \n */',
        '// " /*\n',
        "/",
        "*",
    ]
    text = " ".join(chance.choices(pieces, k=2000)) + "\n"
    stripped = gcc.run("g++", "-E", "-P", gcc.write("a.cpp", text.encode())).stdout
    assert lexer.without_comments(text).split() == stripped.split()


@settings(max_examples=100, deadline=None)
@given(texts)
def test_the_page_shows_every_character(text):
    lines = listing(Explanation("a.c", ["host"], [], [], [], [], []), "a.c", text)
    assert "\n".join("".join(span.text for span in line.spans) for line in lines) == text.removesuffix("\n")


@quick
@given(code, st.booleans())
def test_any_tokens_can_be_read_as_a_declaration(text, cxx):
    unit = parsed(text, cxx)
    type_ = SpelledTypes(unit).of(unit.tokens, 0, unit.tokens.count)
    assert same_type(type_, type_)
    assert all(0 <= token < unit.tokens.count for token, _ in enumerators(unit.tokens, 0, unit.tokens.count))
    assert not any(may_be_own_name(unit.tokens, item, "absent") for item in unit.all_items)


TYPEDEFS = "typedef unsigned mask; typedef const float *row; typedef int pair[2]; struct s; enum e { E };\n"
SPECIFIERS = [
    ["unsigned", "mask", "int unsigned", "enum e"],
    ["long", "signed long int", "long long"],
    ["char", "signed char", "const char", "char const"],
    ["row", "const row", "float const"],
    ["pair", "const pair", "int"],
]
DECLARATORS = [
    ["{}", "({})", "*{}", "*const {}"],
    ["{}[2]", "{}[1 + 1]", "{}[3]", "{}[]", "(*{})[2]", "*{}[2]"],
    ["*{}(int)", "*{}(const int n)", "*{}(long)", "*{}()", "*{}(void)", "*{}(int, ...)", "*(*{})(int)"],
    ["*{}(pair)", "*{}(int *)", "*{}(int a[4])", "*{}(struct s *)", "*{}(int (mask))", "*{}(int (*)(unsigned))"],
]


def test_types_are_judged_as_the_compiler_judges_them(gcc):
    chance, source, verdicts = random.Random(2), TYPEDEFS, []
    for number in range(600):
        specifiers, shapes = chance.choice(SPECIFIERS), chance.choice(DECLARATORS)
        pair = [
            f"extern {chance.choice(specifiers)} {chance.choice(shapes).format(f'{name}{number}')};" for name in "ab"
        ]
        unit = parsed(TYPEDEFS + " ".join(pair))
        verdict = same_type(*(SpelledTypes(unit).of(unit.tokens, item.start, item.last) for item in unit.items[-2:]))
        verdicts.append(verdict)
        if verdict is not None:
            test = f"__builtin_types_compatible_p(__typeof__(&a{number}), __typeof__(&b{number})) == {int(verdict)}"
            # C ignores the qualifiers of a result, and the pointers keep those of a variable.
            source += f'{" ".join(pair)} _Static_assert({test}, "");\n'
    gcc.run("gcc", "-fsyntax-only", "-w", gcc.write("a.c", source))
    assert min(verdicts.count(True), verdicts.count(False)) > 25


def test_expressions_have_the_values_that_the_compiler_gives_them(gcc):
    chance = random.Random(3)

    def expression(depth):
        if not depth:
            return chance.choice(["0", "1", "7", "-3", "010", "0x1F", "0b11", "2u", "'a'", "5LL"])
        left, right = expression(depth - 1), expression(chance.randrange(depth))
        binary = f"({left} {chance.choice('+ - * / % & | ^ < >= == && ||'.split())} {right})"
        return chance.choice(
            [binary, binary, binary, f"!{left}", f"~{left}", f"({left} ? {right} : 4)", f"({left} << 3)"]
        )

    values = {text: constant_value(text) for text in (expression(3) for _ in range(400))}
    known = {text: value for text, value in values.items() if value is not None}
    source = "".join(f"#if ({text}) != {value % 2**64}u\n#error {text}\n#endif\n" for text, value in known.items())
    gcc.run("gcc", "-E", "-w", gcc.write("a.c", source))
    assert len(known) > 250


@quick
@given(
    st.lists(st.sampled_from([*"()+-*/%~!?:<>=&|' .x", "<<", "9", "99999999999999999999", "0x", "1e9"]), max_size=12)
)
def test_any_text_can_be_evaluated(pieces):
    assert isinstance(constant_value("".join(pieces)), int | None)


def test_a_record_with_any_field_damaged_is_refused(gcc):
    gcc.write(
        "a.c",
        *((FIXTURES / "lint" / name).read_text() for name in ("host-evaluated/hit.c", "signature-mismatch/hit.c")),
    )
    text = gcc.cc(NVPTX, "-E", "a.c").stdout
    stored = json.loads(zlib.decompress(base64.b64decode("".join(re.findall(r'omppd data "(.*)"', text)))))

    def damaged(value):
        """Each way to put a fraction, which no field may hold, in place of one of its parts."""
        yield 0.5
        if isinstance(value, dict):
            yield from ({**value, key: part} for key in value for part in damaged(value[key]))
        elif isinstance(value, list):
            filled = [at for at, part in enumerate(value) if part is not None]
            yield from ([*value[:at], part, *value[at + 1 :]] for at in filled for part in damaged(value[at]))

    def record(value):
        return f'1\n#pragma omppd data "{base64.b64encode(zlib.compress(json.dumps(value).encode())).decode()}"\n'

    assert _decoded(record(stored), "a.i")["warnings"][0].rule == "host-evaluated"
    for value in [*damaged(stored), {**stored, "passes": []}]:
        with pytest.raises(Refusal, match="damaged"):
            _decoded(record(value), "a.i")
