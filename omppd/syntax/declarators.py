"""The names that a declaration declares."""

from collections.abc import Iterator
from typing import NamedTuple

from omppd.syntax.pieces import OPENERS
from omppd.syntax.tokens import Tokens, is_identifier

TAGS = frozenset({"struct", "union", "enum", "class"})
BUILTIN_TYPES = frozenset(
    "void char short int long float double signed unsigned _Bool bool _Complex __complex__ __int128 __signed__ "
    "wchar_t char8_t char16_t char32_t _Float16 _Float32 _Float64 _Float128 __float128".split()
)
SPECIFIERS = frozenset(
    "typedef extern static register inline __inline __inline__ _Noreturn _Thread_local thread_local __thread const "
    "__const volatile __volatile__ restrict __restrict __restrict__ _Atomic constexpr consteval constinit virtual "
    "explicit friend mutable typename __extension__".split()
)
TYPE_OPERATORS = frozenset({"typeof", "__typeof", "__typeof__", "typeof_unqual", "decltype", "_BitInt"})
# Words whose parentheses hold no parameters.
WITH_OPERAND = TYPE_OPERATORS | frozenset(
    "__attribute__ __attribute asm __asm __asm__ alignas _Alignas _Atomic noexcept throw explicit".split()
)
_NO_TAG_NAME = WITH_OPERAND | TAGS | {"final"}
_DEDUCED = frozenset({"auto", "__auto_type"})
_STARTS_DECLARATION = TAGS | BUILTIN_TYPES | SPECIFIERS | TYPE_OPERATORS | _DEDUCED | {"using", "alignas", "_Alignas"}
STARTS_EXPRESSION = frozenset(
    "return else do case goto sizeof throw new delete co_return co_yield co_await not and or asm __asm__ __asm".split()
)
KEYWORDS = (
    _STARTS_DECLARATION
    | STARTS_EXPRESSION
    | WITH_OPERAND
    | frozenset(
        "if for while switch default break continue try catch operator template namespace requires this true false "
        "nullptr alignof typeid static_assert".split()
    )
)


class Declarator(NamedTuple):
    name: int  # the token
    parameters: int  # the `(` of a function, else -1
    first: int
    initializer: int  # the `=`, else -1
    last: int


def after_angles(tokens: Tokens, opening: int) -> int:
    """The token behind the template arguments that open here. Without any, the next token."""
    words, depth, index = tokens.words, 0, opening
    while index < tokens.count:
        word = words[index]
        if word == "<":
            depth += 1
        elif word in (">", ">="):
            depth -= 1
        if not depth:
            return index + 1
        if word in (";", ")", "}", "]"):
            break
        index = tokens.partner[index] + 1 if word in OPENERS else index + 1
    return opening + 1


def step(tokens: Tokens, index: int) -> int:
    """The next token of a declaration that could be a declarator's, skipping attributes and template arguments."""
    words = tokens.words
    if words[index] in WITH_OPERAND and words[index + 1] == "(":
        return tokens.after(index + 1)
    if tokens.cxx and words[index + 1] == "<" and words[index] != "operator" and is_identifier(words[index]):
        return after_angles(tokens, index + 1)
    return tokens.after(index)


def is_attribute(tokens: Tokens, index: int) -> bool:
    return tokens.words[index] == "[" == tokens.words[index + 1]


def list_entries(tokens: Tokens, first: int, stop: int) -> Iterator[tuple[int, int, int]]:
    """For each entry of a list with commas: its first token, its `=` or else its stop, and its stop."""
    words, start, initializer, index = tokens.words, first, -1, first
    while index < stop:
        if words[index] in (",", ";"):
            yield start, index if initializer < 0 else initializer, index
            start, initializer = index + 1, -1
        elif words[index] == "=" and initializer < 0 and words[index - 1] != "operator":
            initializer = index
        index = step(tokens, index)
    if start < stop:
        yield start, stop if initializer < 0 else initializer, stop


def declarators(tokens: Tokens, first: int, stop: int) -> list[Declarator]:
    """Those of the declaration or parameter list that fills the range."""
    found = []
    for start, initializer, end in list_entries(tokens, first, stop):
        name, parameters = find_name(tokens, start, end)
        if name >= 0:
            found.append(Declarator(name, parameters, start, initializer if initializer < end else -1, end - 1))
    return found


