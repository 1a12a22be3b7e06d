"""One command that has work for omppd, from start to end. Cheap to import."""

import os

from omppd.command import options
from omppd.command.arguments import Argument, Command
from omppd.command.outputs import discard
from omppd.command.properties import VERBOSE
from omppd.compile.job import Job, read_pipe
from omppd.driver.side_by_side import compile_all
from omppd.process import Runner
from omppd.process.log import Log
from omppd.support.errors import Refusal, write_to
from omppd.survey.precompiled import folders_for_texts


def run(command: Command, compiler: list[str], idle_reason: str) -> int:
    """`compiler` may start with launchers. `idle_reason` says why omppd has no work, if it has none."""
    log = Log(is_verbose=bool(command.flags(options.COMPILE).only(VERBOSE)), is_planning=command.only_plans)
    if command.own_values("fingerprint"):
        from omppd.driver.fingerprint import fingerprint

        write_to(1, fingerprint(command, compiler[-1]) + "\n")
        return 0
    if idle_reason:
        log.comment(f"pass through: {idle_reason}")
        log.command(compiler + command.passed_through)
        return 0
    if len(compiler) > 1:
        from omppd.driver.launchers import hand_over

        compiler = hand_over(command, compiler)
    _check_output_is_no_input(command)
    command = _with_headers_in_reach(command)
    sources = _sources_to_compile(command)
    piped = {source: read_pipe(source) for source in sources if source.is_piped}
    with Runner(log) as runner:
        jobs = [Job(command, compiler, runner, source) for source in sources]
        for job in jobs:
            if job.source in piped:
                job.keep_piped(piped[job.source])
        if command.stage != "link":
            compile_all(jobs, runner)
            return 0
        try:
            _compile_and_link(command, compiler, runner, jobs)
        except Exception as failure:
            # After an error in a source the compiler keeps the old program. After a bug, nothing can be said of it.
            if not isinstance(failure, Refusal) and not command.only_plans:
                discard(command.output or "a.out")
            raise
    return 0


def _with_headers_in_reach(command: Command) -> Command:
    """Devices need the text of a precompiled header. Its folders come last, so the host still takes that one."""
    folders = folders_for_texts(command.values("-include"), command.search_folders)
    added = [f"-idirafter{folder}" for folder in folders]
    return Command([*command.own_words, *command.passed_through, *added]) if added else command


def _sources_to_compile(command: Command) -> list[Argument]:
    """Also those of a link without -fopenmp, which omppd adds to it. A header becomes no object, and so stays there."""
    is_link = command.stage == "link"
    return [source for source in command.sources if not (is_link and source.is_header)]


def _check_output_is_no_input(command: Command) -> None:
    output = command.output
    if not output or not os.path.isfile(output):
        return
    for path in command.words(options.INPUT):
        if os.path.exists(path) and os.path.samefile(path, output):
            raise Refusal(f"the input file '{path}' is the same as the output file")


def _compile_and_link(command: Command, compiler: list[str], runner: Runner, jobs: list[Job]) -> None:
    from omppd.driver.native_program import build_natively

    if jobs and build_natively(jobs):
        return
    compile_all(jobs, runner)

    from omppd.link.steps import link
    from omppd.session import open_session

    link(open_session(command, compiler, runner), {job.source: job.outputs.main for job in jobs})
