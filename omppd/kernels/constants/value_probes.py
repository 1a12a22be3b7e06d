"""Learning the value of a C++ expression from the warnings of the compiler that evaluates it.

    const int n = lanes();    becomes    const int n = (omppd_value<0, KIND, KNOWN, BITS>(), lanes());

The function is deprecated, so each instance of the expression draws a warning with its arguments. More follow
those shown: the size and the words of a small object.

    GCC:    'constexpr int omppd_value() [with long long unsigned int ...Facts = {0, 8, 1, 16}]' is deprecated
    Clang:  'omppd_value<0ULL, 8ULL, 1ULL, 16ULL>' is deprecated
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from omppd.kernels.constants.conversions import type_words
from omppd.kernels.constants.declarations import Local, Stretch, expressions_of
from omppd.support.patterns import lazy_pattern
from omppd.support.text import Edit
from omppd.syntax.declarators import BUILTIN_TYPES
from omppd.syntax.tokens import Tokens
from omppd.syntax.unit import Parsed

# A kind is a position in this list. An object of a class has a digest for its bits, which serves only to compare.
_KINDS = (
    "(other),(class),(enum),bool,char,signed char,unsigned char,short,int,long,long long,unsigned short,unsigned,"
    "unsigned long,unsigned long long,float,double,long double"
).split(",")
_OTHER, _CLASS, _ENUM = 0, 1, 2
_FLOATS = (_KINDS.index("float"), _KINDS.index("double"))
_LONG_DOUBLE = _KINDS.index("long double")  # which does not fit in the bits
_WORDS = 8  # of the largest object whose bytes are reported
# A device's text needs it to spell an object.
BYTES = "template <unsigned long N> struct omppd_object { unsigned char at[N]; };"
_WARNING = lazy_pattern(r"omppd_value\b.*?[{<](\d[\d, UL]*)[}>].* is deprecated")
_BUILT_IN_KINDS = "".join(
    f"template <> struct omppd_kind<{name}> {{ enum {{ value = {kind} }}; }};\n"
    for kind, name in enumerate(_KINDS)
    if kind > _ENUM
)
_HELPERS = f"""
typedef unsigned long long omppd_word;
template <omppd_word... Facts> __attribute__((deprecated)) constexpr int omppd_value() {{ return 0; }}
template <class T> struct omppd_kind {{
  enum {{ value = __is_enum(T) ? {_ENUM} : __is_class(T) && __is_trivially_copyable(T) ? {_CLASS} : {_OTHER} }};
}};
{_BUILT_IN_KINDS}
template <class T> omppd_kind<T> omppd_kind_of(const T &);
template <unsigned long N> struct omppd_bytes {{ unsigned char at[N]; }};
constexpr omppd_word omppd_digest(const unsigned char *at, unsigned long n) {{
  return n == 1 ? *at + 1 : (omppd_digest(at, n / 2) * 0x9e3779b97f4a7c15ull >> 3) * 1099511628211ull
    + omppd_digest(at + n / 2, n - n / 2);
}}
constexpr omppd_word omppd_word_at(const unsigned char *at, unsigned long first, unsigned long size) {{
  return first >= size ? 0 : at[first] | (first % 8 == 7 ? 0 : omppd_word_at(at, first + 1, size) << 8);
}}
template <bool IsObject> struct omppd_words {{
  template <class T> static constexpr omppd_word at(const T &, unsigned long) {{ return 0; }}
}};
template <> struct omppd_words<true> {{
  template <class T> static constexpr omppd_word at(const T &value, unsigned long first) {{
    return __is_empty(T) ? 0 : omppd_word_at(__builtin_bit_cast(omppd_bytes<sizeof(T)>, value).at, first, sizeof(T));
  }}
}};
template <int Kind> struct omppd_bits {{
  template <class T> static constexpr omppd_word of(const T &value) {{ return (omppd_word) value; }}
}};
template <> struct omppd_bits<{_OTHER}> {{ template <class T> static omppd_word of(const T &); }};
template <> struct omppd_bits<{_LONG_DOUBLE}> : omppd_bits<{_OTHER}> {{}};
template <> struct omppd_bits<{_CLASS}> {{
  template <class T> static constexpr omppd_word of(const T &value) {{
    return __is_empty(T) ? 0 : omppd_digest(__builtin_bit_cast(omppd_bytes<sizeof(T)>, value).at, sizeof(T));
  }}
}};
template <> struct omppd_bits<{_FLOATS[1]}> {{
  static constexpr omppd_word of(double value) {{ return __builtin_bit_cast(omppd_word, value); }}
}};
template <> struct omppd_bits<{_FLOATS[0]}> : omppd_bits<{_FLOATS[1]}> {{}};
"""


class Value(NamedTuple):
    kind: int
    is_constant: bool
    bits: int
    content: bytes = b""  # of a small object

    @property
    def is_object(self) -> bool:
        return self.kind == _CLASS

    @property
    def arithmetic_type(self) -> str:
        return _KINDS[self.kind] if self.kind > _ENUM else ""

    def literal(self, expression: str) -> str | None:
        """None for what is no number, or no constant."""
        if not self.is_constant or self.kind in (_OTHER, _CLASS):
            return None
        type_ = f"__typeof__({expression})" if self.kind == _ENUM else _KINDS[self.kind]
        number = f"__builtin_bit_cast(double, {self.bits}ull)" if self.kind in _FLOATS else f"{self.bits}ull"
        return f"static_cast<{type_}>({number})"

    def object_literal(self, variable: str) -> str | None:
        """For a variable whose type has the host's layout. None unless the bytes are known."""
        if not self.is_constant or not self.bits or not self.content:
            return None
        content = f"omppd_object<{len(self.content)}>{{{{{', '.join(map(str, self.content))}}}}}"
        return f"__builtin_bit_cast(decltype({variable}), {content})"


