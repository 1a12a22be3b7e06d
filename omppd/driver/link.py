"""A link, decided from its inputs."""

import os
from collections.abc import Mapping, Sequence

from omppd.abi.link_check import Party, check_link
from omppd.driver import options
from omppd.driver.command import Argument
from omppd.driver.link_inputs import asks_for_devices
from omppd.driver.link_targets import choose_targets, missing_passes
from omppd.driver.link_units import LinkLine
from omppd.driver.outputs import discarded_on_failure, is_ordinary
from omppd.driver.session import Session
from omppd.errors import ToolFailed
from omppd.manifest import NO_PART
from omppd.toolchains.interface import LinkJob, LinkTarget, LinkUnit


def link(session: Session, objects: Mapping[Argument, str]) -> None:
    """`objects` stand in for the sources on the command line."""
    command, toolchain = session.command, session.toolchain
    output = command.output or "a.out"
    with discarded_on_failure(*[output] * (not session.only_plans)):
        if session.given_specs is not None and not command.has("-r"):
            for given in session.targets:
                toolchain.check_installed(given)
        line = LinkLine(session, objects)
        if command.has("-r"):
            _run(session, line, toolchain.partial_link_flags(), "a partial link keeps device code for the final one")
            return
        units = line.pulled_units()
        targets = choose_targets(session, [*units, *line.shared_units])
        units = line.with_device_needs(units, targets)
        session.allowances.enforce(missing_passes([*units, *line.shared_units], targets))
        session.allowances.enforce(
            found
            for target in targets
            for found in check_link(_parties([*units, *line.shared_units], target), target.label)
        )
        sees_devices = any(target.embedded for target in targets) and asks_for_devices(line.paths)
        if not units and not sees_devices and not session.only_plans:
            _run(session, line, [], "no input holds device code")
            return
        for target in targets:
            toolchain.check_installed(target)
        job = LinkJob(units, targets, command.words(options.COMPILE, options.LINK, options.OFFLOAD))
        if session.only_plans:
            for target in targets:
                session.plan(
                    f"image for {target.label}", f"from {', '.join(unit.name for unit in units) or 'the units above'}"
                )
            _run(session, line, [], "with the images and a host table for each")
            return
        additions = toolchain.link_additions(job)
        session.say(additions.messages)
        _run(session, line, additions.words, "")
        if is_ordinary(output) and os.path.exists(output):
            toolchain.verify_linked(output, units)


def _parties(units: Sequence[LinkUnit], target: LinkTarget) -> list[Party]:
    parties = []
    for unit in units:
        manifest, own = unit.manifest, unit.pass_for(target)
        code = unit.code_for(target)
        device = manifest.typing(own) if own and own.details != NO_PART else manifest.typing(manifest)
        parties.append(Party(unit.name, code.defines, code.needs, device, manifest.typing(manifest)))
    return parties


def _run(session: Session, line: LinkLine, extra: Sequence[str], reason: str) -> None:
    command = line.command(keep_offload_flags=not extra) + list(extra)
    if session.only_plans:
        session.plan("link", reason, command)
        return
    completed = session.runner.run(command)
    session.print(completed.stdout)
    messages = completed.stderr if session.command.has("-v") else line.in_user_terms(completed.stderr)
    if completed.status:
        raise ToolFailed(messages, completed.status)
    session.say(messages)
