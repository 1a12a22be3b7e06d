"""`signature-mismatch`. Only the compiler knows types, so each variant is followed by an assertion for it to judge."""

import re
from typing import NamedTuple

from omppd.diagnostics import Diagnostic, Location, Note
from omppd.syntax.outline import Item
from omppd.syntax.tokens import Tokens
from omppd.text import Edit, digest
from omppd.variants.families import Family, Variant

_C = '__extension__ _Static_assert(__builtin_types_compatible_p(__typeof__({0}), __typeof__({1})), "{2}");'
# `noexcept` is part of a function's type, and a variant may add it: so compare the pointers in a conditional.
_CXX = 'static_assert(sizeof(true ? &{0} : &{1}), "{2}");'


class SignatureCheck(NamedTuple):
    edit: Edit
    tag: str  # in the compiler's message if, and only if, the types differ
    base: str
    location: Location
    base_location: Location | None
    heads: tuple[str, str]  # the variant's declaration and the base's

    def diagnostic(self) -> Diagnostic:
        variant, base = (_type_of(head, self.base) for head in self.heads)
        notes = [Note(f"the base is '{base}'", self.base_location)] if base else []
        notes.append(Note("a variant must have its base's return and parameter types"))
        text = f"this variant of '{self.base}' is '{variant}', which is not its base's type"
        return Diagnostic("signature-mismatch", text, self.location, tuple(notes), names=(self.base,))


def _head(tokens: Tokens, item: Item) -> str:
    return tokens.spelling(item.start, item.head_stop - 1)


def signature_checks(tokens: Tokens, family: Family) -> list[SignatureCheck]:
    base = next((item for item in family.bases if item.is_function), None)
    if not (base or family.name in tokens.standard_functions or len(family.variants) > 1):
        return []
    checks = []
    for variant in family.variants:
        item = _declaration_of(family, variant)
        if item.is_template or variant.item.is_template or (tokens.cxx and "auto" in item.specifiers):
            continue
        other = family.name if base or not tokens.cxx else family.variants[0].name
        assertion = (_CXX if tokens.cxx else _C).format(other, variant.name, _tag(family, variant))
        checks.append(
            checked_by(assertion, tokens, family, variant, base, max(variant.item.last, base.last if base else 0))
        )
    return checks


def checked_by(
    code: str, tokens: Tokens, family: Family, variant: Variant, base: Item | None, behind: int
) -> SignatureCheck:
    """`code` goes behind a token, in a file named for the check, so that any message about it can be recognised."""
    tag = _tag(family, variant)
    return SignatureCheck(
        edit=tokens.behind(behind, f'# 1 "{tag}" 3\n{code}'),
        tag=tag,
        base=family.name,
        location=tokens.location(variant.declared_at),
        base_location=tokens.location(base.name_at) if base else None,
        heads=(_head(tokens, _declaration_of(family, variant)), _head(tokens, base) if base else ""),
    )


def _declaration_of(family: Family, variant: Variant) -> Item:
    return next((named for named in family.named_variants if variant.name in named.declares), variant.item)


def _tag(family: Family, variant: Variant) -> str:
    return f"omppd_signature_{digest(family.name, variant.name).hex()[:8]}"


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
