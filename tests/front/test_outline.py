"""The token-level outline of C and C++."""

import re

import pytest

from omppd.syntax.tokens import Dialect
from omppd.syntax.unit import Parsed


def parsed(text, cxx=True):
    return Parsed(text, Dialect(cxx, ("omp",), (), ()))


DEFINITIONS = {
    "void (*handler(int n, void (*f)(int)))(int) { return f; }": "handler",
    "struct s *made(void) __attribute__((cold)) { return 0; }": "made",
    "template <class T, int N = (1 > 2)> auto ns::S<T>::get() const -> V<T, N> { return {}; }": "get",
    "S::S(int x) try : a{x}, B<int>{x} { } catch (...) { }": "S",
    "bool operator<(S, S) noexcept(true) { return 1; }": "operator<",
    "template <class T> requires (!A<T>) && ns::B<T> || requires(T t) { t + t; } T twice(T t) { return t; }": "twice",
    "template <class T> T half(T t) requires A<T> && requires { T{}; } { return t; }": "half",
    'extern "C" [[nodiscard]] int linked() { return R"(})"[0]; }': "linked",
}


@pytest.mark.parametrize("definition", DEFINITIONS, ids=DEFINITIONS.values())
def test_a_definition_ends_where_it_ends(definition):
    unit = parsed(f"int before = [] {{ return 1; }}(); {definition} int behind;")
    assert [(item.name, item.body >= 0) for item in unit.items] == [
        ("before", False),
        (DEFINITIONS[definition], True),
        ("behind", False),
    ]


def test_the_standard_library(gcc):
    gcc.write("a.cpp", "#include <algorithm>\n#include <ranges>\n#include <vector>\nint last() { return 0; }\n")
    unit = parsed(gcc.run("g++", "-std=c++20", "-E", "a.cpp").stdout)
    functions = [item for item in unit.all_items if item.body >= 0]
    assert (functions[-1].name, functions[-1].scope) == ("last", ())
    assert all(item.is_function and item.name not in ("", "requires", "decltype") for item in functions)
    assert {(("std", "vector"), "push_back"), (("std", "ranges", "owning_view"), "base")} <= {
        (item.scope, item.name) for item in functions
    }


def test_a_header_that_two_texts_share_reads_as_it_does_alone(gcc):
    gcc.write("a.cpp", "#include <map>\nint last() { return 0; }\n")
    text = gcc.run("g++", "-E", "a.cpp").stdout
    earlier = parsed(text)
    assert earlier.items
    shared = parsed(f"int first[] = {{1, 2}};\n{text}")
    # With no `#include` in its markers, a text is one piece, which no other text has.
    alone = parsed(re.sub(r'(?m)^(# \d+ ".*") [12]', r"\1", shared.text))

    def outline(unit):
        links = {"members": [], "moved_from": None}
        return [vars(item) | links | {"owner": item.owner and item.owner.first} for item in unit.all_items]

    assert sum(bool(item.moved_from) for item in shared.all_items) > len(shared.all_items) / 2
    assert not any(item.moved_from for item in alone.all_items)
    assert outline(shared) == outline(alone)
    assert shared.tokens.words == alone.tokens.words

    def brackets(tokens):
        backwards = reversed(range(tokens.count))
        return [(tokens.partner_or(at, -1), tokens.enclosing[at], tokens.statement_start[at]) for at in backwards]

    assert brackets(shared.tokens) == brackets(alone.tokens)


def test_a_long_table_of_numbers_is_a_few_tokens():
    rows = ",\n".join(f"{{{n}, -{n}.5e-3f}}" for n in range(1000))
    unit = parsed(f'# 1 "a.c"\nstruct p t[] = {{{rows}, {{N, 0}}}};\nint last;\n')
    assert unit.tokens.count < 30
    assert [item.name for item in unit.items] == ["t", "last"]
    assert unit.tokens.location(unit.items[1].name_at) == ("a.c", 1001, 5)
    assert unit.tokens.joined(range(unit.items[0].last)) == f" struct p t[] = {{{rows}, {{N, 0}}}}".replace("\n", " ")
