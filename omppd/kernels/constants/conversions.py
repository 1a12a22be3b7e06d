"""A function's constant whose own type differs by target, as `real` may in `const real third = 1. / 3;`.

A compiler would round the value to the device's type and put that into the kernel. So the device's text converts it to
the host's type first, and lets it stay a constant only if the device's type holds that value exactly:

    const real third = IS_EXACT ? (double) (1. / 3) : (asm(""), (double) (1. / 3));

If not, the kernel takes the variable as an argument, and the layout check refuses its type.
"""

from omppd.kernels.constants.declarations import Local
from omppd.syntax.bodies.locals import local_declarations
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS
from omppd.syntax.unit import Parsed

NOT_CONSTANT = '(__extension__ ({ __asm__ __volatile__(""); }),'
NOT_CONSTANT_WORDS = ("__extension__", "__asm__", "__volatile__")


def kept_exact(expression: str, variable: str, host_type: str) -> str:
    """The initializer shown above."""
    value = f"({host_type}) ({expression})"
    held = f"(__typeof__({variable})) {value}"
    is_exact = f"({host_type}) {held} == {value} && ({held} > 0) == ({value} > 0)"
    return f"({is_exact} ? {value} : {NOT_CONSTANT} {value}))"


def type_words(unit: Parsed, local: Local) -> list[str]:
    """`real` for the `y` of `static const real x = 1, y = 2;`. Nothing for a pointer, a reference or an array."""
    words, parts = unit.tokens.words, local.declaration.parts
    part = next((part for part in parts if words[part.name] == local.name), None)
    if not part or local.is_enumeration or words[part.name + 1] == "[":
        return []
    shared = [word for word in words[local.declaration.first : parts[0].name] if word not in SPECIFIERS]
    is_indirect = words[part.name - 1] in ("*", "&", "&&", "const") and "*" in words[part.first : part.name]
    if is_indirect or words[part.name - 1] in ("&", "&&") or "auto" in shared or "__auto_type" in shared:
        return []
    return [word for word in shared if word != "*"]


def arithmetic_type_in_c(unit: Parsed, local: Local) -> str:
    """Its type with the user's typedefs resolved, as far as keywords or a standard name. Nothing for another kind."""
    from omppd.syntax.types import SpelledTypes

    tokens, function, types = unit.tokens, unit.item_at(local.head[0]), SpelledTypes(unit)
    assert function
    if not type_words(unit, local):
        return ""
    first, _, _, parts = local.declaration
    for earlier in local_declarations(tokens, function):
        if earlier.first < first and "typedef" in tokens.words[earlier.first : earlier.stop]:
            types.read_typedefs(earlier.first, earlier.parts)
    kind = types.of_declarator(
        tokens, first, next(part for part in parts if tokens.words[part.name] == local.name)
    ).kind
    is_standard_name = kind.isidentifier() and kind.endswith("_t")
    return kind if is_standard_name or BUILTIN_TYPES.issuperset(kind.split()) else ""
