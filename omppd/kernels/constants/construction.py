"""Whether a class gives its objects other values in a device's pass, with no initializer to show it.

In `const Tile tile{};`, `Tile` may have the member `int lanes = WIDTH;`.
"""

from collections.abc import Iterable

from omppd.kernels.constants.differences import differences
from omppd.kernels.index import index_of
from omppd.syntax.unit import Parsed


def may_construct_differently(host: Parsed, device: Parsed, type_words: Iterable[str]) -> bool:
    mine, theirs = (_construction(unit, set(type_words)) for unit in (host, device))
    return mine != theirs or differences(host, device).may_differ(mine)


def _construction(unit: Parsed, names: set[str]) -> list[str]:
    """The words of the member initializers and `constexpr` constructors of these classes, and of those in them."""
    tokens, by_name = unit.tokens, index_of(unit).by_name
    pending, seen, own_names = sorted(names), set[str](), set[str]()
    found: list[str] = []
    while pending:
        name = pending.pop()
        if name in seen:
            continue
        for item in [item for item in by_name.get(name, ()) if item.members or name in unit.alias_names]:
            seen.add(name)
            pending += tokens.words[item.start : item.members[0].first if item.members else item.last]
            for member in item.members:
                words = tokens.words[member.start : member.last]
                if member.name == name and member.body >= 0 and "constexpr" in member.specifiers:
                    found += tokens.words[tokens.after(member.parameters) : member.last]
                    own_names.update(tokens.words[member.parameters : tokens.partner[member.parameters]])
                elif member.name_at >= 0 and not member.is_function and "static" not in member.specifiers:
                    start = next((at for at, word in enumerate(words) if word in ("=", "{")), len(words))
                    found += words[start:]
                    pending += words[: member.name_at - member.start]
                    own_names |= member.declares
    return [word for word in found if word not in own_names and word not in seen]
