"""Types taken from the debug metadata of LLVM IR. Sizes and offsets are in bits.

!7 = distinct !DICompositeType(tag: DW_TAG_structure_type, name: "cell", size: 64, elements: !8)
!9 = !DIDerivedType(tag: DW_TAG_member, name: "mass", baseType: !10, size: 32, offset: 32)
"""

from collections import defaultdict
from functools import cached_property

from omppd.abi.types import AGGREGATES, LAMBDA, UNKNOWN, VOID, Member, Type, Types
from omppd.support.diagnostics import Location
from omppd.support.errors import Refusal
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.clang.ir import Module, Node, unquoted

_QUALIFIERS = ("const_type", "volatile_type", "restrict_type")
_ALIASES = ("typedef", "template_alias")
_NAMED_TYPE = lazy_pattern(
    r"!DI(?:Composite|Derived)Type\(tag: DW_TAG_(?:typedef|(?:structure|class|union|enumeration)_type)"
    r'(?:, name: "([^"<]*))?'
)
_REFERENCES = ("reference_type", "rvalue_reference_type")
_KINDS = {"structure_type": "struct", "class_type": "struct", "union_type": "union", "enumeration_type": "enum"}
_ENCODINGS = {
    "boolean": "bool",
    "complex_float": "complex",
    "float": "float",
    "signed": "signed",
    "signed_char": "signed",
    "lo_user": "complex",
}


def _tag(node: Node) -> str:
    return node.get("tag", "").removeprefix("DW_TAG_")


def _number(node: Node, field: str, default: int = 0) -> int:
    value = node.get(field, "").removeprefix("i64 ")
    return int(value) if value.removeprefix("-").isdigit() else default


