"""The `if constexpr` by which a host function chooses what to launch. A device's text must take the host's branch.

    if constexpr (warp > 32) launch([] { … });      ->   if constexpr (false) launch([] { … });
    else launch([] { … });                               else launch([] { … });

In a template, a lambda of a discarded branch gets no number. Each pass's lambda would be the first, so that the kernels
of two different lambdas would have one name.
"""

from collections.abc import Iterator
from typing import NamedTuple

from omppd.kernels.constants.declarations import Stretch, locals_of, nested_bodies
from omppd.kernels.constants.differences import differences
from omppd.kernels.constants.host_functions import Closures, HostFunction, host_functions
from omppd.kernels.index import counterpart
from omppd.kernels.launchers import find_launchers
from omppd.support.diagnostics import Place, Rejected, reject
from omppd.syntax.bodies.statements import statement_end
from omppd.syntax.outline import Item
from omppd.syntax.unit import Parsed


class Branch(NamedTuple):
    """A condition that may have another value in the device's pass."""

    on_host: Stretch
    on_device: Stretch
    marker: tuple[int, str] | None  # where its body may be device code: that body's `{`, and its marker


def find_branches(host: Parsed, device: Parsed, closures: Closures) -> Iterator[Branch]:
    for item in host_functions(device, closures.places):
        conditions = _conditions(device, item)
        twin = counterpart(item, device, host) if conditions else None
        if not twin:
            continue
        function, on_host = HostFunction(device, item), _conditions(host, twin)
        for key, (keyword, theirs) in conditions.items():
            body = function.body_at(keyword)
            if body is None or key not in on_host or not _chooses_a_launch(device, item, keyword):
                continue
            mine, marker = on_host[key][1], function.marker_of(body)
            words = _with_locals(host, twin, mine)
            may_differ = words != _with_locals(device, item, theirs) or differences(host, device).may_differ(words)
            if may_differ and marker not in closures.run_by_device:
                yield Branch(mine, theirs, None if function.holds_directive(body) else (body, marker))


def refusal(device: Parsed, branch: Branch, label: str) -> Rejected:
    text = f"this 'if constexpr' chooses what to launch, and some instance of it chooses otherwise for {label}"
    way_out = "write a plain 'if', or make the choice inside the kernel"
    return reject("unsupported", text, device.tokens.location(branch.on_device[0]), way_out)


def _conditions(unit: Parsed, item: Item) -> dict[tuple[Place, int], tuple[int, Stretch]]:
    """Each `if` and its condition, by its line and its turn on that line."""
    tokens = unit.tokens
    found: dict[tuple[Place, int], tuple[int, Stretch]] = {}
    for index in range(item.start, item.last):
        if tokens.words[index] == "if" and tokens.words[index + 1 : index + 3] == ["constexpr", "("]:
            closing, place = tokens.partner[index + 2], tokens.location(index)[:2]
            before = max((at for at in tokens.level(index + 3, closing) if tokens.words[at] == ";"), default=index + 2)
            found[place, sum(other == place for other, _ in found)] = (index, (before + 1, closing - 1))
    return found


def _chooses_a_launch(unit: Parsed, item: Item, keyword: int) -> bool:
    last = statement_end(unit.tokens, keyword)
    launches = any(keyword < token <= last for token in find_launchers(unit).get(item, ()))
    return launches or any(nested_bodies(unit.tokens, keyword, last))


def _with_locals(unit: Parsed, item: Item, condition: Stretch) -> list[str]:
    """Its words, and those of the locals that it names."""
    words = unit.tokens.words[condition[0] : condition[1] + 1]
    for local in reversed(locals_of(unit, item)):
        if local.head[0] < condition[0] and not local.names.isdisjoint(words):
            words += unit.tokens.words[local.whole[0] : local.whole[1] + 1]
    return words
