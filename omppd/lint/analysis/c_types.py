"""Whether two declarations give the same type, judged without a compiler: pycparser reads them, typedefs and all."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from omppd.openmp.expression import constant_value
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS, TAGS, WITH_OPERAND, declarators
from omppd.syntax.tokens import is_identifier
from omppd.syntax.unit import Parsed

_QUALIFIERS = {"const": "const", "__const": "const", "volatile": "volatile", "__volatile__": "volatile"}
_NO_PART_OF_THE_TYPE = SPECIFIERS - _QUALIFIERS.keys() - {"_Atomic"}
_ATTRIBUTES = WITH_OPERAND - {"_Atomic", "_BitInt", "decltype"} - {word for word in WITH_OPERAND if "typeof" in word}
_CHANGING_ATTRIBUTES = {"vector_size", "__vector_size__", "ext_vector_type", "mode", "__mode__"}
# What the standard headers say on 64-bit Linux. Their text is not at hand.
_STANDARD = {
    f"{prefix}int{bits}_t": f"{'unsigned' if prefix else 'signed'} {base}"
    for prefix in ("", "u")
    for bits, base in (("8", "char"), ("16", "short"), ("32", "int"), ("64", "long"), ("ptr", "long"))
} | {"size_t": "unsigned long", "ssize_t": "long", "ptrdiff_t": "long", "bool": "_Bool"}
_UNKNOWN = ("unknown",)
_Shape = tuple[Any, ...]


class Declaration(NamedTuple):
    words: tuple[str, ...]  # specifiers and one declarator
    name: str


def function_head(head: str) -> Declaration:
    """From a function's declaration with a space between its tokens."""
    words = tuple(head.split())
    bare = _bare(words)
    names = (word for word, following in pairwise(bare) if following == "(" and _is_name(word))
    return Declaration(words, next(names, ""))


def declarations(unit: Parsed, first: int, stop: int) -> Iterator[tuple[Declaration, int, str]]:
    """Each declarator of a declaration, with the token of its name and its initializer."""
    words = unit.tokens.words
    found = declarators(unit.tokens, first, stop)
    if not found:
        return
    end = found[0].name
    while end > first and (
        words[end - 1] in ("*", "&", "(") or (words[end - 1] in SPECIFIERS and words[end - 2] == "*")
    ):
        end -= 1
    for declarator in found:
        last = declarator.initializer - 1 if declarator.initializer >= 0 else declarator.last
        shared = [] if declarator is found[0] else words[first:end]
        initializer = " ".join(words[last + 2 : declarator.last + 1])
        own = words[declarator.first : last + 1]
        yield Declaration((*shared, *own), words[declarator.name]), declarator.name, initializer


class TypeReader:
    def __init__(self, unit: Parsed) -> None:
        self._unit = unit
        self._shapes: dict[str, _Shape] = {}

    def same(self, one: Declaration, other: Declaration) -> bool | None:
        """None if only a compiler can tell."""
        if _spelling(one) == _spelling(other):
            return True
        return _compare(self._shape(one), self._shape(other))

    def _shape(self, declaration: Declaration) -> _Shape:
        from pycparser import c_parser

        if not _CHANGING_ATTRIBUTES.isdisjoint(declaration.words):
            return _UNKNOWN
        words = _bare(declaration.words)
        if words[:2] == [declaration.name] * 2:
            # `typedef real real;` names the type that it already is.
            return self._named(declaration.name)
        prelude = "".join(f"typedef int {name};" for name in _type_names(words, declaration.name))
        try:
            parsed = c_parser.CParser().parse(f"{prelude} {' '.join(words)};")
        except (c_parser.ParseError, AssertionError):
            return _UNKNOWN
        return self._of_node(parsed.ext[-1].type) if parsed.ext and hasattr(parsed.ext[-1], "type") else _UNKNOWN

    def _of_node(self, node: Any) -> _Shape:
        """(kind, qualifiers, parts…)"""
        from pycparser import c_generator

        kind, qualifiers = type(node).__name__, frozenset(getattr(node, "quals", None) or ())
        if kind == "PtrDecl":
            return ("pointer", qualifiers, self._of_node(node.type))
        if kind == "ArrayDecl":
            bound = c_generator.CGenerator().visit(node.dim) if node.dim else ""
            length = constant_value(bound) if bound else None
            return ("array", qualifiers, self._of_node(node.type), _UNKNOWN if length is None else length)
        if kind == "FuncDecl":
            listed = [self._of_parameter(found) for found in node.args.params] if node.args else None
            unstated: _Shape = ("list", ("void", frozenset())) if self._unit.dialect.cxx else _UNKNOWN
            return (
                "function",
                qualifiers,
                _unqualified(self._of_node(node.type)),
                ("list", *listed) if listed else unstated,
            )
        if kind == "TypeDecl":
            inner = self._of_node(node.type)
            return inner if inner == _UNKNOWN else (inner[0], inner[1] | qualifiers, *inner[2:])
        if kind == "IdentifierType":
            return self._named(node.names[0]) if _is_name(node.names[0]) else _arithmetic(node.names)
        # An enumeration is compatible with an integer type of the compiler's choice.
        return (f"{kind} {node.name}", qualifiers) if kind in ("Struct", "Union") else _UNKNOWN

    def _of_parameter(self, node: Any) -> _Shape:
        if type(node).__name__ == "EllipsisParam":
            return ("...", frozenset())
        shape = self._of_node(node.type) if hasattr(node, "type") else _UNKNOWN
        if shape[0] in ("array", "function"):
            return ("pointer", frozenset(), shape[2] if shape[0] == "array" else shape)
        return _unqualified(shape)

    def _named(self, name: str) -> _Shape:
        if name not in self._shapes:
            self._shapes[name] = _arithmetic(_STANDARD[name].split()) if name in _STANDARD else _UNKNOWN
            items = [item for item in self._unit.items if name in item.declares and "typedef" in item.specifiers]
            for item in items[:1] if len({item.scope for item in items}) == 1 else ():
                for declaration, _, _ in declarations(self._unit, item.start, item.last):
                    if declaration.name == name:
                        self._shapes[name] = self._shape(declaration)
        return self._shapes[name]


