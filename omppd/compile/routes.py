"""One source, by the cheapest way that is right. Cheap to import."""

from __future__ import annotations

import os
import time

from omppd.command.outputs import discard, discarded_on_failure, is_ordinary
from omppd.compile.job import Job
from omppd.compile.native import NativeCompile
from omppd.compile.profile import Profile
from omppd.process import Completed
from omppd.support.errors import Refusal
from omppd.survey.sources import Survey

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# In the names that GCC and Clang give to the sections and symbols of device code.
_SIGN_OF_DEVICE_CODE = b"offload"


class SourceChanged(Refusal):
    """What was compiled may mix two versions of a file."""


def _load_for_kernels() -> None:
    for module in ("omppd.compile.plain_kernels", "omppd.session", "omppd.compile.objects"):
        __import__(module)


class _Includer:
    def __init__(self, job: Job) -> None:
        self.source = job.source.value if job.piped is None else ""
        self.preprocessor_flags = job.command.preprocessor_flags()


class Compile:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.profile = Profile(job)
        self.native = NativeCompile(job, self.profile)
        self.survey = Survey(self.profile.macros, self.profile.standard_folders, self.profile.own_folders)
        self._start = time.time_ns()
        self._is_readable = job.source.is_c_or_cxx and (job.piped is not None or os.path.isfile(job.source.value))
        self._is_preprocessed = job.command.is_preprocessed(job.source)
        if self._is_readable:
            includer = _Includer(job)
            flags = [*(value for _, value in includer.preprocessor_flags), *job.command.values("-Xclang")]
            self.survey.look_at_text(os.fsencode("\n".join(flag.removeprefix("-D") for flag in flags)))
            self.survey.follow_includes(includer, job.piped or b"")

    def run(self) -> None:
        if self.job.command.only_plans and (self.job.command.takes_shortcuts or not self._is_readable):
            self._plan()
        elif not self._is_readable:
            with discarded_on_failure(self.job.outputs.main):
                completed = self.native.run()
            self.job.report(completed)
        elif not self.job.command.takes_shortcuts:
            self.survey.assume_the_worst()
            self._pass_by_pass(may_be_native=False)
        elif self.needs_passes() or not self._optimistically():
            self._pass_by_pass(may_be_native=True)

    def may_have_device_code(self) -> bool:
        return self.survey.may_have_device_code(self.job.command.models)

    def needs_passes(self) -> bool:
        return self.survey.may_differ or (self.profile.device_code_needs_passes and self.may_have_device_code())

    def scan(self) -> None:
        """Complete the survey without compiling."""
        if self._is_readable and not self._is_preprocessed:
            self._survey_files(self.native.scan(), must_exist=False)

    def _survey_files(self, files: list[str] | None, must_exist: bool) -> None:
        if files is None:
            self.survey.assume_the_worst()
        else:
            self.survey.look_at([path for path in files if path not in ("-", "<stdin>")], must_exist)

    def check_unchanged(self) -> None:
        """Otherwise the survey and the passes may each have seen another text, and make would not notice."""
        if path := self.survey.changed_file(self._start, time.time_ns()):
            raise SourceChanged(f"{path} keeps changing while it is being compiled", "build again when it is saved")

    def _plan(self) -> None:
        from omppd.compile.plain_kernels import plan_native

        self.scan()
        if self.needs_passes():
            self._pass_by_pass(may_be_native=True)
            return
        reason = "it has no variant and no target's macro" if self._is_readable else "it is no C or C++ source file"
        plan_native(self.job, self.native.command(), reason, self.may_have_device_code())

    def _optimistically(self) -> bool:
        """Compile as the compiler would, then look at what it read. False if that was not enough."""
        job, outputs = self.job, self.job.outputs
        if not all(is_ordinary(path) or path in ("-", os.devnull) for path in (outputs.main, outputs.rules or "-")):
            # What goes down a pipe cannot be taken back.
            self.scan()
            if self.needs_passes():
                return False
        with discarded_on_failure(outputs.main):
            completed = self._run_while_loading() if self.survey.shows_a_kernel else self._run_and_survey()
            if completed.status < 0:
                job.report(completed)
            if self.needs_passes():
                discard(outputs.main, outputs.rules)
                return False
            if self._may_have_kernels(completed):
                from omppd.compile.plain_kernels import complete

                if not complete(job, completed, self.survey):
                    self._pass_by_pass(may_be_native=False)
                    return True
        job.report(completed)
        return True

    def _run_while_loading(self) -> Completed:
        """What a unit with kernels needs is imported while the compiler is at work, rather than afterwards."""
        steps: list[Callable[[], Any]] = [self._run_and_survey, _load_for_kernels]
        completed: Completed = self.job.runner.map(lambda step: step(), steps)[0]
        return completed

    def _run_and_survey(self) -> Completed:
        if self._is_preprocessed:
            return self.native.run()
        # A compile does not list the headers inside a precompiled one.
        completed, files = self.native.run_and_list_files(not self.survey.may_use_precompiled_header)
        # Where neither the compile nor the scan gets anywhere, the command itself is wrong.
        if files is not None or not completed.status:
            self._survey_files(files, must_exist=not completed.status and not self.job.command.has("-MG"))
        return completed

    def _may_have_kernels(self, completed: Completed) -> bool:
        outputs = self.job.outputs
        if completed.status or outputs.stage != "object" or not os.path.isfile(outputs.main):
            return self.may_have_device_code()
        with open(outputs.main, "rb") as file:
            return _SIGN_OF_DEVICE_CODE in file.read()

    def _pass_by_pass(self, may_be_native: bool) -> None:
        job = self.job
        with discarded_on_failure(None if job.command.only_plans else job.outputs.main):
            if not self._uniformly():
                from omppd.compile.per_target import compile_passes

                if compile_passes(job, self.native, self.survey, may_be_native):
                    return
            if job.command.has("-MJ") and not job.command.only_plans:
                # An entry of a compilation database describes the user's command, and no pass is that.
                job.report(self.native.run(["-fdriver-only"]))

    def _uniformly(self) -> bool:
        """Compile each pass from the source, if nothing can differ. False if that is not enough."""
        if self.survey.may_differ:
            return False
        from omppd.compile.uniform import can_compile_uniformly, compile_uniformly, plan_uniform

        if not can_compile_uniformly(self.job):
            return False
        self.scan()
        if self.survey.may_differ:
            return False
        if self.job.command.only_plans:
            plan_uniform(self.job)
            return True
        return compile_uniformly(self.job)
