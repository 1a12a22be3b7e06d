"""Whether two declarations give one type, as far as their tokens and the unit's own typedefs show it.

    const real *p[2]    with `typedef float real;`    is    array of 2 of pointer to const float

What it cannot read, such as `typeof` or a template's instance, is known only by its spelling.
"""

from typing import NamedTuple

from omppd.openmp.expression import constant_value
from omppd.syntax.declarators import (
    BUILTIN_TYPES,
    KEYWORDS,
    SPECIFIERS,
    TAGS,
    Declarator,
    declarators,
    is_attribute,
    list_entries,
    step,
    tag_body,
)
from omppd.syntax.heads import ASM_WORDS, ATTRIBUTE_WORDS
from omppd.syntax.tokens import Tokens, is_identifier
from omppd.syntax.unit import Parsed

_QUALIFIERS = {"const": "const", "__const": "const", "volatile": "volatile", "__volatile__": "volatile"}
# With one of these in it, a declaration's type is not what its other words say.
_TYPE_CHANGERS = frozenset({"vector_size", "__vector_size__", "ext_vector_type", "mode", "__mode__", "_Atomic"})
_TYPEDEFS_IN_C = ("wchar_t", "char8_t", "char16_t", "char32_t")
_INDIRECTIONS = ("*", "&", "&&")
_OTHER_SPELLINGS = {"bool": "_Bool", "__signed__": "signed", "__complex__": "_Complex"}
# What the standard headers, which are left unread, say on 64-bit Linux.
_STANDARD_TYPEDEFS = {
    f"{prefix}int{bits}_t": f"{sign} {base}"
    for prefix, sign in (("", "signed"), ("u", "unsigned"))
    for bits, base in (("8", "char"), ("16", "short"), ("32", "int"), ("64", "long"), ("ptr", "long"))
} | {"size_t": "unsigned long", "ssize_t": "long", "ptrdiff_t": "long"}


class SpelledType(NamedTuple):
    kind: str  # such as "unsigned long", "struct point", "*", "array" or "function"
    # What a pointer points to; an array's element and length; or a function's result and parameter list.
    parts: tuple["SpelledType", ...] = ()
    qualifiers: frozenset[str] = frozenset()
    is_known: bool = True  # else `kind` is just its spelling


def same_type(one: SpelledType, other: SpelledType) -> bool | None:
    """None if only a compiler can tell."""
    if one == other:
        return True
    if not one.is_known or not other.is_known:
        return None
    if (one.kind, one.qualifiers, len(one.parts)) != (other.kind, other.qualifiers, len(other.parts)):
        return False
    verdicts = list(map(same_type, one.parts, other.parts))
    return False if False in verdicts else None


