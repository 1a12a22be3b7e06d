"""The head of a function's declaration, taken apart so that it can be written again with changes.

template <class T>  static inline const T &  Grid::at  (int i, T = 0)  const noexcept  __attribute__((pure))  { … }
------------------  ---------------------- --------  --------------                  ^
template parameters       specifiers          name       parameters                  `end`
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from omppd.syntax.declarators import SPECIFIERS, TAGS, declarators, find_name, is_attribute, list_entries, step
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens, is_identifier

ATTRIBUTE_WORDS = ("__attribute__", "__attribute")
ASM_WORDS = ("asm", "__asm", "__asm__")
CONSTANT_WORDS = frozenset({"constexpr", "consteval"})
INLINE_WORDS = frozenset({"inline", "__inline", "__inline__"})
STORAGE_WORDS = CONSTANT_WORDS | INLINE_WORDS | {"static", "extern", '"C"', '"C++"'}
_BEHIND_DECLARATOR = frozenset({*ATTRIBUTE_WORDS, *ASM_WORDS, "=", ":", ",", "try", "override", "final"})
# These are part of a function's type, so every declaration of it needs them.
_TYPE_ATTRIBUTES = frozenset("overloadable ms_abi sysv_abi regparm vectorcall regcall vector_size mode".split())


class ParameterTokens(NamedTuple):
    first: int
    name: int  # or -1
    default: int  # the `=`, or `stop` if there is none
    stop: int


def qualifier_start(tokens: Tokens, index: int) -> int:
    """The first token of a name such as `a::b<T>::f`, given its last."""
    words = tokens.words
    while words[index - 1] == "::":
        previous = _before_angles(tokens, index - 2) if words[index - 2] == ">" else index - 2
        is_scope = is_identifier(words[previous]) and words[previous] not in _NO_SCOPES
        index = previous if is_scope else index - 1
        if not is_scope:
            break
    return index


_NO_SCOPES = SPECIFIERS | frozenset(
    "return else do case throw sizeof not and or co_return co_yield co_await using auto void bool char short int long "
    "float double signed unsigned".split()
)


def _before_angles(tokens: Tokens, closing: int) -> int:
    """The name of the template whose arguments end here. The token itself, if it ends none."""
    depth, index = 0, closing
    while index > 0 and tokens.words[index] not in (";", "{", "}", "(", "["):
        depth += {">": 1, "<": -1}.get(tokens.words[index], 0)
        if not depth:
            return index - 1
        index = tokens.partner[index] - 1 if tokens.words[index] in (")", "]") else index - 1
    return closing


def initializers_start(tokens: Tokens, item: Item) -> int:
    """Where a function's definition starts to differ from a declaration: at its `:`, its `try` or its body."""
    head = tokens.level(tokens.after(item.parameters), item.body)
    return next((index for index in head if tokens.cxx and tokens.words[index] in (":", "try")), item.body)


