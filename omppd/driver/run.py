"""One command that has work for omppd, from start to end. Cheap to import."""

from __future__ import annotations

import os

from omppd.driver import options
from omppd.driver.command import Argument, Command
from omppd.driver.compile import Compile, SourceChanged
from omppd.driver.console import Console
from omppd.driver.job import Job, is_piped, read_pipe
from omppd.driver.outputs import discard, discarded_on_failure
from omppd.errors import Refusal, ToolFailed
from omppd.process import Runner

ATTEMPT_LIMIT = 3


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
        if command.stage != "link":
            _compile_all(jobs, runner)
        elif not jobs or not _build_natively(jobs):
            _compile_all(jobs, runner)
            _link(command, compiler, runner, jobs)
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


def _build_natively(jobs: list[Job]) -> bool:
    """Where no source or input has device code or variants, the whole command is the compiler's, with all its names."""
    from omppd.driver.link_inputs import may_hold_device_code

    command, runner = jobs[0].command, jobs[0].runner
    if command.only_plans or not all(job.source.is_c_or_cxx and job.piped is None for job in jobs):
        return False
    compiles = [Compile(job) for job in jobs]

    def may_need_omppd() -> bool:
        return any(each.survey.may_differ or each.may_have_device_code() for each in compiles)

    if compiles[0].profile.has_embedded_target or may_need_omppd() or may_hold_device_code(command):
        return False
    runner.map(Compile.scan, compiles)
    if may_need_omppd():
        return False
    output = command.output or "a.out"
    try:
        with discarded_on_failure(output):
            completed = runner.run([*jobs[0].compiler, *command.passed_through, *command.colour_flags()])
            for each in compiles:
                each.check_unchanged()
    except SourceChanged:
        return False
    Console().print(completed.stdout)
    if completed.status:
        discard(output)
        raise ToolFailed(completed.stderr, completed.status)
    Console().say(completed.stderr)
    return True


def _compile_all(jobs: list[Job], runner: Runner) -> None:
    """As with the compiler, one source's failure does not stop the rest, and their messages come in order."""
    statuses = []
    for batch in [jobs] if _are_independent(jobs) else [[job] for job in jobs]:
        statuses += runner.map(_compile, batch)
        for job in batch:
            Console().print(job.transcript.printed)
            Console().say(job.transcript.said)
    if any(statuses):
        raise ToolFailed("", next(filter(None, statuses)))


def _are_independent(jobs: list[Job]) -> bool:
    """Sources may share an output or its name, and a Fortran source needs the modules of those before it."""
    written = [path for job in jobs for path in (job.outputs.main, job.outputs.rules) if path not in (None, os.devnull)]
    stems = {job.outputs.side_stem for job in jobs}
    is_distinct = len(set(written)) == len(written) and len(stems) == len(jobs) and "-" not in written
    return is_distinct and all(job.source.is_c_or_cxx for job in jobs)


def _compile(job: Job) -> int:
    status, transcript = 0, job.transcript
    for _ in range(ATTEMPT_LIMIT):
        transcript.said = transcript.printed = ""
        failure = _attempt(job)
        if not isinstance(failure, SourceChanged):
            break
        discard(job.outputs.main)
    if failure:
        transcript.say(failure.render())
        status = failure.status
    if job.command.has_structured_diagnostics:
        from omppd.driver.structured_messages import as_one_document

        transcript.said = as_one_document(transcript.said, job.command)
    return status


def _attempt(job: Job) -> Refusal | None:
    try:
        compile_ = Compile(job)
        try:
            compile_.run()
        except Refusal:
            # A half-saved file explains any failure.
            compile_.check_unchanged()
            raise
        compile_.check_unchanged()
    except Refusal as refusal:
        return refusal
    return None


def _link(command: Command, compiler: list[str], runner: Runner, jobs: list[Job]) -> None:
    from omppd.driver.link import link
    from omppd.driver.session import Session

    link(Session(command, compiler, runner), {job.source: job.outputs.main for job in jobs})
