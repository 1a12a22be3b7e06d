"""A command with Intel's own OpenMP, for which omppd has no passes. The compiler gets it only if no unit needs any."""

import os

from omppd.command.arguments import Argument, Command
from omppd.command.outputs import discard
from omppd.compile.job import Job, read_pipe
from omppd.compile.profile import Profile
from omppd.compile.routes import surveyed
from omppd.process import Runner
from omppd.process.log import Log
from omppd.support.diagnostics import unsupported
from omppd.support.errors import ToolFailed, write_to
from omppd.targets.catalog import load_catalog
from omppd.toolchains.description import search_folders, succeeded


def pass_through_or_refuse(command: Command, compiler: list[str], flag: str) -> int:
    words = [*compiler, *command.passed_through, *command.colour_flags()]
    with Runner(Log(is_planning=command.only_plans)) as runner:
        jobs = [Job(command, compiler, runner, source) for source in command.sources if source.is_c_or_cxx]
        for job in jobs:
            if job.source.is_piped:
                job.keep_piped(read_pipe(job.source))
            if _needs_passes(job, flag):
                if not command.only_plans:
                    discard(command.output or "a.out" if command.stage == "link" else job.outputs.main)
                text = f"this unit needs a pass for each target, and omppd does not support Intel's {flag}"
                raise unsupported(text, "compile it with GCC or Clang, and -fopenmp", job.source.value)
            if job.spool and not _is_standard_input(job.source):
                words[words.index(job.source.value)] = job.spool
        if command.only_plans:
            runner.log.step("pass through: no unit needs passes", lambda: runner.produce(words))
            return 0
        stdin = next((job.spool for job in jobs if _is_standard_input(job.source)), None)
        completed = runner.produce(words, stdin, is_users_own=True)
    write_to(1, completed.stdout)
    if completed.status:
        raise ToolFailed(completed.stderr, completed.status)
    write_to(2, completed.stderr)
    return 0


def _is_standard_input(source: Argument) -> bool:
    return source.value in ("-", "/dev/stdin")


def _needs_passes(job: Job, flag: str) -> bool:
    """Regions in the standard headers are the compiler's own business."""
    command = job.command
    is_cxx = job.source.language.startswith("c++") or job.compiler[-1].endswith(("icpx", "icpc", "++", "cxx"))
    question = [job.compiler[-1], flag, "-v", "-E", "-x", "c++" if is_cxx else "c", os.devnull]
    banner = succeeded(job.runner.run(question, {"CPATH": "", "C_INCLUDE_PATH": "", "CPLUS_INCLUDE_PATH": ""})).stderr
    folders = search_folders(banner)
    own = [folder for folder in folders if not folder.startswith(("/usr/include", "/usr/local/")) or "/c++/" in folder]
    macros = [*load_catalog(command.own_values("selectors")).vocabulary.macros, "__OMPPD__"]
    attempt = surveyed(job, Profile(macros, folders, own, [], False, False, "", True))
    attempt.complete_survey()
    has_targets = command.own_values("targets")[-1:] not in ([], ["none"])
    may_have_kernels = has_targets and attempt.survey.may_have_device_code(["omp"])
    return attempt.is_readable and (attempt.survey.may_differ or may_have_kernels)