class Head:
    def __init__(self, tokens: Tokens, item: Item) -> None:
        self.tokens = tokens
        self.item = item
        words = tokens.words
        self.name = range(item.name_at, item.name_stop)
        # In `int f(void), g(int);` the head of `g` is `int g(int)`.
        listed = declarators(tokens, item.start, item.last) if item.body < 0 else []
        own = next((found for found in listed[1:] if found.name == item.name_at), None)
        self.stop = next((found.last + 1 for found in listed if found.name == item.name_at), item.head_stop)
        self._other_declarators = range(self._declarator_start(listed[0].name), own.first) if own else range(0)
        self.is_old_style = not tokens.cxx and item.body >= 0 and words[item.body - 1] == ";"

    def _declarator_start(self, name: int) -> int:
        index = self.item.start
        while index < name and self.tokens.words[index] not in ("*", "&", "&&", "("):
            index = step(self.tokens, index)
        return min(index, name)

    @cached_property
    def end(self) -> int:
        """The token behind the declarator, where an `asm` label belongs."""
        tokens, item = self.tokens, self.item
        inside = tokens.partner[item.parameters] if item.parameters >= 0 else item.name_at
        index = inside + 1
        while index < self.stop:
            word = tokens.words[index]
            if word in _BEHIND_DECLARATOR or (self.is_old_style and is_identifier(word)):
                return index
            index = step(tokens, index)
        return self.stop

    @cached_property
    def parameters(self) -> list[ParameterTokens]:
        opening = self.item.parameters
        if opening < 0 or self.tokens.words[opening + 1 : opening + 3] == ["void", ")"]:
            return []
        return self._listed(opening, self.tokens.partner[opening])

    @cached_property
    def template_parameters(self) -> list[ParameterTokens]:
        head = self.tokens.past(self.item.head, "export")
        if self.tokens.words[head : head + 2] != ["template", "<"]:
            return []
        return self._listed(head + 1, step(self.tokens, head) - 1)

    def _listed(self, opening: int, closing: int) -> list[ParameterTokens]:
        find = self._template_parameter_name if self.tokens.words[opening] == "<" else self._parameter_name
        entries = list_entries(self.tokens, opening + 1, closing)
        return [ParameterTokens(first, find(first, default), default, stop) for first, default, stop in entries]

    def _template_parameter_name(self, first: int, stop: int) -> int:
        words = self.tokens.words
        if words[stop - 1] in ("class", "typename"):
            return -1
        if words[stop - 2] in ("class", "typename", "...") and stop - first > 1:
            return stop - 1 if is_identifier(words[stop - 1]) else -1
        return self._parameter_name(first, stop)

    def _parameter_name(self, first: int, stop: int) -> int:
        """In `const size_t`, the only identifier is the type's."""
        words, name = self.tokens.words, find_name(self.tokens, first, stop)[0]
        before = (words[index] for index in self.tokens.level(first, name))
        has_type = any(is_identifier(word) and word not in {*SPECIFIERS, *TAGS, *ATTRIBUTE_WORDS} for word in before)
        return name if has_type and words[name - 1] != "::" else -1

    def place_for_name(self, parameter: ParameterTokens) -> int:
        """The token before which a parameter with no name would have it, as in `int (*HERE)[3]`."""
        tokens, words = self.tokens, self.tokens.words
        index, stop = parameter.first, parameter.default
        while index < stop:
            if words[index] == "(" and words[tokens.after(index)] in ("(", "["):
                index, stop = index + 1, tokens.partner[index]
            elif words[index] in ("(", "[") and not is_attribute(tokens, index):
                return index
            else:
                index = step(tokens, index)
        return stop

    @property
    def defaults(self) -> dict[int, range]:
        """The tokens of each default argument, by position. Template parameters count down from -1."""
        numbered = [
            *((-1 - position, parameter) for position, parameter in enumerate(self.template_parameters)),
            *enumerate(self.parameters),
        ]
        return {
            position: range(found.default, found.stop) for position, found in numbered if found.default < found.stop
        }

    def parameter_at(self, position: int) -> ParameterTokens:
        return self.parameters[position] if position >= 0 else self.template_parameters[-1 - position]

    @property
    def exception_specification(self) -> range:
        for index in self.tokens.level(self.tokens.after(self.item.parameters), self.end):
            if self.item.parameters >= 0 and self.tokens.words[index] in ("noexcept", "throw"):
                return range(index, step(self.tokens, index))
        return range(0)

    @property
    def member_qualifiers(self) -> tuple[str, ...]:
        words, index = self.tokens.words, self.tokens.after(self.item.parameters)
        first = index
        while words[index] in ("const", "volatile", "&", "&&"):
            index += 1
        return tuple(words[first:index])

    @property
    def behind_qualifiers(self) -> int:
        """The token before which an exception specification belongs."""
        return self.tokens.after(self.item.parameters) + len(self.member_qualifiers)

    @property
    def has_fixed_parameters(self) -> bool:
        """Not so for `f(int, ...)`, nor in C for a function with no prototype."""
        words, opening = self.tokens.words, self.item.parameters
        if opening < 0 or self.is_old_style or any(words[found.first] == "..." for found in self.parameters):
            return False
        return self.tokens.cxx or words[opening + 1] != ")" or self.item.body >= 0

    @property
    def has_deduced_result(self) -> bool:
        tokens, item = self.tokens, self.item
        behind = [tokens.words[index] for index in tokens.level(tokens.after(item.parameters), self.end)]
        result = behind if "->" in behind else tokens.words[item.start : item.name_at]
        return tokens.cxx and ("auto" in result or tokens.words[item.name_at + 1] == "auto")

    @property
    def is_template(self) -> bool:
        """By itself, and not just by its class. A parameter of type `auto` makes it one."""
        if self.template_parameters:
            return True
        words = self.tokens.words
        return self.tokens.cxx and any("auto" in words[found.first : found.default] for found in self.parameters)

    @property
    def is_conversion(self) -> bool:
        """As in `operator int()`."""
        word = self.tokens.words[self.item.name_at + 1]
        is_type = word == "::" or (is_identifier(word) and word not in ("new", "delete", "co_await"))
        return self.item.is_operator and is_type

    @property
    def has_label(self) -> bool:
        return any(self.tokens.words[index] in ASM_WORDS for index in self.tokens.level(self.end, self.stop))

    def specifiers(self, words: Iterable[str]) -> list[int]:
        """Where any of these words stands before the name."""
        before_name = self.tokens.level(self.item.head, self.item.name_at)
        depth, found, wanted = 0, [], frozenset(words)
        for index in before_name:
            depth += {"<": 1, ">": -1}.get(self.tokens.words[index], 0)
            if not depth and self.tokens.words[index] in wanted:
                found.append(index)
        return found

    def attributes(self) -> Iterator[range]:
        """The tokens of each attribute that applies to the function, in either spelling."""
        tokens = self.tokens
        index = self.item.head
        while index < self.stop:
            following = step(tokens, index)
            if tokens.words[index] in ATTRIBUTE_WORDS or is_attribute(tokens, index):
                yield range(index, following)
            index = following

    def copy(self, spelled: Mapping[int, str] | None = None) -> "Copy":
        return Copy(self, spelled or {})


