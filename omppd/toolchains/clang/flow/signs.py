"""The signs of a function's integers. IR has none in its types, but some instructions come in two kinds.

%1 = load i32, ptr %arrayidx
%conv = uitofp i32 %1 to double
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from omppd.abi.types import INTEGER
from omppd.support.patterns import lazy_pattern
from omppd.toolchains.clang.ir import NAME, unquoted

_LOCAL = lazy_pattern(rf"%({NAME})")
_KINDS = {
    **dict.fromkeys("sext sitofp sdiv srem ashr slt sle sgt sge".split(), "signed"),
    **dict.fromkeys("zext uitofp udiv urem lshr ult ule ugt uge".split(), "unsigned"),
    "ret": INTEGER,
}
_KEEP_THE_TYPE = ("add", "sub", "mul", "shl", "xor", "or")


def kinds_of_values(
    instructions: Sequence[tuple[str, str, str, str]], variables: Collection[str], same: Mapping[str, str]
) -> dict[str, str]:
    """Of those whose uses agree; INTEGER for one that is only returned. `variables` are only loaded and stored."""
    found: dict[str, set[str]] = defaultdict(set)
    for result, operation, rest, _ in reversed(instructions):
        kind = _KINDS.get(rest[:3] if operation == "icmp" else operation)
        if not kind and operation not in ("load", "store", *_KEEP_THE_TYPE):
            continue
        names = [same.get(name, name) for name in map(unquoted, _LOCAL.findall(rest))]
        if kind:
            # The count of a shift may have any type.
            for name in names[:1] if operation.endswith("shr") else names:
                found[name].add(kind)
        elif operation == "store":
            if len(names) == 2 and names[1] in variables:
                found[names[0]] |= found[names[1]]
        elif len(names) == 1 and (operation != "load" or names[0] in variables):
            found[names[0]] |= found[result]
    signs = {name: kinds - {INTEGER} or kinds for name, kinds in found.items()}
    return {name: kinds.pop() for name, kinds in signs.items() if len(kinds) == 1}
