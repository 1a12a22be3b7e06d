"""A link, decided from its inputs."""

import os
from collections.abc import Mapping, Sequence
from functools import cache

from omppd.abi.link_check import IsHandle, Party, check_link
from omppd.command import options
from omppd.command.arguments import Argument
from omppd.command.outputs import discarded_on_failure, is_ordinary
from omppd.link.members import Members
from omppd.link.targets import choose_targets, missing_passes
from omppd.link.units import LinkLine
from omppd.manifest import NO_PART
from omppd.session import Session
from omppd.support.errors import ToolFailed
from omppd.survey.link_inputs import asks_for_devices
from omppd.toolchains.interface import LinkJob, LinkTarget, LinkUnit


def link(session: Session, objects: Mapping[Argument, str]) -> None:
    """`objects` stand in for the sources on the command line."""
    output = session.command.output or "a.out"
    with discarded_on_failure(*[output] * (not session.only_plans)):
        if session.command.has("-r"):
            line = LinkLine(session, objects)
            command = line.command(keep_offload_flags=False) + session.toolchain.partial_link_flags()
            _run(session, line, command, "a partial link keeps device code for the final one")
        else:
            _final_link(session, objects, output)


def _final_link(session: Session, objects: Mapping[Argument, str], output: str) -> None:
    toolchain = session.toolchain
    for given in session.targets if session.given_specs is not None else ():
        toolchain.check_installed(given)
    line = LinkLine(session, objects)
    members = Members(session, line)
    units = members.pulled()
    targets = choose_targets(session, [*units, *line.shared_units])
    units = members.with_device_needs(units, targets)
    _check(session, [*units, *line.shared_units], targets)

    sees_devices = not units and any(target.embedded for target in targets) and asks_for_devices(line.paths)
    if not units and not sees_devices and not session.only_plans:
        _run(session, line, line.command(keep_offload_flags=True), "no input holds device code")
        return
    for target in targets:
        toolchain.check_installed(target)
    command = line.command(keep_offload_flags=False, first=members.forcing_flags)
    if session.only_plans:
        sources = ", ".join(unit.name for unit in units) or "the units above"
        for target in targets:
            session.plan(f"image for {target.label}", f"from {sources}")
        session.plan("link", "with the images and a host table for each", command)
        return
    flags = session.command.words(options.COMPILE, options.LINK, options.OFFLOAD)
    additions = toolchain.link_additions(LinkJob(units, targets, flags))
    session.say(additions.messages)
    _run(session, line, command + additions.words, "")
    if is_ordinary(output) and os.path.exists(output):
        toolchain.verify_linked(output, units)


def _check(session: Session, units: Sequence[LinkUnit], targets: Sequence[LinkTarget]) -> None:
    session.allowances.enforce(missing_passes(units, targets))
    session.allowances.enforce(
        found
        for target in targets
        for found in check_link(_parties(units, target), target.label, _is_handle(session, units, target))
    )
    at_risk = [target for target in targets if any(own.hazards for unit in units if (own := unit.pass_for(target)))]
    if at_risk:
        from omppd.link.casts import wrong_casts

        session.allowances.enforce(found for target in at_risk for found in wrong_casts(session, units, target))


def _is_handle(session: Session, units: Sequence[LinkUnit], target: LinkTarget) -> IsHandle:
    """The units' code is read only when the first question is asked."""

    @cache
    def handles() -> IsHandle:
        from omppd.link.casts import handles_in

        return handles_in(session, units, target).is_handle

    return lambda symbol, position: handles()(symbol, position)


def _parties(units: Sequence[LinkUnit], target: LinkTarget) -> list[Party]:
    parties = []
    for unit in units:
        manifest, own = unit.manifest, unit.pass_for(target)
        code = unit.code_for(target)
        host = manifest.typing(manifest)
        device = manifest.typing(own) if own and own.details != NO_PART else host
        parties.append(Party(unit.name, code.defines, code.needs, device, host))
    return parties


def _run(session: Session, line: LinkLine, command: Sequence[str], reason: str) -> None:
    if session.only_plans:
        session.plan("link", reason, command)
        return
    completed = session.runner.run(command)
    session.print(completed.stdout)
    messages = completed.stderr if session.command.has("-v") else line.in_user_terms(completed.stderr)
    if completed.status:
        raise ToolFailed(messages, completed.status)
    session.say(messages)
