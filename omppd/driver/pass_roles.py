"""Which of a unit's device passes are compiled, and why."""

from collections.abc import Iterator
from typing import NamedTuple

from omppd.passes.agreement import Agreement
from omppd.passes.front import PassText
from omppd.toolchains.interface import UnitBuild


class Roles(NamedTuple):
    """A device pass that is in neither list takes the host pass's code."""

    checked: list[PassText]  # compiled from their own text, and compared with the host's
    twins: list[PassText]  # compiled from the host's text
    differs: bool  # whether any device's code differs from the host's


def assign_roles(agreement: Agreement, build: UnitBuild) -> Roles:
    devices = agreement.devices
    checked = [text for text in devices if build.checks_every_pass or not agreement.agrees(text)]
    twins = [text for text in devices if text not in checked and build.why_twin(text.target)]
    return Roles(checked, twins, not all(map(agreement.agrees, devices)))


def reasons(roles: Roles, agreement: Agreement, build: UnitBuild) -> Iterator[tuple[str, str]]:
    """Each device's label, and why it has the compile that it has."""
    own = (
        "its device code differs from the host's" if roles.differs else "this compiler makes each target's code itself"
    )
    first_with: dict[tuple[str, str], str] = {}
    for text in agreement.devices:
        label = text.target.label
        if text in roles.checked:
            first = first_with.setdefault((build.kind_of(text.target), agreement.pruned(text.lowered).text), label)
            yield label, own if first == label else f"shared with {first}"
        else:
            yield label, build.why_twin(text.target) or "shared with host, whose device code is the same"
