"""A link, decided from its inputs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from omppd.binary.archive import map_file
from omppd.binary.elf import MAGIC, Elf
from omppd.command import options
from omppd.command.arguments import Argument
from omppd.command.outputs import discarded_on_failure, is_ordinary, write_whole
from omppd.link.checks import differing_casts, differing_layouts
from omppd.link.first_values import doubtful_first_values
from omppd.link.members import Members
from omppd.link.targets import choose_targets, missing_passes
from omppd.link.units import LinkLine, read_link_line
from omppd.link.wrapped_symbols import past_users_wrappers
from omppd.process.log import Planned
from omppd.session import Session
from omppd.support.errors import Refusal, ToolFailed, write_to
from omppd.survey.link_inputs import asks_for_devices, launches_for_clang
from omppd.toolchains.interface import LinkAdditions, LinkRequest, LinkTarget, LinkUnit


def link(session: Session, objects: Mapping[Argument, str]) -> None:
    """`objects` stand in for the sources on the command line."""
    command, log = session.command, session.runner.log
    output = command.output or "a.out"
    if command.only_plans and objects:
        log.comment("link: the images and the command depend on the objects above; compile with -c, and plan again")
        return
    with discarded_on_failure(None if command.only_plans else output), suppress(Planned):
        if command.has("-r") and not command.own_values("finish"):
            line = read_link_line(session, objects)
            _run(session, line, _partial(session, line), "a partial link keeps device code for the final one")
        else:
            _final_link(session, objects, output)


def _partial(session: Session, line: LinkLine, first: Sequence[str] = ()) -> list[str]:
    linker = session.toolchain.linker
    defaults = linker.flags_for_partial_link if line.units and not session.command.has("-flinker-output=") else ()
    return [*line.command(keep_offload_flags=False, first=first), *linker.flags_for_no_images, *defaults]


def _final_link(session: Session, objects: Mapping[Argument, str], output: str) -> None:
    toolchain = session.toolchain
    if session.given_specs is not None:
        for given in session.targets:
            toolchain.offloading.check_installed(given)
    line = read_link_line(session, objects)
    members = Members(session, line)
    units = members.pulled()
    targets = choose_targets([*units, *line.shared_units], session.given_specs, session.resolve, session.targets)
    units = members.with_device_needs(units, targets)
    _check(session, [*units, *line.shared_units], targets)

    is_partial = session.command.has("-r")
    if is_partial and not units:
        _run(session, line, _partial(session, line), "no input holds device code")
        return
    has_embedded = any(target.embedded for target in targets)
    has_host_alone = not units and bool(targets) and launches_for_clang(line.paths)
    if not (units or has_host_alone or (has_embedded and (session.command.sanitizes or asks_for_devices(line.paths)))):
        _run(
            session,
            line,
            line.command(keep_offload_flags=True) + _sanitizing_words(session),
            "no input holds device code",
        )
        return
    if not objects:
        write_to(2, toolchain.release_warning)
    additions = _build_images(session, units, targets)
    write_to(2, additions.messages)
    if is_partial:
        from omppd.link.finishing import finished, partial_words

        added, joined = partial_words(session, additions.words), session.runner.temporary("joined.o")
        words = [*_partial(session, line, members.forcing_flags), *added, "-o", joined]
        _run(session, line, words, "a partial link with the images, and the code that registers them")
        _verify(session, joined, units)
        write_whole(output, finished(session, joined, added, units))
        return
    words = line.command(keep_offload_flags=False, first=members.forcing_flags) + additions.words
    _run(session, line, words, "with the images, and the code that registers them")
    if not has_host_alone:
        _verify(session, output, units)


def _sanitizing_words(session: Session) -> list[str]:
    if not session.command.sanitizes:
        return []
    from omppd.toolchains.embedded.sanitizing import link_words

    return link_words(session.toolchain, session.command.flags(options.COMPILE, options.LINK))


def _build_images(session: Session, units: Sequence[LinkUnit], targets: Sequence[LinkTarget]) -> LinkAdditions:
    for target in targets:
        session.toolchain.offloading.check_installed(target)
        session.runner.log.comment(
            f"image for {target.label}: from {', '.join(unit.name for unit in units) or 'no unit'}"
        )
    flags = session.command.flags(options.COMPILE, options.LINK, options.OFFLOAD)
    additions = session.toolchain.linker.additions(LinkRequest(units, targets, flags))
    return additions._replace(words=past_users_wrappers(session, additions.words))


def _verify(session: Session, output: str, units: Sequence[LinkUnit]) -> None:
    data = map_file(output) if is_ordinary(output) else None
    if not data or data[: len(MAGIC)] != MAGIC:
        return
    if session.toolchain.linker.has_other_kernels(Elf(memoryview(data), output), units):
        text = "this link took kernels from an input that omppd did not find, so they would have no image"
        raise Refusal(text, "name that object or library on the command line by its path")


def _check(session: Session, units: Sequence[LinkUnit], targets: Sequence[LinkTarget]) -> None:
    session.allowances.enforce(missing_passes(units, targets))
    session.allowances.enforce(found for target in targets for found in doubtful_first_values(units, target))
    for check in (differing_layouts, differing_casts):
        session.allowances.enforce(found for target in targets for found in check(session, units, target))


def _run(session: Session, line: LinkLine, words: Sequence[str], reason: str) -> None:
    session.runner.log.comment(f"link: {reason}")
    completed = session.runner.produce(words, is_users_own=True)
    write_to(1, completed.stdout)
    messages = completed.stderr if session.command.has("-v") else line.in_user_terms(completed.stderr)
    if completed.status:
        raise ToolFailed(messages, completed.status)
    if any("dependency-file" in word for word in words):
        from omppd.link.dependency_file import remove_temporary_files

        remove_temporary_files(words, session.runner.scratch)
    write_to(2, messages)