class SpelledTypes:
    """The declarations that it reads may stand in other tokens than those of the unit that has the typedefs."""

    def __init__(self, unit: Parsed) -> None:
        self._unit = unit
        self._typedefs: dict[str, SpelledType] = {}

    def of_declarator(self, tokens: Tokens, first: int, declarator: Declarator) -> SpelledType:
        """`first` starts the declaration, which may have other declarators before this one."""
        stop = declarator.initializer if declarator.initializer >= 0 else declarator.last + 1
        return self.of(tokens, first, stop, declarator.first)

    def of(self, tokens: Tokens, first: int, stop: int, declarator_start: int = 0) -> SpelledType:
        """The type of a declaration with no initializer. It need not have a name."""
        specified, index = self._specifiers(tokens, first, stop)
        if not _TYPE_CHANGERS.isdisjoint(tokens.words[first:stop]):
            return _spelled(tokens, first, stop)
        return self._declarator(tokens, specified, max(index, declarator_start), stop)

    def read_typedefs(self, first: int, parts: list[Declarator]) -> None:
        """Those of the unit's declaration that starts at `first`. Only a function's own need to be pointed out."""
        tokens = self._unit.tokens
        for part in parts:
            self._typedefs[tokens.words[part.name]] = self.of_declarator(tokens, first, part)

    # specifiers := (storage | qualifier | attribute | keyword of a type | tag | name of a type)+
    def _specifiers(self, tokens: Tokens, index: int, stop: int) -> tuple[SpelledType, int]:
        words, keywords, qualifiers = tokens.words, [], set()
        named: SpelledType | None = None
        while index < stop:
            word, following = words[index], step(tokens, index)
            if word in _QUALIFIERS:
                qualifiers.add(_QUALIFIERS[word])
            elif word in BUILTIN_TYPES and (tokens.cxx or word not in _TYPEDEFS_IN_C):
                keywords.append(word)
            elif word in SPECIFIERS or _is_no_part_of_a_type(tokens, index):
                pass
            elif named or keywords or not (is_identifier(word) or word == "::"):
                break
            else:
                named, following = self._named(tokens, index, stop)
            index = following
        return _qualified(named or _arithmetic(keywords), qualifiers), index

    def _named(self, tokens: Tokens, first: int, stop: int) -> tuple[SpelledType, int]:
        """The type that a tag or a name gives, and the token behind it."""
        words = tokens.words
        if words[first] in TAGS:
            name, body = tag_body(tokens, first, stop)
            end = tokens.after(body) if body >= 0 else max(name, first) + 1
            spelling = words[name] if name >= 0 else tokens.spelling(first + 1, end - 1)
            # An enumeration is compatible with an integer type of the compiler's choice.
            is_known = words[first] != "enum" and not tokens.cxx
            return SpelledType(f"{words[first]} {spelling}", is_known=is_known), end
        end = step(tokens, first)
        while end < stop and "::" in (words[end], words[end - 1]):
            end = step(tokens, end)
        return (self._typedef(words[first]) if end == first + 1 else _spelled(tokens, first, end)), end

    def _typedef(self, name: str) -> SpelledType:
        if name not in self._typedefs:
            standard = _STANDARD_TYPEDEFS.get(name)
            # This also stands while the typedef is being read, as `typedef real real;` needs.
            self._typedefs[name] = _arithmetic(standard.split()) if standard else SpelledType(name, is_known=False)
            tokens = self._unit.tokens
            items = [item for item in self._unit.items if name in item.declares and "typedef" in item.specifiers]
            if len({item.scope for item in items}) == 1:
                parts = declarators(tokens, items[0].start, items[0].last)
                self.read_typedefs(items[0].start, [part for part in parts if tokens.words[part.name] == name])
        return self._typedefs[name]

    # declarator := ("*" qualifier*)* (NAME | "(" declarator ")")? ("[" length "]" | "(" parameters ")")*
    def _declarator(self, tokens: Tokens, type_: SpelledType, first: int, stop: int) -> SpelledType:
        words, index = tokens.words, first
        while index < stop and (words[index] in _INDIRECTIONS or words[index] in SPECIFIERS):
            if words[index] in _INDIRECTIONS:
                type_ = SpelledType(words[index], (type_,))
            elif words[index] in _QUALIFIERS:
                type_ = _qualified(type_, {_QUALIFIERS[words[index]]})
            index += 1
        group = index if index < stop and self._opens_group(tokens, index) else None
        if group is not None or (index < stop and is_identifier(words[index])):
            index = tokens.after(index)
        suffixes = []
        while index < stop:
            if not _is_no_part_of_a_type(tokens, index):
                if words[index] not in ("(", "["):
                    return SpelledType(f"{type_} {tokens.spelling(first, stop - 1)}", is_known=False)
                suffixes.append(index)
            index = step(tokens, index)
        for opening in reversed(suffixes):
            if words[opening] == "[":
                type_ = SpelledType("array", (type_, _length(tokens, opening)))
            else:
                type_ = SpelledType("function", (_unqualified(type_), self._parameters(tokens, opening)))
        return type_ if group is None else self._declarator(tokens, type_, group + 1, tokens.partner[group])

    def _opens_group(self, tokens: Tokens, index: int) -> bool:
        """True for the first `(` of `int (*p)[2]` and `int (f)(void)`, and false for that of `int (size_t)`."""
        inside, unit = tokens.words[index + 1], self._unit
        is_type = inside in KEYWORDS or inside in _STANDARD_TYPEDEFS or inside in unit.alias_names | unit.class_names
        return tokens.words[index] == "(" and (
            inside in (*_INDIRECTIONS, "(") or (is_identifier(inside) and not is_type)
        )

    def _parameters(self, tokens: Tokens, opening: int) -> SpelledType:
        types = []
        for first, default, _ in list_entries(tokens, opening + 1, tokens.partner[opening]):
            type_ = SpelledType("...") if tokens.words[first] == "..." else self.of(tokens, first, default)
            if type_.kind in ("array", "function"):
                type_ = SpelledType("*", (type_.parts[0] if type_.kind == "array" else type_,))
            types.append(_unqualified(type_))
        # In C, `()` leaves the parameters open.
        return SpelledType("parameters", tuple(types or [SpelledType("void")]), is_known=bool(types) or tokens.cxx)


def _is_no_part_of_a_type(tokens: Tokens, index: int) -> bool:
    return tokens.words[index] in (*ATTRIBUTE_WORDS, *ASM_WORDS, "alignas", "_Alignas") or is_attribute(tokens, index)


def _length(tokens: Tokens, opening: int) -> SpelledType:
    spelling = tokens.joined(range(opening + 1, tokens.partner[opening]))
    value = constant_value(spelling)
    return SpelledType(spelling, is_known=False) if value is None else SpelledType(str(value))


def _spelled(tokens: Tokens, first: int, stop: int) -> SpelledType:
    return SpelledType(tokens.spelling(first, stop - 1), is_known=False)


def _arithmetic(keywords: list[str]) -> SpelledType:
    """One spelling for `long`, `signed long` and `long int`."""
    words = [_OTHER_SPELLINGS.get(word, word) for word in keywords]
    needless = ("int",) if "char" in words else ("int", "signed")
    return SpelledType(" ".join(sorted(word for word in words if word not in needless)) or "int")


def _qualified(type_: SpelledType, qualifiers: set[str]) -> SpelledType:
    if type_.kind == "array":
        element, length = type_.parts
        return SpelledType("array", (_qualified(element, qualifiers), length))
    return type_._replace(qualifiers=type_.qualifiers | qualifiers)


def _unqualified(type_: SpelledType) -> SpelledType:
    return type_._replace(qualifiers=frozenset())
