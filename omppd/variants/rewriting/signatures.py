"""`signature-mismatch`. Only the compiler knows types, so each variant is followed by an assertion for it to judge."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from omppd.support.diagnostics import Diagnostic, Location, Note
from omppd.support.text import digest
from omppd.syntax.heads import Head
from omppd.syntax.outline import Item
from omppd.syntax.signatures import return_type
from omppd.syntax.tokens import Tokens

if TYPE_CHECKING:
    from omppd.variants.families import Variant
    from omppd.variants.overloads import Overload
    from omppd.variants.rewriting.editor import Editor

_C = '__extension__ _Static_assert(__builtin_types_compatible_p(__typeof__({0}), __typeof__({1})), "{2}");'
# The cast picks among overloads, and lets a variant add `noexcept`. It is C++98 too.
_CXX = "enum {{ {2}_size = sizeof(static_cast<__typeof__(&{0})>(&{1})) }};"


class SignatureCheck(NamedTuple):
    tag: str  # in the compiler's message if, and only if, the types differ
    base: str
    location: Location
    base_location: Location
    heads: tuple[str, str]  # the variant's declaration and the base's
    namesakes: tuple[str, ...] = ()  # the variant's further declarations, of which any may be meant

    def diagnostic(self) -> Diagnostic:
        variant, base = (_type_of(head, self.base) for head in self.heads)
        notes = (
            Note(f"the base is '{base}'", self.base_location),
            Note("a variant must have its base's return and parameter types"),
        )
        text = f"this variant of '{self.base}' is '{variant}', which is not its base's type"
        return Diagnostic("signature-mismatch", text, self.location, notes, names=(self.base,))


def signature_checks(editor: Editor, overload: Overload) -> Iterator[SignatureCheck]:
    """Each stands in a file named for its tag, so that any message about it can be recognised:

    # 1 "omppd_signature_1234"
    int omppd_signature_1234_base(int); long omppd_signature_1234_variant(int); ASSERTION;
    """
    tokens = editor.tokens
    model = next((item for item in overload.bases if item.is_function), overload.items[0])
    for variant in overload.variants:
        if not _needs_check(tokens, model, variant):
            continue
        tag = (
            f"omppd_signature_{digest(overload.name, variant.name, tokens.location(variant.declared_at)[:2]).hex()[:8]}"
        )
        scope = f"{model.scope[-1]}::" if overload.is_member else ""
        code = _declared_as(editor, model, f"{tag}_base")
        if not variant.is_plain:
            code += _declared_as(editor, variant.item, f"{tag}_variant")
        name = variant.name if variant.is_plain else f"{tag}_variant"
        is_member = "static" not in model.specifiers and "::" not in name
        code += (_CXX if tokens.cxx else _C).format(f"{scope}{tag}_base", f"{scope if is_member else ''}{name}", tag)
        editor.declare_behind(max(model, variant.item, key=lambda item: item.last), f'# 1 "{tag}" 3\n{code}')
        named = [item for item in overload.family.named_variants if variant.name == item.name] or [variant.item]
        first, *others = (_spelling(tokens, item) for item in named)
        places = tokens.location(variant.declared_at), tokens.location(model.name_at)
        yield SignatureCheck(tag, overload.name, *places, (first, _spelling(tokens, model)), tuple(others))


def _needs_check(tokens: Tokens, model: Item, variant: Variant) -> bool:
    """In C++ the parameters have paired a region's variant with its base, so only the result can differ."""
    heads = [Head(tokens, model), Head(tokens, variant.item)]
    if variant.is_vector or (variant.needs_interop and variant.is_plain):
        return False
    if not tokens.cxx:
        return variant.is_plain or variant.item is not model
    if any(head.item.is_template or head.is_template or head.has_deduced_result for head in heads):
        return False
    if variant.is_plain:
        # A class may declare the variant later.
        return not model.owner and not variant.item.owner
    return return_type(heads[0]) != return_type(heads[1]) and bool(model.owner) == bool(variant.item.owner)


def _declared_as(editor: Editor, item: Item, name: str) -> str:
    storage = "static " if item.owner and "static" in item.specifiers else ""
    return f"{storage}{editor.copy(item).standing_alone().named(name).text};"


def _spelling(tokens: Tokens, item: Item) -> str:
    return tokens.spelling(item.start, Head(tokens, item).end - 1)


def _type_of(head: str, name: str) -> str:
    """A declaration as a tidy type, such as `int (long)`. As spelled, if it is not standard C."""
    from pycparser import c_ast, c_generator, c_parser

    class Anonymous(c_ast.NodeVisitor):  # type: ignore[misc]
        def visit_TypeDecl(self, node: c_ast.TypeDecl) -> None:
            node.declname = None

    # Any identifier that stands before a declarator must be a typedef's name.
    keywords = "void char short int long float double signed unsigned const volatile static extern inline restrict"
    before_declarator = re.findall(r"(?<!struct )(?<!union )(?<!enum )\b(\w+) (?=[\w*])", head)
    typedefs = set(before_declarator) - {*keywords.split(), "struct", "union", "enum", "_Bool", name}
    try:
        declaration = (
            c_parser.CParser().parse("".join(f"typedef int {word};" for word in typedefs) + head + ";").ext[-1]
        )
    except (c_parser.ParseError, IndexError):
        return head
    Anonymous().visit(declaration)
    return str(c_generator.CGenerator().visit(declaration.type))