class Probe(NamedTuple):
    expression: Stretch  # where it stands
    asked: str  # what it asks about: the expression, that converted, or a variable
    wants_value: bool = True  # else the type alone
    wants_content: bool = False


def value_probe(unit: Parsed, local: Local, expression: Stretch) -> Probe:
    """It includes the conversion to the variable's type where that can be spelled, since a class may have its own."""
    spelled = unit.tokens.joined(range(expression[0], expression[1] + 1))
    words = type_words(unit, local)
    if words and (expression == local.initializer or BUILTIN_TYPES.issuperset(words)):
        spelled = f"static_cast<decltype({local.name})>({spelled})"
    is_whole_object = bool(words) and expression == local.initializer and not BUILTIN_TYPES.issuperset(words)
    return Probe(expression, spelled, wants_content=is_whole_object and "auto" not in words)


def type_probe(unit: Parsed, local: Local) -> Probe:
    return Probe(expressions_of(unit.tokens, local)[0], local.name, wants_value=False)


def value_probes(tokens: Tokens, probes: Sequence[Probe]) -> list[Edit]:
    edits = [Edit(0, 0, f'# 1 "<omppd>" 3{_HELPERS}')]
    for number, ((first, last), asked, wants_value, wants_content) in enumerate(probes):
        expression = f"({asked})"
        kind = f"decltype(omppd_kind_of({expression}))::value"
        bits = f"omppd_bits<{kind}>::of({expression})"
        value = f"__builtin_constant_p({bits}), (__builtin_constant_p({bits}) ? {bits} : 0)" if wants_value else "0, 0"
        facts = f"{number}, {kind}, {value}"
        if wants_content:
            words = (f"omppd_words<{kind} == {_CLASS}>::at({expression}, {8 * each})" for each in range(_WORDS))
            facts += f", sizeof{expression}" + "".join(f", (__builtin_constant_p({w}) ? {w} : 0)" for w in words)
        edits += [tokens.before(first, f"((void) omppd_value<{facts}>(),"), tokens.behind(last, ")")]
    return edits


def read_values(warnings: Iterable[str], probes: Sequence[Probe]) -> dict[Probe, list[Value]]:
    """The different values that each has in the instances of its template, in the order of instantiation."""
    values: dict[Probe, list[Value]] = {probe: [] for probe in probes}
    for found in filter(None, map(_WARNING.search, warnings)):
        number, kind, is_constant, bits, *more = map(int, re.findall(r"\d+", found[1]))
        value = Value(kind, bool(is_constant), bits)
        if more and value.is_object and more[0] <= 8 * _WORDS:
            value = value._replace(content=b"".join(word.to_bytes(8, "little") for word in more[1:])[: more[0]])
        if value not in values[probes[number]]:
            values[probes[number]].append(value)
    return values
