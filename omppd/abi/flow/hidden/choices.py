"""The host's memory goes to one function of another unit on the host, and to another on the device.

    sum = at<real>(pool, 1);        with `at<float>(void *, int)` and `at<double>` defined elsewhere

Each function is right by itself, and only the link has their code. So the unit records the choice for it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from omppd.abi.dwarf_index import unmangled_name
from omppd.abi.flow.link.choices import reading, signs
from omppd.abi.flow.link.record import ChosenReaders
from omppd.abi.flow.mentions import Side, Spellings
from omppd.abi.flow.operations import Code
from omppd.abi.flow.uses import Use
from omppd.support.diagnostics import Place

_ByLine = dict[tuple[Place, ...], list[Use]]


def choices(
    host: Side, device: Side, spellings: Spellings, uses: tuple[list[Use], list[Use]], kernels: Mapping[str, str]
) -> Iterator[tuple[Use, ChosenReaders]]:
    """`uses` are the host's and the device's, with those by other units' functions."""
    if not any(use.callee for side in uses for use in side):
        return
    on_host, on_device = _by_origin(host.code, uses[0], {}), _by_origin(device.code, uses[1], kernels)
    for origin, theirs in on_device.items():
        mine = on_host[origin]
        for line, here in theirs.items():
            is_one_line = line in mine
            hosts = mine[line] if is_one_line else _on_other_lines(mine, theirs)
            devices = here if is_one_line else _on_other_lines(theirs, mine)
            hosts_callees = tuple(sorted(_callees(hosts) - _callees(devices)))
            hosts_readings, readings = _readings(host, hosts, is_one_line), _readings(device, devices, is_one_line)
            for use in here:
                if use.callee in _callees(hosts):
                    continue
                if (hosts_callees and (use.callee or use.is_cast)) or (use.callee and hosts_readings):
                    choice = ChosenReaders(use.callee, readings, hosts_callees, hosts_readings, is_one_line)
                    yield use, _with_hosts_signs(choice, host, hosts)
                # A template's argument is all that tells of a call that the host lacks, or of a sign.
                for suspect in spellings.of_template_arguments(use.place) if use.callee else []:
                    picked = reading(device.shapes, suspect.device, is_exact=True)
                    is_alike = host.shapes.sole_scalar(suspect.host) == device.shapes.sole_scalar(suspect.device)
                    if not hosts_callees or (is_alike and device.shapes.is_integer(suspect.device)):
                        yield use, ChosenReaders(use.callee, (), (), (), True, suspect.name, picked)


def _with_hosts_signs(choice: ChosenReaders, host: Side, uses: Sequence[Use]) -> ChosenReaders:
    loaded = signs(host.shapes, (use.used_as for use in uses if not use.callee))
    returned = signs(host.shapes, (use.used_as for use in uses if use.callee in choice.hosts_callees))
    return choice._replace(hosts_signs=tuple(sorted(loaded)), hosts_result=min(returned, default=""))


def _by_origin(code: Code, uses: Iterable[Use], kernels: Mapping[str, str]) -> dict[Hashable, _ByLine]:
    """By kernel and variable; then by the line, with that of the call of its function."""
    found: dict[Hashable, _ByLine] = defaultdict(dict)
    for use in uses:
        entry = kernels.get(use.entry, use.entry) if use.is_certain else unmangled_name(use.entry)
        line = tuple(code.functions[symbol].operations[position].place for symbol, position in use.path[-2:])
        if use.callee or (use.is_cast and not use.is_staged):
            found[entry, use.trail.origin].setdefault(line, []).append(use)
    return found


def _on_other_lines(one: _ByLine, other: _ByLine) -> list[Use]:
    return [use for line, uses in one.items() if line not in other for use in uses]


def _callees(uses: Sequence[Use]) -> set[str]:
    return {use.callee for use in uses if use.callee}


def _readings(side: Side, uses: Sequence[Use], is_exact: bool) -> tuple[str, ...]:
    return tuple(sorted({reading(side.shapes, use.type, is_exact) for use in uses} - {""}))