class DebugTypes:
    """Adds types to one list as they are asked for, each with all that it reaches."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self.types = Types()
        self._indexes: dict[str, int] = {}
        self._pending: list[tuple[int, Node]] = []

    def read(self, reference: str) -> int:
        index = self._index(reference)
        while self._pending:
            position, node = self._pending.pop()
            self.types.entries[position] = self._convert(node)
        return index

    def read_referred(self, reference: str) -> int:
        """The type of a variable that a kernel may take by reference."""
        while _tag(node := self._module.node(reference)) in _QUALIFIERS + _REFERENCES:
            reference = node.get("baseType", "null")
        return self.read(reference)

    def named(self, name: str) -> list[str]:
        """The types of this name, in any scope and with any template arguments."""
        return self._by_name.get(name, [])

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for reference, text in self._module.metadata.items():
            if named := _NAMED_TYPE.match(text):
                found[unquoted(f'"{named[1] or ""}"')].append(reference)
        return found

    def definition(self, reference: str) -> str:
        """Past typedefs and qualifiers."""
        while _tag(node := self._module.node(reference)) in (*_QUALIFIERS, *_ALIASES):
            reference = node.get("baseType", "null")
        return reference

    def is_aggregate(self, reference: str) -> bool:
        return _KINDS.get(_tag(self._module.node(self.definition(reference)))) in AGGREGATES

    def _scope(self, node: Node) -> str:
        """What stands before its name in C++, with `()` behind a function's."""
        scope = self._module.node(node.get("scope", "null"))
        if scope.kind == "DISubprogram":
            return scope.get("name", "").partition("<")[0] + "()::"
        name = f"{scope['name']}::" if scope.get("name") else ""
        return self._scope(scope) + name if "scope" in node else ""

    def location(self, node: Node) -> Location | None:
        if "file" not in node:
            return None
        return Location(self._module.node(node["file"])["filename"].removesuffix("/"), _number(node, "line"))

    def aligned(self, index: int, declaration: Node) -> int:
        """A type with the alignment that a variable's or member's declaration asks for."""
        alignment = _number(declaration, "align") // 8
        return self.types.add(Type("typedef", alignment=alignment, target=index)) if alignment else index

    def _index(self, reference: str) -> int:
        while _tag(self._module.node(reference)) in _QUALIFIERS:
            reference = self._module.node(reference).get("baseType", "null")
        if reference == "null":
            return VOID
        if reference not in self._indexes:
            self._indexes[reference] = self.types.add(Type("opaque"))
            self._pending.append((self._indexes[reference], self._module.node(reference)))
        return self._indexes[reference]

    def _elements(self, node: Node, field: str = "elements") -> list[str]:
        return self._module.node(node.get(field, "!{}")).elements

    def _convert(self, node: Node) -> Type:
        tag, base = _tag(node), node.get("baseType", "null")
        alignment = _number(node, "align") // 8 or UNKNOWN
        plain = Type(
            "opaque", node.get("name", ""), _number(node, "size") // 8, alignment, location=self.location(node)
        )
        plain = plain._replace(scope=self._scope(node)) if plain.name else plain
        if tag in ("unspecified_type", "ptr_to_member_type"):
            # One to a data member is an offset, and depends on its class as a pointer to that class does.
            target = self._index(node.get("extraData", "null")) if plain.size == 8 else VOID
            return Type("pointer", plain.name or "pointer to member", plain.size or 8, 8, target)
        if node.kind == "DIBasicType":
            return plain._replace(kind=_ENCODINGS.get(node.get("encoding", "").removeprefix("DW_ATE_"), "unsigned"))
        if node.kind == "DISubroutineType":
            result, *parameters = map(self._index, self._elements(node, "types") or ["null"])
            members = tuple(Member("", type_, 0) for type_ in parameters if type_ != VOID)
            # A last null stands for `...`, which is also how a function without a prototype shows.
            length = UNKNOWN if parameters == [VOID] else len(members)
            return Type("function", target=result, length=length, members=members)
        if tag in _ALIASES:
            return plain._replace(kind="typedef", size=UNKNOWN, target=self._index(base))
        if tag == "atomic_type":
            # What one instruction can move is aligned for it. Debug information leaves that unsaid.
            size = self.size(base)
            return Type("typedef", alignment=size if size in (2, 4, 8, 16) else UNKNOWN, target=self._index(base))
        if tag in ("pointer_type", *_REFERENCES):
            return plain._replace(kind="pointer", name="", size=8, target=self._index(base))
        if tag == "array_type":
            return self._array(node, plain)
        if tag not in _KINDS:
            raise Refusal(f"a crossing type is a {tag or node.kind}, which omppd cannot compare")
        if "DIFlagFwdDecl" in node.get("flags", ""):
            return plain._replace(size=UNKNOWN)
        # Nobody writes a class with no name.
        name = LAMBDA if tag == "class_type" and not plain.name else plain.name
        return plain._replace(kind=_KINDS[tag], name=name, members=tuple(self._members(node)))

    def size(self, reference: str) -> int:
        node = self._module.node(reference)
        return _number(node, "size") // 8 or (self.size(node["baseType"]) if "baseType" in node else 0)

    def _array(self, node: Node, plain: Type) -> Type:
        lengths = [_number(self._module.node(bound), "count", UNKNOWN) for bound in self._elements(node)] or [UNKNOWN]
        element = self._index(node["baseType"])
        for length in reversed(lengths[1:]):
            element = self.types.add(Type("array", target=element, length=length))
        kind = "vector" if "DIFlagVector" in node.get("flags", "") else "array"
        return plain._replace(kind=kind, size=UNKNOWN, target=element, length=lengths[0])

    def _members(self, node: Node) -> list[Member]:
        members = []
        for child in map(self._module.node, self._elements(node)):
            name, flags = child.get("name", ""), child.get("flags", "")
            if child.kind == "DIEnumerator":
                members.append(Member(name, VOID, _number(child, "value")))
            elif _tag(child) in ("member", "inheritance") and "DIFlagStaticMember" not in flags:
                type_ = self.aligned(self._index(child["baseType"]), child)
                width = _number(child, "size") if "DIFlagBitField" in flags else 0
                name = "(base)" if _tag(child) == "inheritance" else name
                members.append(Member(name, type_, _number(child, "offset"), width, _number(child, "line")))
        return members