def _is_name(word: str) -> bool:
    return is_identifier(word) and word not in BUILTIN_TYPES and word not in SPECIFIERS and word not in TAGS


def _unqualified(shape: _Shape) -> _Shape:
    return shape if shape == _UNKNOWN else (shape[0], frozenset(), *shape[2:])


def _arithmetic(names: Sequence[str]) -> _Shape:
    kept = sorted(name for name in names if name != "int" and (name != "signed" or "char" in names))
    return (" ".join(kept) or "int", frozenset())


def _compare(one: Any, other: Any) -> bool | None:
    if _UNKNOWN in (one, other):
        return None
    if not isinstance(one, tuple) or not isinstance(other, tuple):
        return bool(one == other)
    verdicts = [_compare(*pair) for pair in zip(one, other, strict=False)]
    return False if False in verdicts or len(one) != len(other) else None if None in verdicts else True


def _bare(words: Sequence[str]) -> list[str]:
    """Without attributes and storage classes. A body becomes a tag that stands for it, unless it has one."""
    kept: list[str] = []
    index = 0
    while index < len(words):
        word, stop = words[index], index + 1
        if word in _ATTRIBUTES:
            stop = _after_brackets(words, stop) if words[stop : stop + 1] == ("(",) else stop
        elif word == "{":
            stop = _after_brackets(words, index)
            kept += [f"anonymous{abs(hash(tuple(words[index:stop])))}"] * (kept[-1:] != [] and kept[-1] in TAGS)
        elif word not in _NO_PART_OF_THE_TYPE:
            kept.append("_Bool" if word == "bool" else _QUALIFIERS.get(word, word))
        index = stop
    return kept


def _after_brackets(words: Sequence[str], opening: int) -> int:
    depth = 0
    for index in range(opening, len(words)):
        depth += (words[index] in ("(", "{")) - (words[index] in (")", "}"))
        if not depth:
            return index + 1
    return len(words)


def _spelling(declaration: Declaration) -> list[str]:
    """Without the names of the thing declared and of its parameters."""
    changes = not _CHANGING_ATTRIBUTES.isdisjoint(declaration.words)
    words = list(declaration.words) if changes else _bare(declaration.words)
    kept, depth = [], 0
    for before, word, behind in zip(["", *words], words, [*words[1:], ""], strict=False):
        depth += (word == "[") - (word == "]")
        follows_a_type = before in ("*", "&", "&&", ">") or before in BUILTIN_TYPES or _is_name(before)
        names_a_parameter = _is_name(word) and follows_a_type and behind in (",", ")") and not depth
        if word != declaration.name and not names_a_parameter:
            kept.append(word)
    return kept


def _type_names(words: Sequence[str], declared: str) -> set[str]:
    """The names that begin the declaration or a parameter."""
    names, previous = set(), "("
    for word in words:
        if previous in ("(", ",") and _is_name(word) and word != declared:
            names.add(word)
        previous = previous if word in _QUALIFIERS else word
    return names