def find_name(tokens: Tokens, first: int, stop: int) -> tuple[int, int]:
    """The declared name and its parameter list, each -1 if there is none."""
    words, name, index = tokens.words, -1, first
    while index < stop:
        word = words[index]
        if word == "operator" and tokens.cxx:
            start = index + 3 if words[index + 1] == "(" else index + 1
            return index, next((found for found in tokens.level(start, stop) if words[found] == "("), -1)
        if word in TAGS:
            index, name = _after_tag(tokens, index, stop), -1
            continue
        if word == "(":
            close = tokens.partner[index]
            # No function returns a function, so in `T (f)(int)` the first parentheses hold the name.
            if name >= 0 and words[close + 1] != "(" and not _groups_declarator(tokens, index):
                return name, index
            name, parameters = find_name(tokens, index + 1, close)
            is_bare = name == close - 1 and words[close + 1] == "(" and not {"*", "&", "&&"} & set(words[index:close])
            return name, close + 1 if is_bare else parameters
        if word in ("=", ":", "{") or (word == "[" and not is_attribute(tokens, index)):
            break
        if is_identifier(word) and word not in _STARTS_DECLARATION and word not in WITH_OPERAND:
            name = -1 if word == "template" else index
        elif word in BUILTIN_TYPES or word in ("*", "&", "&&"):
            name = -1
        index = step(tokens, index)
    return name, -1


def _groups_declarator(tokens: Tokens, opening: int) -> bool:
    """Whether parentheses behind an identifier hold the declarator, which makes the identifier a type."""
    return tokens.words[opening + 1] in ("*", "&") and tokens.words[tokens.after(opening)] in ("(", "[")


def tag_body(tokens: Tokens, tag: int, stop: int) -> tuple[int, int]:
    """For `struct` or its like: its name and its `{`, each -1 if there is none."""
    words, name, index = tokens.words, -1, tag + 1
    while index < stop and words[index] not in ("{", ":"):
        if is_identifier(words[index]) and words[index] not in _NO_TAG_NAME:
            if name >= 0 and words[index - 1] != "::":
                return name, -1
            name = index
        elif not (is_identifier(words[index]) or words[index] == "::" or is_attribute(tokens, index)):
            return name, -1
        index = step(tokens, index)
    while index < stop and words[index] not in ("{", ";", "=", ","):
        index = tokens.past(step(tokens, index), ",")
    return name, index if index < stop and words[index] == "{" else -1


def _after_tag(tokens: Tokens, tag: int, stop: int) -> int:
    name, body = tag_body(tokens, tag, stop)
    return tokens.after(body) if body >= 0 else step(tokens, name) if name >= 0 else tag + 1


def declared_names(tokens: Tokens, first: int, stop: int) -> set[str]:
    """Declarators, tags and enumerators."""
    words = tokens.words
    if words[first] in ("using", "namespace") and tokens.cxx:
        is_alias = any(words[index] == "=" for index in tokens.level(first, stop))
        return {words[first + 1]} if is_alias else set()
    names = {words[declarator.name] for declarator in declarators(tokens, first, stop)}
    tags = [index for index in range(first, stop) if words[index] in TAGS]
    for tag in tags:
        name, body = tag_body(tokens, tag, stop)
        if name >= 0 and (body >= 0 or words[name + 1] == ";" or "typedef" in words[first:tag]):
            names.add(words[name])
        if body >= 0 and "enum" in (words[tag], words[tag - 1]):
            inside = tokens.level(body + 1, tokens.partner[body])
            names.update(filter(is_identifier, (words[index] for index in inside if words[index - 1] in ("{", ","))))
    return names


def starts_declaration(tokens: Tokens, index: int) -> bool:
    """Whether the statement that starts here is a declaration. `a * b;` counts as one: it is useless otherwise."""
    words = tokens.words
    while words[index] in ("__extension__", "__attribute__") or is_attribute(tokens, index):
        index = step(tokens, index)
    if words[index] in _STARTS_DECLARATION:
        return True
    index = tokens.past(index, "::")
    if not is_identifier(words[index]) or words[index] in STARTS_EXPRESSION:
        return False
    index = step(tokens, index)
    while words[index] == "::":
        index = step(tokens, index + 1)
    if words[index - 1] == "<":
        # Nothing closes it, so it compares, as in `while (step < count)`.
        return False
    if words[index] == "(":
        return _groups_declarator(tokens, index) and tokens.partner[index] - index <= 4
    while words[index] in ("*", "&", "&&"):
        index += 1
    if not is_identifier(words[index]):
        return False
    follows = ("=", ";", ",", "[", "(", "{", ":", ")") if words[index - 1] in ("*", "&") else ("=",)
    return words[index - 1] not in ("*", "&", "&&") or words[index] in SPECIFIERS or words[index + 1] in follows