class Copy:
    """A head on its way to being written on one line. It starts with no attributes and no `;`.

    Each method changes it and returns it: `head.copy().named("g").stored("static").text`.
    """

    def __init__(self, head: Head, spelled: Mapping[int, str]) -> None:
        """`spelled` holds the tokens that have been given other words."""
        self._head = head
        self._tokens = head.tokens
        self._spelled = spelled
        self._words: dict[int, str] = {}
        self._before: dict[int, str] = {}
        self._names: dict[int, str] = {}
        self._suffix = ""
        self.without(head._other_declarators)
        self.without(head.specifiers(["_Noreturn"]))
        # A result such as `struct pair { … }` must not be defined twice.
        for index in self._tokens.level(head.item.start, head.item.name_at):
            self.without(range(index, self._tokens.after(index)) if self._tokens.words[index] == "{" else ())
        if head.is_old_style:
            self.without(range(head.item.parameters + 1, self._tokens.partner[head.item.parameters]))
        for attribute in head.attributes():
            self.without(attribute)
            if any(self._tokens.words[index].strip("_") in _TYPE_ATTRIBUTES for index in attribute):
                self.insert(head.item.start, self._tokens.joined(attribute))

    def without(self, indexes: Iterable[int]) -> "Copy":
        self._words |= dict.fromkeys(indexes, "")
        return self

    def insert(self, before: int, code: str) -> "Copy":
        self._before[before] = f"{self._before.get(before, '')} {code}"
        return self

    def name_parameter(self, before: int, name: str) -> None:
        """The name goes ahead of any default argument that has been put there."""
        self._names[before] = name

    def named(self, name: str) -> "Copy":
        head = self._head
        if name == head.item.name:
            return self
        self.without(head.name)
        self._words[head.item.name_at] = name
        if head.is_conversion:
            self.without(head.specifiers(["explicit"]))
            self.insert(head.item.start, "auto")
            self._suffix = f" -> {self._tokens.joined(head.name[1:])}"
        return self

    def stored(self, specifiers: str) -> "Copy":
        """With these in place of its own `static`, `inline`, `constexpr` and their kin."""
        return self.without(self._head.specifiers(STORAGE_WORDS)).insert(self._head.item.start, specifiers)

    def standing_alone(self) -> "Copy":
        """Fit for a declaration of some other function with the same parameters."""
        head = self._head
        self.without(head.specifiers([*STORAGE_WORDS, "friend", "virtual", "explicit"]))
        self.without(range(qualifier_start(self._tokens, head.item.name_at), head.item.name_at))
        return self.without(head.exception_specification).with_defaults({})

    def with_defaults(self, defaults: Mapping[int, range]) -> "Copy":
        """These, which may be another head's, in place of its own."""
        for own in self._head.defaults.values():
            self.without(own)
        for position, indexes in defaults.items():
            self.insert(self._head.parameter_at(position).stop, self._tokens.joined(indexes, self._spelled))
        return self

    def throwing_like(self, other: Head) -> "Copy":
        own, theirs = self._head.exception_specification, other.exception_specification
        if bool(own) != bool(theirs):
            self.without(own).insert(self._head.behind_qualifiers, self._tokens.joined(theirs))
        return self

    @property
    def text(self) -> str:
        head, tokens = self._head, self._tokens
        indexes = range(head.item.head, head.end)
        spelled = {index: self._words.get(index, self._spelled.get(index, tokens.words[index])) for index in indexes}
        for added in (self._before, self._names):
            spelled |= {index: f" {code} {spelled[index]}" for index, code in added.items() if index in spelled}
        return f"{tokens.joined(indexes, spelled)}{self._before.get(head.end, '')}{self._suffix}"
