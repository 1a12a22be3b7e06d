"""What a function takes and returns. Each turns an int X into arguments, and its result back into an int."""

from typing import NamedTuple

# Every unit includes these. They hold no directive, so that a unit can be free of OpenMP.
# Clang rejects a kernel that names a member of a temporary, hence `second_of` and `value_of`.
C_TYPES = """\
#include <stdarg.h>
typedef unsigned long Size;
typedef struct Pair { int first, second; } Pair;
typedef struct Slot { int v, *out; } Slot;
static inline int note(const Slot *slot, int v) { if (slot->out) *slot->out = v; return v; }
static inline int second_of(Pair pair) { return pair.second; }
static inline int five(int x) { return 5; }
"""
CXX_TYPES = """\
struct Other { int v; };
template <int N> struct Number { static constexpr int value = N; };
template <class T> constexpr const T &lvalue(const T &object) { return object; }
template <class T> constexpr int value_of(const T &object) { return object.v; }
// Its value tells how often it was copied and moved.
struct Counted {
  int v;
  constexpr explicit Counted(int x) : v(x) {}
  constexpr Counted(const Counted &other) : v(other.v + 30) {}
  constexpr Counted(Counted &&other) : v(other.v + 10) {}
};
struct Pinned { int v; constexpr explicit Pinned(int x) : v(x) {} Pinned(Pinned &&) = delete; };
// An iterator over one value.
struct Step {
  int v;
  constexpr int operator*() const { return v; }
  constexpr void operator++() { v = -1; }
  constexpr bool operator!=(Step other) const { return v != other.v; }
};
"""


class Signature(NamedTuple):
    name: str
    needs: str = ""
    gives: str = ""
    parameters: str = "int x"
    respelled: str = ""  # the same parameters, as the variants write them
    arguments: tuple = ("X",)
    value: str = "x"  # an int made of the parameters
    result: str = "int"
    returned: str = "VALUE"
    as_int: str = "RESULT"
    prologue: str = ""
    template: str = ""
    explicit: str = ""  # template arguments that cannot be deduced
    suffix: str = ""
    pointer_parameters: str = ""  # where a pointer's type cannot repeat `parameters`
    pointer_result: str = ""


def _template(name, needs="", gives="", template="class T", parameters="T x", pointer_parameters="int", **rest):
    return Signature(
        name,
        f"c++ !c-linkage !extern {needs}",
        f"template {gives}",
        parameters,
        template=f"template <{template}> ",
        pointer_parameters=pointer_parameters,
        **rest,
    )


INT = Signature("int")
NOTHING = Signature("no parameter", "!binary !keyed", parameters="void", arguments=("",), value="1")
OTHER = Signature("another overload", parameters="Other x", arguments=("Other{X}",), value="x.v + 20")
SPECIALISATION = Signature("specialisation", parameters="char x", value="x + 50", template="template <> ")
RANGE = Signature(
    "begin of a range",
    parameters="Key@ x",
    arguments=("Key@{X}",),
    value="x.v",
    result="Step",
    returned="Step{VALUE}",
    as_int="value_of(RESULT)",
)
_SLOT = {"gives": "cleanup", "parameters": "const Slot *x", "value": "x->v", "returned": "note(x, VALUE)"}

SIGNATURES = [
    INT,
    INT,
    NOTHING,
    Signature("typedef", parameters="unsigned long x", respelled="Size x", value="(int)x"),
    Signature("const parameter", parameters="long x", respelled="const signed long int y", value="3"),
    Signature("array", parameters="const char x[]", respelled="const char *x", arguments=('&"abcd"[X]',), value="*x"),
    Signature("double", parameters="double x", value="(int)x", result="double", as_int="(int)RESULT"),
    Signature("two parameters", "!binary", parameters="int x, short y", arguments=("X, 4",), value="x * y"),
    Signature(
        "variadic",
        "!binary !constexpr",
        parameters="int x, ...",
        arguments=("X, 7",),
        prologue="va_list rest; va_start(rest, x); int y = va_arg(rest, int); va_end(rest); ",
        value="x + y",
    ),
    Signature(
        "struct",
        "c",
        parameters="struct Pair x",
        respelled="Pair x",
        arguments=("(Pair){X, 1}",),
        value="x.first",
        result="Pair",
        returned="(Pair){0, VALUE}",
        as_int="second_of(RESULT)",
    ),
    Signature("cleanup", "c", arguments=("&(Slot){X, 0}",), **_SLOT),
    Signature("cleanup", "c++ !constexpr !keyed !in-class", arguments=("&lvalue(Slot{X, 0})",), **_SLOT),
    Signature("default argument", "c++ !binary", "default", "int x, int y = 7", arguments=("X", "X, 3"), value="x + y"),
    Signature("auto result", "c++ !extern !in-class", "deduced", result="auto", pointer_result="int"),
    Signature("trailing result", "c++", result="auto", suffix=" -> int", pointer_result="int"),
    Signature("noexcept", "c++", "noexcept", suffix=" noexcept"),
    Signature("rvalue reference", "c++", parameters="Counted &&x", arguments=("Counted(X)",), value="x.v"),
    Signature(
        "class by value",
        "c++",
        "moves",
        parameters="Counted x",
        arguments=("Counted(X)", "lvalue(Counted(X))"),
        value="x.v",
    ),
    Signature("class that cannot move", "c++", "moves", parameters="Pinned x", arguments=("Pinned(X)",), value="x.v"),
    Signature("class result", "c++", result="Counted", returned="Counted(VALUE)", as_int="value_of(RESULT)"),
    Signature("braced argument", "c++ !binary", parameters="Pair x", arguments=("{X, 1}",), value="x.first"),
    Signature(
        "reference result",
        "c++",
        parameters="Counted &&x",
        arguments=("Counted(X)",),
        value="x.v",
        result="const int &",
        returned="x.v = VALUE",
        as_int="int(RESULT)",
    ),
    _template("template"),
    _template("renamed template parameter", respelled="U x", gives="renamed"),
    _template("forwarding", parameters="T &&x", arguments=("X + 0",), pointer_parameters="int &&"),
    _template("pack", "!binary", template="class... T", parameters="T... x", value="(x + ...)"),
    _template("number", "!operator !keyed", template="int N", parameters="int x", value="x + N", explicit="<3>"),
    _template("specialised template", "!in-class", "specialised", arguments=("X", "(char)X")),
]

# Each is exact for small whole numbers, and a compiler may fold it.
LIBRARY = [
    ("math.h", "float", "fabsf"),
    ("stdlib.h", "long", "labs"),
    ("math.h", "float", "floorf"),
    ("math.h", "double", "ceil"),
    ("stdlib.h", "int", "abs"),
    ("math.h", "double", "round"),
    ("math.h", "float", "truncf"),
]
