"""One command that has work for omppd, from start to end. Cheap to import."""

import os

from omppd.command import options
from omppd.command.arguments import Argument, Command
from omppd.compile.job import Job, is_piped, read_pipe
from omppd.driver.side_by_side import compile_all
from omppd.process import Runner
from omppd.support.console import Console
from omppd.support.errors import Refusal


def run(command: Command, compiler: list[str], idle_reason: str) -> int:
    """`compiler` may start with launchers. `idle_reason` says why the command is the compiler's own, if it is."""
    if command.own_values("fingerprint"):
        from omppd.driver.fingerprint import fingerprint

        Console().print(fingerprint(command, compiler[-1]) + "\n")
        return 0
    if idle_reason:
        import shlex

        Console().print(f"pass through: {idle_reason}\n    {shlex.join(compiler + command.passed_through)}\n")
        return 0
    if len(compiler) > 1:
        from omppd.driver.launchers import hand_over

        compiler = hand_over(command, compiler)
    _check_output_is_no_input(command)
    sources = _sources_to_compile(command)
    # Before signals are caught, since nothing else would end the wait for a terminal.
    piped = {source: read_pipe(source) for source in sources if is_piped(source)}
    with Runner() as runner:
        jobs = [Job(command, compiler, runner, source) for source in sources]
        for job in jobs:
            if job.source in piped:
                job.keep_piped(piped[job.source])
        if command.stage == "link":
            _compile_and_link(command, compiler, runner, jobs)
        else:
            compile_all(jobs, runner)
    return 0


def _sources_to_compile(command: Command) -> list[Argument]:
    """A header among a link's inputs becomes no object, so it stays on the link's command line."""
    is_link = command.stage == "link"
    return [source for source in command.sources if command.models and not (is_link and source.language == "header")]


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
    from omppd.session import Session

    link(Session(command, compiler, runner), {job.source: job.outputs.main for job in jobs})
