"""A function's constant whose own type differs by target, as `real` may in `const real third = 1. / 3;`.

A compiler would round the value to the device's type and put that into the kernel. So the device's text converts it to
the host's type first, and lets it stay a constant only if the device's type holds that value exactly:

    const real third = IS_EXACT ? (double) (1. / 3) : (asm(""), (double) (1. / 3));

If not, the kernel takes the variable as an argument, and the layout check refuses its type.
"""

from omppd.kernels.constants.declarations import Local, locals_of
from omppd.kernels.index import index_of
from omppd.syntax.declarators import BUILTIN_TYPES, SPECIFIERS
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed

NOT_CONSTANT = '(__extension__ ({ __asm__ __volatile__(""); }),'
NOT_CONSTANT_WORDS = ("__extension__", "__asm__", "__volatile__")


def kept_exact(expression: str, variable: str, host_type: str) -> str:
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
    function = unit.item_at(local.head[0])
    assert function
    words, seen = type_words(unit, local), set[str]()
    while len(words) == 1 and words[0] not in BUILTIN_TYPES and words[0] not in seen:
        seen.add(words[0])
        definition = _typedef(unit, function, local.head[0], words[0])
        if not definition:
            return words[0] if words[0].endswith("_t") else ""
        words = [word for word in definition if word not in SPECIFIERS and word != words[0]]
    return " ".join(words) if BUILTIN_TYPES.issuperset(words) else ""


def _typedef(unit: Parsed, function: Item, before: int, name: str) -> list[str]:
    local = [found.declaration[:2] for found in locals_of(unit, function) if name in found.names]
    outer = [(item.start, item.last) for item in index_of(unit).by_name.get(name, ())]
    first, stop = max((found for found in (*outer, *local) if found[0] < before), default=(0, 0))
    return unit.tokens.words[first:stop]
